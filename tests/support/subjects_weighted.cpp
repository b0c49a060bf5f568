#include "adapted_subject.hpp"
#include "nnkern/ops/isa_facts.hpp"

namespace nnkern::test::subject {

namespace {

/// Replaces the one-call form in `subject` with the operator's class.
Subject prepared(const Adapter& adapter, Form form, Subject subject, const Request& request = {}) {
  const auto held = std::make_shared<std::unique_ptr<AnyPrepared>>();
  subject.prepare = [=](const Call& c) -> Result<> {
    if (form == Form::Kept && *held) return {};
    const WeightedSetup setup{.input = c.inputs[0].quantization(),
                              .output = c.output.quantization(),
                              .weights = c.inputs[1],
                              .bias = c.inputs[2],
                              .input_shape = form == Form::Prepared ? Shape{} : c.shape()};
    Adapter::Created made = adapter.in(c.layout).create(c.type(), setup, request);
    NNKERN_TRY(made);
    *held = std::move(*made);
    return {};
  };
  subject.run = [=](const Call& c) -> Result<> {
    NNKERN_TRY((*held)->run(c.inputs[0], c.output, c.context));
    const Result<Shape> told = (*held)->output_shape(c.shape());
    if (told && *told == c.output.shape()) return {};
    return detail::invalid("output_shape disagrees with run");
  };
  subject.scratch = [=](const Call& c) { return (*held)->scratch_size(c.shape(), c.context.threads()); };
  subject.kernel = [=] { return std::string((*held)->kernel()); };
  return subject;
}

template <class Op>
Subject weighted(const typename Op::Params& p, const std::string& parameters, Form form,
                 const Request& request = {}) {
  const char* const how =
      std::array{"one call", "prepared", "prepared with a shape", "kept"}[std::size_t(form)];
  const bool halves = p.accumulation == Accumulation::Half;
  Subject subject =
      subject_of<Op>(p, text(parameters, ", clamp ", describe(p.clamp), halves ? ", in halves, " : ", ", how),
                     halves ? Accuracy::HalfSum : Accuracy::WeightedSum);
  subject.allocation_free = form != Form::OneCall;
  return form == Form::OneCall ? subject : prepared(adapter<Op>(p), form, subject, request);
}

template <class Params>
std::string describe_window(const Params& p) {
  return text("stride ", describe(p.stride), ", dilation ", describe(p.dilation), ", padding ",
              describe(p.padding));
}

std::string parameters_of(const Conv2dParams& p) { return text(describe_window(p), ", groups ", p.groups); }
std::string parameters_of(const DepthwiseConv2dParams& p) {
  return text(describe_window(p), ", multiplier ", p.multiplier);
}

}  // namespace

const char* isa() { return nnkern::isa(); }

bool has_half_arithmetic() { return detail::isa_facts()->has_half_arithmetic; }

Index panel_channels() { return detail::isa_facts()->nr; }

Subject conv2d(const Conv2dParams& p, Form form) {
  return weighted<detail::Conv2dOp>(p, parameters_of(p), form);
}

Subject conv2d_by(const Request& request, const Conv2dParams& p) {
  return weighted<detail::Conv2dOp>(p, parameters_of(p), Form::Prepared, request);
}

Subject depthwise_conv2d(const DepthwiseConv2dParams& p, Form form) {
  return weighted<detail::DepthwiseConv2dOp>(p, parameters_of(p), form);
}

Subject depthwise_conv2d_by(const Request& request, const DepthwiseConv2dParams& p) {
  return weighted<detail::DepthwiseConv2dOp>(p, parameters_of(p), Form::Prepared, request);
}

Subject transpose_conv2d(const TransposeConv2dParams& p, Form form) {
  return weighted<detail::TransposeConv2dOp>(
      p, text(describe_window(p), ", output padding ", describe(p.output_padding), ", groups ", p.groups),
      form);
}

Subject fully_connected(const FullyConnectedParams& p, Form form) {
  return weighted<detail::FullyConnectedOp>(p, text("weights layout ", number(p.weights_layout)), form);
}

Subject batch_matmul(const BatchMatmulParams& p) {
  return subject_of<detail::BatchMatmulOp>(p, text("transpose a ", p.transpose_a, ", b ", p.transpose_b),
                                           Accuracy::WeightedSum);
}

}  // namespace nnkern::test::subject

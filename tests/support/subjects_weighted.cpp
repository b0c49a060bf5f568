#include "nnkern/ops/batch_matmul.hpp"
#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"
#include "nnkern/ops/fully_connected.hpp"
#include "nnkern/ops/isa_facts.hpp"
#include "nnkern/ops/transpose_conv2d.hpp"
#include "nnkern/ref/weighted.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {
namespace {

/// A prepared operator of any type and layout.
struct Layer {
  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  virtual Result<> run(const Call& call) const = 0;
  virtual Result<Index> scratch(const Call& call) const = 0;
  virtual const char* kernel() const = 0;
};

template <DataType D, class Prepared>
class TypedLayer final : public Layer {
 public:
  explicit TypedLayer(Prepared prepared) : prepared_(std::move(prepared)) {}

  Result<> run(const Call& call) const override {
    NNKERN_TRY(prepared_.run(call.in<D>(0), call.out<D>(), call.context));
    const Result<Shape> told = prepared_.output_shape(call.shape());
    if (told && *told == call.output.shape()) return {};
    return detail::invalid("output_shape disagrees with run");
  }
  Result<Index> scratch(const Call& call) const override {
    return prepared_.scratch_size(call.shape(), call.context.threads());
  }
  const char* kernel() const override { return prepared_.kernel(); }

 private:
  Prepared prepared_;
};

template <DataType D, Layout /*unused*/>
using FullyConnectedIn = FullyConnected<D>;

/// Replaces the subject's `run` with the class `Prepared`. Only some such classes take an algorithm.
template <template <DataType, Layout> class Prepared, class Params>
Subject prepared(Form form, const Params& params, Subject subject, Algorithm algorithm = {}) {
  const auto layer = std::make_shared<std::unique_ptr<Layer>>();
  subject.prepare = [=](const Call& c) -> Result<> {
    if (form == Form::Kept && *layer) return {};
    const WeightedSetup setup{c.inputs[0].quantization(), c.output.quantization(), c.inputs[1], c.inputs[2],
                              form == Form::Prepared ? Shape{} : c.shape()};
    return c.with_type_and_layout([&]<DataType D, Layout L>() -> Result<> {
      Result<Prepared<D, L>> made = [&] {
        if constexpr (requires { Prepared<D, L>::create(setup, params, algorithm); }) {
          return Prepared<D, L>::create(setup, params, algorithm);
        } else {
          return Prepared<D, L>::create(setup, params);
        }
      }();
      NNKERN_TRY(made);
      layer->reset(new TypedLayer<D, Prepared<D, L>>(std::move(*made)));  // make_unique costs compile time
      return {};
    });
  };
  subject.run = [=](const Call& c) { return (*layer)->run(c); };
  subject.scratch = [=](const Call& c) { return (*layer)->scratch(c); };
  subject.kernel = [=] { return std::string((*layer)->kernel()); };
  return subject;
}

/// Completes a subject whose `run` is the one-call form, or replaces that with the class `Prepared`.
template <template <DataType, Layout> class Prepared, class Params>
Subject in_form(Form form, const Params& params, Subject subject) {
  subject.name +=
      text(", clamp ", describe(params.clamp), ", ",
           std::array{"one call", "prepared", "prepared with a shape", "kept"}[std::size_t(form)]);
  subject.accuracy = Accuracy::WeightedSum;
  subject.allocation_free = form != Form::OneCall;
  return form == Form::OneCall ? subject : prepared<Prepared>(form, params, subject);
}

template <class Params>
std::string describe_window(const Params& p) {
  return text("stride ", describe(p.stride), ", dilation ", describe(p.dilation), ", padding ",
              describe(p.padding));
}

}  // namespace

const char* isa() { return nnkern::isa(); }

Index panel_channels() { return detail::isa_facts()->nr; }

Subject conv2d(const Conv2dParams& p, Form form) {
  Subject s{.name = text("conv2d: ", describe_window(p), ", groups ", p.groups)};
  s.reference = [p](const Call& c) {
    return c.pick(ref::conv2d<NCHW>, ref::conv2d<NHWC>)(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p,
                                                        c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout([&]<DataType D, Layout L>() {
      return nnkern::conv2d<L>(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.shape = [p](const Call& c) {
    return c.pick(conv2d_shape<NCHW>, conv2d_shape<NHWC>)(c.shape(), c.inputs[1].shape(), p);
  };
  return in_form<Conv2d>(form, p, s);
}

Subject conv2d_by(Algorithm algorithm, const Conv2dParams& p) {
  return prepared<Conv2d>(Form::Prepared, p, conv2d(p, Form::Prepared), algorithm);
}

Subject depthwise_conv2d(const DepthwiseConv2dParams& p, Form form) {
  Subject s{.name = text("depthwise_conv2d: ", describe_window(p), ", multiplier ", p.multiplier)};
  s.reference = [p](const Call& c) {
    const auto reference = c.pick(ref::depthwise_conv2d<NCHW>, ref::depthwise_conv2d<NHWC>);
    return reference(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout([&]<DataType D, Layout L>() {
      return nnkern::depthwise_conv2d<L>(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.shape = [p](const Call& c) {
    return c.pick(depthwise_conv2d_shape<NCHW>, depthwise_conv2d_shape<NHWC>)(c.shape(), c.inputs[1].shape(),
                                                                              p);
  };
  return in_form<DepthwiseConv2d>(form, p, s);
}

Subject depthwise_conv2d_by(Algorithm algorithm, const DepthwiseConv2dParams& p) {
  return prepared<DepthwiseConv2d>(Form::Prepared, p, depthwise_conv2d(p, Form::Prepared), algorithm);
}

Subject transpose_conv2d(const TransposeConv2dParams& p, Form form) {
  Subject s{.name = text("transpose_conv2d: ", describe_window(p), ", output padding ",
                         describe(p.output_padding), ", groups ", p.groups)};
  s.reference = [p](const Call& c) {
    const auto reference = c.pick(ref::transpose_conv2d<NCHW>, ref::transpose_conv2d<NHWC>);
    return reference(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout([&]<DataType D, Layout L>() {
      return nnkern::transpose_conv2d<L>(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.shape = [p](const Call& c) {
    return c.pick(transpose_conv2d_shape<NCHW>, transpose_conv2d_shape<NHWC>)(c.shape(), c.inputs[1].shape(),
                                                                              p);
  };
  return in_form<TransposeConv2d>(form, p, s);
}

Subject fully_connected(const FullyConnectedParams& p, Form form) {
  Subject s{.name = text("fully_connected: weights layout ", number(p.weights_layout))};
  s.reference = [p](const Call& c) {
    return ref::fully_connected(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() {
      return nnkern::fully_connected(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.shape = [p](const Call& c) { return fully_connected_shape(c.shape(), c.inputs[1].shape(), p); };
  return in_form<FullyConnectedIn>(form, p, s);
}

Subject batch_matmul(const BatchMatmulParams& p) {
  Subject s{text("batch_matmul: transpose a ", p.transpose_a, ", b ", p.transpose_b), Accuracy::WeightedSum};
  s.reference = [p](const Call& c) {
    return ref::batch_matmul(c.inputs[0], c.inputs[1], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type(
        [&]<DataType D>() { return nnkern::batch_matmul(c.in<D>(0), c.in<D>(1), c.out<D>(), p, c.context); });
  };
  s.shape = [p](const Call& c) { return batch_matmul_shape(c.shape(), c.inputs[1].shape(), p); };
  s.scratch = [p](const Call& c) {
    return batch_matmul_scratch_size(c.type(), c.shape(), c.inputs[1].shape(), p, c.context.threads());
  };
  return s;
}

}  // namespace nnkern::test::subject

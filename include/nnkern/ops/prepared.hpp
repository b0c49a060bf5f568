// What the prepared operators have in common.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/spec/prepared.hpp"

namespace nnkern::detail {

/// Runs each `Bound` that `bind(emit)` gives, with scratch from the context.
template <class Bind>
Result<> bind_and_run(Frame frame, const ContextRef& context, const Bind& bind) {
  Result<> outcome;
  frame.threads = context;
  NNKERN_TRY(bind([&](const Bound& bound) {
    if (!outcome) return;
    const Result<Byte*> scratch = context.scratch(bound.scratch_bytes);
    if (!scratch) {
      outcome = scratch.error();
      return;
    }
    frame.scratch = *scratch;
    bound.run(bound.state, frame);
  }));
  return outcome;
}

/// For checked operands.
inline Result<> run_prepared(const Prepared& prepared, const Padding& padding, const AnyConstView& x,
                             const AnyView& y, const ContextRef& context,
                             const Epilogue* epilogue = nullptr) {
  if (y.shape().elements() == 0) return {};
  const auto* input = static_cast<const Byte*>(x.data());
  return bind_and_run(
      {.y = static_cast<Byte*>(y.data()), .x = &input, .epilogue = epilogue}, context, [&](Emit emit) {
        return prepared.bind({.x = {&x, 1}, .y = y, .threads = context.threads()}, padding, emit);
      });
}

inline Result<Index> prepared_scratch_size(const Prepared& prepared, const Shape& x, int threads) {
  const Result<Shape> y = prepared.output_shape(x);
  NNKERN_TRY(y);
  if (y->elements() == 0) return Index{0};
  return ContextRef::scratch_request(prepared.scratch_bytes(x, *y, std::max(threads, 1)));
}

/// The members of `Conv2d`, `DepthwiseConv2d`, `TransposeConv2d` and `FullyConnected`. They can be moved,
/// but not copied.
template <DataType D>
class PreparedHandle {
  static_assert(is_value_type(D), "the type must be Float32, Float16, QAsymm8, QAsymmS8 or QSymm16");

 public:
  /// Any batch, height and width. x and y have the quantisation that was prepared, and do not overlap.
  /// Several threads may run one operator at once, each with its own context.
  Result<> run(const ConstView<D>& x, const View<D>& y, ContextRef context = {}) const {
    if (prepared_ == nullptr) return moved_from();
    NNKERN_TRY(check_weighted_run(op_, x, y, prepared_->input, prepared_->output, output_shape(x.shape())));
    return run_prepared(*prepared_, padding_, x, y, context);
  }

  Result<Shape> output_shape(const Shape& x) const {
    if (prepared_ == nullptr) return moved_from();
    return prepared_->output_shape(x);
  }

  /// The bytes of scratch with which `run` does not allocate, for any strides.
  Result<Index> scratch_size(const Shape& x, int threads = 1) const {
    if (prepared_ == nullptr) return moved_from();
    return prepared_scratch_size(*prepared_, x, threads);
  }

  /// Names the algorithm and the instructions that were chosen. The names may change.
  const char* kernel() const { return prepared_ != nullptr ? prepared_->kernel : ""; }

 protected:
  PreparedHandle(std::unique_ptr<const Prepared> prepared, const Padding& padding)
      : prepared_(std::move(prepared)), op_(prepared_->op), padding_(padding) {}

 private:
  friend const Prepared& prepared_of(const PreparedHandle& handle) { return *handle.prepared_; }

  Error moved_from() const { return invalid(op_, ": the operator was moved from"); }

  std::unique_ptr<const Prepared> prepared_;
  const char* op_;
  Padding padding_;
};

/// The one-call form of a weighted operator, once it has been checked.
template <class Operator, DataType D, class Params>
Result<> prepare_and_run(const ConstView<D>& x, const AnyConstView& weights, const AnyConstView& bias,
                         const View<D>& y, const Params& params, const ContextRef& context) {
  if (y.shape().elements() == 0) return {};
  const Result<Operator> prepared =
      Operator::create({x.quantization(), y.quantization(), weights, bias, x.shape()}, params);
  NNKERN_TRY(prepared);
  return prepared->run(x, y, context);
}

}  // namespace nnkern::detail

// What the prepared operators have in common.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/ops/first_call.hpp"

namespace nnkern::detail {

/// A `Prepared` of any type, with the checks of a public call. Only a moved-from one is empty.
class PreparedOwner {
 public:
  PreparedOwner(std::unique_ptr<const Prepared> prepared, const Padding& padding)
      : prepared_(std::move(prepared)), op_(prepared_->op), padding_(padding) {}

  Result<> run(const AnyConstView& x, const AnyView& y, const ContextRef& context) const;
  Result<Shape> output_shape(const Shape& x) const;
  Result<Index> scratch_size(const Shape& x, int threads) const;
  const char* kernel() const { return prepared_ != nullptr ? prepared_->kernel : ""; }

 private:
  std::unique_ptr<const Prepared> prepared_;
  std::unique_ptr<FirstCall> first_ = std::make_unique<FirstCall>();
  const char* op_;
  Padding padding_;
};

#if NNKERN_HAS_DEFINITIONS

NNKERN_DEFINITION Result<Shape> PreparedOwner::output_shape(const Shape& x) const {
  if (prepared_ == nullptr) return invalid(op_, ": the operator was moved from");
  return prepared_->output_shape(x);
}

NNKERN_DEFINITION Result<> PreparedOwner::run(const AnyConstView& x, const AnyView& y,
                                              const ContextRef& context) const {
  if (first_ != nullptr && first_->matches(x, y, context.threads())) return first_->run(x, y, context);
  const Result<Shape> shape = output_shape(x.shape());
  if (prepared_ == nullptr) return shape.error();
  NNKERN_TRY(check_weighted_run(op_, x, y, prepared_->input, prepared_->output, shape));
  if (y.shape().elements() == 0) return {};
  const Call call{.x = {&x, 1}, .y = y, .threads = context.threads()};
  if (first_->claim() && prepared_->bind(call, padding_, [&](const Bound& bound) { first_->add(bound); }))
    first_->publish(x, y, call.threads);
  return run_at_once(call.x, y, context, [&](Emit emit) { return prepared_->bind(call, padding_, emit); });
}

NNKERN_DEFINITION Result<Index> PreparedOwner::scratch_size(const Shape& x, int threads) const {
  const Result<Shape> y = output_shape(x);
  NNKERN_TRY(y);
  if (y->elements() == 0) return Index{0};
  return ContextRef::scratch_request(prepared_->scratch_bytes(x, *y, std::max(threads, 1)));
}

#endif

/// The members of `Conv2d`, `DepthwiseConv2d`, `TransposeConv2d` and `FullyConnected`, which is `Self`. They
/// can be moved, but not copied.
template <class Self, class Op, DataType D, Layout L = NHWC>
class PreparedOperator {
  static_assert(is_value_type(D), "the type must be Float32, Float16, QAsymm8, QAsymmS8 or QSymm16");

 public:
  /// Packs the weights. Leave `request` alone.
  static Result<Self> create(const WeightedSetup& setup, const typename Op::Params& params = {},
                             const KernelRequest& request = {}) {
    PreparedResult prepared = entry::prepare<Op, D>(params, L, setup, request);
    NNKERN_TRY(prepared);
    return Self(PreparedOwner(std::move(*prepared), Op::padding(params)));
  }

  /// Any batch, height and width. x and y have the quantisation that was prepared, and do not overlap.
  /// Several threads may run one operator at once, each with its own context.
  Result<> run(const ConstView<D>& x, const View<D>& y, ContextRef context = {}) const {
    return owner_.run(x, y, context);
  }

  Result<Shape> output_shape(const Shape& x) const { return owner_.output_shape(x); }

  /// The bytes of scratch with which `run` does not allocate, for any strides.
  Result<Index> scratch_size(const Shape& x, int threads = 1) const {
    return owner_.scratch_size(x, threads);
  }

  /// Names the algorithm and the instructions that were chosen. The names may change.
  const char* kernel() const { return owner_.kernel(); }

 protected:
  explicit PreparedOperator(PreparedOwner owner) : owner_(std::move(owner)) {}

 private:
  PreparedOwner owner_;
};

/// For the first input of a convolution. The weights and the bias are read whole.
template <class Params>
AxisSource convolution_source(const Params& params, const Call& call, std::size_t input, int axis) {
  if (input > 0) return {};
  const ImageExtents weights = image_extents(call.layout, call.x[1].shape());
  return window_source(call.layout, axis, dilated_window({weights.h, weights.w}, params.dilation),
                       params.stride, params.padding);
}

}  // namespace nnkern::detail

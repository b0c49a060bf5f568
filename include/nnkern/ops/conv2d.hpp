// conv2d.
#pragma once

#include "nnkern/ops/prepared.hpp"
#include "nnkern/spec/weighted.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/conv/conv2d.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct Conv2dOp : Descriptor<Conv2dParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "conv2d", .required_inputs = 2};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return conv2d_shape(layout, x[0].shape(), x[1].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_conv2d(call.layout, call.x[0], call.x[1], call.x[2], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t input, int axis) {
    return convolution_source(params, call, input, axis);
  }
  static Result<> check_setup(const Params& params, Layout layout, DataType type,
                              const WeightedSetup& setup) {
    return check_conv2d_setup(layout, type, setup, params);
  }
  static Padding padding(const Params& params) { return params.padding; }
  template <DataType D>
  static PreparedResult prepare(const Params& params, Layout layout, const WeightedSetup& setup,
                                const KernelRequest& request) {
    return prepare_conv2d<D>(layout, setup, params, request);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// A convolution whose weights are packed once. Quantised sums are exact, and the result is rounded once.
template <DataType D, Layout L>
class Conv2d : public detail::PreparedOperator<Conv2d<D, L>, detail::Conv2dOp, D, L> {
  using Conv2d::PreparedOperator::PreparedOperator;
};

/// Prepares a `Conv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
Result<> conv2d(const ConstView<D>& x, const AnyConstView& weights, const AnyConstView& bias,
                const View<D>& y, const Conv2dParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::Conv2dOp, D, L>(params, {x, weights, bias}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

// fully_connected.
#pragma once

#include "nnkern/ops/prepared.hpp"
#include "nnkern/spec/weighted.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/conv/dense.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct FullyConnectedOp : Descriptor<FullyConnectedParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "fully_connected", .required_inputs = 2};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return fully_connected_shape(x[0].shape(), x[1].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_fully_connected(call.x[0], call.x[1], call.x[2], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    return same_axis(axis, input == 0 && axis == 0 && call.x[0].shape()[0] == call.y.shape()[0]);
  }
  static Result<> check_setup(const Params& params, Layout /*layout*/, DataType type,
                              const WeightedSetup& setup) {
    return check_fully_connected_setup(type, setup, params);
  }
  static Padding padding(const Params& /*params*/) { return 0; }
  template <DataType D>
  static PreparedResult prepare(const Params& params, Layout /*layout*/, const WeightedSetup& setup,
                                const KernelRequest& request) {
    return prepare_fully_connected<D>(setup, params, request);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `y[b, o] = bias[o] + sum of x[b, k] * weights[o, k]`, with x of any rank read as `[B, K]`.
template <DataType D>
class FullyConnected : public detail::PreparedOperator<FullyConnected<D>, detail::FullyConnectedOp, D> {
  using FullyConnected::PreparedOperator::PreparedOperator;
};

/// Prepares a `FullyConnected` and runs it once, which allocates. `bias` may be `{}`.
template <DataType D>
Result<> fully_connected(const ConstView<D>& x, const AnyConstView& weights, const AnyConstView& bias,
                         const View<D>& y, const FullyConnectedParams& params = {},
                         detail::ContextRef context = {}) {
  return detail::call<detail::FullyConnectedOp, D>(params, {x, weights, bias}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

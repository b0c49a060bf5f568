// fully_connected.
#pragma once

#include "nnkern/kernels/conv/dense.hpp"
#include "nnkern/ops/prepared.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `y[b, o] = bias[o] + sum of x[b, k] * weights[o, k]`, with x of any rank read as `[B, K]`.
template <DataType D>
class FullyConnected : public detail::PreparedHandle<D> {
 public:
  static Result<FullyConnected> create(const WeightedSetup& setup, const FullyConnectedParams& params = {}) {
    using namespace detail;
    NNKERN_TRY(check_fully_connected_setup(D, setup, params));
    PreparedResult prepared = prepare_fully_connected<D>(setup, params);
    NNKERN_TRY(prepared);
    return FullyConnected(std::move(*prepared), 0);
  }

 private:
  using detail::PreparedHandle<D>::PreparedHandle;
};

/// Prepares a `FullyConnected` and runs it once, which allocates. `bias` may be `{}`.
template <DataType D>
[[gnu::noinline]] Result<> fully_connected(const ConstView<D>& x, const AnyConstView& weights,
                                           const AnyConstView& bias, const View<D>& y,
                                           const FullyConnectedParams& params = {},
                                           detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_fully_connected(x, weights, bias, y, params));
  return detail::prepare_and_run<FullyConnected<D>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

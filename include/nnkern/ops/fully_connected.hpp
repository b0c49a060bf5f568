// fully_connected.
#pragma once

#include "nnkern/kernels/conv/dense.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `y[b, o] = bias[o] + sum of x[b, k] * weights[o, k]`, with x of any rank read as `[B, K]`.
template <DataType D>
class FullyConnected : public detail::PreparedHandle<D, detail::Dense> {
 public:
  static Result<FullyConnected> create(const WeightedSetup& setup, const FullyConnectedParams& params = {}) {
    using namespace detail;
    NNKERN_TRY(check_fully_connected_setup(D, setup, params));
    Result<Dense> layer =
        Dense::create(D, setup, params, choose_kernel_set<storage_of(D), TileKind::CompactDot>);
    NNKERN_TRY(layer);
    return FullyConnected(std::move(*layer));
  }

 private:
  using detail::PreparedHandle<D, detail::Dense>::PreparedHandle;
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

// depthwise_conv2d.
#pragma once

#include "nnkern/kernels/conv/depthwise_conv2d.hpp"
#include "nnkern/ops/prepared.hpp"

namespace nnkern::inline NNKERN_ISA {

/// A convolution in which output channel `c * multiplier + m` reads input channel c alone.
template <DataType D, Layout L>
class DepthwiseConv2d : public detail::PreparedHandle<D> {
 public:
  [[gnu::noinline]] static Result<DepthwiseConv2d> create(const WeightedSetup& setup,
                                                          const DepthwiseConv2dParams& params = {},
                                                          detail::ConvAlgorithm algorithm = {}) {
    using namespace detail;
    NNKERN_TRY(check_depthwise_conv2d_setup(L, D, setup, params));
    PreparedResult prepared = prepare_depthwise_conv2d<D>(L, setup, params, algorithm);
    NNKERN_TRY(prepared);
    return DepthwiseConv2d(std::move(*prepared), params.padding);
  }

 private:
  using detail::PreparedHandle<D>::PreparedHandle;
};

/// Prepares a `DepthwiseConv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
[[gnu::noinline]] Result<> depthwise_conv2d(const ConstView<D>& x, const AnyConstView& weights,
                                            const AnyConstView& bias, const View<D>& y,
                                            const DepthwiseConv2dParams& params = {},
                                            detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_depthwise_conv2d(L, x, weights, bias, y, params));
  return detail::prepare_and_run<DepthwiseConv2d<D, L>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

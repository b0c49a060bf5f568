// depthwise_conv2d.
#pragma once

#include "nnkern/kernels/conv/convolution.hpp"
#include "nnkern/kernels/conv/depthwise.hpp"

namespace nnkern::inline NNKERN_ISA {

/// A convolution in which output channel `c * multiplier + m` reads input channel c alone.
template <DataType D, Layout L>
class DepthwiseConv2d : public detail::PreparedHandle<D, detail::Convolution> {
 public:
  [[gnu::noinline]] static Result<DepthwiseConv2d> create(const WeightedSetup& setup,
                                                          const DepthwiseConv2dParams& params = {},
                                                          detail::ConvAlgorithm algorithm = {}) {
    using namespace detail;
    NNKERN_TRY(check_depthwise_conv2d_setup(L, D, setup, params));
    const AnyConstView weights =
        filter_view(setup.weights, L == NHWC ? Indices{3, 1, 2, 0} : Indices{0, 2, 3, 1});
    const Index channels = weights.shape()[0] / params.multiplier;
    const Conv2dParams grouped{params.stride, params.dilation, params.padding, channels, params.clamp};
    const KernelSetChoice choose = params.multiplier == 1 || channels == 0
                                       ? choose_kernel_set<storage_of(D), TileKind::Depthwise>
                                       : choose_kernel_set<storage_of(D), TileKind::Dot>;
    Result<Convolution> layer = Convolution::create("depthwise_conv2d", L, D, setup, weights, grouped, choose,
                                                    choose_sliding<storage_of(D), false>, algorithm);
    NNKERN_TRY(layer);
    return DepthwiseConv2d(std::move(*layer));
  }

 private:
  using detail::PreparedHandle<D, detail::Convolution>::PreparedHandle;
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

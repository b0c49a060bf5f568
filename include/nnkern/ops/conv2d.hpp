// conv2d.
#pragma once

#include "nnkern/kernels/conv/choice.hpp"

namespace nnkern::inline NNKERN_ISA {

/// A convolution whose weights are packed once. Quantised sums are exact, and the result is rounded once.
template <DataType D, Layout L>
class Conv2d : public detail::PreparedHandle<D, detail::Convolution> {
 public:
  [[gnu::noinline]] static Result<Conv2d> create(const WeightedSetup& setup, const Conv2dParams& params = {},
                                                 detail::ConvAlgorithm algorithm = {}) {
    using namespace detail;
    NNKERN_TRY(check_conv2d_setup(L, D, setup, params));
    constexpr Storage s = storage_of(D);
    const AnyConstView weights = as_nhwc(setup.weights, L);
    const bool depthwise =
        params.groups > 1 && weights.shape()[0] == params.groups && weights.shape()[3] == 1;
    const KernelSetChoice choose =
        depthwise ? choose_kernel_set<s, TileKind::Depthwise> : choose_kernel_set<s, TileKind::Dot>;
    Result<Convolution> layer = Convolution::create("conv2d", L, D, setup, weights, params, choose,
                                                    choose_conv_algorithm<s>, algorithm);
    NNKERN_TRY(layer);
    return Conv2d(std::move(*layer));
  }

 private:
  using detail::PreparedHandle<D, detail::Convolution>::PreparedHandle;
};

/// Prepares a `Conv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
[[gnu::noinline]] Result<> conv2d(const ConstView<D>& x, const AnyConstView& weights,
                                  const AnyConstView& bias, const View<D>& y, const Conv2dParams& params = {},
                                  detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_conv2d(L, x, weights, bias, y, params));
  return detail::prepare_and_run<Conv2d<D, L>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

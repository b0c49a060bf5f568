// conv2d.
#pragma once

#include "nnkern/kernels/folded_conv.hpp"
#include "nnkern/kernels/sliding.hpp"
#include "nnkern/kernels/winograd.hpp"
#include "nnkern/ops/conv_layer.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S>
std::unique_ptr<ConvMethod> choose_conv_method(const ConvJob& job, const FilterSource& source,
                                               const Padding& padding, ConvAlgorithm wanted) {
  // Quantised programs are spared the code of the sliding tiles, since they are often the smallest.
  if constexpr (!in_steps(S)) {
    if (auto sliding = choose_sliding<S, true>(job, source, padding, wanted)) return sliding;
  }
  if (job.filter->engine.tiles->depthwise) return nullptr;
  if (allows(wanted, ConvAlgorithm::Winograd)) {
    if constexpr (!in_steps(S)) {
      if (Winograd::can_run(job, 3)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<3>>);
      if (Winograd::can_run(job, 5)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<5>>);
    } else if constexpr (S == Storage::Quant8 && BytePolicy::element_bytes > 1) {
      if (Winograd::can_run(job, 3) && !source.wide(4))
        return std::make_unique<Winograd>(winograd_scheme<IntegerPoints>);
    }
  }
  if (!allows(wanted, ConvAlgorithm::MergedPixels)) return nullptr;
  const Index fold = FoldedConv::best_fold(job, source);
  return fold > 1 ? std::make_unique<FoldedConv>(fold) : nullptr;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// A convolution whose weights are packed once. Quantised sums are exact, and the result is rounded once.
template <DataType D, Layout L>
class Conv2d : public detail::Prepared<D, detail::ConvLayer> {
 public:
  [[gnu::noinline]] static Result<Conv2d> create(const WeightedSetup& setup, const Conv2dParams& params = {},
                                                 detail::ConvAlgorithm algorithm = {}) {
    using namespace detail;
    NNKERN_TRY(check_conv2d_setup(L, D, setup, params));
    constexpr Storage s = storage_of(D);
    const AnyConstView weights = as_nhwc(setup.weights, L);
    const bool depthwise =
        params.groups > 1 && weights.shape()[0] == params.groups && weights.shape()[3] == 1;
    const EngineChoice choose =
        depthwise ? choose_engine<s, TileKind::Depthwise> : choose_engine<s, TileKind::Dot>;
    Result<ConvLayer> layer =
        ConvLayer::create("conv2d", L, D, setup, weights, params, choose, choose_conv_method<s>, algorithm);
    NNKERN_TRY(layer);
    return Conv2d(std::move(*layer));
  }

 private:
  using detail::Prepared<D, detail::ConvLayer>::Prepared;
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

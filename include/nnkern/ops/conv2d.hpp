// conv2d.
#pragma once

#include "nnkern/ops/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Any convolution that is not transposed.
class ConvLayer final : public WeightedLayer {
 public:
  /// `weights` is `[O, KH, KW, C / groups]`.
  static Result<ConvLayer> create(const char* op, Layout layout, DataType type, const WeightedSetup& setup,
                                  const AnyConstView& weights, const Conv2dParams& params,
                                  EngineChoice choose) {
    ConvLayer layer(op, layout, type, setup, weights.shape(), params);
    const FilterSource from = layer.source(weights, setup.bias, params.clamp);
    const Engine engine = choose(from.wide());
    layer.filter_ = Filter(engine, weights.type(), weights.shape(),
                           engine.tiles->depthwise ? 1 : params.groups, params.dilation.width == 1);
    layer.kernel_ = engine.tiles->name;
    NNKERN_TRY(layer.pack(layer.filter_, from));
    return layer;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    return convolved_shape(op_, layout_, x, extents_, params_.stride, params_.dilation, params_.padding);
  }

 private:
  ConvLayer(const char* op, Layout layout, DataType type, const WeightedSetup& setup, const Shape& weights,
            const Conv2dParams& params)
      : WeightedLayer(op, type, setup),
        layout_(layout),
        params_(params),
        extents_{weights[0], size_product({weights[3], params.groups}), weights[1], weights[2]},
        vertical_{weights[1], params.stride.height, params.dilation.height, params.padding.top},
        horizontal_{weights[2], params.stride.width, params.dilation.width, params.padding.left} {}

  Result<> compute(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                   const Epilogue* epilogue) const override {
    ConvJob job{&filter_, vertical_, horizontal_, {x, layout_}, {y, layout_}};
    const ConvPlan plan = plan_conv(job, context.threads());
    const Result<Byte*> scratch = context.scratch(plan.bytes());
    NNKERN_TRY(scratch);
    run_conv(job, plan, *scratch, context, epilogue);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ImageExtents out = image_extents(layout_, y);
    return conv_scratch_bytes(filter_, vertical_, horizontal_, out.n, out.h, out.w, threads);
  }

  Layout layout_;
  Conv2dParams params_;
  ImageExtents extents_;
  Window vertical_;
  Window horizontal_;
  Filter filter_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// A convolution whose weights are packed once. Quantised sums are exact, and the result is rounded once.
template <DataType D, Layout L>
class Conv2d : public detail::Prepared<D, detail::ConvLayer> {
 public:
  static Result<Conv2d> create(const WeightedSetup& setup, const Conv2dParams& params = {}) {
    using namespace detail;
    NNKERN_TRY(check_conv2d_setup(L, D, setup, params));
    Result<ConvLayer> layer = ConvLayer::create("conv2d", L, D, setup, as_nhwc(setup.weights, L), params,
                                                choose_engine<storage_of(D), TileKind::Dot>);
    NNKERN_TRY(layer);
    return Conv2d(std::move(*layer));
  }

 private:
  using detail::Prepared<D, detail::ConvLayer>::Prepared;
};

/// Prepares a `Conv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
Result<> conv2d(const ConstView<D>& x, const AnyConstView& weights, const AnyConstView& bias,
                const View<D>& y, const Conv2dParams& params = {}, detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_conv2d(L, x, weights, bias, y, params));
  return detail::prepare_and_run<Conv2d<D, L>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

// Any convolution that is not transposed, once it is prepared.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class Convolution final : public WeightedOperator {
 public:
  /// `weights` is `[O, KH, KW, C / groups]`.
  /// Cold, so that it is compiled for size. Its callers are never inlined, or the user's code would be too.
  [[gnu::cold]] static Result<Convolution> create(const char* op, Layout layout, DataType type,
                                                  const WeightedSetup& setup, const AnyConstView& weights,
                                                  const Conv2dParams& params, KernelSetChoice choose,
                                                  AlgorithmChoice choose_method, ConvAlgorithm algorithm) {
    Convolution layer(op, layout, type, setup, weights.shape(), params);
    const WeightsSource from = layer.source(weights, setup.bias, params.clamp);
    const KernelSet kernel_set = choose(from.wide());
    layer.filter_ =
        PackedWeights(kernel_set, weights.type(), weights.shape(),
                      kernel_set.tiles->depthwise ? 1 : params.groups, params.dilation.width == 1);
    layer.kernel_ = kernel_set.tiles->name;
    NNKERN_TRY(layer.pack(layer.filter_, from));
    if (weights.shape().elements() == 0) return layer;
    if (params.padding != 0) layer.filter_.look_for_non_finite();
    layer.method_ = choose_method(layer.job(), from, params.padding, algorithm);
    layer.forced_ = !allows(algorithm, ConvAlgorithm::Direct);
    if (layer.forced_ && layer.method_ == nullptr)
      return invalid(op, ": that algorithm cannot run this layer");
    // Without an expected shape, a method is packed if a middling image would use it.
    const Result<Shape> expected = layer.output_shape(setup.input_shape);
    if (!layer.forced_ && !layer.uses_method(expected && expected->elements() > 0 ? layer.size_of(*expected)
                                                                                  : ImageSize{1, 64, 64})) {
      layer.method_ = nullptr;
      return layer;
    }
    NNKERN_TRY(layer.method_->pack(layer.job(), from));
    layer.kernel_ = layer.method_->name();
    return layer;
  }

  // Out of line: a layer is moved several times on its way to the caller.
  [[gnu::noinline]] Convolution(Convolution&&) = default;
  Convolution& operator=(Convolution&&) = default;
  [[gnu::noinline]] ~Convolution() override = default;

  Result<Shape> output_shape(const Shape& x) const override {
    return convolved_shape(op_, layout_, x, extents_, params_.stride, params_.dilation, params_.padding);
  }

 private:
  Convolution(const char* op, Layout layout, DataType type, const WeightedSetup& setup, const Shape& weights,
              const Conv2dParams& params)
      : WeightedOperator(op, type, setup),
        layout_(layout),
        params_(params),
        extents_{weights[0], size_product({weights[3], params.groups}), weights[1], weights[2]} {}

  ConvJob job() const {
    return {&filter_,
            {extents_.h, params_.stride.height, params_.dilation.height, params_.padding.top},
            {extents_.w, params_.stride.width, params_.dilation.width, params_.padding.left}};
  }

  ImageSize size_of(const Shape& y) const {
    const ImageExtents out = image_extents(layout_, y);
    return {out.n, out.h, out.w};
  }

  bool uses_method(const ImageSize& size) const {
    return method_ != nullptr && method_->fits(job(), size) && (forced_ || method_->pays(job(), size));
  }

  Result<> compute(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                   const Epilogue* epilogue) const override {
    ConvJob work = job();
    work.x = {x, layout_};
    work.y = {y, layout_};
    if (const ImageSize size = size_of(y.shape()); uses_method(size)) {
      const Result<Byte*> scratch = context.scratch(method_->scratch_bytes(work, size, context.threads()));
      NNKERN_TRY(scratch);
      method_->run(work, *scratch, context, epilogue);
      return {};
    }
    if (forced_) return invalid(op_, ": that algorithm cannot give an output of shape ", y.shape());
    const ConvPlan plan = plan_conv(work, context.threads());
    const Result<Byte*> scratch = context.scratch(plan.bytes());
    NNKERN_TRY(scratch);
    run_conv(work, plan, *scratch, context, epilogue);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ConvJob work = job();
    const ImageSize size = size_of(y);
    if (uses_method(size)) return method_->scratch_bytes(work, size, threads);
    return conv_scratch_bytes(filter_, work.vertical, work.horizontal, size.batch, size.height, size.width,
                              threads);
  }

  Layout layout_;
  Conv2dParams params_;
  ImageExtents extents_;
  PackedWeights filter_;
  std::unique_ptr<Algorithm> method_;
  bool forced_ = false;  ///< the method has to run
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Any convolution that is not transposed, once it is prepared: its algorithms, and the choice between them.
#pragma once

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/spec/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// What `conv2d` and `depthwise_conv2d` tell of themselves.
struct ConvolutionKind {
  const char* op = "";
  DataType type = Float32;
  Layout layout = NHWC;
  Indices weight_axes = {};  ///< those of the caller's weights that are O, KH, KW and C / groups
  Conv2dParams params = {};
  KernelSetChoice choose_kernels = nullptr;
  AlgorithmChoice choose_algorithm = nullptr;
  ConvAlgorithm wanted = ConvAlgorithm::Fastest;
};

class Convolution final : public Prepared {
 public:
  static PreparedResult prepare(const ConvolutionKind& kind, const WeightedSetup& setup) {
    const WeightsSource source = source_of(kind, setup);
    const KernelSet kernel_set = kind.choose_kernels(source.wide());
    const Conv2dParams& params = kind.params;
    const auto direct = std::make_shared<Direct>(
        PackedWeights(kernel_set, source.weights.type(), source.weights.shape(),
                      kernel_set.tiles->depthwise ? 1 : params.groups, params.dilation.width == 1));
    NNKERN_TRY(direct->pack({}, source));
    if (params.padding != 0) direct->filter.look_for_non_finite();
    auto convolution = std::make_unique<Convolution>(kind, setup, source.weights.shape(), direct);
    NNKERN_TRY(convolution->add_algorithm(source, setup.input_shape));
    return std::unique_ptr<const Prepared>(std::move(convolution));
  }

  Convolution(const ConvolutionKind& kind, const WeightedSetup& setup, const Shape& weights,
              std::shared_ptr<const Direct> direct)
      : Prepared(kind.op, kind.type, setup),
        kind_(kind),
        extents_{.n = weights[0],
                 .c = size_product({weights[3], kind.params.groups}),
                 .h = weights[1],
                 .w = weights[2]},
        direct_(std::move(direct)) {
    kernel = direct_->name;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    const Conv2dParams& params = kind_.params;
    return convolved_shape(op, kind_.layout, x, extents_, params.stride, params.dilation, params.padding);
  }

  Result<> bind(const Call& call, const Padding& padding, Emit emit) const override {
    ConvJob job = windows(padding);
    job.x = without_address(ConstImage(call.x[0], kind_.layout));
    job.y = without_address(Image(call.y, kind_.layout));
    const Algorithm& algorithm = algorithm_for(job);
    if (forced() && &algorithm != other_.get())
      return invalid(op, ": that algorithm cannot give an output of shape ", call.y.shape());
    algorithm.bind(job, call.threads, emit);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ConvJob job = job_for(y);
    return algorithm_for(job).scratch_bytes(job, threads);
  }

  PreparedResult extended_for(const WeightedSetup& setup) const override {
    std::unique_ptr<Convolution> extended;
    if (other_ == nullptr && has_candidate_) {
      const WeightsSource source = source_of(kind_, setup);
      extended = std::make_unique<Convolution>(kind_, setup, source.weights.shape(), direct_);
      NNKERN_TRY(extended->add_algorithm(source, setup.input_shape));
      if (extended->other_ == nullptr) extended = nullptr;
    }
    return std::unique_ptr<const Prepared>(std::move(extended));
  }

  void for_each_memory(FunctionRef<void(const Memory&)> visit) const override {
    visit(direct_->memory);
    if (other_ != nullptr) visit(other_->memory);
  }

 private:
  static WeightsSource source_of(const ConvolutionKind& kind, const WeightedSetup& setup) {
    return WeightsSource::of(kind.type, setup, kind.weight_axes, kind.params.clamp);
  }

  bool forced() const { return !allows(kind_.wanted, ConvAlgorithm::Direct); }

  /// Packs the other algorithm's weights, if there is one and an input of shape `x` would use it.
  Result<> add_algorithm(const WeightsSource& source, const Shape& x) {
    if (source.weights.shape().elements() == 0) return {};
    // Without an expected shape, a middling image decides.
    const Result<Shape> y = output_shape(x);
    const ConvJob job = job_for(y && y->elements() > 0 ? *y : ImageExtents{1, 1, 64, 64}.in(kind_.layout));
    other_ = kind_.choose_algorithm(job, source, kind_.params.padding, kind_.wanted);
    has_candidate_ = other_ != nullptr;
    if (forced() && !has_candidate_) return invalid(op, ": that algorithm cannot run this layer");
    if (!forced() && &algorithm_for(job) != other_.get()) {
      other_ = nullptr;
      return {};
    }
    kernel = other_->name;
    return other_->pack(job, source);
  }

  ConvJob windows(const Padding& padding) const {
    const Conv2dParams& params = kind_.params;
    return {.filter = &direct_->filter,
            .vertical = {.kernel = extents_.h,
                         .stride = params.stride.height,
                         .dilation = params.dilation.height,
                         .before = padding.top},
            .horizontal = {.kernel = extents_.w,
                           .stride = params.stride.width,
                           .dilation = params.dilation.width,
                           .before = padding.left}};
  }

  ConvJob job_for(const Shape& y) const {
    const ImageExtents out = image_extents(kind_.layout, y);
    return windows(kind_.params.padding).sized(out.n, out.h, out.w);
  }

  const Algorithm& algorithm_for(const ConvJob& job) const {
    if (other_ != nullptr && other_->fits(job) && (forced() || other_->pays(job))) return *other_;
    return *direct_;
  }

  ConvolutionKind kind_;
  ImageExtents extents_;                  ///< output channels, input channels of all groups, and the window
  std::shared_ptr<const Direct> direct_;  ///< shared with the operators that extend this one
  std::unique_ptr<Algorithm> other_;
  bool has_candidate_ = false;  ///< whether another algorithm can run these weights, packed or not
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Any convolution that is not transposed, once it is prepared: its algorithms, and the choice between them.
#pragma once

#include "nnkern/kernels/conv/byte_weights.hpp"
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
  /// How many times as fast as the direct algorithm Winograd's would be, from the sizes alone. May be null.
  double (*winograd_gain)(const ConvJob&) = nullptr;
  KernelRequest request = {};
};

class Convolution final : public Prepared {
 public:
  static PreparedResult prepare(const ConvolutionKind& kind, const WeightedSetup& setup) {
    NNKERN_TRY(check_request(kind.op, kind.request));
    const WeightsSource source = source_of(kind, setup);
    const bool widens = prefers_widening(kind, source, setup.input_shape);
    Result<std::unique_ptr<Convolution>> made = pack(kind, setup, source, widens);
    NNKERN_TRY(made);
    // Only packed weights tell whether Winograd's method can take them after all.
    if (widens && !(*made)->has_candidate_ && source.byte_weights() == ByteWeightsKind::Absent)
      made = pack(kind, setup, source, false);
    NNKERN_TRY(made);
    (*made)->prefers_widening_ = widens;
    return std::unique_ptr<const Prepared>(std::move(*made));
  }

  Convolution(const ConvolutionKind& kind, const WeightedSetup& setup, const Shape& weights,
              std::shared_ptr<const Direct> direct)
      : Prepared(kind.op, kind.type, setup),
        kind_(kind),
        extents_(extents_of(kind, weights)),
        direct_(std::move(direct)) {
    kernel = direct_->name;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    const Conv2dParams& params = kind_.params;
    return convolved_shape(op, kind_.layout, x, extents_, params.stride, params.dilation, params.padding);
  }

  Result<> bind(const Call& call, const Padding& padding, Emit emit) const override {
    ConvJob job = windows(kind_.params, direct_->filter, padding);
    job.x = without_address(ConstImage(call.x[0], kind_.layout));
    job.y = without_address(Image(call.y, kind_.layout));
    const Algorithm& algorithm = algorithm_for(call.whole != nullptr ? job_for(*call.whole) : job);
    if (forced() && &algorithm != other_.get())
      return invalid(op, ": that algorithm cannot give an output of shape ", call.y.shape());
    algorithm.bind(job, call.threads, emit);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ConvJob job = job_for(y);
    return algorithm_for(job).scratch_bytes(job, threads);
  }

  Index row_unit(const Shape& y) const override {
    const ConvJob job = job_for(y);
    const Algorithm& algorithm = algorithm_for(job);
    // Only the direct algorithm dilates without phases. Its tiles for a pixel or two may round otherwise.
    const bool has_phases = &algorithm == other_.get() && job.vertical.dilation > 1;
    return has_phases || job.y.width <= most_compact_pixels ? 0 : algorithm.row_unit();
  }

  bool packs_alike(const WeightedSetup& setup) const override {
    return prefers_widening(kind_, source_of(kind_, setup), setup.input_shape) == prefers_widening_;
  }

  PreparedResult extended_for(const WeightedSetup& setup) const override {
    std::unique_ptr<Convolution> extended;
    if (other_ == nullptr && has_candidate_) {
      WeightsSource source = source_of(kind_, setup);
      const Result<Memory> floats = widen_bytes_of(source, true);
      NNKERN_TRY(floats);
      extended = std::make_unique<Convolution>(kind_, setup, source.weights.shape(), direct_);
      extended->prefers_widening_ = prefers_widening_;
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
    return WeightsSource::of(kind.type, setup, kind.weight_axes, kind.params);
  }

  static ImageExtents extents_of(const ConvolutionKind& kind, const Shape& weights) {
    return {.n = weights[0],
            .c = size_product({weights[3], kind.params.groups}),
            .h = weights[1],
            .w = weights[2]};
  }

  /// With `widens`, turns the byte weights of floats into floats, which then lie in the result.
  static Result<Memory> widen_bytes_of(WeightsSource& source, bool widens) {
    if (widens && source.byte_weights() != ByteWeightsKind::Absent) return dequantize_weights(source);
    return Memory();
  }

  /// The tiles and the sizes of the packed weights. With `widens`, the tiles multiply floats or int16.
  static PackedWeights packing_of(const ConvolutionKind& kind, const WeightsSource& source, bool widens) {
    const Conv2dParams& params = kind.params;
    KernelNeeds needs{.wide = source.wide(),
                      .halves = !widens && kind.request.algorithm != ConvAlgorithm::MergedPixels &&
                                suits_halves(source, params.groups),
                      .byte_weights = widens ? ByteWeightsKind::Absent : source.byte_weights(),
                      .request = kind.request};
    if (widens) needs.request.multiply = ByteMultiply::Widened;
    const KernelSet kernel_set = kind.choose_kernels(needs);
    return {kernel_set, source.weights.type(), source.weights.shape(),
            kernel_set.tiles->depthwise ? 1 : params.groups, params.dilation.width == 1};
  }

  /// Winograd's method needs floats or int16. The narrower multiplies give way where it gains more than they
  /// do, and so do the byte weights of floats.
  static bool prefers_widening(const ConvolutionKind& kind, const WeightsSource& source, const Shape& x) {
    const Shape& weights = source.weights.shape();
    const bool bytes = source.byte_weights() != ByteWeightsKind::Absent;
    if (bytes && (!can_keep_bytes(source, kind.params.groups) ||
                  !allows(kind.request.algorithm, ConvAlgorithm::Direct)))
      return true;
    if (kind.winograd_gain == nullptr || weights[1] == 1 || weights.elements() == 0 ||
        !allows(kind.request.algorithm, ConvAlgorithm::Winograd) ||
        kind.request.multiply != ByteMultiply::Fastest)
      return false;
    const PackedWeights narrow = packing_of(kind, source, false);
    const PackedWeights wide = packing_of(kind, source, true);
    return (bytes || &wide.tiles() != &narrow.tiles()) &&
           (kind.request.algorithm == ConvAlgorithm::Winograd ||
            kind.winograd_gain(expected_job(kind, weights, wide, x)) > speed_over_widened(narrow.kernel_set));
  }

  static Result<std::unique_ptr<Convolution>> pack(const ConvolutionKind& kind, const WeightedSetup& setup,
                                                   WeightsSource source, bool widens) {
    const Result<Memory> floats = widen_bytes_of(source, widens);
    NNKERN_TRY(floats);
    const auto direct = std::make_shared<Direct>(packing_of(kind, source, widens));
    NNKERN_TRY(direct->pack({}, source));
    if (kind.params.padding != 0) direct->filter.look_for_non_finite();
    auto convolution = std::make_unique<Convolution>(kind, setup, source.weights.shape(), direct);
    NNKERN_TRY(convolution->add_algorithm(source, setup.input_shape));
    return convolution;
  }

  /// Without an expected shape, a middling image decides.
  static ConvJob expected_job(const ConvolutionKind& kind, const Shape& weights, const PackedWeights& filter,
                              const Shape& x) {
    const Conv2dParams& params = kind.params;
    const Result<Shape> y = convolved_shape(kind.op, kind.layout, x, extents_of(kind, weights), params.stride,
                                            params.dilation, params.padding);
    const ImageExtents out =
        y && y->elements() > 0 ? image_extents(kind.layout, *y) : ImageExtents{1, 1, 64, 64};
    return windows(params, filter, params.padding).sized(out.n, out.h, out.w);
  }

  bool forced() const { return !allows(kind_.request.algorithm, ConvAlgorithm::Direct); }

  /// Packs the other algorithm's weights, if there is one and an input of shape `x` would use it.
  Result<> add_algorithm(const WeightsSource& source, const Shape& x) {
    if (source.weights.shape().elements() == 0 || direct_->filter.kernel_set.dequantizes()) return {};
    const ConvJob job = expected_job(kind_, source.weights.shape(), direct_->filter, x);
    other_ = kind_.choose_algorithm(job, source, kind_.params.padding, kind_.request);
    has_candidate_ = other_ != nullptr;
    if (forced() && !has_candidate_) return invalid(op, ": that algorithm cannot run this layer");
    if (!forced() && &algorithm_for(job) != other_.get()) {
      other_ = nullptr;
      return {};
    }
    NNKERN_TRY(other_->pack(job, source));
    kernel = other_->name;
    return {};
  }

  static ConvJob windows(const Conv2dParams& params, const PackedWeights& filter, const Padding& padding) {
    return {.filter = &filter,
            .vertical = {.kernel = filter.height,
                         .stride = params.stride.height,
                         .dilation = params.dilation.height,
                         .before = padding.top},
            .horizontal = {.kernel = filter.width,
                           .stride = params.stride.width,
                           .dilation = params.dilation.width,
                           .before = padding.left}};
  }

  ConvJob job_for(const Shape& y) const {
    const ImageExtents out = image_extents(kind_.layout, y);
    return windows(kind_.params, direct_->filter, kind_.params.padding).sized(out.n, out.h, out.w);
  }

  const Algorithm& algorithm_for(const ConvJob& job) const {
    if (other_ != nullptr && other_->fits(job) && (forced() || other_->pays(job))) return *other_;
    return *direct_;
  }

  ConvolutionKind kind_;
  ImageExtents extents_;                  ///< output channels, input channels of all groups, and the window
  std::shared_ptr<const Direct> direct_;  ///< shared with the operators that extend this one
  std::unique_ptr<Algorithm> other_;
  bool prefers_widening_ = false;
  bool has_candidate_ = false;  ///< whether another algorithm can run these weights, packed or not
};

}  // namespace nnkern::detail::inline NNKERN_ISA

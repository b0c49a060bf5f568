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
    const ConvJob whole = call.whole != nullptr ? job_for(*call.whole) : job;
    const Algorithm& algorithm = algorithm_for(whole);
    if (&algorithm == other_.get() ? !algorithm.fits(whole) : forced())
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

  Reuse reuse_for(const WeightedSetup& setup) const override {
    const WeightsSource source = source_of(kind_, setup);
    if (prefers_widening(kind_, source, setup.input_shape) != prefers_widening_) return Reuse::Nothing;
    if (!has_candidate_ ||
        other_serves(expected_job(kind_, source.weights.shape(), direct_->filter, setup.input_shape)))
      return Reuse::All;
    return direct_->filter.has_panels ? Reuse::Part : Reuse::Nothing;
  }

  PreparedResult adapted_to(const WeightedSetup& setup) const override {
    WeightsSource source = source_of(kind_, setup);
    const Result<Memory> floats = widen_bytes_of(source, prefers_widening_);
    NNKERN_TRY(floats);
    auto adapted = std::make_unique<Convolution>(kind_, setup, source.weights.shape(), direct_);
    adapted->prefers_widening_ = prefers_widening_;
    NNKERN_TRY(adapted->add_algorithm(source, setup.input_shape));
    if (adapted->other_ == nullptr && other_ == nullptr) adapted = nullptr;
    return std::unique_ptr<const Prepared>(std::move(adapted));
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
  static PackedWeights packing_of(const ConvolutionKind& kind, const WeightsSource& source, bool widens,
                                  bool compact = false) {
    const Conv2dParams& params = kind.params;
    KernelNeeds needs{.wide = source.wide(),
                      .halves = !widens && kind.request.algorithm != ConvAlgorithm::MergedPixels &&
                                suits_halves(source, params.groups),
                      .byte_weights = widens ? ByteWeightsKind::Absent : source.byte_weights(),
                      .half_weights = source.weights.type() == Float16,
                      .compact = compact,
                      .request = granted(kind.request, source)};
    if (widens) needs.request.multiply = ByteMultiply::Widened;
    const KernelSet kernel_set = kind.choose_kernels(needs);
    return {kernel_set, source.weights.type(), source.weights.shape(),
            kernel_set.tiles->depthwise ? 1 : params.groups, params.dilation.width == 1};
  }

  /// Winograd's method needs floats or int16. The narrower multiplies give way where it gains more than they
  /// do, and so do weights that might stay bytes.
  static bool prefers_widening(const ConvolutionKind& kind, const WeightsSource& source, const Shape& x) {
    const Shape& weights = source.weights.shape();
    const bool bytes = source.byte_weights() != ByteWeightsKind::Absent;
    if (bytes && !can_keep_bytes(source, kind.params.groups, kind.request.prefer)) return true;
    if (kind.request.prefer == Prefer::Memory) return false;
    if (bytes && !allows(kind.request.algorithm, ConvAlgorithm::Direct)) return true;
    if (kind.winograd_gain == nullptr || weights[1] == 1 || weights.elements() == 0 ||
        !allows(kind.request.algorithm, ConvAlgorithm::Winograd) ||
        kind.request.multiply != ByteMultiply::Fastest)
      return false;
    const PackedWeights narrow = packing_of(kind, source, false);
    const PackedWeights wide = packing_of(kind, source, true);
    return (bytes || !is_float(kind.type) || &wide.tiles() != &narrow.tiles()) &&
           (kind.request.algorithm == ConvAlgorithm::Winograd ||
            kind.winograd_gain(expected_job(kind, weights, wide, x)) > speed_over_widened(narrow.kernel_set));
  }

  /// Whether the direct algorithm is faster if integer weights stay bytes. That nearly halves the time of one
  /// pixel. On a Zen 3, widening them in each run adds 5% at 49 pixels and 2% at 196.
  static bool prefers_compact(const ConvolutionKind& kind, const WeightsSource& source, const Shape& x) {
    const ImageExtents y = expected_output(kind, source.weights.shape(), x);
    return !is_float(kind.type) && allows(kind.request.algorithm, ConvAlgorithm::Direct) &&
           size_product({y.n, y.h, y.w}) <= most_compact_pixels;
  }

  static Result<std::unique_ptr<Convolution>> pack(const ConvolutionKind& kind, const WeightedSetup& setup,
                                                   WeightsSource source, bool widens) {
    const Result<Memory> floats = widen_bytes_of(source, widens);
    NNKERN_TRY(floats);
    const bool compact = !widens && prefers_compact(kind, source, setup.input_shape);
    const auto direct = std::make_shared<Direct>(packing_of(kind, source, widens, compact));
    NNKERN_TRY(direct->pack({}, source));
    if (kind.params.padding != 0) direct->filter.look_for_non_finite();
    auto convolution = std::make_unique<Convolution>(kind, setup, source.weights.shape(), direct);
    NNKERN_TRY(convolution->add_algorithm(source, setup.input_shape));
    return convolution;
  }

  /// Without an expected shape, a middling image decides.
  static ImageExtents expected_output(const ConvolutionKind& kind, const Shape& weights, const Shape& x) {
    const Conv2dParams& params = kind.params;
    const Result<Shape> y = convolved_shape(kind.op, kind.layout, x, extents_of(kind, weights), params.stride,
                                            params.dilation, params.padding);
    return y && y->elements() > 0 ? image_extents(kind.layout, *y) : ImageExtents{1, 1, 64, 64};
  }

  static ConvJob expected_job(const ConvolutionKind& kind, const Shape& weights, const PackedWeights& filter,
                              const Shape& x) {
    const ImageExtents y = expected_output(kind, weights, x);
    return windows(kind.params, filter, kind.params.padding).sized(y.n, y.h, y.w);
  }

  bool forced() const { return !allows(kind_.request.algorithm, ConvAlgorithm::Direct); }

  /// Packs the other algorithm's weights, if there is one and an input of shape `x` would use it.
  Result<> add_algorithm(const WeightsSource& source, const Shape& x) {
    const KernelSet& kernel_set = direct_->filter.kernel_set;
    if (source.weights.shape().elements() == 0 || (kernel_set.dequantizes() && !kernel_set.saves_memory))
      return {};
    // Only sliding windows make do with the weights as they were stored.
    KernelRequest request = kind_.request;
    if (kernel_set.saves_memory)
      request.algorithm =
          allows(request.algorithm, ConvAlgorithm::Sliding) ? ConvAlgorithm::Sliding : ConvAlgorithm::Direct;
    const ConvJob job = expected_job(kind_, source.weights.shape(), direct_->filter, x);
    other_ = kind_.choose_algorithm(job, source, kind_.params.padding, request);
    has_candidate_ = other_ != nullptr;
    if (forced() && !has_candidate_) return invalid(op, ": that algorithm cannot run this layer");
    if (!forced() && !other_serves(job)) {
      other_ = nullptr;
      return {};
    }
    NNKERN_TRY(other_->pack(job, source));
    kernel = other_->name;
    if (!kind_.request.one_shape || other_->reads_panels(direct_->filter)) return {};
    auto rest = std::make_shared<Direct>(direct_->filter);
    NNKERN_TRY(rest->filter.drop_panels(rest->memory));
    direct_ = std::move(rest);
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

  bool other_serves(const ConvJob& job) const {
    return other_ != nullptr && other_->fits(job) && (forced() || other_->pays(job));
  }

  const Algorithm& algorithm_for(const ConvJob& job) const {
    if (!direct_->filter.has_panels || other_serves(job)) return *other_;
    return *direct_;
  }

  ConvolutionKind kind_;
  ImageExtents extents_;                  ///< output channels, input channels of all groups, and the window
  std::shared_ptr<const Direct> direct_;  ///< shared with the operators that are adapted from this one
  std::unique_ptr<Algorithm> other_;
  bool prefers_widening_ = false;
  bool has_candidate_ = false;  ///< whether another algorithm can run these weights, packed or not
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// For convolutions with too few output channels to fill a vector: several neighbouring outputs become one
// pixel. Its window is the union of theirs, and each channel has zero weights outside its own
// (see stray_nan.hpp for what those do to an infinity).
#pragma once

#include "nnkern/kernels/conv/direct.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class MergedPixels final : public Algorithm {
 public:
  explicit MergedPixels(Index merged_pixels) : Algorithm(""), merged_pixels_(merged_pixels) {}

  /// The best number of outputs to a pixel, or 1 if none saves a quarter of the time.
  static Index best_merge(const ConvJob& job, const WeightsSource& source) {
    const PackedWeights& filter = *job.filter;
    const Window& h = job.horizontal;
    const bool grouped = filter.groups * filter.inputs != source.weights.shape()[3];
    if (grouped || h.dilation != 1 || h.stride >= h.kernel) return 1;
    // A tile of half a panel takes two thirds of the time of a whole one.
    const auto cost = [&](Index merged_pixels) {
      return static_cast<double>(h.span(merged_pixels) * (merged_pixels * filter.outputs <= nr / 2 ? 2 : 3)) /
             static_cast<double>(merged_pixels);
    };
    Index best = 1;
    for (Index merged_pixels = 2; merged_pixels * filter.outputs <= nr; ++merged_pixels) {
      if (cost(merged_pixels) < cost(best) && cost(merged_pixels) < 0.75 * cost(1)) best = merged_pixels;
    }
    if (filter.kc != 0 && best > 1 && merged_kc(job, h.span(best)) == 0) return 1;
    // Byte tiles were chosen for sums that fit int32, and the longer window must keep to that.
    const double longer = static_cast<double>(h.span(best)) / static_cast<double>(h.kernel);
    return filter.format().takes_bytes() && best > 1 && source.wide(longer) ? 1 : best;
  }

  Result<> pack(const ConvJob& job, const WeightsSource& source) override {
    name = job.filter->kernel_set.own_tiles().names.in_merged_pixels;
    const AnyConstView& weights = source.weights;
    const Index outputs = weights.shape()[0];
    const Shape shape{merged_pixels_ * outputs, weights.shape()[1], job.horizontal.span(merged_pixels_),
                      weights.shape()[3]};
    const Result<Memory> values =
        Memory::allocate(size_product({shape.elements(), element_size(weights.type())}), "packing weights");
    NNKERN_TRY(values);
    std::array<float, nr> scales{};
    std::array<std::int64_t, nr> biases{};
    Quantization quantization = weights.quantization();
    for (Index o = 0; o < shape[0] && !quantization.scales.empty(); ++o)
      scales[to_size(o)] = quantization.scales[to_size(o % outputs)];
    if (!quantization.scales.empty()) quantization.scales = std::span(scales).first(to_size(shape[0]));
    const AnyView spread(weights.type(), values->data(), shape, quantization);
    const AnyView bias(source.bias.type(), biases.data(), {shape[0]});
    const Index size = element_size(weights.type());
    const std::int32_t zero = quantization.zero_point;
    fill_grid({values->data(), 0, size}, &zero, 1, shape.elements(), size);
    LoopNest<2> nest;
    for (int axis = 3; axis >= 0; --axis)
      nest.wrap(weights.shape()[axis], {byte_stride(spread, axis), byte_stride(weights, axis)});
    nest.wrap(merged_pixels_,
              {outputs * byte_stride(spread, 0) + job.horizontal.stride * byte_stride(spread, 2), 0});
    copy_nest(values->data(), static_cast<const Byte*>(weights.data()), nest, size);
    if (source.bias.present()) {
      const Index bytes = element_size(bias.type());
      copy_grid({static_cast<Byte*>(bias.data()), outputs * bytes, bytes},
                {static_cast<const Byte*>(source.bias.data()), 0, byte_stride(source.bias, 0)},
                merged_pixels_, outputs, bytes);
    }
    WeightsSource merged = source;
    merged.weights = spread;
    if (source.bias.present()) merged.bias = bias;
    filter_ = PackedWeights(job.filter->kernel_set, weights.type(), shape, 1, true);
    if (is_float(weights.type())) {
      filter_.kc = job.filter->kc == 0 ? 0 : merged_kc(job, shape[2]);
      filter_.depth_block = 0;
      filter_.in_doubles = false;
      filter_.ownership = {.outputs = outputs,
                           .inputs = shape[3],
                           .columns = job.horizontal.kernel,
                           .column_stride = job.horizontal.stride};
      filter_.has_merging_zeros = true;
      filter_.non_finite = job.filter->non_finite;
    }
    return filter_.pack(merged, memory);
  }

  bool reads_panels(const PackedWeights& /*filter*/) const override { return false; }

  bool fits(const ConvJob& job) const override { return job.y.width >= 2 * merged_pixels_; }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    return std::max(direct_scratch_bytes(whole_pixels(job), threads),
                    direct_scratch_bytes(last_pixel(job), threads));
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    const BoundDirect most(whole_pixels(job), threads, 0);
    if (job.y.width % merged_pixels_ == 0) {
      emit_state(most, most.scratch_bytes(), name, emit);
    } else {
      const BoundDirect last(last_pixel(job), threads, (job.y.width - merged_pixels_) * job.y.pixel_stride);
      emit_state(most, std::max(most.scratch_bytes(), last.scratch_bytes()), name, emit);
      emit_state(last, last.scratch_bytes(), name, emit);
    }
    emit_state(ReportAll(job.y), 0, name, emit);
  }

 private:
  /// The `kc` of a deep float sum, for a merged window of `columns` columns; 0 if none would do. The
  /// subtotals have to cut the products of all the merged outputs alike, or a flat image would show stripes.
  /// So a subtotal is a row of the window, or an equal share of one pixel's channels. Zero weights add no
  /// rounding.
  static Index merged_kc(const ConvJob& job, Index columns) {
    const PackedWeights& plain = *job.filter;
    if (plain.width * plain.inputs + plain.height <= most_roundings) return columns * plain.inputs;
    for (Index shares = 1; shares < most_roundings; ++shares) {
      const Index kc = plain.inputs / shares;
      if (plain.inputs % shares == 0 && kc + plain.height * plain.width * shares <= most_roundings) return kc;
    }
    return 0;
  }

  /// The job for as many merged pixels as fit into each row.
  ConvJob whole_pixels(ConvJob job) const {
    job.filter = &filter_;
    job.horizontal = {.kernel = job.horizontal.span(merged_pixels_),
                      .stride = job.horizontal.stride * merged_pixels_,
                      .before = job.horizontal.before};
    job.merged_pixels = merged_pixels_;
    job.y.width /= merged_pixels_;
    job.y.pixel_stride *= merged_pixels_;
    return job;
  }

  /// The job for one more, which moves back to end with the row, so that every output is summed in the same
  /// way.
  ConvJob last_pixel(const ConvJob& job) const {
    ConvJob last = whole_pixels(job);
    last.y.width = 1;
    last.horizontal.before -= (job.y.width - merged_pixels_) * job.horizontal.stride;
    return last;
  }

  Index merged_pixels_;
  PackedWeights filter_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

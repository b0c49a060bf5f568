// For convolutions with too few output channels to fill a vector: several neighbouring outputs become one
// pixel. Its window is the union of theirs, and each channel has zero weights outside its own
// (see stray_nan.hpp for what those do to an infinity).
//
// A window that is one column is turned *sideways*, together with both images. Its outputs then merge down
// the column. Even where they do not merge, its taps become one run, which helps if each has very few
// channels.
#pragma once

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/kernels/conv/repeated_outputs.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class MergedPixels final : public Algorithm {
 public:
  MergedPixels(Index merged_pixels, bool sideways)
      : Algorithm(""), merged_pixels_(merged_pixels), sideways_(sideways) {}

  /// The algorithm for a layer that may gain from it, or null.
  static std::unique_ptr<Algorithm> choose(const ConvJob& job, const WeightsSource& source) {
    const PackedWeights& filter = *job.filter;
    if (filter.groups * filter.inputs != source.weights.shape()[3]) return nullptr;
    const bool sideways = filter.width == 1 && filter.height > 1 && job.vertical.dilation == 1;
    const Index merged_pixels = best_merge(sideways ? turned_job(job) : job, source);
    if (merged_pixels == 1 && !(sideways && filter.inputs < 4)) return nullptr;
    return std::make_unique<MergedPixels>(merged_pixels, sideways);
  }

  /// The best number of outputs to a pixel, or 1 if none saves a quarter of the time.
  static Index best_merge(const ConvJob& job, const WeightsSource& source) {
    const PackedWeights& filter = *job.filter;
    const Window& h = job.horizontal;
    if (h.dilation != 1 || h.stride >= h.kernel) return 1;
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

  [[gnu::cold]] Result<> pack(const ConvJob& given, const WeightsSource& source) override {
    const ConvJob job = upright(given);
    name = job.filter->kernel_set.own_tiles().names.in_merged_pixels;
    const Index outputs = source.weights.shape()[0];
    WeightsSource merged = source;
    if (sideways_) merged.weights = source.weights.permute({0, 2, 1, 3});
    const Result<Memory> copies =
        repeat_outputs(merged, {.copies = merged_pixels_, .columns_later = job.horizontal.stride});
    NNKERN_TRY(copies);
    const Shape& shape = merged.weights.shape();
    filter_ = PackedWeights(job.filter->kernel_set, merged.weights.type(), shape, 1, true);
    filter_.non_finite = job.filter->non_finite;
    if (is_float(merged.weights.type()) && merged_pixels_ > 1) {
      filter_.kc = job.filter->kc == 0 ? 0 : merged_kc(job, shape[2]);
      filter_.depth_block = 0;
      filter_.in_doubles = false;
      filter_.ownership = {.outputs = outputs,
                           .inputs = shape[3],
                           .columns = job.horizontal.kernel,
                           .column_stride = job.horizontal.stride};
      filter_.has_merging_zeros = true;
    }
    return filter_.pack(merged, memory);
  }

  bool reads_panels(const PackedWeights& /*filter*/) const override { return false; }

  bool fits(const ConvJob& job) const override { return upright(job).y.width >= 2 * merged_pixels_; }

  /// Turning an image that is more than one column costs a transposition each way.
  bool pays(const ConvJob& job) const override {
    return !sideways_ || job.y.width == 1 || job.vertical.kernel >= (merged_pixels_ > 1 ? 7 : 64);
  }

  Index row_unit() const override { return sideways_ ? 0 : 1; }

  Index scratch_bytes(const ConvJob& given, int threads) const override {
    const ConvJob job = upright(given);
    return std::max(direct_scratch_bytes(whole_pixels(job), threads),
                    direct_scratch_bytes(last_pixel(job), threads));
  }

  void bind(const ConvJob& given, int threads, Emit emit) const override {
    const ConvJob job = upright(given);
    const BoundDirect most(whole_pixels(job), threads, 0);
    if (job.y.width % merged_pixels_ == 0) {
      emit_state(most, most.scratch_bytes(), name, emit);
    } else {
      const BoundDirect last(last_pixel(job), threads, (job.y.width - merged_pixels_) * job.y.pixel_stride);
      emit_state(most, std::max(most.scratch_bytes(), last.scratch_bytes()), name, emit);
      emit_state(last, last.scratch_bytes(), name, emit);
    }
    emit_state(ReportAll(given.y), 0, name, emit);
  }

 private:
  /// The job with rows for columns. Its `filter` is still the one for the given job.
  static ConvJob turned_job(ConvJob job) {
    std::swap(job.vertical, job.horizontal);
    job.x = turned(job.x);
    job.y = turned(job.y);
    return job;
  }

  /// The job whose outputs merge along its rows.
  ConvJob upright(const ConvJob& job) const { return sideways_ ? turned_job(job) : job; }

  /// The `kc` of a deep float sum, for a merged window of `columns` columns; 0 if none would do. The
  /// subtotals have to cut the products of all the merged outputs alike, or a flat image would show stripes.
  /// So a subtotal is a row of the window, or an equal share of one pixel's channels. Zero weights add no
  /// rounding.
  static Index merged_kc(const ConvJob& job, Index columns) {
    const PackedWeights& plain = *job.filter;
    if (job.horizontal.kernel * plain.inputs + job.vertical.kernel <= most_roundings)
      return columns * plain.inputs;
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
  bool sideways_;
  PackedWeights filter_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

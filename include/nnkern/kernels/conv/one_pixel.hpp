// A shortcut of the direct algorithm for an output of one pixel, as streaming models and recurrent cells
// have. Their sums take a few dozen cycles, so that finding the input and choosing the tiles would cost more
// than they do. Here all of that is settled when binding, and a run only calls the tiles.
#pragma once

#include "nnkern/kernels/conv/direct_worker.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class BoundPixel {
 public:
  /// Whether the job needs nothing but tiles and at most one conversion, and is too small for a second
  /// thread.
  static bool can_run(const ConvJob& job) {
    const PackedWeights& filter = *job.filter;
    const ConstImage& x = job.x;
    const Image& y = job.y;
    if (y.batch * y.height * y.width != 1 || filter.groups != 1 || filter.tiles().depthwise || filter.tight)
      return false;
    const auto unpadded = [](const Window& w, Index size) { return w.before == 0 && w.span(1) <= size; };
    const bool one_run = filter.taps == 1 && x.channel_stride == x.size &&
                         (filter.width == 1 || x.pixel_stride == filter.inputs * x.size);
    return unpadded(job.vertical, x.height) && unpadded(job.horizontal, x.width) &&
           (filter.converts_input ? one_run : reads_in_place(filter, x) && filter.taps <= most_taps) &&
           filter.tiles_finish() && !filter.in_doubles && !filter.has_row_sums && !filter.has_merging_zeros &&
           y.channel_stride == y.size && stored_channels(filter.format(), filter.outputs) == filter.outputs &&
           workers_for(2, DirectPlan::work_of(job)) == 1;
  }

  explicit BoundPixel(const ConvJob& job) : filter_(job.filter), job_(filter_->tile_job(0, 0)) {
    const PackedWeights& filter = *filter_;
    const Window v = job.vertical.for_outputs(1);
    const Window h = job.horizontal.for_outputs(1);
    tabulate(taps_.data(), filter.height, v.dilation * job.x.row_stride, filter.joined ? 1 : filter.width,
             h.dilation * job.x.pixel_stride);
    job_.rows = 1;
    job_.kept = filter.outputs;
    job_.pipeline = resolved(filter.kernel_set.pipeline);
    cover_with_tiles(filter.kernel_set.packed_tiles->for_job(job_), 1, filter.outputs,
                     [&](const TileCall& call) { calls_[call_count_++] = call; });
  }

  /// No more than a `DirectPlan` stages.
  Index scratch_bytes() const {
    return filter_->converts_input ? filter_->run * filter_->format().input_bytes() : 0;
  }

  void run(const Frame& frame) const {
    const PackedWeights& filter = *filter_;
    const Byte* input = frame.x[0];
    if (filter.converts_input) {
      filter.kernel_set.convert_input(one_row(frame.scratch, input, filter.width * filter.inputs),
                                      filter.input);
      input = frame.scratch;
    }
    TileJob job = job_;
    job.input = input;
    job.pixels = job.taps = taps_.data();  // the first tap is at 0, and so is the pixel
    job.output = frame.y;
    job.pipeline = resolved(filter.kernel_set.pipeline);
    if (job.pipeline == job_.pipeline) [[likely]] {
      for (std::size_t i = 0; i < call_count_; ++i) calls_[i].run(job, filter.tiles());
    } else {  // on another kind of core than the one that bound it
      multiply(*filter.kernel_set.packed_tiles, job, filter.outputs);
    }
    if (frame.epilogue != nullptr) (*frame.epilogue)(region_of(0, {0, 1}, {0, 1}, {0, filter.outputs}));
  }

 private:
  static constexpr Index most_taps = 8;

  const PackedWeights* filter_;
  TileJob job_;
  std::array<Index, most_taps> taps_ = {};
  std::array<TileCall, 3> calls_ = {};  ///< a last panel, the lone tiles, and the panels that those leave
  std::size_t call_count_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

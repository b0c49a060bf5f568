// A shortcut of the direct algorithm for an output of one pixel, as streaming models and recurrent cells
// have. Their sums take a few dozen cycles, so that finding the input and choosing the tiles would cost more
// than they do. Here all of that is settled when binding, and a run only calls the tiles.
//
// Threads share the output channels of a large layer. Each meets the same weights in every run, and may find
// them in its own cache.
#pragma once

#include "nnkern/kernels/conv/direct_worker.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class BoundPixel {
 public:
  /// Whether the job needs nothing but tiles and at most one conversion.
  static bool can_run(const ConvJob& job) {
    const PackedWeights& filter = *job.filter;
    const Image& y = job.y;
    const auto unpadded = [](const Window& w, Index size) { return w.before == 0 && w.span(1) <= size; };
    return y.batch * y.height * y.width == 1 && filter.groups == 1 && filter.taps > 0 &&
           filter.taps < most_taps && unpadded(job.vertical, job.x.height) &&
           unpadded(job.horizontal, job.x.width) && can_read(filter, job.x) && filter.tiles_finish() &&
           !filter.widens_for(1) && !filter.in_doubles && !filter.has_row_sums && !filter.has_merging_zeros &&
           y.channel_stride == y.size;
  }

  explicit BoundPixel(const ConvJob& job) : filter_(job.filter), job_(filter_->tile_job(0, 0)) {
    const PackedWeights& filter = *filter_;
    const Index columns = filter.joined ? 1 : filter.width;
    const Index down = job.vertical.for_outputs(1).dilation * job.x.row_stride;
    const Index across = job.horizontal.for_outputs(1).dilation * job.x.pixel_stride;
    if (filter.converts_input) {
      const Index pixels = filter.width / columns;  // in one tap
      staged_ = {.to = nullptr,
                 .to_stride = pixels * DirectPlan::pixel_bytes(filter, filter.outputs),
                 .from = nullptr,
                 .from_stride = columns > 1 ? across : down,
                 .count = filter.taps,
                 .length = pixels * filter.inputs};
      tabulate(taps_.data(), filter.taps, staged_.to_stride, 1, 0);
    } else {
      tabulate(taps_.data(), filter.height, down, columns, across);
    }
    // Each weight serves one product, so a large layer waits for its weights: about 16 bytes in a cycle.
    if (!filter.tiles().depthwise)
      work_ = std::max(DirectPlan::work_of(job), filter.panels * filter.panel_bytes / 16);
    if (stored_channels(filter.format(), filter.outputs) != filter.outputs)
      ragged_ = filter.outputs - filter.outputs % filter.format().nr;
    job_.rows = 1;
    job_.kept = filter.outputs;
    job_.pipeline = resolved(filter.kernel_set.pipeline);
    cover_with_tiles(filter.kernel_set.packed_tiles->for_job(job_), 1, filter.outputs,
                     [&](const TileCall& call) { calls_[call_count_++] = call; });
  }

  /// No more than a `DirectPlan` stages. A run is rounded up to `kr`.
  Index scratch_bytes() const {
    return filter_->converts_input ? staged_.count * staged_.to_stride + vector_bytes : 0;
  }

  void run(const Frame& frame) const {
    const PackedWeights& filter = *filter_;
    TileJob job = job_;
    job.input = frame.x[0];
    if (filter.converts_input) {
      Rows taps = staged_;
      taps.to = frame.scratch;
      taps.from = std::exchange(job.input, frame.scratch);
      filter.kernel_set.convert_input(taps, filter.input);
    }
    job.pixels = job.taps = taps_.data();  // the first tap is at 0, and so is the pixel
    job.output = frame.y;
    job.pipeline = resolved(filter.kernel_set.pipeline);
    const int workers = frame.threads.count > 1 ? workers_for(frame.threads.count, work_) : 1;
    // The calls that are at hand suit one thread, on the kind of core that bound them.
    if (workers > 1 || job.pipeline != job_.pipeline) [[unlikely]]
      return share(job, frame, workers);
    for (std::size_t i = 0; i < call_count_; ++i) run_call(job, calls_[i]);
    report(frame, {0, filter.outputs});
  }

 private:
  /// An odd last tap of a depthwise window has a partner, whose weights are zero.
  static constexpr Index most_taps = 32;

  /// Whether the tiles can read the input, where it is or after one conversion of evenly spaced taps.
  static bool can_read(const PackedWeights& filter, const ConstImage& x) {
    if (x.channel_stride != x.size) return false;
    if (filter.tiles().depthwise && filter.outputs > most_channels) return false;  // as in a `DirectPlan`
    if (filter.converts_input) {
      return filter.width == 1 ||
             (filter.joined ? x.pixel_stride == filter.inputs * x.size : filter.height == 1);
    }
    if (!filter.tiles().depthwise) return reads_in_place(filter, x);
    return DirectPlan::pixel_bytes(filter, filter.outputs) == filter.outputs * x.size;
  }

  static void report(const Frame& frame, Interval channels) {
    if (frame.epilogue != nullptr) (*frame.epilogue)(region_of(0, {0, 1}, {0, 1}, channels));
  }

  void run_call(TileJob& job, const TileCall& call) const {
    const Tiles& tiles = filter_->tiles();
    if (call.panels.first * tiles.format.nr != ragged_) [[likely]]
      return call.run(job, tiles);
    alignas(vector_bytes) Byte panel[std::max(nr, channel_nr) * 4];
    call.narrow(job, tiles);
    Byte* const to = std::exchange(job.output, panel);
    call.kernel(job);
    copy_bytes(to, panel, (filter_->outputs - ragged_) * size_of(job.stage.type));
    job.output = to;
    TileCall::move(job, tiles, 0, -call.panels.first);
  }

  /// Cuts the channels into tasks, each of which chooses its tiles for the core that it finds itself on.
  [[gnu::noinline]] void share(const TileJob& whole, const Frame& frame, int workers) const {
    const PackedWeights& filter = *filter_;
    const Index panel = filter.format().nr;
    const Index unit = lone_panels * panel;
    const Index units = std::max<Index>(filter.outputs / unit, 1);
    const Index tasks = std::min(workers > 1 ? tasks_for(workers, work_) : 1, units);
    run_workers(frame.threads, workers, tasks, [&](TaskQueue& queue, int /*worker*/) {
      TileJob job = whole;
      job.pipeline = resolved(filter.kernel_set.pipeline);
      for (Index task = 0; queue.claim(task);) {
        const Interval channels{task * units / tasks * unit,
                                task + 1 < tasks ? (task + 1) * units / tasks * unit : filter.outputs};
        cover_with_tiles(filter.kernel_set.packed_tiles->for_job(job), 1, channels.count(),
                         [&](TileCall call) {
                           call.panels.first += channels.begin / panel;
                           run_call(job, call);
                         });
        report(frame, channels);
      }
    });
  }

  const PackedWeights* filter_;
  TileJob job_;
  Rows staged_ = {};                    ///< the taps, on their way through a conversion
  Index work_ = 0;                      ///< in rough cycles
  Index ragged_ = -1;                   ///< the first channel of a last panel whose tile would store beyond y
  std::array<TileCall, 3> calls_ = {};  ///< a last panel, the lone tiles, and the panels that those leave
  std::size_t call_count_ = 0;
  std::array<Index, most_taps> taps_ = {};
};

}  // namespace nnkern::detail::inline NNKERN_ISA

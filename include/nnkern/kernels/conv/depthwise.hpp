// The driver of depthwise convolutions with 3 or 5 columns at stride 1 or 2. A task walks down a strip of the
// image, which is narrow enough for the rows of a window to stay in the first-level cache. Images whose
// channels are not contiguous are transposed on the way in and out. A dilated convolution is a plain one on
// each of its phases.
//
// depthwise_ring.hpp and depthwise_bytes.hpp compute a strip.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Cuts `extent` into `parts` that are multiples of `unit`. The last takes what is left over.
struct EvenCut {
  Interval operator[](Index part) const {
    const Index units = extent / unit;
    return {part * units / parts * unit, part + 1 == parts ? extent : (part + 1) * units / parts * unit};
  }
  Index largest() const {
    return parts == 1 ? extent : ceil_div(extent / unit, parts) * unit + extent % unit;
  }

  /// Cuts into parts of about `size`.
  static EvenCut of(Index extent, Index unit, Index size) {
    return {extent, unit,
            std::clamp<Index>(ceil_div(extent, std::max(size, unit)), 1, std::max<Index>(extent / unit, 1))};
  }

  Index extent = 0;
  Index unit = 1;
  Index parts = 1;
};

class SlidingDepthwise : public Algorithm {
 public:
  /// Whether the window, the strides and the padding allow it.
  static bool suits_window(const ConvJob& job, const Padding& padding) {
    const Window& h = job.horizontal;
    const Window& v = job.vertical;
    const auto strides = [](const Window& w) { return w.stride <= (w.dilation == 1 ? 2 : 1); };
    const Index most_above = v.dilation == 1 ? v.kernel - 1 : (v.kernel - 1) / 2 * v.dilation;
    return (h.kernel == 3 || h.kernel == 5) && v.kernel <= most_rows && strides(h) && strides(v) &&
           std::max(padding.left, padding.right) <= h.kernel / 2 * h.dilation &&
           std::max(padding.top, padding.bottom) <= most_above;
  }

  bool fits(const ConvJob& job) const override {
    return job.y.width / job.horizontal.dilation >= tuning.sliding_widths.back() &&
           job.y.height >= job.vertical.dilation;
  }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    return std::max(plan(job, threads, false).scratch_bytes(), plan(job, threads, true).scratch_bytes());
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    BoundAlgorithm<SlidingDepthwise>::bind(*this, job, threads, emit);
  }

  /// How one phase is cut into tasks.
  struct PhasePlan {
    PhasePlan() = default;
    PhasePlan(const SlidingDepthwise& method, const ConvJob& job, int threads, bool transposes) {
      const Image& y = job.y;
      const PackedWeights& filter = *job.filter;
      const auto waste = [&](int width) {
        return y.width < width ? INT64_MAX : round_up(y.width, width) * (width + 4) / width;
      };
      for (std::size_t i = 1; i < tuning.sliding_widths.size(); ++i) {
        if (waste(tuning.sliding_widths[i]) < waste(tuning.sliding_widths[tile])) tile = i;
      }
      const Index width = tuning.sliding_widths[tile];
      // The rows of a window, their weights and a row of sums share the first-level cache.
      const Footprint& own = method.footprint_;
      const Index column_bytes = own.window_bytes * job.horizontal.stride + 4;
      const Index near_bytes = this_cpu().l1_bytes * 3 / 4;
      channels = EvenCut::of(method.channels_, own.channel_unit,
                             near_bytes / (column_bytes * std::min(y.width, 2 * width)));
      columns = EvenCut::of(y.width, width, near_bytes / (column_bytes * channels.largest()));
      if (transposes) {
        // Transposing is fastest on few planes and long runs, and whole rows join into one.
        const bool large = y.height * y.width > 1024 && !filter.format().sums_integers();
        // Small planes gain more from requantising whole blocks.
        const bool by_blocks = filter.type == QSymm16 && y.height * y.width <= 512;
        const Index few = large ? 16 : std::max<Index>(by_blocks ? block : short_block, 16);
        channels = EvenCut::of(method.channels_, few, few);
        columns = EvenCut::of(y.width, width, 512);
      }
      const Index work = size_product({y.batch, y.height, y.width, method.channels_,
                                       filter.height * filter.width * method.group_ + 6}) /
                         (own.nr > 8 ? 32 : 20);
      cut = TaskCut(threads, work);
      const int workers = cut.workers();
      // Workers share the rows, as they do in the operators before and after.
      const Index strips = y.batch * channels.parts * columns.parts;
      const Index bands =
          round_up(ceil_div(tasks_for(workers, work), strips), y.batch < workers ? workers : 1);
      Index band = workers > 1 ? std::max<Index>(ceil_div(y.height, bands), 3) : y.height;
      const Index row_elements = job.horizontal.span(columns.largest()) * round_up(channels.largest(), lanes);
      if (transposes) band = std::min(band, std::max<Index>(32768 / row_elements / job.vertical.stride, 8));
      rows = EvenCut::of(y.height, 1, band);
      row_bytes = aligned_size(row_elements * 4 + 4 * vector_bytes);
      cut.set_tasks(strips * rows.parts);
      const auto reserve = [&](Index count) { return cut.reserve(size_product({count, row_bytes})); };
      ring = reserve(own.ring_rows);
      sums = reserve(1);
      edge = reserve(2);
      inputs = reserve(transposes ? job.vertical.span(rows.largest()) : 0);
      outputs = reserve(transposes ? rows.largest() : 0);
      weights = cut.reserve(own.weights_bytes * round_up(channels.largest(), channel_nr));
    }

    std::size_t tile = 0;
    EvenCut channels;
    EvenCut columns;
    EvenCut rows;
    Index row_bytes = 0;
    TaskCut cut;
    ScratchPart<> ring;
    ScratchPart<> sums;
    ScratchPart<> edge;    ///< two rows, of which one is padding; between its uses, spare room
    ScratchPart<> inputs;  ///< transposed
    ScratchPart<> outputs;
    ScratchPart<> weights;  ///< widened from compact ones
  };

  /// Phases have one of two heights, and one of two widths.
  struct Plan {
    Index scratch_bytes() const {
      Index bytes = 0;
      for (const PhasePlan& phase : phases) bytes = std::max(bytes, phase.cut.scratch_bytes());
      return bytes;
    }
    bool suits(const Threads& threads) const {
      return std::ranges::all_of(phases, [&](const PhasePlan& phase) { return phase.cut.suits(threads); });
    }

    /// Counts from the smallest: 2 for a row more, and 1 for a column more.
    std::array<PhasePlan, 4> phases;
  };

  Plan plan(const ConvJob& job, int threads) const {
    return plan(job, threads, job.x.channel_stride != job.y.size || job.y.channel_stride != job.y.size);
  }

  void run(ConvJob job, const Plan& plan, const Frame& frame) const {
    const Index down = job.vertical.dilation;
    const Index across = job.horizontal.dilation;
    // Tiles that store floats straight into y take the output layers.
    const bool in_tiles =
        frame.epilogue != nullptr && frame.output_layers != nullptr && job.y.channel_stride == job.y.size;
    if (in_tiles) job.output_layers = frame.output_layers;
    if (down == 1 && across == 1)
      return run_phase(job, plan.phases[0], frame, in_tiles ? nullptr : frame.epilogue);
    for (Index row = 0; row < down; ++row) {
      for (Index column = 0; column < across; ++column) {
        const Index larger = (row < job.y.height % down ? 2 : 0) + (column < job.y.width % across ? 1 : 0);
        run_phase(phase_of(job, row, column), plan.phases[to_size(larger)], frame, nullptr);
      }
    }
    if (!in_tiles) ReportAll(job.y).run(frame);
  }

 protected:
  static constexpr Index most_rows = 7;

  /// What the cut has to know of the kernels.
  struct Footprint {
    Index window_bytes = 0;  ///< of one channel in one column of a window, as the tiles read it
    Index channel_unit = 0;  ///< channels are shared out in multiples of this
    Index ring_rows = 0;     ///< packed rows in a worker's scratch
    Index nr = 0;
    Index weights_bytes = 0;  ///< for each channel of a strip, if compact weights are widened in scratch
  };

  /// The work of one task. Both images have contiguous channels.
  struct Strip {
    ConstImage x;  ///< all that the windows read, but for padding
    Image y;
    Index top;      ///< the row of x at which the first window starts
    Index left;     ///< and its column
    Index channel;  ///< the first, among those of the whole layer
  };

  SlidingDepthwise(const char* kernel, const Shape& weights)
      : Algorithm(kernel), channels_(weights[0]), group_(weights[3]) {}

  virtual void slide(const ConvJob& job, const PhasePlan& plan, Byte* scratch, const Strip& strip) const = 0;

  Index channels_;
  Index group_;          ///< the channels of a group
  Footprint footprint_;  ///< set by `pack`

 private:
  Plan plan(const ConvJob& job, int threads, bool transposes) const {
    const Index down = job.vertical.dilation;
    const Index across = job.horizontal.dilation;
    Plan plan;
    for (Index rows = 0; rows <= std::min<Index>(job.y.height % down, 1); ++rows) {
      for (Index columns = 0; columns <= std::min<Index>(job.y.width % across, 1); ++columns) {
        ConvJob phase = job.sized(job.y.batch, job.y.height / down + rows, job.y.width / across + columns);
        phase.vertical.dilation = phase.horizontal.dilation = 1;
        plan.phases[to_size(2 * rows + columns)] = PhasePlan(*this, phase, threads, transposes);
      }
    }
    return plan;
  }

  void run_phase(const ConvJob& job, const PhasePlan& plan, const Frame& frame,
                 const Epilogue* epilogue) const {
    plan.cut.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      for (Index task = 0; queue.claim(task);) {
        const auto next = [&](const EvenCut& cut) {
          return cut[std::exchange(task, task / cut.parts) % cut.parts];
        };
        const Interval channels = next(plan.channels);
        const Interval columns = next(plan.columns);
        const Interval rows = next(plan.rows);
        const ImageRegion region = region_of(task, rows, columns, channels);
        compute(job, plan, scratch, region);
        if (epilogue != nullptr) (*epilogue)(region);
      }
    });
  }

  void compute(const ConvJob& job, const PhasePlan& plan, Byte* scratch, const ImageRegion& region) const {
    const Window& v = job.vertical;
    const Window& h = job.horizontal;
    const Interval rows = inside(v.origin(region.row), 1, v.span(region.rows), job.x.height);
    const Interval columns = inside(h.origin(region.column), 1, h.span(region.columns), job.x.width);
    ConstImage x = job.x.part({.batch = region.batch,
                               .row = v.origin(region.row) + rows.begin,
                               .rows = rows.count(),
                               .column = h.origin(region.column) + columns.begin,
                               .columns = columns.count(),
                               .channel = region.channel,
                               .channels = region.channels});
    if (x.channel_stride != x.size) {
      copy_image(x, x.dense_at(plan.inputs.in(scratch)));
      x = x.dense_at<const Byte>(plan.inputs.in(scratch));
    }
    const Image target = job.y.part(region);
    const Image y = target.channel_stride == target.size ? target : target.dense_at(plan.outputs.in(scratch));
    slide(job, plan, scratch,
          {.x = x, .y = y, .top = -rows.begin, .left = -columns.begin, .channel = region.channel});
    if (y.data != target.data) copy_image(y, target);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

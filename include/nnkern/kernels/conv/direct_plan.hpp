// How the direct algorithm cuts a convolution into tasks, and what scratch each worker needs.
//
// A task is a rectangle of one image, in some output channels of one group. The rectangle shrinks until its
// input fits the second-level cache. Then rectangles and channels are cut further, until every thread has a
// few tasks. The cut depends on sizes alone, and changes no result.
#pragma once

#include "nnkern/kernels/conv/pack_input.hpp"
#include "nnkern/kernels/conv/task_cut.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A task's input should stay in the second-level cache while the panels pass over it.
inline Index region_bytes() { return this_cpu().l2_bytes * 3 / 8; }
/// Fewer pixels than this do not pay for fetching the weights.
inline constexpr Index least_pixels = 48;
inline constexpr Index most_pixels = 4096;
/// The weights or the inputs that may count on staying in the first-level cache, while the others pass
/// through.
inline Index near_bytes() { return this_cpu().l1_bytes / 2; }
/// The sums that wait in that cache for a pass of their own.
inline constexpr Index near_sums = 6144;

struct DirectPlan {
  /// Of the images, it reads only y's extents.
  DirectPlan(const ConvJob& job, int threads)
      : rows(job.y.height), columns(job.y.width), channels(job.filter->outputs) {
    const PackedWeights& filter = *job.filter;
    const bool depthwise = filter.tiles().depthwise;
    const Index unit = filter.channel_unit;
    const Window v = job.vertical.for_outputs(rows);
    const Window h = job.horizontal.for_outputs(columns);
    const auto split_channels = [&](Index parts) { channels = round_up(ceil_div(channels, parts), unit); };
    const auto shrink = [&] {
      // Rows that are read twice are wasted, so a region keeps some height while it is wide.
      const Index overlap = v.span(1) - v.stride;
      if (rows > 1 && (rows / 2 >= 4 * overlap / v.stride || columns < 4 * rows)) {
        rows = ceil_div(rows, 2);
      } else {
        columns = columns > 4 * least_pixels ? round_up(columns / 2, least_pixels) : ceil_div(columns, 2);
      }
      down = StagedAxis(v, rows);
      across = StagedAxis(h, columns);
    };
    const auto count = [&] {
      row_parts = ceil_div(job.y.height, rows);
      column_parts = ceil_div(job.y.width, columns);
      channel_parts = ceil_div(filter.outputs, channels);
      return job.y.batch * filter.groups * row_parts * column_parts * channel_parts;
    };

    if (depthwise && channels > most_channels) split_channels(ceil_div(channels, most_channels));
    down = StagedAxis(v, rows);
    across = StagedAxis(h, columns);
    while (rows * columns > most_pixels ||
           (rows * columns >= 2 * least_pixels && staged_bytes(filter) > region_bytes())) {
      shrink();
    }

    const Index work = work_of(job);
    cut = TaskCut(threads, work);
    // Each cut of the pixels reads the weights again, and each cut of the channels the input.
    while (cut.workers() > 1 && count() < tasks_for(cut.workers(), work)) {
      const bool by_pixels = rows * columns >= 2 * least_pixels;
      const bool by_channels = channels > unit && (!depthwise || channels >= 4 * unit);
      if (by_channels && (!by_pixels || (!depthwise && channels > 2 * rows * columns))) {
        split_channels(2);
      } else if (by_pixels) {
        shrink();
      } else {
        break;
      }
    }
    cut.set_tasks(count());
    channels = std::min(channels, filter.outputs);

    const Index channel_bytes = std::max<Index>(filter.depth * filter.tiles().format.weight_bytes(), 1);
    const Index fit = depthwise || (rows * columns <= most_compact_pixels && !filter.tight)
                          ? most_channels
                          : near_bytes() / channel_bytes;
    const Index passes = ceil_div(channels, std::clamp(fit / unit * unit, unit, most_channels));
    nc = round_up(ceil_div(channels, passes), unit);
    reserve_scratch(filter);
  }

  /// In rough cycles. A row of a panel takes about one for each pixel, and reading the weights costs at least
  /// as much as a pixel.
  static Index work_of(const ConvJob& job) {
    const PackedWeights& filter = *job.filter;
    const Index pixels = job.y.batch * job.y.height * job.y.width;
    return size_product({size_sum(pixels, 1), filter.groups, filter.outputs, filter.limbs,
                         filter.depth / filter.format().kr + 4}) /
           (filter.tiles().depthwise ? 12 : std::max<Index>(nr, 16));
  }

  /// The size of one pixel of the staged input. Depthwise tiles read half a panel of floats, or a whole one
  /// of integers.
  static Index pixel_bytes(const PackedWeights& filter, Index task_channels) {
    const TileFormat& format = filter.format();
    const Index read = format.sums_integers() ? format.nr : format.nr / 2;
    return (filter.tiles().depthwise ? round_up(task_channels, read) : filter.inputs) * format.input_bytes();
  }

  /// AArch64 reads only the first weight of the panel that gives the row sums.
  static Index zero_point_bytes(const PackedWeights& filter) {
    return NNKERN_NEON == 64 ? 1 : filter.panel_bytes;
  }

  Index rows;  ///< of the output, in one task
  Index columns;
  Index channels;
  Index nc = 0;  ///< the channels in one pass over the pixels
  Index row_parts = 1;
  Index column_parts = 1;
  Index channel_parts = 1;
  StagedAxis down;
  StagedAxis across;
  TaskCut cut;

  ScratchPart<Index> pixel_offsets;
  ScratchPart<Index> tap_offsets;  ///< and after them, `TileJob::skips`
  ScratchPart<> staged;
  ScratchPart<> raw;      ///< the input on its way to being staged
  ScratchPart<> weights;  ///< widened from compact ones
  ScratchPart<> row_sums;
  ScratchPart<> zero_points;  ///< a panel of the weights' zero point, from which the tiles find the row sums
  ScratchPart<> sums;         ///< what the tiles store, if not into y
  ScratchPart<> totals;       ///< of sums that come in parts, in 64 bits
  ScratchPart<> outputs;      ///< finished sums on their way to channels that are not contiguous

 private:
  Index staged_bytes(const PackedWeights& filter) const {
    return size_product({down.length(rows), across.length(columns), pixel_bytes(filter, channels)});
  }

  void reserve_scratch(const PackedWeights& filter) {
    const Index pixels = rows * columns;
    const Index count = std::min(near_sums, pixels * nc);
    const Index input_bytes = staged_bytes(filter);
    pixel_offsets = cut.reserve<Index>(pixels);
    tap_offsets = cut.reserve<Index>(2 * filter.taps + 1);
    staged = cut.reserve(size_sum(input_bytes, vector_bytes));  // a run is rounded up to `kr`
    raw = cut.reserve(input_bytes);
    if (filter.widens_for(pixels)) {
      const Index panels = std::min(nc / filter.format().nr, filter.panels);
      weights = cut.reserve(size_product({filter.limbs, panels, filter.widened_panel_bytes()}));
    }
    if (filter.format().takes_bytes()) {
      row_sums = cut.reserve(pixels * vector_bytes);
      zero_points = cut.reserve(zero_point_bytes(filter));
    }
    sums = cut.reserve(count * 4);
    outputs = cut.reserve(count * 4);
    if (filter.format().sums_integers() || filter.in_doubles) totals = cut.reserve(count * 8);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

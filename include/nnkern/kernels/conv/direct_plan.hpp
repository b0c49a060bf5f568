// How a convolution is cut into tasks, and what scratch each worker needs. It depends on sizes alone.
#pragma once

#include "nnkern/kernels/conv/job.hpp"
#include "nnkern/kernels/conv/pack_input.hpp"
#include "nnkern/kernels/conv/task_cut.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A task's input should stay in the second-level cache while the panels pass over it.
inline constexpr Index region_bytes = Index{96} * 1024;
/// Fewer pixels than this do not pay for fetching the weights.
inline constexpr Index least_pixels = 48;
inline constexpr Index most_pixels = 4096;
/// Weights, and sums, that share the first-level cache.
inline constexpr Index near_weight_bytes = Index{16} * 1024;
inline constexpr Index near_sums = 6144;
/// Compact weights are widened for more pixels than this, and read as they are for fewer.
inline constexpr Index most_compact_pixels = 2;

struct DirectPlan {
  /// Of the images, it reads only y's extents.
  DirectPlan(const ConvJob& job, int threads)
      : rows(job.y.height), columns(job.y.width), channels(job.filter->outputs) {
    const PackedWeights& filter = *job.filter;
    const Tiles& tiles = *filter.kernel_set.tiles;
    const Index batch = job.y.batch;
    const Index height = rows;
    const Index width = columns;
    const Window v = job.vertical.for_outputs(height);
    const Window h = job.horizontal.for_outputs(width);
    const auto split_channels = [&](Index parts) {
      channels = round_up(ceil_div(channels, parts), std::max(block, nr));
    };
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
      row_parts = ceil_div(height, rows);
      column_parts = ceil_div(width, columns);
      channel_parts = ceil_div(filter.outputs, channels);
      return batch * filter.groups * row_parts * column_parts * channel_parts;
    };

    if (tiles.depthwise && channels > most_channels) split_channels(ceil_div(channels, most_channels));
    down = StagedAxis(v, rows);
    across = StagedAxis(h, columns);
    while (rows * columns > most_pixels ||
           (rows * columns >= 2 * least_pixels && staged_bytes(filter) > region_bytes)) {
      shrink();
    }

    // A step of a tile takes about a cycle for a panel, and reading the weights costs at least as much as a
    // pixel.
    const Index pixels = batch * height * width;
    const Index work = size_product({size_sum(pixels, 1), filter.groups, filter.outputs, filter.limbs,
                                     filter.steps * filter.words + 4}) /
                       (tiles.depthwise ? 12 : std::max<Index>(nr, 16));
    cut = TaskCut(threads, work);
    // Each cut of the pixels reads the weights again, and each cut of the channels the input.
    while (cut.workers() > 1 && count() < tasks_for(cut.workers(), work)) {
      const bool by_pixels = rows * columns >= 2 * least_pixels;
      const bool by_channels = channels > std::max(block, nr) && (!tiles.depthwise || channels >= 4 * block);
      if (by_channels && (!by_pixels || (!tiles.depthwise && channels > 2 * rows * columns))) {
        split_channels(2);
      } else if (by_pixels) {
        shrink();
      } else {
        break;
      }
    }
    cut.set_tasks(count());
    channels = std::min(channels, filter.outputs);

    const Index channel_bytes = std::max<Index>(filter.panel_elements / tiles.panel * tiles.element_bytes, 1);
    const Index fit = tiles.depthwise || rows * columns <= most_compact_pixels
                          ? most_channels
                          : near_weight_bytes / channel_bytes;
    const Index unit = std::max(block, nr);
    const Index parts = ceil_div(channels, std::clamp(fit / unit * unit, unit, most_channels));
    channel_block = round_up(ceil_div(channels, parts), unit);
    reserve_scratch(filter);
  }

  /// Of one pixel of the staged input.
  static Index pixel_bytes(const PackedWeights& filter, Index task_channels) {
    const Tiles& tiles = *filter.kernel_set.tiles;
    const Index read = tiles.element_bytes == 4 ? lanes : tiles.panel;
    return (tiles.depthwise ? round_up(task_channels, read) : filter.inputs) * tiles.element_bytes;
  }

  Index rows;  ///< of the output, in one task
  Index columns;
  Index channels;
  Index channel_block = 0;  ///< of those, in one pass over the pixels
  Index row_parts = 1;
  Index column_parts = 1;
  Index channel_parts = 1;
  StagedAxis down;
  StagedAxis across;
  TaskCut cut;

  ScratchPart<Index> pixel_offsets;
  ScratchPart<Index> tap_offsets;
  ScratchPart<> staged;
  ScratchPart<> raw;      ///< the input on its way to being staged
  ScratchPart<> weights;  ///< widened from compact ones
  ScratchPart<> terms;
  ScratchPart<> sums;
  ScratchPart<> totals;
  ScratchPart<> outputs;  ///< on their way to channels that are not contiguous

 private:
  Index staged_bytes(const PackedWeights& filter) const {
    return size_product({down.length(rows), across.length(columns), pixel_bytes(filter, channels)});
  }

  void reserve_scratch(const PackedWeights& filter) {
    const Tiles& tiles = *filter.kernel_set.tiles;
    const Index pixels = rows * columns;
    const Index count = std::min(near_sums, pixels * channel_block);
    const Index input_bytes = staged_bytes(filter);
    pixel_offsets = cut.reserve<Index>(pixels);
    tap_offsets = cut.reserve<Index>(filter.taps + 1);
    staged = cut.reserve(size_sum(input_bytes, vector_bytes));  // a word may overrun its run
    raw = cut.reserve(input_bytes);
    if (filter.compact && pixels > most_compact_pixels)
      weights = cut.reserve(size_product({filter.limbs, channel_block / nr, filter.panel_bytes, 2}));
    if (tiles.element_bytes == 1) terms = cut.reserve(pixels * term_bytes);
    sums = cut.reserve(count * 4);
    outputs = cut.reserve(count * 4);
    if (tiles.integer() || filter.in_doubles) totals = cut.reserve(count * 8);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// How a convolution is cut into tasks, and what scratch each worker needs. It depends on sizes alone.
#pragma once

#include "nnkern/kernels/conv/pack_input.hpp"
#include "nnkern/kernels/gemm/packed_weights.hpp"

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

struct ConvScratch {
  Index* pixels = nullptr;
  Index* taps = nullptr;
  Byte* staged = nullptr;
  Byte* raw = nullptr;
  Byte* weights = nullptr;  ///< widened from compact ones
  Byte* terms = nullptr;
  Byte* sums = nullptr;
  Byte* totals = nullptr;
  Byte* outputs = nullptr;  ///< on their way to channels that are not contiguous
};

struct ConvPlan {
  ConvPlan(const PackedWeights& filter, const Window& vertical, const Window& horizontal, Index batch,
           Index height, Index width, int threads)
      : rows(height), columns(width), channels(filter.outputs), filter_(&filter) {
    const Tiles& tiles = *filter.kernel_set.tiles;
    const Window v = vertical.for_outputs(height);
    const Window h = horizontal.for_outputs(width);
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
           (rows * columns >= 2 * least_pixels && staged_bytes() > region_bytes)) {
      shrink();
    }

    // A step of a tile takes about a cycle for a panel, and reading the weights costs at least as much as a
    // pixel.
    const Index pixels = batch * height * width;
    const Index work = size_product({size_sum(pixels, 1), filter.groups, filter.outputs, filter.limbs,
                                     filter.steps * filter.words + 4}) /
                       (tiles.depthwise ? 12 : std::max<Index>(nr, 16));
    workers = workers_for(threads, work);
    // Each cut of the pixels reads the weights again, and each cut of the channels the input.
    while (workers > 1 && count() < tasks_for(workers, work)) {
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
    tasks = count();
    workers = static_cast<int>(std::min<Index>(workers, tasks));
    channels = std::min(channels, filter.outputs);

    const Index channel_bytes = std::max<Index>(filter.panel_elements / tiles.panel * tiles.element_bytes, 1);
    const Index fit = tiles.depthwise || rows * columns <= most_compact_pixels
                          ? most_channels
                          : near_weight_bytes / channel_bytes;
    const Index unit = std::max(block, nr);
    const Index parts = ceil_div(channels, std::clamp(fit / unit * unit, unit, most_channels));
    channel_block = round_up(ceil_div(channels, parts), unit);
  }

  Index pixel_bytes(Index task_channels) const {
    const Tiles& tiles = *filter_->kernel_set.tiles;
    const Index read = tiles.element_bytes == 4 ? lanes : tiles.panel;
    return (tiles.depthwise ? round_up(task_channels, read) : filter_->inputs) * tiles.element_bytes;
  }

  Index staged_bytes() const {
    return size_product({down.length(rows), across.length(columns), pixel_bytes(channels)});
  }

  ConvScratch lay_out(ScratchLayout& parts) const {
    const KernelSet& kernel_set = filter_->kernel_set;
    const Index sums = std::min(near_sums, rows * columns * channel_block);
    ConvScratch scratch;
    scratch.pixels = parts.take<Index>(rows * columns);
    scratch.taps = parts.take<Index>(filter_->taps + 1);
    scratch.staged = parts.take(size_sum(staged_bytes(), vector_bytes));  // a word may overrun its run
    scratch.raw = parts.take(staged_bytes());
    if (filter_->compact && rows * columns > most_compact_pixels) {
      scratch.weights =
          parts.take(size_product({filter_->limbs, channel_block / nr, filter_->panel_bytes, 2}));
    }
    if (kernel_set.tiles->element_bytes == 1) scratch.terms = parts.take(rows * columns * term_bytes);
    scratch.sums = parts.take(sums * 4);
    scratch.outputs = parts.take(sums * 4);
    if (kernel_set.tiles->integer() || filter_->in_doubles) scratch.totals = parts.take(sums * 8);
    return scratch;
  }

  Index worker_bytes() const {
    ScratchLayout parts;
    lay_out(parts);
    return parts.size();
  }

  Index bytes() const { return size_product({workers, worker_bytes()}); }

  Index rows;  ///< of the output, in one task
  Index columns;
  Index channels;
  Index channel_block = 0;  ///< of those, in one pass over the pixels
  Index row_parts = 1;
  Index column_parts = 1;
  Index channel_parts = 1;
  Index tasks = 0;
  int workers = 1;
  StagedAxis down;
  StagedAxis across;

 private:
  const PackedWeights* filter_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

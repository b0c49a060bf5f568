// Spares the direct algorithm the taps that lie in the padding, where they are many: under a large dilation,
// or on an image hardly larger than the window.
//
// Along each axis the outputs fall into *zones*, within which the same taps meet the image. A task is cut at
// their borders, and each piece is computed with its window cropped to those taps. The tiles step over the
// weights of the others, and end their subtotals where they always do. Only products with zero are left out,
// so it changes no sum whether, or where, an output is cut into zones.
#pragma once

#include "nnkern/kernels/conv/job.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The taps from the first to the last that meet an axis of `size` inputs for any of these outputs.
inline Interval taps_inside(const Window& window, Interval outputs, Index size) {
  const auto of = [&](Index output) {
    return inside(window.origin(output), window.dilation, window.kernel, size);
  };
  return {of(outputs.end - 1).begin, of(outputs.begin).end};
}

/// The window of some of its taps.
inline Window cropped(Window window, Interval taps) {
  window.kernel = taps.count();
  window.before -= taps.begin * window.dilation;
  return window;
}

/// The first of `outputs`, and with it as many as are in its zone; or all, unless the axis `is_cut`.
[[gnu::noinline]] inline Interval first_zone(const Window& window, Interval outputs, Index size,
                                             bool is_cut) {
  if (!is_cut || outputs.count() <= 1) return outputs;
  const Interval taps = inside(window.origin(outputs.begin), window.dilation, window.kernel, size);
  // It ends where the tap before these enters the image, or where the last of them leaves it.
  const auto end_where = [&](Index tap, Index input) {
    if (tap < 0) return;
    outputs.end =
        std::min(outputs.end, ceil_div(input + window.before - tap * window.dilation, window.stride));
  };
  end_where(taps.begin - 1, 0);
  end_where(taps.end - 1, size);
  return outputs;
}

/// Calls `f(rows, columns)` with each piece of a rectangle of the output.
template <class F>
void for_each_zone(const ConvJob& job, Zoning zoning, Interval rows, Interval columns, const F& f) {
  for (Interval down{rows.begin, rows.begin}; down.end < rows.end;) {
    down = first_zone(job.vertical, {down.end, rows.end}, job.x.height, zoning.cuts_rows);
    for (Interval across{columns.begin, columns.begin}; across.end < columns.end;) {
      across = first_zone(job.horizontal, {across.end, columns.end}, job.x.width, zoning.cuts_columns);
      f(down, across);
    }
  }
}

/// Whether the tiles of a filter can step over weights. Others can only start later in a panel, and stop
/// sooner.
inline bool heeds_skips(const PackedWeights& filter) {
  return skips_taps(filter.format(), filter.kc != 0 || filter.tiles().depthwise);
}

/// Whether a window can lose columns as well as rows. A run of a whole row must not be cut within `kr`
/// inputs.
inline bool crops_columns(const PackedWeights& filter) {
  return (heeds_skips(filter) || filter.height == 1) &&
         (!filter.joined || filter.inputs % filter.format().kr == 0);
}

/// Fills in `TileJob::skips` for a window that is cropped to these rows and columns.
inline void tabulate_skips(Index* skips, const PackedWeights& filter, Interval rows, Interval columns) {
  const Index size = filter.format().input_bytes();
  const Index column_bytes = (filter.joined ? filter.inputs : filter.run) * size;
  const Index row_bytes = filter.joined ? filter.run * size : filter.width * column_bytes;
  const Index taps = filter.joined ? 1 : columns.count();  // in each row
  std::fill_n(skips, rows.count() * taps, 0);
  for (Index row = 0; row < rows.count(); ++row) {
    skips[row * taps] = row == 0 ? rows.begin * row_bytes + columns.begin * column_bytes
                                 : (filter.width - columns.count()) * column_bytes;
  }
}

/// Narrows a job of the tiles down to such a window. Its skips follow its taps, and one spare entry.
inline void crop_job(TileJob& job, const PackedWeights& filter, Interval rows, Interval columns) {
  job.tap_count = rows.count() * (filter.joined ? 1 : columns.count());
  if (filter.joined) job.run -= (filter.width - columns.count()) * filter.inputs;
  const TileFormat& format = filter.format();
  if (heeds_skips(filter)) {
    job.skips = filter.taps + 1;
  } else if (job.tap_count > 0) {
    job.weights += job.taps[filter.taps + 1] / format.input_bytes() * format.nr * format.weight_bytes();
  }
}

/// Whether the direct algorithm can leave out taps.
inline bool can_skip_taps(const PackedWeights& filter) {
  const TileFormat& format = filter.format();
  // Where the padding is not zero as the tiles read it, the bias and the row sums count on its products.
  const bool adds_nothing = filter.padding == 0 && !filter.has_row_sums;
  const bool in_one_pass = !filter.wide && !filter.in_doubles && filter.depth_block == 0;
  const bool in_pairs = format.adds_rows_in_pairs || (filter.tiles().depthwise && format.sums_integers());
  return adds_nothing && in_one_pass && !in_pairs && (filter.kc == 0 || heeds_skips(filter)) &&
         filter.taps > 0;
}

/// About how much of the direct algorithm's time is left of a dilated job, once it is cut into zones. It
/// needs only y's extents, and takes the padding to be the same at both ends.
inline double share_left_by_zones(const ConvJob& job) {
  const auto share = [](const Window& w, Index outputs) {
    double outside = 0;
    for (Index tap = 0; tap < w.kernel / 2 && w.dilation > 1; ++tap)
      outside += static_cast<double>(std::clamp<Index>(w.before - tap * w.dilation, 0, outputs));
    return 1 - 2 * outside / static_cast<double>(w.kernel * outputs);
  };
  const double across = crops_columns(*job.filter) ? share(job.horizontal, job.y.width) : 1;
  const double left = 1.1 * share(job.vertical, job.y.height) * across;
  return can_skip_taps(*job.filter) ? std::min(left, 1.0) : 1;
}

/// The cheapest way to compute a job whose images have their extents. `work` is in rough cycles.
inline Zoning choose_zoning(const ConvJob& job, Index work) {
  const PackedWeights& filter = *job.filter;
  const Window& v = job.vertical;
  const Window& h = job.horizontal;
  const Index height = job.y.height;
  const Index width = job.y.width;
  // The cycles that it takes to start on a piece, and on each of its rows if those are not whole.
  constexpr Index piece_cycles = 500;
  constexpr Index line_cycles = 100;
  // Compact weights would be widened for each piece.
  if (work < 16 * piece_cycles || !can_skip_taps(filter) || filter.widens_for(height * width)) return {};
  const auto has_wide_border = [](const Window& w, Index outputs, Index size) {
    return 8 * (w.span(outputs) - size) > outputs * w.stride;
  };
  if (!has_wide_border(v, height, job.x.height) && !has_wide_border(h, width, job.x.width)) return {};

  // Costs are counted in taps of one pixel. A tile of fewer than four pixels waits on its sums, or its
  // weights. That of a lone pixel is wider, and waits less.
  const auto cost_of = [](Index pixels, Index taps) {
    return static_cast<double>(pixels == 1 ? 3 : std::max<Index>(pixels, 4)) * static_cast<double>(taps);
  };
  const double plain = cost_of(height * width, v.kernel * h.kernel);
  const double cycle = plain * static_cast<double>(job.y.batch * filter.groups) / static_cast<double>(work);
  Zoning best;
  double least = 0.9 * plain;
  for (int cuts = 0; cuts < (crops_columns(filter) ? 4 : 2); ++cuts) {
    const Zoning zoning{.crops = true, .cuts_rows = cuts % 2 == 1, .cuts_columns = cuts >= 2};
    double cost = 0;
    for_each_zone(job, zoning, {0, height}, {0, width}, [&](Interval rows, Interval columns) {
      const Index across = crops_columns(filter) ? taps_inside(h, columns, job.x.width).count() : h.kernel;
      const Index lines = columns.count() < width ? rows.count() : 1;
      cost += cycle * static_cast<double>(piece_cycles + lines * line_cycles) +
              cost_of(rows.count() * columns.count(), taps_inside(v, rows, job.x.height).count() * across);
    });
    if (cost < least) best = zoning, least = cost;
  }
  return best;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

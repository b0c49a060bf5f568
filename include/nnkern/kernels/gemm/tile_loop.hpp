// Covers a job of any number of pixels and channels with the register tiles of one family.
#pragma once

#include "nnkern/simd/generic.hpp"
#include "nnkern/simd/tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Some neighbouring pixels or panels.
struct Span {
  Index first;
  Index count;
};

/// One call of a tile's kernel, for part of a job.
struct TileCall {
  /// Narrows a job down to what the kernel is given.
  void narrow(TileJob& job, const Tiles& tiles) const {
    job.rows = pixels.count;
    job.panels = panels.count;
    move(job, tiles, pixels.first, panels.first);
  }

  /// Runs the kernel on its part of a job, and then moves the job's addresses back. A copy of the job would
  /// have to wait for the stores that have just filled it in, and so for all of the last tile's.
  void run(TileJob& job, const Tiles& tiles) const {
    narrow(job, tiles);
    kernel(job);
    move(job, tiles, -pixels.first, -panels.first);
  }

  static void move(TileJob& job, const Tiles& tiles, Index pixel, Index panel) {
    if (pixel == 0 && panel == 0) return;
    const Index channel = panel * tiles.format.nr;
    job.pixels += pixel;
    job.weights += panel * job.panel_bytes;
    job.bias += channel * tiles.format.sum_bytes();
    job.output += pixel * job.output_stride + channel * size_of(job.stage.type);
    job.kept -= channel;
    if (tiles.format.adds_rows_in_pairs) job.pairs_fit += panel;
    if (job.has_row_sums) job.row_sums += pixel * vector_bytes;
    if (job.scales != nullptr) job.scales += channel;
    if (tiles.depthwise) job.input += channel * tiles.format.input_bytes();
  }

  TileKernel kernel;
  Span pixels;
  Span panels;
};

/// Covers the pixels, first to last, with tiles of whole or half panels. It calls `f` with a `TileCall` for
/// each height that is used.
template <class F>
void cover_pixels(const Tiles& tiles, bool half, Span pixels, Span panels, const F& f) {
  if (panels.count == 0) return;
  const Tiles::ByHeight& by_height = half ? tiles.half : tiles.whole;
  // Low tiles wait on their few sums, so the pixels are shared out evenly among as few tiles as will do.
  const Index tall = half ? tiles.half_mr() : tiles.format.mr;
  if (pixels.count <= tall) {
    if (pixels.count > 0) f(TileCall{by_height[to_size(pixels.count - 1)], pixels, panels});
    return;
  }
  const Index count = ceil_div(pixels.count, tall);
  const Index height = count >= tall ? tall : ceil_div(pixels.count, count);
  const Index lower = (count * height - pixels.count) * (height - 1);  // the pixels in tiles of one less
  const Index higher = pixels.count - lower;
  f(TileCall{by_height[to_size(height - 1)], {pixels.first, higher}, panels});
  if (lower > 0) f(TileCall{by_height[to_size(height - 2)], {pixels.first + higher, lower}, panels});
}

/// The most calls that `cover_with_tiles` makes.
inline constexpr std::size_t most_tile_calls = 6;

/// The channels that tiles store when they are asked for these. Without masks they go on to the next half
/// panel.
inline Index stored_channels(const TileFormat& format, Index channels) {
  return masks_tails ? channels : (channels + format.nr / 2 - 1) & -(format.nr / 2);
}

/// As `cover_pixels`, for `pixels` pixels and `channels` channels. Any channels that are stored beyond those
/// go first, so the next pixel's outputs may start among them.
template <class F>
void cover_with_tiles(const Tiles& tiles, Index pixels, Index channels, const F& f) {
  const TileFormat& format = tiles.format;
  const Span all{0, pixels};
  Span whole{0, channels / format.nr};
  const Index rest = channels % format.nr;
  const Span last{whole.count, 1};
  if constexpr (tuning.broad_mr > 0) {
    if (!format.sums_integers() && !tiles.depthwise && pixels > 1 && format.mr > 1 && rest == nr / 2 &&
        whole.count > 0) {
      constexpr Index tall =
          std::max(tuning.broad_mr, 1);  // g++ warns of a division by zero even where it is discarded
      const Span left{pixels - pixels % tall, pixels % tall};
      const Span before_last{--whole.count, 1};
      if (left.first > 0) f(TileCall{tiles.broad, {0, left.first}, before_last});
      cover_pixels(tiles, true, left, last, f);
      cover_pixels(tiles, false, left, before_last, f);
      return cover_pixels(tiles, false, all, whole, f);
    }
  }
  if (rest > 0) cover_pixels(tiles, rest <= format.nr / 2, all, last, f);
  if (!tiles.depthwise && (pixels == 1 || format.mr == 1) && whole.count >= lone_panels) {
    whole = {whole.count - whole.count % lone_panels, whole.count % lone_panels};
    f(TileCall{tiles.lone, all, {0, whole.first}});
    // A single panel waits on its few sums, so it is faster to step back and do some panels again.
    if (2 * whole.count > lone_panels)
      return f(TileCall{tiles.lone, all, {whole.first + whole.count - lone_panels, lone_panels}});
  }
  // Two pixels of floats have too few sums in one panel as well.
  if (pixels == 2 && tiles.twin != nullptr && whole.count >= 2) {
    whole = {whole.count - whole.count % 2, whole.count % 2};
    f(TileCall{tiles.twin, all, {0, whole.first}});
  }
  cover_pixels(tiles, false, all, whole, f);
}

/// Computes `job.rows` pixels of `channels` channels.
inline void multiply(const Tiles& tiles, TileJob& job, Index channels) {
  const Index pixels = job.rows;
  job.kept = channels;
  cover_with_tiles(tiles.for_job(job), pixels, channels, [&](const TileCall& call) { call.run(job, tiles); });
  job.rows = pixels;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

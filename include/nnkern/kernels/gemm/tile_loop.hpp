// Covers a job of any number of pixels and channels with the register tiles of one family.
#pragma once

#include "nnkern/kernels/gemm/microkernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Pixels or panels.
struct Span {
  Index first;
  Index count;
};

/// What a tile is given for some of a job's pixels and panels.
inline TileJob part_of(const Tiles& tiles, const TileJob& job, Span rows, Span panels) {
  TileJob part = job;
  part.pixels += rows.first;
  if (job.terms != nullptr) part.terms += rows.first * term_bytes;
  part.rows = rows.count;
  part.panels = panels.count;
  part.weights += panels.first * job.panel_bytes;
  part.bias += panels.first * tiles.panel * 4;
  part.sums += rows.first * job.sums_stride + panels.first * tiles.panel * 4;
  if (tiles.depthwise) part.input += panels.first * tiles.panel * tiles.element_bytes;
  return part;
}

/// Covers the pixels, first to last, with tiles of whole or half panels: calls `call(kernel, pixels, panels)`
/// for each height that is used.
template <class Call>
[[gnu::noinline]] void cover_pixels(const Tiles& tiles, bool half, Span rows, Span panels, const Call& call) {
  if (panels.count == 0) return;
  const auto& by_height = half ? tiles.half : tiles.whole;
  // Low tiles wait on their few sums, so a small remainder shares the last whole tile's pixels.
  const Index tall = tiles.height;
  Index rest = rows.count % tall;
  if (rest > 0 && rest <= tall / 2 && rows.count > tall) rest += tall;
  const Index shared = rest > tall ? rest / 2 : 0;
  for (const Index count : {rows.count - rest, rest - shared, shared}) {
    if (count > 0) call(by_height[to_size(std::min(count, tall) - 1)], Span{rows.first, count}, panels);
    rows.first += count;
  }
}

/// The most calls that `cover_with_tiles` makes.
inline constexpr std::size_t most_tile_calls = 6;

/// Likewise for `pixels` pixels and `channels` channels. Sums are written up to the next panel if the weights
/// are compact. Otherwise they are written up to the next half panel, and that overhang goes first, so the
/// next pixel's sums may start within it.
template <class Call>
void cover_with_tiles(const Tiles& tiles, Index pixels, Index channels, bool compact, const Call& call) {
  const Index halves = ceil_div(channels, tiles.panel / 2);
  const bool ragged = channels != halves * (tiles.panel / 2);
  const Span all{0, pixels};
  Index panels = compact ? ceil_div(halves, 2) : halves / 2;
  if (compact || (pixels == 1 && tiles.lone != nullptr)) {
    const Index done = panels / lone_panels * lone_panels;
    if (done > 0) call(compact ? tiles.compact_lone : tiles.lone, all, Span{0, done});
    if (done < panels) call(compact ? tiles.compact_single : tiles.whole[0], all, Span{done, panels - done});
    if (!compact && halves % 2 != 0) call(tiles.half[0], all, Span{panels, 1});
    return;
  }
  if constexpr (broad_height > 0) {
    if (tiles.broad != nullptr && halves % 2 != 0 && panels > 0 && !ragged) {
      constexpr Index tall =
          std::max(broad_height, 1);  // g++ warns of a division by zero even where it is discarded
      const Span rest{pixels - pixels % tall, pixels % tall};
      if (rest.first > 0) call(tiles.broad, Span{0, rest.first}, Span{panels - 1, 1});
      cover_pixels(tiles, true, rest, {panels, 1}, call);
      cover_pixels(tiles, false, rest, {panels - 1, 1}, call);
      return cover_pixels(tiles, false, all, {0, panels - 1}, call);
    }
  }
  if (halves % 2 != 0 || ragged)
    cover_pixels(tiles, halves % 2 != 0, all, {halves % 2 != 0 ? panels : --panels, 1}, call);
  cover_pixels(tiles, false, all, {0, panels}, call);
}

/// Computes the sums of `job.rows` pixels and `channels` channels, as far as `cover_with_tiles` says.
[[gnu::noinline]] inline void multiply(const Tiles& tiles, const TileJob& job, Index channels, bool compact) {
  cover_with_tiles(
      tiles.for_job(job), job.rows, channels, compact,
      [&](TileKernel kernel, Span rows, Span panels) { kernel(part_of(tiles, job, rows, panels)); });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

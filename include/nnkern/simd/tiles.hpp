// What a register tile is asked to do, and how a family of tiles describes itself.
//
// There is no im2col. A pixel is an offset into the input, and so is each tap of the window; from their
// sum a dot tile reads a run of words, and a depthwise tile reads the panel's own channels.
#pragma once

#include <array>

#include "nnkern/simd/x86/avx512.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The distance between two pixels' terms: what a tile of half a panel writes.
inline constexpr Index term_bytes = nr / 2 * 4;

/// For each pixel and each channel of `panels` panels: `sum = bias - term + input . weights`.
/// A panel holds, word after word of the window, that word of each of its channels.
struct TileJob {
  const Byte* input = nullptr;
  const Index* pixels = nullptr;  ///< byte offsets
  Index rows = 0;                 ///< how many pixels; a multiple of the tile's height
  const Index* taps = nullptr;    ///< byte offsets
  Index tap_count = 0;
  Index words = 0;  ///< in the run at each tap
  const Byte* weights = nullptr;
  Index panel_bytes = 0;
  Index panels = 0;
  const Byte* bias = nullptr;  ///< 4 bytes a channel, like the sums
  Byte* sums = nullptr;
  Index sums_stride = 0;
  Clamp clamp = {};              ///< of float sums
  std::int32_t weight_zero = 0;  ///< of compact weights
  const Byte* terms = nullptr;   ///< byte tiles only, and may be null: a vector of equal int32 for each pixel
  Index panel_input = 0;         ///< bytes from one panel's input to the next's; not for byte tiles
  Index block_words = 0;  ///< float dot tiles only: how many to sum apart from the others, or 0 for all
  /// Float dot tiles only, and may be null: a vector to which all sums are added, to tell if any is not
  /// finite.
  Byte* checksum = nullptr;
};

using TileKernel = void (*)(const TileJob&);

inline constexpr int tallest_tile = std::max(mr, 6);

/// A family of tiles, and the form in which it wants its operands.
struct Tiles {
  const char* name = "";
  std::array<TileKernel, tallest_tile> whole = {};  ///< by height - 1
  std::array<TileKernel, tallest_tile> half = {};   ///< for half a panel
  TileKernel broad = nullptr;                       ///< `broad_height` pixels, and a panel and a half
  TileKernel lone = nullptr;                        ///< one pixel and `lone_panels` panels
  TileKernel compact_lone = nullptr;
  TileKernel compact_single = nullptr;  ///< one pixel and one panel
  TileKernel terms = nullptr;           ///< a quicker way to the terms, whose weights are all the same
  const Tiles* in_blocks = nullptr;     ///< the same float dot tiles, for jobs that have `block_words`
  Index height = mr;                    ///< of the tallest
  Index panel = nr;                     ///< output channels
  Index element_bytes = 0;              ///< of the input
  Index word = 0;                       ///< elements, or for depthwise tiles taps, that one step takes
  bool depthwise = false;
  bool signed_input = false;  ///< of byte tiles, whose weights are always signed

  bool integer() const { return element_bytes < 4; }
  const Tiles& for_job(const TileJob& job) const {
    return job.block_words != 0 && in_blocks != nullptr ? *in_blocks : *this;
  }
};

/// A lone pixel has too few sums to hide the multiply's latency, so it takes several panels at once.
inline constexpr int lone_panels = 8 / tile_vectors;

}  // namespace nnkern::detail::inline NNKERN_ISA

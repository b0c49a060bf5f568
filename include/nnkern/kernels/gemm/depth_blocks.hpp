// Cuts the depth of a weighted sum, which is the products that make up one output, so that it stays accurate.
//
// Each addition to a float sum may be off by 2^-24 of that sum, and on plain positive data those errors do
// not cancel. So no product may pass through more than `most_roundings` additions. There are two cuts:
// - A dot tile starts each *block* of products from zero, and adds it to the total of the blocks before.
// - A sum that has too many blocks for that goes through the tiles in *parts*, which are added up in doubles.
//
// The cuts depend on the weights' shape alone. Every output of a layer is thus summed in the same order,
// whichever tile or thread computes it.
//
// Integer sums are exact. They have no blocks, and come in parts only where they might leave 32 bits.
#pragma once

#include "nnkern/core/memory.hpp"
#include "nnkern/kernels/gemm/tile_loop.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// That many errors of 2^-24, and a few more for the last steps, stay below 2e-5.
inline constexpr Index most_roundings = 330;

/// The most products in a part: 64 blocks of 256.
inline constexpr Index part_depth = 16384;

/// The `TileJob::block_words` for a float sum of `depth` products, in which an output's error may grow to
/// that of `roundings` additions. Each block costs a few cycles, so there are as few as will do.
inline Index block_words_for(Index depth, Index roundings = most_roundings) {
  if (depth < roundings) return 0;
  depth = std::min(depth, part_depth);
  for (Index blocks = 2;; ++blocks) {
    const Index words =
        round_up(ceil_div(depth, blocks), std::max(FloatPolicy::words_per_load, block_unroll));
    if (words + blocks <= roundings || words <= blocks) return words;
  }
}

/// Calls `f(piece)` with each part of `job`, first to last. A part has at most `most_words` words: the whole
/// runs of some taps, or a stretch of one.
template <class F>
void for_each_depth_part(const Tiles& tiles, const TileJob& job, Index most_words, bool compact, const F& f) {
  const Index words = std::min(job.words, most_words);
  const Index taps = most_words / std::max<Index>(words, 1);
  const Index word_bytes = tiles.word * tiles.element_bytes;
  TileJob piece = job;
  for (Index tap = 0; tap < job.tap_count; tap += taps) {
    piece.taps = job.taps + tap * (tiles.depthwise ? tiles.word : 1);
    piece.tap_count = std::min(taps, job.tap_count - tap);
    for (Index word = 0; word < job.words; word += words) {
      piece.input = job.input + word * word_bytes;
      piece.words = std::min(words, job.words - word);
      piece.weights = job.weights + (tap * job.words + word) * tiles.panel * word_bytes / (compact ? 2 : 1);
      f(piece);
    }
  }
}

/// Output channels that the tiles take in one go.
inline constexpr Index most_channels = 256;

/// A bias of zero, for that many.
alignas(alignment) inline constexpr std::array<Byte, most_channels * 4> no_bias{};

/// The deepest float sum that these tiles take in one part. Depthwise tiles have no blocks.
inline Index deepest_part(const Tiles& tiles) { return tiles.depthwise ? most_roundings - 1 : part_depth; }

/// As `multiply`, for deeper float sums. Each pixel's sums are whole vectors, which the next pixel's follow
/// without a gap, and `totals` has room for as many doubles.
[[gnu::noinline]] inline void multiply_in_doubles(const Tiles& tiles, TileJob job, Index channels,
                                                  bool compact, Byte* totals) {
  const Index bytes = job.rows * job.sums_stride;
  const Clamp clamp = std::exchange(job.clamp, {});
  std::memset(totals, 0, to_size(2 * bytes));
  for_each_depth_part(tiles, job, deepest_part(tiles), compact, [&](TileJob& piece) {
    multiply(tiles, piece, channels, compact);
    piece.bias = no_bias.data();
    for (Index at = 0; at < bytes; at += vector_bytes) {
      unroll<2>([&](int half) NNKERN_LAMBDA {
        Byte* const total = totals + 2 * at + half * vector_bytes;
        store(total, load<F64>(total) + half_as_doubles(load<F32>(job.sums + at), half));
      });
    }
  });
  for (Index at = 0; at < bytes; at += vector_bytes) {
    const Byte* const total = totals + 2 * at;
    store(job.sums + at,
          finished(narrow_to_floats(load<F64>(total), load<F64>(total + vector_bytes)), clamp));
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

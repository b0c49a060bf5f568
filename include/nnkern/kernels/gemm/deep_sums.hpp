// Cuts the depth of a weighted sum, which is the products that make up one output, so that it stays accurate.
//
// Each addition to a float sum may be off by 2^-24 of that sum, and on plain positive data those errors do
// not cancel. So no product may pass through more than `most_roundings` additions. There are two cuts:
// - A dot tile starts a *subtotal* from zero for every `kc` products, and adds it to the total of those
// before.
// - A sum that has too many subtotals for that goes through the tiles in *parts*, which are added in doubles.
//
// The cuts depend on the weights' shape alone. Every output of an operator is thus summed in the same order,
// whichever tile or thread computes it.
//
// Integer sums are exact. They have no subtotals, and come in parts only where they might leave 32 bits.
#pragma once

#include "nnkern/core/memory.hpp"
#include "nnkern/kernels/gemm/tile_loop.hpp"
#include "nnkern/simd/dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// That many errors of 2^-24, and a few more for the bias and the output, stay below 2e-5.
inline constexpr Index most_roundings = 330;

/// The most products in a part: 64 subtotals of 256.
inline constexpr Index part_depth = 16384;

/// The `TileJob::kc` for a float sum of `depth` products, in which an output's error may grow to that of
/// `roundings` additions. Each subtotal costs a few cycles, so there are as few as will do.
inline Index kc_for(Index depth, Index roundings = most_roundings) {
  if (depth < roundings) return 0;
  depth = std::min(depth, part_depth);
  for (Index subtotals = 2;; ++subtotals) {
    const Index kc =
        round_up(ceil_div(depth, subtotals), std::max(FloatDot::input_lanes, tuning.subtotal_unroll));
    if (kc + subtotals <= roundings || kc <= subtotals) return kc;
  }
}

/// As `kc_for`, but a multiple or a divisor of the `run` at each tap, so that `multiply_by_blocks` can stop
/// where a subtotal does. 0 if there is none.
inline Index aligned_kc_for(Index taps, Index run) {
  for (Index kc = 256; kc >= 96; kc -= FloatDot::input_lanes) {
    if ((taps == 1 || kc % run == 0 || run % kc == 0) && kc + ceil_div(taps * run, kc) <= most_roundings)
      return kc;
  }
  return 0;
}

/// The most products that are summed in half precision before they join a total in floats. Such a subtotal
/// may be off by 2^-5 of its products' magnitudes, and is typically off by 2^-10 of its own.
inline constexpr Index most_half_products = 64;

/// The `TileJob::kc` for a sum in half precision.
inline Index half_kc_for(Index depth) {
  return depth <= most_half_products ? 0 : round_up(ceil_div(depth, ceil_div(depth, most_half_products)), 8);
}

/// Calls `f(part)` with each part of `job`, first to last. A part has at most `most` products, which is a
/// multiple of `kr`: the whole runs of some taps, or a stretch of one.
template <class F>
void for_each_depth_part(const TileFormat& format, const TileJob& job, Index most, const F& f) {
  const Index run = std::min(job.run, most);
  const Index taps = most / std::max<Index>(run, 1);
  TileJob part = job;
  for (Index tap = 0; tap < job.tap_count; tap += taps) {
    part.taps = job.taps + tap;
    part.tap_count = std::min(taps, job.tap_count - tap);
    for (Index first = 0; first < job.run; first += run) {
      part.input = job.input + first * format.input_bytes();
      part.run = std::min(run, job.run - first);
      part.weights = job.weights + (tap * job.run + first) * format.nr * format.weight_bytes();
      f(part);
    }
  }
}

/// As `multiply`, and with the same bits, for panels that outgrow the caches. All pixels take `most` products
/// before any takes more, so that each weight is fetched once. `most` is a multiple of an aligned `kc`, and
/// the tiles store no channel too many.
inline void multiply_by_blocks(const Tiles& tiles, const TileJob& job, Index channels, Index most) {
  Index left = job.tap_count * job.run;
  for_each_depth_part(tiles.format, job, most, [&](TileJob& part) {
    left -= part.tap_count * part.run;
    part.stage = left == 0 ? job.stage : OutputStage{};
    multiply(tiles, part, channels);
    part.resumes = true;
  });
}

/// The most output channels that the tiles take in one pass over the pixels.
inline constexpr Index most_channels = 256;

/// A bias of zero, for that many.
alignas(alignment) inline constexpr std::array<Byte, most_channels * 4> no_bias{};

/// The deepest float sum that these tiles take in one part. Depthwise tiles keep no subtotals.
inline Index deepest_part(const Tiles& tiles) { return tiles.depthwise ? most_roundings - 1 : part_depth; }

/// As `multiply`, for deeper float sums. Each pixel's sums are whole vectors, which the next pixel's follow
/// without a gap, and `totals` has room for as many doubles.
inline void multiply_in_doubles(const Tiles& tiles, TileJob job, Index channels, Byte* totals) {
  const Index bytes = job.rows * job.output_stride;
  const Clamp clamp = std::exchange(job.stage.clamp, {});
  std::memset(totals, 0, to_size(2 * bytes));
  for_each_depth_part(tiles.format, job, deepest_part(tiles), [&](TileJob& part) {
    multiply(tiles, part, channels);
    part.bias = no_bias.data();
    for (Index at = 0; at < bytes; at += vector_bytes) {
      unroll<2>([&](int half) NNKERN_LAMBDA {
        Byte* const total = totals + 2 * at + half * vector_bytes;
        store(total, load<F64>(total) + half_as_doubles(load<F32>(job.output + at), half));
      });
    }
  });
  for (Index at = 0; at < bytes; at += vector_bytes) {
    const Byte* const total = totals + 2 * at;
    const F32 sum = narrow_to_floats(load<F64>(total), load<F64>(total + vector_bytes));
    store(job.output + at, clamped(sum, F32(clamp.lower), F32(clamp.upper)));
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

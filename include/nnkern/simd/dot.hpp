// Picks this instruction set's multiplies for the weighted sums. Each is a struct with a `name`, the `format`
// that it wants, and the vector type `Sum`. There are three kinds, one for each kind of tile:
//
// - A *dot* multiplies `kr` neighbouring inputs by a vector of weights, in which each lane is an output
// channel.
//   `load_input<Lanes>` reads one such group of inputs, or `input_lanes` of them. `add<Lane>` adds group
//   `Lane` times the weights to vector `v` of a pixel's sums. One vector of weights serves `sums_per_weights`
//   of those. `split_for`, if it is there, lists the pipelines that get tiles of their own. Those call
//   `issue<Lane>`, which is `add<Lane>` as one instruction that stays in its place.
// - *Taps* are for depthwise windows of any size. `add` adds `kr` taps to a panel's sums, or to half of them.
//   `turn<true>` puts the channels into the order in which `add` keeps them, and `turn<false>` back.
// - *Rows* are for sliding depthwise windows. A lane holds one channel's values from `kr` neighbouring rows.
#pragma once

#include "nnkern/simd/arm/byte_weights.hpp"
#include "nnkern/simd/arm/halves.hpp"
#include "nnkern/simd/arm/lane_loops.hpp"
#include "nnkern/simd/arm/requantize.hpp"
#include "nnkern/simd/generic_dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_NEON
using FloatDot = LaneFloatDot;
using ShortDot = WideningDot;
using ShortTaps = WideningTaps;
using ShortRows = WideningRows;
#else
using FloatDot = BroadcastFloatDot;
using ShortDot = PairDot;
using ShortTaps = std::conditional_t<channel_vectors == 2, PairTaps, SplitTaps>;
using ShortRows = PairRows;
#endif
using FloatRows = FloatRowsOf<NNKERN_NEON == 64 ? 2 : 1>;

#ifndef NNKERN_HAS_REQUANTIZE_TILE
/// The stage that gives `(clamp(round(sum * scale), lower, upper) + zero) ^ flip`. `zero` is the zero point
/// as an unsigned byte, and `flip` is 128 for signed outputs.
inline OutputStage requantizing_stage(std::int32_t zero, std::int32_t lower, std::int32_t upper,
                                      std::int32_t flip, Index /*offsets*/ = 0) {
  const auto four_times = [](std::int32_t byte) { return static_cast<std::uint32_t>(byte) * 0x01010101U; };
  return {.type = Scalar::UnsignedByte,
          .clamps = lower + zero > 0 || upper + zero < 255,
          .zero = static_cast<std::uint32_t>(zero) * 0x00010001U,
          .lower = four_times(lower + zero),
          .upper = four_times(upper + zero),
          .flip = four_times(flip)};
}

/// Requantises the first `Height` rows of a tile, and stores them `stride` bytes apart. No scaled sum leaves
/// int32. Four vectors narrow to one, so the rows of a narrow tile share their instructions.
template <int Height, int Rows, int Width, class Access>
NNKERN_INLINE void requantize_tile(const I32 (&sums)[Rows][Width], const float* scales,
                                   const OutputStage& stage, Byte* to, Index stride, const Access& access) {
  constexpr int count = Height * Width;
  constexpr int piece = std::min(Width, 4);  // the vectors whose bytes are stored together
  const auto repeated = [](std::uint32_t bits) NNKERN_LAMBDA { return cast<U8>(U32{} + bits); };
  const auto zero = cast<I16>(repeated(stage.zero));
  F32 scale[Width];
  unroll<Width>([&](int v) NNKERN_LAMBDA { scale[v] = load<F32>(scales + v * lanes); });
  constexpr int quads = (count + 3) / 4;
  U8 bytes[quads];
  unroll<quads>([&](int quad) NNKERN_LAMBDA {
    const auto steps = [&](int k) NNKERN_LAMBDA {
      const int i = std::min(4 * quad + k, count - 1);
      return round_to_int(no_contract(to_float(sums[i / Width][i % Width]) * scale[i % Width]));
    };
    bytes[quad] = narrow_to_u8(steps(0), steps(1), steps(2), steps(3), zero);
  });
  if (stage.clamps) {
    const U8 lower = repeated(stage.lower);
    const U8 upper = repeated(stage.upper);
    unroll<quads>([&](int quad) NNKERN_LAMBDA { bytes[quad] = smaller(larger(bytes[quad], lower), upper); });
  }
  const U8 flip = repeated(stage.flip);
  unroll<quads>([&](int quad) NNKERN_LAMBDA {
    for_each_piece<piece * lanes>(bytes[quad] ^ flip, [&](int k, auto part) NNKERN_LAMBDA {
      const int i = 4 * quad + k * piece;
      if (i >= count) return;
      if (i > 0 && i % Width == 0) to = in_register(to + stride);
      access.store(to + i % Width * lanes, part);
    });
  });
}
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

// AArch64's form of `requantize_tile`, with the bits of the one in dot.hpp.
//
// Requantising takes as long as 20 to 30 products of each sum, so it decides the speed of shallow layers.
// Conversions between integers and floats are its dearest steps: the larger cores have one pipe for them, at
// half rate. Where a layer's sums are small enough, additions do both instead.
//
// Floats from 2^23 to 2^24 are whole numbers, and count up as their bits do. So a sum that starts from the
// bits of 1.5 * 2^23 is a float already, as long as it moves by less than 2^22. Subtracting that number
// leaves its value. Adding it again after scaling rounds the result, and leaves the integer in the low bits.
#pragma once

#include <bit>

#include "nnkern/simd/generic_dot.hpp"

#if NNKERN_NEON == 64
#define NNKERN_HAS_REQUANTIZE_TILE

namespace nnkern::detail::inline NNKERN_ISA {

/// Works on signed bytes. With `offsets`, the sums are shifted: see `OutputStage`.
inline OutputStage requantizing_stage(std::int32_t zero, std::int32_t lower, std::int32_t upper,
                                      std::int32_t flip, Index offsets = 0) {
  const auto four_times = [](std::int32_t byte) { return static_cast<std::uint8_t>(byte) * 0x01010101U; };
  // An even number can join the rounding, since it turns no tie the other way.
  const std::int32_t rounded_in = offsets != 0 ? (zero - 128) & -2 : 0;
  const std::int32_t rest = zero - 128 - rounded_in;
  return {.type = Scalar::UnsignedByte,
          .clamps = rest != 0 || lower + zero > 0 || upper + zero < 255 || flip == 0,
          .zero = static_cast<std::uint16_t>(rest) * 0x00010001U,
          .lower = four_times(lower + zero - 128),
          .upper = four_times(upper + zero - 128),
          .flip = four_times(flip ^ 128),
          .rounder = sum_shift + static_cast<float>(rounded_in),
          .offsets = static_cast<std::int32_t>(offsets)};
}

/// A product that no compiler fuses with the addition after it.
NNKERN_INLINE F32 multiply_alone(F32 a, F32 b) {
  float32x4_t product;
  asm("fmul %0.4s, %1.4s, %2.4s" : "=w"(product) : "w"(a.data), "w"(b.data));
  return product;
}

/// Stores one piece of `Bytes` bytes. Compilers would move it to another register first.
template <Index Bytes>
NNKERN_INLINE void store_lane(Byte* to, U8 x, int lane) {
  using Piece [[gnu::may_alias, gnu::aligned(1)]] = Unsigned<Bytes>;
  if (Bytes == 8 && lane == 1) {
    asm("st1 {%1.d}[1], %0" : "=Q"(*reinterpret_cast<Piece*>(to)) : "w"(x));
  } else {
    store(to, cast<Vector<std::conditional_t<Bytes == 8, double, float>>>(x)[lane]);
  }
}

// xsimd has no narrowing.
template <int Height, int Rows, int Width, class Access>
NNKERN_INLINE void requantize_tile(const I32 (&sums)[Rows][Width], const float* scales,
                                   const OutputStage& stage, Byte* to, Index stride,
                                   const Access& /*access*/) {
  constexpr int count = Height * Width;
  constexpr int pairs = (count + 1) / 2;
  constexpr int quads = (count + 3) / 4;
  const auto sum = [&](int i) NNKERN_LAMBDA { return sums[i / Width][i % Width]; };
  const auto repeated = [](const std::uint32_t& bits) NNKERN_LAMBDA { return vld1q_dup_u32(&bits); };
  F32 scale[Width];
  F32 reals[count];
  I16 shorts[pairs];
  const auto scale_all = [&]() NNKERN_LAMBDA {
    each_in_order(reals, [&](int i) NNKERN_LAMBDA { return multiply_alone(reals[i], scale[i % Width]); });
  };
  const auto load_row = [](F32(&row)[Width], const float* from) NNKERN_LAMBDA {
    NNKERN_UNROLL
    for (int v = 0; v < Width; ++v) row[v] = load<F32>(from + v * lanes);
  };
  scales = in_register(scales);
  if (stage.offsets != 0) [[likely]] {
    F32 offset[Width];
    load_row(offset, in_register(scales + stage.offsets));
    each_in_order(reals, [&](int i) NNKERN_LAMBDA { return from_bits(sum(i)) - offset[i % Width]; });
    load_row(scale, scales);
    const F32 rounder(stage.rounder);
    scale_all();
    each_in_order(reals, [&](int i) NNKERN_LAMBDA { return reals[i] + rounder; });
    each_in_order(shorts, [&](int i) NNKERN_LAMBDA {
      return vuzp1q_s16(cast<I16>(to_bits(reals[2 * i])), cast<I16>(to_bits(reals[(2 * i + 1) % count])));
    });
  } else {
    I32 steps[count];
    load_row(scale, scales);
    each_in_order(reals, [&](int i) NNKERN_LAMBDA { return to_float(sum(i)); });
    scale_all();
    each_in_order(steps, [&](int i) NNKERN_LAMBDA { return round_to_int(reals[i]); });
    int16x4_t low[pairs];
    each_in_order(low, [&](int i) NNKERN_LAMBDA { return vqmovn_s32(steps[2 * i]); });
    each_in_order(shorts,
                  [&](int i) NNKERN_LAMBDA { return vqmovn_high_s32(low[i], steps[(2 * i + 1) % count]); });
  }
  int8x16_t bytes[quads];
  const auto narrow = [&]() NNKERN_LAMBDA {
    int8x8_t low[quads];
    each_in_order(low, [&](int i) NNKERN_LAMBDA { return vqmovn_s16(shorts[2 * i]); });
    each_in_order(bytes,
                  [&](int i) NNKERN_LAMBDA { return vqmovn_high_s16(low[i], shorts[(2 * i + 1) % pairs]); });
  };
  if (stage.clamps) {
    const auto zero = cast<I16>(repeated(stage.zero));
    const auto lower = cast<int8x16_t>(repeated(stage.lower));
    const auto upper = cast<int8x16_t>(repeated(stage.upper));
    const auto flip = cast<int8x16_t>(repeated(stage.flip));
    each_in_order(shorts, [&](int i) NNKERN_LAMBDA { return vqaddq_s16(shorts[i], zero); });
    narrow();
    each_in_order(bytes, [&](int i) NNKERN_LAMBDA { return vmaxq_s8(bytes[i], lower); });
    each_in_order(bytes, [&](int i) NNKERN_LAMBDA { return vminq_s8(bytes[i], upper); });
    each_in_order(bytes, [&](int i) NNKERN_LAMBDA { return bytes[i] ^ flip; });
  } else {
    narrow();
  }
  NNKERN_UNROLL
  for (int r = 0; r < Height; ++r) {
    if (r > 0) to = in_register(to + stride);
    const auto own = cast<U8>(bytes[r * Width / 4]);
    if constexpr (Width <= 2) {
      store_lane<4 * Width>(to, own, r % (4 / Width));
    } else {
      static_assert(Width % 4 == 0);
      NNKERN_UNROLL
      for (int i = 0; i < Width / 4; ++i) store(to + i * vector_bytes, bytes[r * Width / 4 + i]);
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

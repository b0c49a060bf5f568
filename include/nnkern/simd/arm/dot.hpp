// NEON's multiplies for the weighted sums, as every Armv7 and AArch64 core has them. dot.hpp explains the
// three kinds. NEON multiplies by one lane of a register, so a dot tile loads several inputs at once.
#pragma once

#include <bit>

#include "nnkern/simd/generic_dot.hpp"

#if NNKERN_NEON
namespace nnkern::detail::inline NNKERN_ISA {

struct LaneFloatDot {
  static constexpr const char* name = "dot f32";
  static constexpr TileFormat format{.mr = mr, .nr = nr};
  static constexpr int input_lanes = NNKERN_NEON == 64 ? 4 : 2;
  static constexpr int sums_per_weights = 1;
  using Sum = F32;
  using Weights = F32;

#if NNKERN_NEON == 64
  template <int Lanes>
  NNKERN_INLINE static F32 load_input(const Byte* from) {
    return Lanes == 1 ? F32(load<float>(from)) : load<F32>(from);
  }
  /// Compilers make one `fmla` by lane of this.
  template <int Lane>
  NNKERN_INLINE static F32 add(F32 sum, F32 weights, F32 input, int /*v*/) {
    return xsimd::fma(F32(input.data[Lane]), weights, sum);
  }
#else
  // Armv7 takes the lane from half a register, which xsimd has no type for.
  template <int Lanes>
  NNKERN_INLINE static float32x2_t load_input(const Byte* from) {
    const auto* at = reinterpret_cast<const float*>(from);
    return Lanes == 1 ? vld1_dup_f32(at) : vld1_f32(at);
  }
  template <int Lane>
  NNKERN_INLINE static F32 add(F32 sum, F32 weights, float32x2_t input, int /*v*/) {
    return vmlaq_lane_f32(sum, weights, input, Lane);
  }
#endif
};

/// int16, by widening multiplies, which xsimd lacks. A vector of weights feeds two of sums, from its low and
/// its high half.
struct WideningDot {
  static constexpr const char* name = "dot i16";
  static constexpr TileFormat format = short_format(mr, nr, 1);
  static constexpr int input_lanes = NNKERN_NEON == 64 ? 8 : 4;
  static constexpr int sums_per_weights = 2;
  using Sum = I32;
  using Weights = I16;

#if NNKERN_NEON == 64
  template <int Lanes>
  NNKERN_INLINE static I16 load_input(const Byte* from) {
    if constexpr (Lanes > 1) return load<I16>(from);
    I16 input;
    NNKERN_FIRST_LANE(input, load<std::int16_t>(from));
    return input;
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, I16 weights, I16 input, int v) {
    if (v % 2 == 0) return vmlal_laneq_s16(sum, vget_low_s16(weights), input, Lane);
    return vmlal_high_laneq_s16(sum, weights, input, Lane);
  }
#else
  template <int Lanes>
  NNKERN_INLINE static int16x4_t load_input(const Byte* from) {
    const auto* at = reinterpret_cast<const std::int16_t*>(from);
    return Lanes == 1 ? vld1_dup_s16(at) : vld1_s16(at);
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, I16 weights, int16x4_t input, int v) {
    const auto w = cast<int16x8_t>(weights);
    return cast<I32>(
        vmlal_lane_s16(cast<int32x4_t>(sum), v % 2 == 0 ? vget_low_s16(w) : vget_high_s16(w), input, Lane));
  }
#endif
};

/// Adds the products of eight channels to two vectors of sums.
NNKERN_INLINE void add_widened(I32* sums, I16 input, I16 weights) {
  const auto x = cast<int16x8_t>(input);
  const auto w = cast<int16x8_t>(weights);
  sums[0] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[0]), vget_low_s16(x), vget_low_s16(w)));
#if NNKERN_NEON == 64
  sums[1] = vmlal_high_s16(sums[1], x, w);
#else
  sums[1] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[1]), vget_high_s16(x), vget_high_s16(w)));
#endif
}

struct WideningTaps {
  static constexpr const char* name = "depthwise i16";
  static constexpr TileFormat format = short_format(mr, channel_nr, 1);
  using Sum = I32;

  template <bool Inwards>
  NNKERN_INLINE static void turn(I32* /*sums*/) {}

  NNKERN_INLINE static I16 load_weights(const Byte* row) { return load<I16>(row); }
  template <bool Half>
  NNKERN_INLINE static void add(I32* sums, const Byte* tap, const Byte* /*next*/, I16 weights) {
    add_widened(sums, load<I16>(tap), weights);
  }
};

struct WideningRows {
  static constexpr const char* name = "depthwise i16, sliding";
  static constexpr TileFormat format = short_format(tuning.sliding_widths[0], 2 * lanes, 1);
  using Sum = I32;
  using Values = I16;

  template <class Access>
  NNKERN_INLINE static I16 load_values(const Byte* from) {
    return load<I16>(from);
  }
  NNKERN_INLINE static void add(I32* sums, I16 input, I16 weights) { add_widened(sums, input, weights); }
};

#if NNKERN_NEON == 64

NNKERN_INLINE void widen_to_i16(Byte* to, const Byte* from, std::int32_t flip, std::int32_t zero_point) {
  const U8 x = load<U8>(from) ^ splat<U8>(flip);
  const U8 zero = splat<U8>(zero_point);
  to = in_register(to);
  store(to, vsubl_u8(vget_low_u8(x), vget_low_u8(zero)));
  store(to + vector_bytes, vsubl_high_u8(x, zero));
}

// g++ inlines a function only into those that have all its extensions. With none but NEON, whatever the
// user's flags, this one also serves the tiles of byte_tiles.hpp. The price is that it can call only
// intrinsics.
#ifdef __clang__
#define NNKERN_PLAIN_NEON
#else
#define NNKERN_PLAIN_NEON __attribute__((target("+nothing+simd")))
#endif

#define NNKERN_HAS_REQUANTIZE_TILE

/// Adding this to a float below 2^22 rounds it, and leaves the integer in the low bits of the sum. The bits
/// of the sum keep their order beyond that too, so they can be clamped as integers.
inline constexpr float rounding_shifter = 0x1.8p23F;

inline OutputStage requantizing_stage(std::int32_t zero, std::int32_t lower, std::int32_t upper,
                                      std::int32_t flip) {
  const auto shifted = [](std::int32_t steps) {
    return static_cast<std::uint32_t>(std::bit_cast<std::int32_t>(rounding_shifter) + steps);
  };
  return {.type = Scalar::UnsignedByte,
          .zero = static_cast<std::uint32_t>(zero ^ flip) * 0x01010101U,
          .lower = shifted(lower),
          .upper = shifted(upper)};
}

/// As dot.hpp defines it, with the same bits. Conversions and saturating narrowings each have only one pipe
/// on the larger cores, so this rounds by an addition, clamps, and then picks the low bytes. Each operation
/// is done for all the sums before the next begins, because cores that run in order would otherwise wait for
/// every result.
template <int Height, class Sum, int Rows, int Width, class Access>
NNKERN_INLINE NNKERN_PLAIN_NEON void requantize_tile(const Sum (&sums)[Rows][Width], const float* scales,
                                                     const OutputStage& stage, Byte* to, Index stride,
                                                     const Access& /*access*/) {
  constexpr int count = Height * Width;
  constexpr int blocks = (count + 3) / 4;
  float32x4_t scale[Width];
  float32x4_t reals[count];
  int32x4_t steps[count];
  uint16x8_t shorts[2 * blocks];
  uint8x16_t bytes[blocks];
  NNKERN_UNROLL
  for (int v = 0; v < Width; ++v) scale[v] = vld1q_f32(scales + v * lanes);
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) reals[i] = vcvtq_f32_s32(sums[i / Width][i % Width]);
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) {
    reals[i] = vmulq_f32(reals[i], scale[i % Width]);
    asm("" : "+w"(reals[i]));  // as `no_contract`
  }
  const int32x4_t lower = vreinterpretq_s32_u32(vld1q_dup_u32(&stage.lower));
  const int32x4_t upper = vreinterpretq_s32_u32(vld1q_dup_u32(&stage.upper));
  const uint8x16_t zero = vreinterpretq_u8_u32(vld1q_dup_u32(&stage.zero));
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i)
    steps[i] = vreinterpretq_s32_f32(vaddq_f32(reals[i], vdupq_n_f32(rounding_shifter)));
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) steps[i] = vmaxq_s32(steps[i], lower);
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) steps[i] = vminq_s32(steps[i], upper);
  NNKERN_UNROLL
  for (int i = 0; i < 2 * blocks; ++i)
    shorts[i] = vuzp1q_u16(vreinterpretq_u16_s32(steps[2 * i % count]),
                           vreinterpretq_u16_s32(steps[(2 * i + 1) % count]));
  NNKERN_UNROLL
  for (int i = 0; i < blocks; ++i)
    bytes[i] = vaddq_u8(
        vuzp1q_u8(vreinterpretq_u8_u16(shorts[2 * i]), vreinterpretq_u8_u16(shorts[2 * i + 1])), zero);
  NNKERN_UNROLL
  for (int r = 0; r < Height; ++r, to += stride) {
    auto* const row = reinterpret_cast<std::uint8_t*>(to);
    const uint8x16_t own = bytes[r * Width / 4];
    if constexpr (Width == 1) {
      const std::uint32_t four = vreinterpretq_u32_u8(own)[r % 4];
      __builtin_memcpy(row, &four, 4);
    } else if constexpr (Width == 2) {
      const std::uint64_t eight = vreinterpretq_u64_u8(own)[r % 2];
      __builtin_memcpy(row, &eight, 8);
    } else {
      NNKERN_UNROLL
      for (int i = 0; i < Width / 4; ++i) vst1q_u8(row + i * vector_bytes, bytes[r * Width / 4 + i]);
    }
  }
}
#undef NNKERN_PLAIN_NEON

#endif

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

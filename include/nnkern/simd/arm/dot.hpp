// NEON's multiplies for the weighted sums, as every Armv7 and AArch64 core has them. dot.hpp explains the
// three kinds. NEON multiplies by one lane of a register, so a dot tile loads several inputs at once.
#pragma once

#include "nnkern/simd/arm/split_loads.hpp"
#include "nnkern/simd/generic_dot.hpp"

#if NNKERN_NEON
namespace nnkern::detail::inline NNKERN_ISA {

struct LaneFloatDot {
  static constexpr const char* name = "dot f32";
  static constexpr TileFormat format{.mr = mr, .nr = nr};
  static constexpr std::array split_for{Pipeline::A53, Pipeline::A55};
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
  /// Given xsimd's in an unrolled loop, g++ broadcasts each input once for its row, or copies sums around.
  template <int Lane>
  NNKERN_INLINE static F32 issue(F32 sum, U8 weights, U8 input, int /*v*/) {
    float32x4_t total = sum;
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(total) : "w"(weights), "w"(input), "i"(Lane));
    return total;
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
  static constexpr std::array split_for{Pipeline::A53, Pipeline::A55};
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
  template <int Lane>
  NNKERN_INLINE static I32 issue(I32 sum, U8 weights, U8 input, int v) {
    if (v % 2 == 0) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(input), "i"(Lane));
    } else {
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(input), "i"(Lane));
    }
    return sum;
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

#endif

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

// The multiply-accumulate steps of the register tiles, and the tile sizes that suit each CPU.
//
// A policy multiplies "words": as many neighbouring inputs as one instruction sums into one lane.
// `load_input` reads `words_per_load` of them, or one; `step<L>` adds word L times one vector of weights.
#pragma once

#include "nnkern/core/params.hpp"
#include "nnkern/simd/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A tile has `mr` rows of `tile_vectors` sums. With a row of weights and the inputs, that fills the
/// registers: 12 + 2 + 2 of 16 on x86, 20 + 4 + 5 of 32 on AArch64, and 8 + 4 + 2 of 16 on Armv7.
inline constexpr int tile_vectors = NNKERN_NEON == 64 ? 4 : 2;
inline constexpr int mr = NNKERN_NEON == 64    ? 5
                          : NNKERN_AVX512 != 0 ? 8
                          : NNKERN_X86 == 3    ? 6
                          : NNKERN_X86 != 0    ? 5
                                               : 4;
inline constexpr Index nr = tile_vectors * (NNKERN_AVX512 != 0 ? 16 : lanes);

/// The height of a float tile of a panel and a half, where half a panel has too few sums to keep busy.
inline constexpr int broad_height = NNKERN_X86 == 3 && NNKERN_AVX512 == 0 && fuses ? 4 : 0;

/// How far ahead tiles ask for their weights, since x86's own prefetchers stop at each page. That saves about
/// 5% where the weights outgrow the second-level cache. A whole page ahead would share a cache set with the
/// weights in use.
inline constexpr Index prefetch_distance = NNKERN_X86 == 3 ? 3072 : 0;

/// The words that a tile takes in one turn of its loop, where it sums floats in blocks. A block then has so
/// few turns that the CPU foresees its end. On Zen 3 that saves 2 to 8%, which is more than the blocks cost.
inline constexpr int block_unroll = NNKERN_X86 == 3 && NNKERN_AVX512 == 0 && fuses ? 4 : 1;

/// `multiply_add` for such a loop. Given xsimd's, g++ moves the sums from register to register, and spills
/// them. So does clang, unless `volatile` keeps the multiplies in their order.
NNKERN_INLINE F32 multiply_add_in_place(F32 a, F32 b, F32 sum) {
#if NNKERN_X86 == 3 && defined(__FMA__)
  __m256 total = sum.data;
  asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(total) : "v"(a.data), "v"(b.data));
  return total;
#else
  return multiply_add(a, b, sum);
#endif
}

/// A sum as it is stored.
NNKERN_INLINE F32 finished(F32 sum, Clamp clamp) { return clamped(sum, F32(clamp.lower), F32(clamp.upper)); }
NNKERN_INLINE I32 finished(I32 sum, Clamp /*clamp*/) { return sum; }

/// Whether there are registers to load an input a step early, as cores that run in order need.
inline constexpr bool loads_ahead = NNKERN_NEON == 64;

struct FloatPolicy {
  static constexpr const char* dot_name = "dot f32";
  static constexpr const char* depthwise_name = "depthwise f32";
  using Sum = F32;
  using Weights = F32;
  static constexpr Index word_bytes = 4;
  static constexpr int words_per_load = NNKERN_NEON == 64 ? 4 : NNKERN_NEON != 0 ? 2 : 1;

#if NNKERN_NEON == 32
  using Input = float32x2_t;

  template <int Words>
  NNKERN_INLINE static Input load_input(const Byte* from) {
    const auto* at = reinterpret_cast<const float*>(from);
    return Words == 1 ? vld1_dup_f32(at) : vld1_f32(at);
  }
#else
  using Input = F32;

  template <int Words>
  NNKERN_INLINE static Input load_input(const Byte* from) {
    return Words == 1 ? F32(load<float>(from)) : load<F32>(from);
  }
#endif

  /// Vector `v` of a row of weights, which is stored as floats or, if `Compact`, as halves.
  template <bool Compact>
  NNKERN_INLINE static F32 load_weights(const Byte* row, int v) {
    if constexpr (Compact) return load_halves(row + v * vector_bytes / 2);
    return load<F32>(row + v * vector_bytes);
  }

  template <int L>
  NNKERN_INLINE static F32 step(F32 sum, F32 weights, Input input, int /*v*/) {
#if NNKERN_NEON == 64
    return vfmaq_laneq_f32(sum, weights, input, L);
#elif NNKERN_NEON
    return vmlaq_lane_f32(sum, weights, input, L);
#else
    return multiply_add(weights, input, sum);
#endif
  }

  /// Depthwise: adds `taps_per_step` taps to two vectors of channels, of which `Vectors` are wanted.
  static constexpr Index taps_per_step = 1;
  static constexpr Index element_bytes = 4;

  template <int Vectors>
  NNKERN_INLINE static void channel_step(F32* sums, const Byte* tap, const Byte* /*next*/,
                                         const F32* weights) {
    sums[0] = multiply_add(load<F32>(tap), weights[0], sums[0]);
    if constexpr (Vectors > 1) sums[1] = multiply_add(load<F32>(tap + vector_bytes), weights[1], sums[1]);
  }
  NNKERN_INLINE static void load_channels(F32* sums, const Byte* from) {
    sums[0] = load<F32>(from);
    sums[1] = load<F32>(from + vector_bytes);
  }
  template <int Vectors>
  NNKERN_INLINE static void store_channels(Byte* to, F32 first, F32 second) {
    store(to, first);
    if constexpr (Vectors > 1) store(to + vector_bytes, second);
  }
};

/// Deals out the lanes128 of two vectors in turn, and picks the first or second vector of that.
template <int Part>
constexpr Index lane128_source(Index i) {
  const Index lane128 = Part * lanes128 + i / 2;
  return lane128 % 2 * 2 * lanes128 + lane128 / 2 * 2 + i % 2;
}

/// Exact products of int16 values, summed in int32. 8-bit data is widened, less its zero point, to these.
struct ShortPolicy {
  static constexpr const char* dot_name = "dot i16";
  static constexpr const char* depthwise_name = "depthwise i16";
  using Sum = I32;
  using Weights = I16;
  static constexpr Index element_bytes = 2;

  /// Compact weights are unsigned bytes, whose zero point the tile takes out of the sums.
  template <bool Compact>
  NNKERN_INLINE static I16 load_weights(const Byte* row, int v) {
    const Index at = NNKERN_NEON != 0 ? v / 2 : v;
    if constexpr (Compact) return load_u8_as_i16(row + at * vector_bytes / 2);
    return load<I16>(row + at * vector_bytes);
  }

  /// A vector of bytes, XORed with `flip` and less `zero_point`, to two vectors of inputs.
  NNKERN_INLINE static void widen(Byte* to, const Byte* from, std::int32_t flip, std::int32_t zero_point) {
#if NNKERN_NEON == 64
    const U8 x = load<U8>(from) ^ splat<U8>(flip);
    const U8 zero = splat<U8>(zero_point);
    to = in_register(to);
    store(to, vsubl_u8(vget_low_u8(x), vget_low_u8(zero)));
    store(to + vector_bytes, vsubl_high_u8(x, zero));
#else
    store(to, (load_u8_as_i16(from) ^ splat<I16>(flip)) - splat<I16>(zero_point));
    store(to + vector_bytes,
          (load_u8_as_i16(from + vector_bytes / 2) ^ splat<I16>(flip)) - splat<I16>(zero_point));
#endif
  }

#if NNKERN_NEON
  // A word is one value, and a vector of weights feeds two sums, from its low and its high half.
  static constexpr Index word_bytes = 2;
  static constexpr int words_per_load = NNKERN_NEON == 64 ? 8 : 4;
  static constexpr Index taps_per_step = 1;

#if NNKERN_NEON == 64
  template <int Words>
  NNKERN_INLINE static I16 load_input(const Byte* from) {
    if constexpr (Words > 1) return load<I16>(from);
    I16 input;
    NNKERN_FIRST_LANE(input, load<std::int16_t>(from));
    return input;
  }
  template <int L>
  NNKERN_INLINE static I32 step(I32 sum, I16 weights, I16 input, int v) {
    if (v % 2 == 0) return vmlal_laneq_s16(sum, vget_low_s16(weights), input, L);
    return vmlal_high_laneq_s16(sum, weights, input, L);
  }
#else
  template <int Words>
  NNKERN_INLINE static int16x4_t load_input(const Byte* from) {
    const auto* at = reinterpret_cast<const std::int16_t*>(from);
    return Words == 1 ? vld1_dup_s16(at) : vld1_s16(at);
  }
  template <int L>
  NNKERN_INLINE static I32 step(I32 sum, I16 weights, int16x4_t input, int v) {
    const auto w = cast<int16x8_t>(weights);
    return cast<I32>(
        vmlal_lane_s16(cast<int32x4_t>(sum), v % 2 == 0 ? vget_low_s16(w) : vget_high_s16(w), input, L));
  }
#endif

  template <int Vectors>
  NNKERN_INLINE static void channel_step(I32* sums, const Byte* tap, const Byte* /*next*/,
                                         const I16* weights) {
    const int16x8_t x = vld1q_s16(reinterpret_cast<const std::int16_t*>(tap));
    const auto w = cast<int16x8_t>(weights[0]);
    sums[0] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[0]), vget_low_s16(x), vget_low_s16(w)));
#if NNKERN_NEON == 64
    sums[1] = vmlal_high_s16(sums[1], x, w);
#else
    sums[1] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[1]), vget_high_s16(x), vget_high_s16(w)));
#endif
  }
#else
  // A word is two values.
  static constexpr Index word_bytes = 4;
  static constexpr int words_per_load = 1;
  static constexpr Index taps_per_step = 2;

  template <int Words>
  NNKERN_INLINE static I16 load_input(const Byte* from) {
    return cast<I16>(splat<I32>(load<std::int32_t>(from)));
  }
  template <int L>
  NNKERN_INLINE static I32 step(I32 sum, I16 weights, I16 input, int /*v*/) {
    return add_pairs(sum, weights, input);
  }

  /// Zips two taps into words. The sums are then in the order of `zip`, lane128 by lane128.
  template <int Vectors>
  NNKERN_INLINE static void channel_step(I32* sums, const Byte* tap, const Byte* next, const I16* weights) {
    const U8 a = load<U8>(tap);
    const U8 b = load<U8>(next);
    sums[0] = add_pairs(sums[0], cast<I16>(zip<2, 0>(a, b)), weights[0]);
    sums[1] = add_pairs(sums[1], cast<I16>(zip<2, 1>(a, b)), weights[1]);
  }

  NNKERN_INLINE static I32 add_pairs(I32 sum, I16 a, I16 b) {
#if NNKERN_VNNI
    sum = cast<I32>(_mm256_dpwssd_epi32(raw(sum), raw(a), raw(b)));
#else
    sum = wrapping_add(sum, dot_pairs(a, b));
#endif
#if NNKERN_X86
    asm("" : "+v"(sum));  // left free, compilers do the products first and spill them
#endif
    return sum;
  }
#endif

  NNKERN_INLINE static void load_channels(I32* sums, const Byte* from) {
    sums[0] = cast<I32>(load_lanes128(from, 32));
    sums[1] = cast<I32>(load_lanes128(from + 16, 32));
  }
  template <int Vectors>
  NNKERN_INLINE static void store_channels(Byte* to, I32 first, I32 second) {
    store(to, shuffle<8, lane128_source<0>>(cast<U8>(first), cast<U8>(second)));
    if constexpr (Vectors > 1)
      store(to + vector_bytes, shuffle<8, lane128_source<1>>(cast<U8>(first), cast<U8>(second)));
  }
};

#if NNKERN_VNNI
/// Four exact products of an unsigned input and a signed weight, summed in int32.
struct BytePolicy {
  static constexpr const char* dot_name = "dot i8 vnni";
  using Sum = I32;
  using Weights = U8;
  static constexpr Index element_bytes = 1;
  static constexpr Index word_bytes = 4;
  static constexpr int words_per_load = 1;

  template <int Words>
  NNKERN_INLINE static U8 load_input(const Byte* from) {
    return cast<U8>(splat<I32>(load<std::int32_t>(from)));
  }
  template <bool Compact>
  NNKERN_INLINE static U8 load_weights(const Byte* row, int v) {
    return load<U8>(row + v * vector_bytes);
  }
  template <int L>
  NNKERN_INLINE static I32 step(I32 sum, U8 weights, U8 input, int /*v*/) {
    sum = cast<I32>(_mm256_dpbusd_epi32(raw(sum), raw(input), raw(weights)));
    asm("" : "+v"(sum));
    return sum;
  }
};
#else
using BytePolicy = ShortPolicy;
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

// The tiles' multiply-accumulate steps on 512-bit vectors. Their operands have the same form as with AVX2,
// in panels that are twice as wide. All other kernels are bound by memory, and stay with 256 bits.
#pragma once

#include "nnkern/simd/channels.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `Widest<Policy>` does the same sums on the widest vectors there are.
template <class Policy>
struct Widest : Policy {};

#if NNKERN_AVX512

using WideF32 = Vector<float, 64>;
using WideI32 = Vector<std::int32_t, 64>;

// With a mask of all ones: the plain intrinsics make g++ 12 warn about their undefined operand.
inline constexpr __mmask16 all_lanes = 0xFFFF;

NNKERN_INLINE WideF32 finished(WideF32 sum, Clamp clamp) {
  return _mm512_maskz_min_ps(all_lanes, _mm512_set1_ps(clamp.upper),
                             _mm512_maskz_max_ps(all_lanes, _mm512_set1_ps(clamp.lower), sum));
}
NNKERN_INLINE WideI32 finished(WideI32 sum, Clamp /*clamp*/) { return sum; }

NNKERN_INLINE WideF32 widened_halves(const Byte* from, WideF32 /*type*/ = WideF32{}) {
  return _mm512_maskz_cvtph_ps(all_lanes, load<__m256i>(from));
}
NNKERN_INLINE void store_halves(void* to, WideF32 x) {
  store(to, _mm512_maskz_cvtps_ph(all_lanes, x, _MM_FROUND_TO_NEAREST_INT));
}

NNKERN_INLINE WideI32 wrapping_sub(WideI32 a, WideI32 b) {
  return cast<WideI32>(_mm512_sub_epi32(cast<__m512i>(a), cast<__m512i>(b)));
}

NNKERN_INLINE WideI32 add_pairs(WideI32 sum, WideI32 a, WideI32 b) {
  return in_order(cast<WideI32>(_mm512_dpwssd_epi32(cast<__m512i>(sum), cast<__m512i>(a), cast<__m512i>(b))));
}

/// Integer words are four bytes, whatever they hold.
struct WideWords {
  using Sum = WideI32;
  using Weights = WideI32;
  static constexpr Index word_bytes = 4;
  static constexpr int words_per_load = 1;

  template <int Words>
  NNKERN_INLINE static WideI32 load_input(const Byte* from) {
    return cast<WideI32>(_mm512_set1_epi32(load<std::int32_t>(from)));
  }
  template <bool Compact>
  NNKERN_INLINE static WideI32 load_weights(const Byte* row, int v) {
    if constexpr (Compact) return cast<WideI32>(_mm512_cvtepu8_epi16(load<__m256i>(row + v * 32)));
    return load<WideI32>(row + v * 64);
  }
};

template <>
struct Widest<FloatPolicy> {
  using Sum = WideF32;
  using Weights = WideF32;
  static constexpr Index element_bytes = 4;
  static constexpr Index word_bytes = 4;
  static constexpr int words_per_load = 1;

  template <int Words>
  NNKERN_INLINE static WideF32 load_input(const Byte* from) {
    return _mm512_set1_ps(load<float>(from));
  }
  template <bool Compact>
  NNKERN_INLINE static WideF32 load_weights(const Byte* row, int v) {
    if constexpr (Compact) return widened_halves(row + v * 32);
    return load<WideF32>(row + v * 64);
  }
  template <int L>
  NNKERN_INLINE static WideF32 step(WideF32 sum, WideF32 weights, WideF32 input, int /*v*/) {
    return _mm512_fmadd_ps(weights, input, sum);
  }
};

template <>
struct Widest<ShortPolicy> : WideWords {
  static constexpr Index element_bytes = 2;

  template <int L>
  NNKERN_INLINE static WideI32 step(WideI32 sum, WideI32 weights, WideI32 input, int /*v*/) {
    return add_pairs(sum, weights, input);
  }
};

template <>
struct Widest<BytePolicy> : WideWords {
  static constexpr Index element_bytes = 1;

  template <int L>
  NNKERN_INLINE static WideI32 step(WideI32 sum, WideI32 weights, WideI32 input, int /*v*/) {
    return in_order(
        cast<WideI32>(_mm512_dpbusd_epi32(cast<__m512i>(sum), cast<__m512i>(input), cast<__m512i>(weights))));
  }
};

template <>
struct Widest<FloatChannels> : FloatChannels {
  using Sum = WideF32;
  using Words = WideF32;

  NNKERN_INLINE static WideF32 load_words(const Byte* from) { return load<WideF32>(from); }
  NNKERN_INLINE static void step(WideF32* sums, WideF32 input, WideF32 weights) {
    sums[0] = _mm512_fmadd_ps(input, weights, sums[0]);
  }
};

template <>
struct Widest<ShortChannels> : ShortChannels {
  using Sum = WideI32;
  using Words = WideI32;

  NNKERN_INLINE static WideI32 load_words(const Byte* from) { return load<WideI32>(from); }
  NNKERN_INLINE static void step(WideI32* sums, WideI32 input, WideI32 weights) {
    sums[0] = add_pairs(sums[0], input, weights);
  }
};

#endif

/// A block of int32 sums times their scales, rounded, plus `offset`, and saturated.
NNKERN_INLINE U8 scale_to_u8(const Byte* sums, const float* scales, I16 offset) {
#if NNKERN_AVX512
  const auto steps = [&](int i) NNKERN_LAMBDA {
    const WideF32 sum = __builtin_convertvector(load<WideI32>(sums + i * 64), WideF32);
    return _mm512_maskz_cvtps_epi32(all_lanes, sum * load<WideF32>(scales + i * 16));
  };
  const __m512i shorts =
      _mm512_adds_epi16(_mm512_packs_epi32(steps(0), steps(1)), _mm512_set1_epi16(offset[0]));
  const auto words = cast<WideI32>(_mm512_packus_epi16(shorts, shorts));
  return cast<U8>(__builtin_shufflevector(words, words, 0, 4, 8, 12, 1, 5, 9, 13));
#else
  const auto steps = [&](int i) NNKERN_LAMBDA {
    return round_to_int(to_float(load<I32>(sums + i * vector_bytes)) * load<F32>(scales + i * lanes));
  };
  return narrow_to_u8(steps(0), steps(1), steps(2), steps(3), offset);
#endif
}

}  // namespace nnkern::detail::inline NNKERN_ISA

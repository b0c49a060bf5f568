// The multiply-accumulate steps of sliding depthwise windows, in which each lane is a channel.
//
// A word holds one channel's values from `rows_per_word` neighbouring rows, as many as one instruction sums.
#pragma once

#include <array>

#include "nnkern/simd/multiply.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How many neighbouring outputs a tile may have, widest first. Their sums, a row of weights and an input
/// fill the registers.
inline constexpr auto sliding_widths = NNKERN_NEON == 32 ? std::array{5, 4, 3} : std::array{8, 7, 5};

struct FloatChannels {
  static constexpr const char* name = "depthwise f32, sliding";
  static constexpr int vectors = NNKERN_NEON == 64 ? 2 : 1;
  static constexpr Index rows_per_word = 1;
  static constexpr Index word_bytes = 4;
  using Sum = F32;
  using Words = std::array<F32, vectors>;

  NNKERN_INLINE static Words load_words(const Byte* from) {
    Words words;
    unroll<vectors>([&](std::size_t v) NNKERN_LAMBDA { words[v] = load<F32>(from + v * vector_bytes); });
    return words;
  }
  NNKERN_INLINE static void step(F32* sums, const Words& input, const Words& weights) {
    unroll<vectors>([&](std::size_t v)
                        NNKERN_LAMBDA { sums[v] = multiply_add(input[v], weights[v], sums[v]); });
  }
};

/// Whether tiles may as well convert halves each time that they read one. On Arm the conversion would take
/// the multipliers' turns.
#if defined(__F16C__) && NNKERN_X86 == 3
inline constexpr bool converts_halves = true;
#else
inline constexpr bool converts_halves = false;
#endif

NNKERN_INLINE FloatChannels::Words widened_halves(const Byte* from, FloatChannels::Words words) {
  unroll<FloatChannels::vectors>([&](std::size_t v)
                                     NNKERN_LAMBDA { words[v] = load_halves(from + v * vector_bytes / 2); });
  return words;
}

struct ShortChannels {
  static constexpr const char* name = "depthwise i16, sliding";
  static constexpr int vectors = NNKERN_NEON != 0 ? 2 : 1;
  static constexpr Index rows_per_word = NNKERN_NEON != 0 ? 1 : 2;
  static constexpr Index word_bytes = 2 * rows_per_word;
  using Sum = I32;
  using Words = I16;

  NNKERN_INLINE static I16 load_words(const Byte* from) { return load<I16>(from); }
  NNKERN_INLINE static void step(I32* sums, I16 input, I16 weights) {
#if NNKERN_NEON
    const auto x = cast<int16x8_t>(input);
    const auto w = cast<int16x8_t>(weights);
    sums[0] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[0]), vget_low_s16(x), vget_low_s16(w)));
#if NNKERN_NEON == 64
    sums[1] = vmlal_high_s16(sums[1], x, w);
#else
    sums[1] = cast<I32>(vmlal_s16(cast<int32x4_t>(sums[1]), vget_high_s16(x), vget_high_s16(w)));
#endif
#else
    sums[0] = ShortPolicy::add_pairs(sums[0], input, weights);
#endif
  }
};

/// Reorders units of `Size` bytes so that zipping `vector_bytes / Size / lanes128` ways, lane128 by lane128,
/// leaves them in order.
template <Index Size>
constexpr Index before_zip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i % n * lanes128 + i / n;
}
template <Index Size>
NNKERN_INLINE U8 before_zip(U8 x) {
  return shuffle<Size, before_zip_source<Size>>(x, x);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

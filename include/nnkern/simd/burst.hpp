// Loops of nothing but multiplies: the limit that the benchmark holds the kernels against.
#pragma once

#include "nnkern/simd/byte_tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Makes the compiler assume that `value` was read and changed.
template <class V>
NNKERN_INLINE void touch(V& value) {
#if NNKERN_X86
  asm volatile("" : "+v"(value));
#elif NNKERN_NEON
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}
NNKERN_INLINE void touch(F32& value) { touch(value.data); }

/// Returns the multiply-accumulates done.
template <class Policy>
NNKERN_KERNEL double multiply_burst(Index rounds) {
  constexpr int count = NNKERN_NEON == 64 || NNKERN_AVX512 != 0 ? 24 : 12;
  const Byte zeros[sizeof(typename Policy::Sum)] = {};
  auto input = Policy::template load_input<Policy::words_per_load>(zeros);
  auto weights = Policy::template load_weights<false>(zeros, 0);
  typename Policy::Sum sums[count];
  unroll<count>([&](int i) NNKERN_LAMBDA {
    sums[i] = load<typename Policy::Sum>(zeros);
    touch(sums[i]);
  });
  touch(weights);
  for (Index round = 0; round < rounds; ++round) {
    unroll<count>([&](int i) NNKERN_LAMBDA {
      touch(input);
      sums[i] = Policy::template step<0>(sums[i], weights, input, i);
    });
  }
  unroll<count>([&](int i) NNKERN_LAMBDA { touch(sums[i]); });
  constexpr Index per_round = count * nr / tile_vectors * Policy::word_bytes / Policy::element_bytes;
  return static_cast<double>(rounds) * per_round;
}

inline double multiply_burst_f32(Index rounds) { return multiply_burst<Widest<FloatPolicy>>(rounds); }

/// With the best instruction that this CPU has for bytes.
inline double multiply_burst_i8(Index rounds) {
  const double done = detected_byte_burst(rounds);
  return done > 0 ? done : multiply_burst<Widest<BytePolicy>>(rounds);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

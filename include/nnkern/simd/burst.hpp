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
template <class Dot>
NNKERN_KERNEL double multiply_burst(Index rounds) {
  constexpr int count = NNKERN_NEON == 64 || vector_bytes == 64 ? 24 : 12;
  const Byte zeros[sizeof(typename Dot::Sum)] = {};
  auto input = Dot::template load_input<Dot::input_lanes>(zeros);
  auto weights = load<typename Dot::Weights>(zeros);
  typename Dot::Sum sums[count];
  unroll<count>([&](int i) NNKERN_LAMBDA {
    sums[i] = load<typename Dot::Sum>(zeros);
    touch(sums[i]);
  });
  touch(weights);
  for (Index round = 0; round < rounds; ++round) {
    unroll<count>([&](int i) NNKERN_LAMBDA {
      touch(input);
      sums[i] = Dot::template add<0>(sums[i], weights, input, i);
    });
  }
  unroll<count>([&](int i) NNKERN_LAMBDA { touch(sums[i]); });
  constexpr Index per_round = count * lanes * Dot::format.kr;
  return static_cast<double>(rounds) * per_round;
}

inline double multiply_burst_f32(Index rounds) { return multiply_burst<FloatDot>(rounds); }

/// With the best instruction that this CPU has for bytes.
inline double multiply_burst_i8(Index rounds) {
  double done = 0;
  with_byte_dot(ByteMultiply::Fastest, [&]<class Dot>(Dot /*dot*/) {
    if constexpr (Dot::format.adds_rows_in_pairs) {
      done = Dot::burst(rounds);
    } else {
      done = multiply_burst<Dot>(rounds);
    }
  });
  return done > 0 ? done : multiply_burst<ShortDot>(rounds);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

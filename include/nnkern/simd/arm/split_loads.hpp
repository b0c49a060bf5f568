// The pieces of a split load, each one instruction that stays in its place. Compilers would join them again.
//
// The Cortex-A53 and A55 cannot multiply while they load 128 bits, which takes two cycles. A *split load*
// puts 64 bits into the vector and 64 into a general register, from which they are inserted later. Each of
// those pieces can be issued beside something else:
//
//   Cortex-A55   fmla, ldr d | fmla, ldr x | fmla, ins | fmla | fmla              no cycle is lost
//   Cortex-A53   fmla | ldr d, ins | fmla, ldr x | fmla | fmla | fmla             one is, for each vector
//
// The same code is a quarter slower on a Cortex-A76, so the core decides.
#pragma once

#include "nnkern/simd/vector.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

using EightBytes [[gnu::may_alias, gnu::aligned(1)]] = std::uint64_t;

#ifdef __clang__

// Clang would compute the address of an `asm` operand apart, and leaves plain loads where they are.
template <class V = U8>
NNKERN_INLINE V load_low_half(const Byte* from) {
  const auto low = load<Vector<std::uint64_t, 8>>(from);
  V vector = cast<V>(__builtin_shufflevector(low, low, 0, -1));
  asm volatile("" : "+w"(vector));
  return vector;
}
NNKERN_INLINE U8 load_low_half_for_lanes(const Byte* from) { return load_low_half(from); }
NNKERN_INLINE std::uint64_t load_general(const Byte* from) {
  auto bits = load<std::uint64_t>(from);
  asm volatile("" : "+r"(bits));
  return bits;
}

#else

template <class V = U8>
NNKERN_INLINE V load_low_half(const Byte* from) {
  V vector;
  asm volatile("ldr %d0, %1" : "=w"(vector) : "m"(*reinterpret_cast<const EightBytes*>(from)));
  return vector;
}

/// Likewise into one of the first 16 registers, from which alone 16-bit multiplies can take a lane.
NNKERN_INLINE U8 load_low_half_for_lanes(const Byte* from) {
  U8 vector;
  asm volatile("ldr %d0, %1" : "=x"(vector) : "m"(*reinterpret_cast<const EightBytes*>(from)));
  return vector;
}

NNKERN_INLINE std::uint64_t load_general(const Byte* from) {
  std::uint64_t bits = 0;
  asm volatile("ldr %0, %1" : "=r"(bits) : "m"(*reinterpret_cast<const EightBytes*>(from)));
  return bits;
}

#endif

template <class V>
NNKERN_INLINE V insert_high_half(V vector, std::uint64_t bits) {
  asm volatile("ins %0.d[1], %1" : "+w"(vector) : "r"(bits));
  return vector;
}

NNKERN_INLINE U8 move_to_low_half(std::uint64_t bits) {
  U8 vector;
  asm volatile("fmov %d0, %1" : "=x"(vector) : "r"(bits));
  return vector;
}

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

// Empty `asm` statements that keep the compiler from undoing a kernel's plan for its registers. None of them
// changes a value or costs an instruction.
#pragma once

#include <array>

#include "nnkern/simd/vector.hpp"

// These are macros, so that functions with a target of their own can use them.
#if NNKERN_NEON && !defined(__clang__)
// On Arm, g++ schedules a tile before it allocates registers: it starts every load at once, and then
// spills. It moves nothing across this statement, which also keeps a sum in one register.
#define NNKERN_HOLD(vector) asm volatile("" : "+w"(vector))
// Sets the first lane and leaves the others undefined. g++ would fill them, by way of a general register.
#define NNKERN_FIRST_LANE(vector, value) asm("" : "=w"(vector) : "0"(value))
#else
#define NNKERN_HOLD(vector) static_cast<void>(vector)
#define NNKERN_FIRST_LANE(vector, value) ((vector) = (value) - decltype(vector){})
#endif

namespace nnkern::detail::inline NNKERN_ISA {

/// Puts an address into one register, and hides how it was computed. Otherwise compilers keep an offset for
/// each row that is read from it, and run out of registers. Arm also needs this to move two vectors at once.
template <class T>
NNKERN_INLINE T* in_register(T* address) {
  asm("" : "+r"(address));
  return address;
}

/// Keeps an offset in one register, where the compiler would rather update many pointers.
NNKERN_INLINE Index in_register(Index offset) {
  auto narrow = static_cast<std::ptrdiff_t>(offset);
  asm("" : "+r"(narrow));
  return narrow;
}

/// Makes every compiler finish computing a vector at this point. Left free, they start all the loads or
/// products of a tile at once, and spill them.
template <class V>
NNKERN_INLINE V in_order(V value) {
#if NNKERN_NEON
  asm volatile("" : "+w"(value));
#elif NNKERN_X86
  asm("" : "+v"(value));
#endif
  return value;
}
/// Likewise for an address or an offset, which is then computed just here.
template <class T>
requires std::is_scalar_v<T> NNKERN_INLINE T in_order(T value) {
  asm volatile("" : "+r"(value));
  return value;
}
NNKERN_INLINE F32 in_order(F32 value) { return in_order(value.data); }
template <class V, std::size_t N>
NNKERN_INLINE std::array<V, N> in_order(std::array<V, N> all) {
  unroll<N>([&](std::size_t i) NNKERN_LAMBDA { all[i] = in_order(all[i]); });
  return all;
}

/// As `in_order`, but leaves the compiler its knowledge of the value. That spares g++ a second name for it,
/// which it often puts into another register where few are free.
template <class V>
NNKERN_INLINE V here(V value) {
#if NNKERN_NEON && !defined(__clang__)
  asm volatile("" : : "w"(value));
  return value;
#else
  return in_order(value);  // clang would regroup the arithmetic around it, and compute products twice
#endif
}
NNKERN_INLINE F32 here(F32 value) { return here(value.data); }

/// Sets `to[i] = f(i)` for all of `to`, in that order. A core that runs in order waits for no result, if each
/// step is done for many vectors before the next begins.
template <class V, int Count, class F>
NNKERN_INLINE void each_in_order(V (&to)[Count], const F& f) {
#pragma GCC unroll 24
  for (int i = 0; i < Count; ++i) to[i] = here(f(i));
}

/// As `in_order`, but for g++ on Arm alone: the others schedule the dot tiles better by themselves.
template <class V>
NNKERN_INLINE V in_order_on_arm(V value) {
  NNKERN_HOLD(value);
  return value;
}
NNKERN_INLINE F32 in_order_on_arm(F32 value) { return in_order_on_arm(value.data); }

}  // namespace nnkern::detail::inline NNKERN_ISA

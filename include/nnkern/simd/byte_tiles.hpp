// Finds the instruction, if there is one, with which this CPU multiplies bytes as they are. x86 follows the
// compiler's flags, and AArch64 asks the system.
#pragma once

#include "nnkern/simd/arm/byte_tiles.hpp"
#include "nnkern/simd/dot.hpp"

#if NNKERN_NEON == 64 && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether every CPU that runs this build has such an instruction, so that 8-bit data is seldom widened.
inline constexpr bool always_multiplies_bytes = NNKERN_VNNI != 0;

/// Calls `f` with the best dot for bytes, or not at all.
template <class F>
void with_byte_dot([[maybe_unused]] const F& f) {
#if NNKERN_VNNI
  f(VnniDot{});
#elif NNKERN_NEON == 64 && defined(__ARM_FEATURE_MATMUL_INT8)
  f(I8mmDot{});
#elif NNKERN_NEON == 64 && defined(__linux__)
  // The kernel's bits, which older C libraries do not name. It sets only those that every core has.
  constexpr unsigned long has_sdot = 1UL << 20;
  constexpr unsigned long has_i8mm = 1UL << 13;
  if ((getauxval(AT_HWCAP) & has_sdot) == 0) return;
  (getauxval(AT_HWCAP2) & has_i8mm) != 0 ? f(I8mmDot{}) : f(SdotDot{});
#elif NNKERN_NEON == 64 && defined(__ARM_FEATURE_DOTPROD)
  f(SdotDot{});
#endif
}

/// A dot that needs a target attribute cannot go through the common tile. It brings `own_tiles(dot)` and
/// `own_burst(dot, rounds)`.
template <class Dot>
concept HasOwnTiles = Dot::has_own_tiles;

}  // namespace nnkern::detail::inline NNKERN_ISA

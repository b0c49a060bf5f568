// Tiles that multiply bytes as they are, for the CPUs whose instructions for that are found at run time.
#pragma once

#include "nnkern/simd/arm/dot.hpp"

#if NNKERN_NEON == 64 && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace nnkern::detail::inline NNKERN_ISA {

/// The best such tiles that this CPU runs, or null. It is a template so that only its callers compile them.
template <class = void>
const Tiles* detected_byte_tiles() {
#if NNKERN_NEON == 64 && defined(__ARM_FEATURE_MATMUL_INT8)
  return &byte_tiles<I8mmPolicy>;
#elif NNKERN_NEON == 64 && defined(__linux__)
  // The kernel's bits, which older C libraries do not name. It sets only those that every core has.
  constexpr unsigned long has_sdot = 1UL << 20;
  constexpr unsigned long has_i8mm = 1UL << 13;
  if ((getauxval(AT_HWCAP) & has_sdot) == 0) return nullptr;
  return (getauxval(AT_HWCAP2) & has_i8mm) != 0 ? &byte_tiles<I8mmPolicy> : &byte_tiles<SdotPolicy>;
#elif NNKERN_NEON == 64 && defined(__ARM_FEATURE_DOTPROD)
  return &byte_tiles<SdotPolicy>;
#else
  return nullptr;
#endif
}

/// A loop of nothing but those tiles' multiplies. Returns the multiply-accumulates done: none without tiles.
template <class = void>
double detected_byte_burst([[maybe_unused]] Index rounds) {
#if NNKERN_NEON == 64
  if (const Tiles* tiles = detected_byte_tiles(); tiles != nullptr) {
    return tiles->word == I8mmPolicy::word ? byte_burst<I8mmPolicy>(rounds) : byte_burst<SdotPolicy>(rounds);
  }
#endif
  return 0;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The largest and the smallest of three floats, where NaN wins.
#pragma once

#include "nnkern/simd/generic.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_X86

/// Whether either is NaN. That is one instruction, which two values can share.
NNKERN_INLINE I32 unordered(F32 a, F32 b) {
#if NNKERN_X86 == 3
  return cast<I32>(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#else
  return cast<I32>(_mm_cmpunord_ps(a, b));
#endif
}

NNKERN_INLINE F32 maximum(F32 a, F32 b, F32 c) {
  b = no_contract(b), c = no_contract(c);  // or g++ loads each twice
  return from_bits(to_bits(at_least(at_least(a, b), c)) | unordered(b, c));
}
NNKERN_INLINE F32 minimum(F32 a, F32 b, F32 c) {
  b = no_contract(b), c = no_contract(c);  // or g++ loads each twice
  return from_bits(to_bits(at_most(at_most(a, b), c)) | unordered(b, c));
}

#else

NNKERN_INLINE F32 maximum(F32 a, F32 b, F32 c) { return maximum(maximum(a, b), c); }
NNKERN_INLINE F32 minimum(F32 a, F32 b, F32 c) { return minimum(minimum(a, b), c); }

#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

// The instructions, if there are any, with which this instruction set multiplies bytes as they are.
#pragma once

#include "nnkern/simd/arm/byte_dots.hpp"
#include "nnkern/simd/cpu.hpp"
#include "nnkern/simd/dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether 8-bit data is widened only for sums that may leave 32 bits.
inline constexpr bool always_multiplies_bytes = NNKERN_VNNI != 0;

/// The multiply that serves a request.
inline ByteMultiply resolved(ByteMultiply wanted) {
  return wanted == ByteMultiply::Fastest ? this_cpu().multiply : wanted;
}

/// Calls `f` with the dot for a multiply that the CPU has, or not at all if that is `Widened`.
template <class F>
void with_byte_dot([[maybe_unused]] ByteMultiply wanted, [[maybe_unused]] const F& f) {
#if NNKERN_VNNI
  f(VnniDot{});
#elif NNKERN_NEON == 64
  const ByteMultiply multiply = resolved(wanted);
  if (multiply == ByteMultiply::Pairs) f(PairsDot{});
  if (multiply == ByteMultiply::Dot) f(SdotDot{});
  if (multiply == ByteMultiply::Matrix) f(MatrixDot{});
#endif
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The element-wise layers that stand between convolutions, for CPUs with arithmetic in half precision. They
// spare the conversions, which take longer than the arithmetic.
//
// The results are those of the kernels in floats. A float has more than twice the digits of a half, so
// rounding one sum or product to a float first never changes the half that it rounds to.
#pragma once

#include "nnkern/kernels/elementwise/map_kernel.hpp"
#include "nnkern/simd/arm/halves.hpp"
#include "nnkern/simd/cpu.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

/// Stores `f(a, b)` for each vector of two inputs.
template <class F>
NNKERN_INLINE void map_halves(const MapRun& run, const F& f) {
  for_each_block<2, 2>(run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    const F16 a[] = {load<F16>(from[0]), load<F16>(from[0] + vector_bytes)};
    const F16 b[] = {load<F16>(from[1]), load<F16>(from[1] + vector_bytes)};
    const F16 y[] = {f(a[0], b[0]), f(a[1], b[1])};
    store(to, y[0]);
    store(to + vector_bytes, y[1]);
  });
}

template <class Constants, F16 (*Function)(F16, F16), bool Clamps>
NNKERN_KERNEL void halves_kernel(const MapRun& run, [[maybe_unused]] const Constants& constants) {
  const auto repeated = [](float bound) { return splat<F16>(std::bit_cast<std::uint16_t>(Half(bound))); };
  const F16 lower = Clamps ? repeated(constants.y.lower) : F16{};
  const F16 upper = Clamps ? repeated(constants.y.upper) : F16{};
  map_halves(run, [&](F16 a, F16 b) NNKERN_LAMBDA {
    return Clamps ? smaller_halves(larger_halves(Function(a, b), lower), upper) : Function(a, b);
  });
}

NNKERN_INLINE F16 prelu_halves(F16 x, F16 alpha) {
  return vbslq_u16(is_negative_half(x), multiply_halves(x, alpha), x);
}

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

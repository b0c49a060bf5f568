// Stops a build whose flags let the compiler change floating-point results.
//
// The kernels round by adding and subtracting constants, rely on infinities, and promise the same bits on
// every CPU; the checks look for NaN. -ffast-math and its parts remove all that without a warning, and
// neither compiler has a pragma that undoes them for the inline functions of other headers.
#pragma once

#if defined(__FAST_MATH__)
#error \
    "nnkern gives wrong results with -ffast-math or -Ofast: add -fno-fast-math for the files that include it"
#elif defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "nnkern gives wrong results with -ffinite-math-only: add -fno-fast-math for the files that include it"
#elif defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error \
    "nnkern gives wrong results with -funsafe-math-optimizations, -fassociative-math or -freciprocal-math (parts of -ffast-math): add -fno-fast-math for the files that include it"
#elif defined(__clang__) && defined(__OPTIMIZE__)

namespace nnkern::detail {

[[gnu::error(
    "nnkern gives wrong results with -funsafe-math-optimizations, -fassociative-math, -freciprocal-math, "
    "-fno-honor-nans or -fno-honor-infinities (parts of -ffast-math): add -fno-fast-math for the files that "
    "include it")]] void
unsafe_math_flag();

/// Clang has no macro for those parts. But only with one of them can it work out these expressions for an
/// unknown x.
[[gnu::used]] inline void probe_math_flags(float x) {
  if (__builtin_constant_p((x + 1) - x)) unsafe_math_flag();
  if (__builtin_constant_p(x / 3 < x * (1.0F / 3))) unsafe_math_flag();
  if (__builtin_constant_p(x != x)) unsafe_math_flag();
  if (__builtin_constant_p(x == __builtin_inff())) unsafe_math_flag();
}

}  // namespace nnkern::detail

#endif

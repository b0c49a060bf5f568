// Elementary functions on vectors. Their errors are relative, as a quantised output may have any scale,
// and they use only operations that IEEE rounds exactly, so for 8-bit storage the bits are the same
// everywhere. The polynomials are minimax fits of the relative error.
#pragma once

#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `c0 + x * (c1 + x * ...)`.
template <Storage S, class... Rest>
NNKERN_INLINE F32 polynomial(F32 x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return F32(c0);
  } else {
    return times_plus<S>(x, polynomial<S>(x, rest...), F32(c0));
  }
}

/// `exp(x) = 2^n * (1 + r * slope)`, within 2e-7.
template <Storage S>
struct Exponential {
  NNKERN_INLINE explicit Exponential(F32 x) {
    // Adding this leaves the nearest integer, with the exponent's bias, in the low bits.
    const F32 shifter(0x1.8p23F + 127);
    const F32 shifted = no_contract(times_plus<S>(x, F32(1.44269504F), shifter));
    const F32 n = shifted - shifter;
    biased = cast<U32>(to_bits(shifted));
    if constexpr (fuses && S != Storage::Quant8) {
      r = multiply_add(n, F32(-0.693147182F), x);
    } else {
      r = times_plus<S>(n, F32(2.12194440e-4F), multiply_add(n, F32(-0.693359375F), x));  // an exact product
    }
    slope = polynomial<S>(r, 0.99999994F, 0.499993742F, 0.166669354F, 0.04187553F, 0.00833332073F);
  }

  NNKERN_INLINE static F32 power(U32 exponent) { return from_bits(cast<I32>(exponent << 23)); }
  NNKERN_INLINE F32 fraction() const { return times_plus<S>(r, slope, F32(1)); }

  /// For x from -88, where it gives zero, to 88.7, where it gives infinity.
  NNKERN_INLINE F32 value() const { return times<S>(power(biased), fraction()); }
  NNKERN_INLINE F32 minus_one() const {
    return times_plus<S>(power(biased) * r, slope, power(biased) - F32(1));
  }

  U32 biased;
  F32 r;
  F32 slope;
};

/// For x up to 0. Results below the normal floats may be zero.
template <Storage S>
NNKERN_INLINE F32 exp_of_negative(F32 x) {
  return Exponential<S>(at_least(x, F32(-88))).value();
}

/// `2^x = whole * (1 + r * slope)`, within 2e-7 or, if `Rough`, 3e-6. At -127 it is zero. That takes two
/// multiplies fewer than `Exponential`, for callers that have to scale x anyway.
template <Storage S, bool Rough = false>
struct PowerOfTwo {
  NNKERN_INLINE explicit PowerOfTwo(F32 x) {
    const F32 shifter(0x1.8p23F + 127);
    const F32 shifted = no_contract(x + shifter);
    whole = Exponential<S>::power(cast<U32>(to_bits(shifted)));
    r = x - no_contract(shifted - shifter);
    slope = slope_at(r);
  }

  /// `(2^x - 1) / x`, for x from -1/2 to 1/2.
  NNKERN_INLINE static F32 slope_at(F32 x) {
    return Rough
               ? polynomial<S>(x, 0.693124175F, 0.240240991F, 0.0559064671F, 0.00958286971F)
               : polynomial<S>(x, 0.693147123F, 0.240223512F, 0.0555050038F, 0.00966625009F, 0.00133335474F);
  }

  NNKERN_INLINE F32 value() const { return times<S>(whole, times_plus<S>(r, slope, F32(1))); }

  F32 whole;
  F32 r;
  F32 slope;
};

template <Storage S>
NNKERN_INLINE F32 exp_of(F32 x) {
  // Two factors make the power, so that it reaches the subnormals and the largest floats.
  const Exponential<S> e(clamped(x, F32(-105), F32(89)));
  const U32 half = (e.biased + 127) >> 1;
  return times<S>(e.fraction() * e.power(half), e.power(e.biased + 127 - half));
}

/// `numerator / (1 + exp(minus_x))`.
template <Storage S>
NNKERN_INLINE F32 logistic(F32 numerator, F32 minus_x) {
  return divide(numerator, F32(1) + Exponential<S>(clamped(minus_x, F32(-80), F32(88.7F))).value());
}

/// `tanh(x * ln(2) / 2)`.
template <Storage S>
NNKERN_INLINE F32 tanh_of_bits(F32 x) {
  const PowerOfTwo<S> e(clamped(x, F32(-30), F32(30)));
  const F32 grown = times_plus<S>(e.whole * e.r, e.slope, e.whole - F32(1));
  return divide(grown, grown + F32(2));
}

/// `tanh(x)`. With `exp(2 * x) = 2^n * p`, it is `(p - 2^-n) / (p + 2^-n)`. That takes the fewest
/// instructions where multiplies and adds may fuse.
template <Storage S>
NNKERN_INLINE F32 tanh_of(F32 x) {
  static_assert(S != Storage::Quant8);
  constexpr float two_over_ln2 = 2.88539008F;
  const F32 limited = clamped(x, F32(-10), F32(10));
  const F32 shifter(0x1.8p23F + 127);
  const F32 shifted = no_contract(multiply_add(limited, F32(-two_over_ln2), shifter));
  const F32 inverse = Exponential<S>::power(cast<U32>(to_bits(shifted)));
  const F32 r = multiply_add(limited, F32(two_over_ln2), no_contract(shifted - shifter));
  const F32 difference = multiply_add(r, PowerOfTwo<S>::slope_at(r), F32(1) - inverse);
  return divide(difference, inverse + inverse + difference);
}

/// `log(1 + u)` for u from -1/2 to 1, as twice the inverse hyperbolic tangent of `u / (2 + u)`.
template <Storage S>
NNKERN_INLINE F32 log_of_one_plus(F32 u) {
  const F32 s = divide(u, u + F32(2));
  return times<S>(s, polynomial<S>(s * s, 1.99999964F, 0.666760027F, 0.395894617F, 0.34226051F));
}

template <Storage S>
NNKERN_INLINE F32 log_of(F32 x) {
  const I32 bits = to_bits(magnitude(x));
  // A subnormal is its mantissa, read as an integer, times 2^-149.
  const I32 is_tiny = bits < 0x00800000;
  const I32 normal = to_bits(select(is_tiny, to_float(bits), from_bits(bits)));
  const I32 exponent = (normal - 0x3F3504F3) >> 23;  // leaves a factor from sqrt(1/2) to sqrt(2)
  const F32 rest = from_bits(wrapping_sub(normal, cast<I32>(cast<U32>(exponent) << 23)));
  const F32 result = times_plus<S>(to_float(exponent + (is_tiny & -149)), F32(0.693147182F),
                                   log_of_one_plus<S>(rest - F32(1)));
  const F32 of_positive = select(bits >= 0x7F800000, x, result);
  return select(bits == 0, F32(-infinity), from_bits(to_bits(of_positive) | (to_bits(x) >> 31)));
}

/// The error function, as `1 - exp(x * p(x))` for positive x, in which nothing cancels. From 4 on it is 1.
template <Storage S>
NNKERN_INLINE F32 erf_of(F32 x) {
  const F32 size = at_most(magnitude(x), F32(4));
  const F32 p = polynomial<S>(size, -1.12837923F, -0.63661176F, -0.102864705F, 0.0195107609F, -0.00052626332F,
                              -0.000986226834F, 0.000276862382F, -2.53499293e-05F);
  return with_sign_of(magnitude(Exponential<S>(times<S>(size, p)).minus_one()), x);
}

/// The standard normal distribution function, within 2e-6 plus the rounding of `x * x`.
template <Storage S>
NNKERN_INLINE F32 normal_probability(F32 x) {
  const F32 t = divide(F32(1), times_plus<S>(magnitude(x), F32(0.35F), F32(1)));
  const F32 ratio = t * polynomial<S>(t, 0.139772221F, 0.13700667F, 0.142013937F, 0.0130225895F, 0.203991875F,
                                      -0.178569123F, 0.0427610874F);
  const F32 tail = times<S>(ratio, exp_of_negative<S>(times<S>(x * F32(-0.5F), x)));
  return select(to_bits(x) >> 31, tail, F32(1) - tail);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

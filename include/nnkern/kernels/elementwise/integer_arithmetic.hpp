// The kernels of the arithmetic and the activations on Int32 and Int64. Results wrap around, and a division
// by zero gives zero.
#pragma once

#include "nnkern/kernels/elementwise/driver.hpp"
#include "nnkern/spec/activation.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The operations on vectors of T that C++ would leave undefined for some values.
template <class T>
struct Integers {
  using V = Vector<T>;
  using U = Vector<std::make_unsigned_t<T>>;

  NNKERN_INLINE static V sum(V a, V b) { return cast<V>(cast<U>(a) + cast<U>(b)); }
  NNKERN_INLINE static V difference(V a, V b) { return cast<V>(cast<U>(a) - cast<U>(b)); }
  NNKERN_INLINE static V product(V a, V b) { return cast<V>(cast<U>(a) * cast<U>(b)); }

  /// Rounds towards zero.
  NNKERN_INLINE static V quotient(V a, V b) {
    // Dividing by 0 and by -1 can trap. Multiplying by them gives what is wanted.
    const auto multiplies = (b == 0) | (b == -1);
    const V divisor = multiplies ? V{} + 1 : b;
    V result;
    if constexpr (sizeof(T) == 4) {
      // No vector unit divides integers, but a double never rounds a quotient of these up to a whole number.
      using Doubles = Vector<double, 2 * vector_bytes>;
      // At -O0, g++ 12 crashes on turning 16 integers of 32 bits into doubles, so they go by way of 64 bits.
      // The optimiser removes that step.
      using Via = std::conditional_t<vector_bytes == 64, Vector<std::int64_t, 2 * vector_bytes>, V>;
      const Doubles top = __builtin_convertvector(__builtin_convertvector(a, Via), Doubles);
      const Doubles bottom = __builtin_convertvector(__builtin_convertvector(divisor, Via), Doubles);
      result = __builtin_convertvector(top / bottom, V);
    } else {
      result = a / divisor;
    }
    return multiplies ? difference(V{}, a) & b : result;
  }

  /// By squaring. A negative exponent gives the reciprocal, rounded as by `quotient`.
  NNKERN_INLINE static V power(V a, V b) {
    V base = (b < 0) & ((a > 1) | (a < -1)) ? V{} : a;
    V result = V{} + 1;
    for (V rest = b < 0 ? 2 - (b & 1) : b; any_lane(cast<I32>(rest != 0)); rest >>= 1) {
      result = (rest & 1) != 0 ? product(result, base) : result;
      base = product(base, base);
    }
    return result;
  }

  template <Arithmetic Op>
  NNKERN_INLINE static V apply(V a, V b) {
    using enum Arithmetic;
    if constexpr (Op == Add) return sum(a, b);
    if constexpr (Op == Sub) return difference(a, b);
    if constexpr (Op == Mul) return product(a, b);
    if constexpr (Op == Div) return quotient(a, b);
    if constexpr (Op == Maximum) return larger(a, b);
    if constexpr (Op == Minimum) return smaller(a, b);
    if constexpr (Op == SquaredDifference) return product(difference(a, b), difference(a, b));
    if constexpr (Op == Pow) return power(a, b);
    if constexpr (Op == FloorDiv || Op == FloorMod || Op == Remainder) {
      const V whole = quotient(a, b);
      const V rest = b == 0 ? V{} : difference(a, product(whole, b));
      const auto rounded_up = (rest != 0) & ((rest ^ b) < 0);
      if constexpr (Op == FloorDiv) return rounded_up ? difference(whole, V{} + 1) : whole;
      if constexpr (Op == FloorMod) return rounded_up ? sum(rest, b) : rest;
      return rest;
    }
  }
};

/// The clamp, in whole numbers.
struct IntegerConstants {
  std::int64_t lower;
  std::int64_t upper;
};

template <class T, Arithmetic Op>
NNKERN_KERNEL void integer_kernel(const MapRun& run, const IntegerConstants& constants) {
  using V = Vector<T>;
  const V lower = V{} + static_cast<T>(constants.lower);
  const V upper = V{} + static_cast<T>(constants.upper);
  for_each_block<2, sizeof(T)>(run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    _Pragma("GCC unroll 1") for (Index at = 0; at < block * Index{sizeof(T)}; at += vector_bytes) {
      const V y = Integers<T>::template apply<Op>(load<V>(from[0] + at), load<V>(from[1] + at));
      store(to + at, smaller(larger(y, lower), upper));
    }
  });
}

template <DataType D, Arithmetic Op>
void bind_integer_arithmetic(const ArithmeticParams& params, const Call& call, Emit emit) {
  const IntegerConstants constants{round_to_integer(D, params.clamp.lower),
                                   round_to_integer(D, params.clamp.upper)};
  emit_binary(call, integer_kernel<Element<D>, Op>, constants, false, emit);
}

template <class T>
NNKERN_KERNEL void integer_activation_kernel(const MapRun& run, const Activation& function) {
  using V = Vector<T>;
  const V is_abs = splat<V>(function == Activation::Abs ? -1 : 0);
  const V is_neg = splat<V>(function == Activation::Neg ? -1 : 0);
  const V is_sign = splat<V>(function == Activation::Sign ? -1 : 0);
  for_each_block<1, sizeof(T)>(run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    _Pragma("GCC unroll 1") for (Index at = 0; at < block * Index{sizeof(T)}; at += vector_bytes) {
      const V x = load<V>(from[0] + at);
      const V negative = cast<V>(x < 0);
      const V negates = (negative & is_abs) | is_neg;
      const V sign = negative - cast<V>(x > 0);
      store(to + at, (sign & is_sign) | (Integers<T>::difference(x ^ negates, negates) & ~is_sign));
    }
  });
}

template <DataType D>
void bind_integer_activation(const ActivationParams& params, const Call& call, Emit emit) {
  emit_unary(call, integer_activation_kernel<Element<D>>, params.function, 6, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

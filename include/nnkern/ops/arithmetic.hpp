// add, sub, mul, div, maximum, minimum and squared_difference.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/arithmetic.hpp"
#include "nnkern/spec/elementwise.hpp"

// a and b broadcast as in NumPy, and each tensor has its own quantisation. y may be a or b.
namespace nnkern::inline NNKERN_ISA {

/// `a + b`.
template <DataType D>
Result<> add(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Add>("add", a, b, y, params, context);
}

/// `a - b`.
template <DataType D>
Result<> sub(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Sub>("sub", a, b, y, params, context);
}

/// `a * b`.
template <DataType D>
Result<> mul(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Mul>("mul", a, b, y, params, context);
}

/// `a / b`. A quantised `x / 0` saturates, and `0 / 0` gives the zero point.
template <DataType D>
Result<> div(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Div>("div", a, b, y, params, context);
}

/// The larger, or NaN if either is.
template <DataType D>
Result<> maximum(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                 const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Maximum>("maximum", a, b, y, params, context);
}

/// The smaller, or NaN if either is.
template <DataType D>
Result<> minimum(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                 const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::Minimum>("minimum", a, b, y, params, context);
}

/// `(a - b)^2`.
template <DataType D>
Result<> squared_difference(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                            const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::arithmetic<detail::Arithmetic::SquaredDifference>("squared_difference", a, b, y, params,
                                                                   context);
}

}  // namespace nnkern::inline NNKERN_ISA

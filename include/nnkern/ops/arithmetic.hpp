// add, sub, mul, div, maximum, minimum and squared_difference.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/elementwise.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/elementwise/arithmetic.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

template <Arithmetic Function>
struct ArithmeticOp : Descriptor<ArithmeticParams> {
  static constexpr const char* name = arithmetic_names[static_cast<std::size_t>(Function)];

  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = name, .elementwise = true, .in_place = true};
  }
  static Result<Shape> shape(const Params& /*params*/, Layout /*layout*/, Views x) {
    return broadcast_inputs(name, x[0].shape(), x[1].shape());
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_arithmetic(name, call.x[0], call.x[1], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    return broadcast_source(call, input, axis);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_arithmetic<D, Function>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

// a and b broadcast as in NumPy, and each tensor has its own quantisation. y may be a or b.

/// `a + b`.
template <DataType D>
Result<> add(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Add>, D>(params, {a, b}, y, context);
}

/// `a - b`.
template <DataType D>
Result<> sub(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Sub>, D>(params, {a, b}, y, context);
}

/// `a * b`.
template <DataType D>
Result<> mul(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Mul>, D>(params, {a, b}, y, context);
}

/// `a / b`. A quantised `x / 0` saturates, and `0 / 0` gives the zero point.
template <DataType D>
Result<> div(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
             const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Div>, D>(params, {a, b}, y, context);
}

/// The larger, or NaN if either is.
template <DataType D>
Result<> maximum(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                 const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Maximum>, D>(params, {a, b}, y, context);
}

/// The smaller, or NaN if either is.
template <DataType D>
Result<> minimum(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                 const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::Minimum>, D>(params, {a, b}, y, context);
}

/// `(a - b)^2`.
template <DataType D>
Result<> squared_difference(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                            const ArithmeticParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::ArithmeticOp<detail::Arithmetic::SquaredDifference>, D>(params, {a, b}, y,
                                                                                      context);
}

}  // namespace nnkern::inline NNKERN_ISA

// The kernels of `add`, `sub` and the other functions of two values.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/fixed_point.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

enum class Arithmetic : std::uint8_t { Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference };

/// Quantised values combine in steps of a: `k[0]` brings b to those, and `k[1]` the result to steps of y.
/// With equal scales, terms therefore cancel exactly.
template <Storage S, Arithmetic Op, Guard G>
NNKERN_KERNEL void arithmetic_kernel(const MapRun& run, const MapArguments& arguments) {
  using enum Arithmetic;
  const Reader<S> read_a(arguments.a);
  const Reader<S> read_b(arguments.b);
  const F32 ratio(arguments.k[0]);
  const F32 scale(arguments.k[1]);
  const auto combine = [&](F32 a, F32 b) NNKERN_LAMBDA {
    if constexpr (Op == Mul) return a * b;
    if constexpr (Op == Div) return divide(a, b);
    if constexpr (Op == Maximum) return in_steps(S) ? at_least(a, b * ratio) : maximum(a, b);
    if constexpr (Op == Minimum) return in_steps(S) ? at_most(a, b * ratio) : minimum(a, b);
    const F32 sum = in_steps(S) ? times_plus<S>(b, ratio, a) : Op == Add ? a + b : a - b;
    return Op == SquaredDifference ? sum * sum : sum;
  };
  map_blocks<2>(run, Writer<S, G>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return scaled<S>(combine(read_a(from[0], i), read_b(from[1], i)), scale);
  });
}

/// For quantised terms so large that a float's error in them would show where they cancel. In doubles, steps
/// times a scale are exact. `k[0]` and `k[1]` are the scales of a and b, with their signs.
template <Storage S, bool Squared>
NNKERN_KERNEL void exact_sum_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read_a(arguments.a);
  const Reader<S> read_b(arguments.b);
  const double scale_a = arguments.k[0];
  const double scale_b = arguments.k[1];
  const double to_steps = 1 / (Squared ? std::sqrt(arguments.y.scale) : arguments.y.scale);
  map_blocks<2>(run, Writer<S>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 a = read_a(from[0], i);
    const F32 b = read_b(from[1], i);
    const auto half = [&](int h) NNKERN_LAMBDA {
      const F64 sum = (half_as_doubles(a, h) * scale_a + half_as_doubles(b, h) * scale_b) * to_steps;
      return Squared ? sum * sum : sum;
    };
    return narrow_to_floats(half(0), half(1));
  });
}

/// Whether `arithmetic_kernel` could be off by more than half of what is allowed, for a sum or a difference
/// that it multiplies by `gain`. `ratio` is b's scale over a's, and at most 1.
inline bool needs_exact_sum(DataType type, bool squared, double ratio, double gain) {
  const double range = type == QSymm16 ? 65535 : 255;
  const double allowed = type == QSymm16 ? 0.5 : 1.0 / 256;
  const double error = ratio == 1 ? 0 : range * ratio * 0x1p-23;  // of b, in steps of a
  return error * (squared ? 2 * std::sqrt(range * gain) : gain) > allowed / 2;
}

struct ArithmeticKernels {
  MapKernel plain;
  MapKernel clamped;
  MapKernel fixed_sum = nullptr;
  MapKernel exact_sum = nullptr;
};

/// Sets up `fixed_sum_kernel`, unless the gains are too large, or so round that exact ties are common.
inline bool plan_fixed_sum(double gain_a, double gain_b, MapArguments& arguments) {
  if (!fits_fixed_point(std::abs(gain_a) + std::abs(gain_b), 0)) return false;
  const std::int32_t a = to_fixed_point(gain_a);
  const std::int32_t b = to_fixed_point(gain_b);
  if ((a | b) % (1 << fraction_bits) != 0 && (a | b) % (1 << (fraction_bits - 8)) == 0) return false;
  arguments.n = {a, b, less_zero_point(less_zero_point(to_fixed_point(0.5), a, arguments.a), b, arguments.b)};
  return true;
}

inline Result<> run_arithmetic(const char* name, Arithmetic op, const ArithmeticKernels& kernels,
                               const AnyConstView& a, const AnyConstView& b, const AnyView& y,
                               const ArithmeticParams& params, const ContextRef& context) {
  using enum Arithmetic;
  NNKERN_TRY(check_arithmetic(name, a, b, y, params));
  // The larger scale goes first, so that no sum overflows on the way.
  const bool swap = op != Div && a.quantization().scale < b.quantization().scale;
  MapArguments arguments{StorageParams(y, params.clamp), StorageParams(swap ? b : a),
                         StorageParams(swap ? a : b)};
  const double first = arguments.a.scale;
  const double second = arguments.b.scale;
  const double unit = op == Mul                 ? first * second
                      : op == Div               ? first / second
                      : op == SquaredDifference ? first * first
                                                : first;
  arguments.k = {factor(second / first), factor(unit / arguments.y.scale)};
  if (op == Sub || op == SquaredDifference) arguments.k[0] = -arguments.k[0];
  if (op == Sub && swap) arguments.k[1] = -arguments.k[1];
  MapKernel kernel = params.clamp == Clamp{} ? kernels.plain : kernels.clamped;
  const double gain = arguments.k[1];
  if (kernels.fixed_sum != nullptr && plan_fixed_sum(gain, gain * arguments.k[0], arguments)) {
    kernel = kernels.fixed_sum;
  } else if (kernels.exact_sum != nullptr &&
             needs_exact_sum(y.type(), op == SquaredDifference, second / first, unit / arguments.y.scale)) {
    kernel = kernels.exact_sum;
    arguments.k = {static_cast<float>(first), static_cast<float>(second)};
    if (op != Add) arguments.k[swap ? 0 : 1] *= -1;
  }
  map(y, {swap ? &b : &a, swap ? &a : &b}, kernel, arguments, context);
  return {};
}

template <Arithmetic Op, DataType D>
Result<> arithmetic(const char* name, const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                    const ArithmeticParams& params, const ContextRef& context) {
  constexpr Storage s = storage_of(D);
  constexpr Arithmetic op = in_steps(s) && Op == Arithmetic::Sub ? Arithmetic::Add : Op;
  constexpr Guard plain = in_steps(s) && Op == Arithmetic::Div ? Guard::Nan : Guard::Range;
  constexpr Guard clamped = in_steps(s) ? plain : Guard::Clamp;
  ArithmeticKernels kernels{arithmetic_kernel<s, op, plain>, arithmetic_kernel<s, op, clamped>};
  if constexpr (s == Storage::Quant8 && op == Arithmetic::Add)
    kernels.fixed_sum = fixed_sum_kernel<Element<D>>;
  if constexpr (in_steps(s) && (op == Arithmetic::Add || op == Arithmetic::SquaredDifference))
    kernels.exact_sum = exact_sum_kernel<s, op == Arithmetic::SquaredDifference>;
  return run_arithmetic(name, Op, kernels, a, b, y, params, context);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

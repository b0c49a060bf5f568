// The kernels of `activation`.
#pragma once

#include <numeric>

#include "nnkern/kernels/base/math.hpp"
#include "nnkern/kernels/base/trigonometry.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/elementwise/long_formula.hpp"
#include "nnkern/spec/activation.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S, Activation F>
NNKERN_INLINE F32 activate(F32 x, F32 a, F32 b) {
  using enum Activation;
  const F32 zero(0);
  if constexpr (F == Relu) return at_least(x, zero);
  if constexpr (F == BoundedRelu) return clamped(x, b, a);
  if constexpr (F == LeakyRelu) return select(less(x, zero), a * x, x);
  if constexpr (F == Elu)
    return select(less(x, zero), a * Exponential<S>(clamped(x, F32(-20), zero)).minus_one(), x);
  if constexpr (F == Abs) return magnitude(x);
  if constexpr (F == Square) return x * x;
  if constexpr (F == Sqrt) return square_root(x);
  if constexpr (F == Gelu) return x * normal_probability<S>(x);
  if constexpr (F == GeluTanh) return logistic<S>(x, x * polynomial<S>(x * x, -1.59576912F, -0.0713548163F));
  if constexpr (F == Sigmoid) return logistic<S>(F32(1), negated(x));
  if constexpr (F == Tanh && S == Storage::Quant8) return a * tanh_of_bits<S>(b * F32(2.88539008F) * x);
  if constexpr (F == Tanh && S != Storage::Quant8) return a * tanh_of<S>(b * x);
  if constexpr (F == Linear) return times_plus<S>(a, x, b);
  if constexpr (F == SoftRelu)
    return at_least(x, zero) + log_of_one_plus<S>(exp_of_negative<S>(negated(magnitude(x))));
  if constexpr (F == HardSwish) return x * (clamped(x + F32(3), zero, F32(6)) * F32(1.0F / 6));
  if constexpr (F == Silu) return logistic<S>(x, negated(x));
  if constexpr (F == Neg) return negated(x);
  if constexpr (F == Exp) return exp_of<S>(x);
  if constexpr (F == Log) return log_of<S>(x);
  if constexpr (F == Rsqrt) return divide(F32(1), square_root(x));
  if constexpr (F == Floor) return floor_of(x);
  if constexpr (F == Ceil) return negated(floor_of(negated(x)));
  if constexpr (F == Round) return nearest_whole(x);
  if constexpr (F == Sign) return select(less(zero, magnitude(x)), with_sign_of(F32(1), x), x);
  if constexpr (F == Reciprocal) return divide(F32(1), x);
  if constexpr (F == HardSigmoid) return clamped(times_plus<S>(a, x, b), zero, F32(1));
  if constexpr (F == Erf) return erf_of<S>(x);
  if constexpr (F == Sin) return ReducedAngle<S>(x).sine();
  if constexpr (F == Cos) return ReducedAngle<S>(x).cosine();
  if constexpr (F == Tan) return ReducedAngle<S>(x).tangent();
  if constexpr (F == Asin) return with_sign_of(angle_of<S>(other_leg(x), magnitude(x)), x);
  if constexpr (F == Acos) return acos_of<S>(x);
  if constexpr (F == Atan) return with_sign_of(angle_of<S>(F32(1), magnitude(x)), x);
  if constexpr (F == Sinh || F == Cosh) return hyperbolic<S, F == Cosh>(x);
  if constexpr (F == Asinh) return asinh_of<S>(x);
  if constexpr (F == Acosh) return acosh_of<S>(x);
  if constexpr (F == Atanh) return atanh_of<S>(x);
}

/// The functions from this one on run as a `LongFormula`, and take no constants.
inline constexpr auto first_long_activation = static_cast<std::size_t>(Activation::Sin);

template <Storage S, Activation F>
NNKERN_KERNEL void activation_formula(float* values) {
  replace_vectors(
      values, [](const float* at) NNKERN_LAMBDA { return activate<S, F>(load<F32>(at), F32(0), F32(0)); });
}

template <Storage S>
inline constexpr auto activation_formulas = []<std::size_t... F>(std::index_sequence<F...>) {
  return std::array<LongFormula, sizeof...(F)>{
      activation_formula<S, static_cast<Activation>(first_long_activation + F)>...};
}
(std::make_index_sequence<activation_names.size() - first_long_activation>{});

struct ActivationConstants {
  StorageParams x = {};
  StorageParams y = {};
  float to_real = 1;   ///< x's scale
  float to_steps = 1;  ///< the inverse of y's
  float a = 0;         ///< as in `ActivationParams`
  float b = 0;
  LongFormula formula = nullptr;  ///< for `long_activation_kernel`
};

template <Storage S, Activation F>
NNKERN_KERNEL void activation_kernel(const MapRun& run, const ActivationConstants& constants) {
  const ActivationConstants c = constants;
  const Reader<S> read(c.x);
  map_blocks<1>(run, Writer<S, Guard::Nan>(c.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    F32 x = scaled<S>(read(from[0], i), F32(c.to_real));
    // A step function must see x rounded to a float, and not a product that is fused into its sums.
    if constexpr (in_steps(S) && F >= Activation::Floor) x = no_contract(x);
    return scaled<S>(activate<S, F>(x, F32(c.a), F32(c.b)), F32(c.to_steps));
  });
}

/// For floats, where a and b are 1. It gives the bits of `activation_kernel`, with two multiplies fewer.
template <Storage S>
NNKERN_KERNEL void plain_tanh_kernel(const MapRun& run, const ActivationConstants& /*constants*/) {
  const Reader<S> read;
  map_blocks<1>(run, Writer<S>(),
                [&](int i, const Byte* const* from) NNKERN_LAMBDA { return tanh_of<S>(read(from[0], i)); });
}

template <Storage S>
NNKERN_KERNEL void long_activation_kernel(const MapRun& run, const ActivationConstants& constants) {
  const ActivationConstants c = constants;
  const Reader<S> read(c.x);
  map_formula<1>(
      run, c.formula, Writer<S, Guard::Nan>(c.y),
      [&](int /*input*/, int i, const Byte* from)
          NNKERN_LAMBDA { return scaled<S>(read(from, i), F32(c.to_real)); },
      [&](F32 y) NNKERN_LAMBDA { return scaled<S>(y, F32(c.to_steps)); });
}

template <Storage S>
inline constexpr auto activation_kernels = []<std::size_t... F>(std::index_sequence<F...>) {
  return std::array<MapKernel<ActivationConstants>, sizeof...(F)>{
      activation_kernel<S, static_cast<Activation>(F)>...};
}
(std::make_index_sequence<first_long_activation>{});

/// A function of one 8-bit value, as its result for each stored byte.
using LookupTable = std::array<std::uint8_t, 256>;

NNKERN_KERNEL inline void look_up_bytes(const MapRun& run, const LookupTable& entries) {
  const ByteTable table(entries.data());
  map_bytes(run, [&](U8 x) NNKERN_LAMBDA { return table(x); });
}

template <DataType D>
void bind_activation(const ActivationParams& params, const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  ActivationConstants constants{.x = StorageParams(x),
                                .y = StorageParams(call.y),
                                .a = activation_a(params),
                                .b = activation_b(params)};
  constants.to_real = factor(constants.x.scale);
  constants.to_steps = factor(1 / constants.y.scale);
  const auto number = static_cast<std::size_t>(params.function);
  const bool is_long = number >= first_long_activation;
  if (is_long)
    constants.formula = activation_formulas<arithmetic_for(storage_of(D))>[number - first_long_activation];
  const auto kernel =
      is_long ? long_activation_kernel<storage_of(D)> : activation_kernels<storage_of(D)>[number];
  if constexpr (is_float(D)) {
    if (params.function == Activation::Tanh && constants.a == 1 && constants.b == 1)
      return emit_unary(call, plain_tanh_kernel<storage_of(D)>, constants, 12, emit);
  }
  if constexpr (storage_of(D) == Storage::Quant8) {
    if (params.function <= Activation::BoundedRelu && x.quantization() == call.y.quantization()) {
      const Clamp clamp =
          params.function == Activation::Relu ? Clamp{.lower = 0} : Clamp{constants.b, constants.a};
      return emit_unary(call, clamp_bytes, {.x = constants.x, .y = StorageParams(call.y, clamp)}, 2, emit);
    }
    // The kernel fills a table, unless that is more work than it saves.
    if (call.kept || call.y.shape().elements() >= 1024) {
      LookupTable table;
      std::iota(table.begin(), table.end(), std::uint8_t{0});
      auto* const entries = reinterpret_cast<Byte*>(table.data());
      kernel({.to = entries, .from = {entries}, .step = {block}, .blocks = 256 / block}, constants);
      return emit_unary(call, look_up_bytes, table, 12, emit);
    }
  }
  emit_unary(call, kernel, constants, is_long ? 48 : 12, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

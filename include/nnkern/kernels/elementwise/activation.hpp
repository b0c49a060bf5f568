// The kernels of `activation`.
#pragma once

#include <numeric>

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/base/math.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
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
  if constexpr (F == Tanh) return a * tanh_of_bits<S>(b * F32(2.88539008F) * x);
  if constexpr (F == Linear) return times_plus<S>(a, x, b);
  if constexpr (F == SoftRelu)
    return at_least(x, zero) + log_of_one_plus<S>(exp_of_negative<S>(negated(magnitude(x))));
  if constexpr (F == HardSwish) return x * (clamped(x + F32(3), zero, F32(6)) * F32(1.0F / 6));
  if constexpr (F == Silu) return logistic<S>(x, negated(x));
  if constexpr (F == Neg) return negated(x);
  if constexpr (F == Exp) return exp_of<S>(x);
  if constexpr (F == Log) return log_of<S>(x);
  if constexpr (F == Rsqrt) return divide(F32(1), square_root(x));
}

/// `k` holds x's scale, the inverse of y's, and the constants a and b.
template <Storage S, Activation F>
NNKERN_KERNEL void activation_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read(arguments.a);
  const auto k = arguments.k;
  map_blocks<1>(run, Writer<S, Guard::Nan>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 x = scaled<S>(read(from[0], i), F32(k[0]));
    return scaled<S>(activate<S, F>(x, F32(k[2]), F32(k[3])), F32(k[1]));
  });
}

template <Storage S>
inline constexpr auto activation_kernels = []<std::size_t... F>(std::index_sequence<F...>) {
  return std::array<MapKernel, sizeof...(F)>{activation_kernel<S, static_cast<Activation>(F)>...};
}
(std::make_index_sequence<static_cast<std::size_t>(Activation::Rsqrt) + 1>{});

NNKERN_KERNEL inline void look_up_bytes(const MapRun& run, const MapArguments& arguments) {
  const ByteTable table(arguments.table);
  map_bytes(run, [&](U8 x) NNKERN_LAMBDA { return table(x); });
}

/// A function of one 8-bit value is a table, which `kernel` fills unless that is more work than the job.
inline void map_by_table(const AnyView& y, const AnyConstView& x, MapKernel kernel, MapArguments arguments,
                         const ContextRef& context) {
  if (y.shape().elements() < 1024) return map(y, {&x}, kernel, arguments, context);
  std::array<std::uint8_t, 256> table;
  std::iota(table.begin(), table.end(), std::uint8_t{0});
  auto* entries = reinterpret_cast<Byte*>(table.data());
  kernel({entries, {entries}, {block}, 256 / block}, arguments);
  arguments.table = table.data();
  map(y, {&x}, look_up_bytes, arguments, context);
}

template <Storage S>
Result<> run_activation(const AnyConstView& x, const AnyView& y, const ActivationParams& params,
                        const ContextRef& context) {
  NNKERN_TRY(check_activation(x, y, params));
  MapArguments arguments{StorageParams(y), StorageParams(x)};
  const float a = activation_a(params);
  const float b = activation_b(params);
  arguments.k = {factor(arguments.a.scale), factor(1 / arguments.y.scale), a, b};
  const MapKernel kernel = activation_kernels<S>[static_cast<std::size_t>(params.function)];
  if constexpr (S != Storage::Quant8) {
    map(y, {&x}, kernel, arguments, context);
  } else if (params.function <= Activation::BoundedRelu && x.quantization() == y.quantization()) {
    const Clamp clamp = params.function == Activation::Relu ? Clamp{.lower = 0} : Clamp{b, a};
    map(y, {&x}, clamp_bytes, {StorageParams(y, clamp), StorageParams(x)}, context, 2);
  } else {
    map_by_table(y, x, kernel, arguments, context);
  }
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The same real values in another type or quantisation.
#pragma once

#include "nnkern/kernels/elementwise/driver.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `k[0]` is the ratio of the scales.
template <Storage From, Storage To>
NNKERN_KERNEL void rescale_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<From> read(arguments.a);
  const F32 ratio(arguments.k[0]);
  const Writer<To, in_steps(From) ? Guard::Range : Guard::Nan> write(arguments.y);
  map_blocks<1>(run, write, [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return in_steps(From) || in_steps(To) ? read(from[0], i) * ratio : read(from[0], i);
  });
}

/// For bytes whose steps stay the same, but for the clamp.
NNKERN_KERNEL inline void clamp_bytes(const MapRun& run, const MapArguments& arguments) {
  const StorageParams& y = arguments.y;
  const U8 flip_x = splat<U8>(arguments.a.flip);
  const U8 flip_y = splat<U8>(y.flip);
  const U8 lower = splat<U8>(static_cast<std::int32_t>(y.lower) + y.zero);
  const U8 upper = splat<U8>(static_cast<std::int32_t>(y.upper) + y.zero);
  map_bytes(run, [&](U8 x) NNKERN_LAMBDA { return smaller(larger(x ^ flip_x, lower), upper) ^ flip_y; });
}

/// The clamp counts only for a quantised y.
template <Storage From, Storage To>
void rescale(const AnyConstView& x, const AnyView& y, const ContextRef& context, const Clamp& clamp = {}) {
  MapArguments arguments{StorageParams(y, clamp), StorageParams(x)};
  arguments.k[0] = factor(arguments.a.scale / arguments.y.scale);
  if constexpr (From == Storage::Quant8 && To == From) {
    if (arguments.k[0] == 1 && arguments.a.zero == arguments.y.zero)
      return map(y, {&x}, clamp_bytes, arguments, context, 2);
  }
  map(y, {&x}, rescale_kernel<From, To>, arguments, context, 6);
}

/// The second and third inputs are the scales of x and y.
template <Storage From, Storage To>
NNKERN_KERNEL void per_channel_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<From> read(arguments.a);
  const Reader<Storage::Float> scale;
  map_blocks<3>(run, Writer<To, Guard::Nan>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 real = scaled<From>(read(from[0], i), scale(from[1], i));
    return in_steps(To) ? divide(real, scale(from[2], i)) : real;
  });
}

/// The scales of a view, shaped to broadcast over it.
inline AnyConstView scales_of(const AnyConstView& view) {
  const Quantization& q = view.quantization();
  if (q.scales.empty()) return {Float32, &q.scale, Shape{}};
  Shape shape{q.scales.size()};
  while (shape.size() < view.rank() - q.axis) shape.push_back(1);
  return {Float32, q.scales.data(), shape};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

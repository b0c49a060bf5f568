// convert.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/rescale.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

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

namespace nnkern::inline NNKERN_ISA {

/// The same real values, rounded once. Each side is a value type or QSymm8, which may have a scale per
/// channel. May run in place if the elements have one size.
template <DataType From, DataType To>
Result<> convert(const ConstView<From>& x, const View<To>& y, const ConvertParams& params = {},
                 detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_convert(x, y, params));
  constexpr Storage from = storage_of(From);
  constexpr Storage to = storage_of(To);
  if constexpr (From == QSymm8 || To == QSymm8) {
    if (!x.quantization().scales.empty() || !y.quantization().scales.empty()) {
      const std::array scales{scales_of(x), scales_of(y)};
      map(y, {&untyped(x), scales.data(), &scales[1]}, per_channel_kernel<from, to>, {Format(y), Format(x)},
          context);
      return {};
    }
  }
  rescale<from, to>(x, y, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// convert.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/spec/elementwise.hpp"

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
      map(y, {&untyped(x), scales.data(), &scales[1]}, per_channel_kernel<from, to>,
          {StorageParams(y), StorageParams(x)}, context);
      return {};
    }
  }
  rescale<from, to>(x, y, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

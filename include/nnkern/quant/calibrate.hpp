// Choosing a scale and a zero point for a range of real values.
#pragma once

#include "nnkern/quant/rounding.hpp"

namespace nnkern {

/// The finest quantisation of `type` that spans `lowest` to `highest` and holds 0 exactly. QSymm8 and QSymm16
/// get zero point 0, and a type that is not quantised gets the default. Bounds that are crossed or not finite
/// give a NaN scale, which every operator refuses.
Quantization choose_quantization(DataType type, float lowest, float highest);

#if NNKERN_HAS_DEFINITIONS

NNKERN_DEFINITION Quantization choose_quantization(DataType type, float lowest, float highest) {
  if (!is_quantized(type)) return {};
  if (!std::isfinite(lowest) || !std::isfinite(highest) || lowest > highest) {
    return {.scale = std::numeric_limits<float>::quiet_NaN()};
  }
  const double below = -std::min(lowest, 0.0F);
  const double above = std::max(highest, 0.0F);
  const bool symmetric = type == QSymm8 || type == QSymm16;
  const double step =
      symmetric ? std::max(below, above) / detail::highest_stored(type) : (below + above) / 255;
  // A subnormal scale would be flushed on Armv7.
  const float scale = step == 0 ? 1 : std::max(static_cast<float>(step), std::numeric_limits<float>::min());
  if (symmetric) return {.scale = scale};
  return {.scale = scale, .zero_point = detail::quantize_to(type, below, scale, detail::lowest_stored(type))};
}

#endif

}  // namespace nnkern

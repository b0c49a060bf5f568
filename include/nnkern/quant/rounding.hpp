// The rounding rule, on single values: nearest, ties to even, then the zero point, then saturation.
#pragma once

#include <cmath>
#include <cstring>

#include "nnkern/core/any_view.hpp"

namespace nnkern {
namespace detail {

/// The stored value of `real` in a quantised type.
std::int32_t quantize_to(DataType type, double real, float scale, std::int32_t zero_point);

/// The nearest Int32 or Int64, with ties to even, saturating. NaN gives 0.
std::int64_t round_to_integer(DataType type, double real);

Half round_to_half(double real);

#if NNKERN_HAS_DEFINITIONS

NNKERN_DEFINITION std::int32_t quantize_to(DataType type, double real, float scale, std::int32_t zero_point) {
  const double steps = std::nearbyint(real / static_cast<double>(scale));
  if (std::isnan(steps)) return zero_point;
  return static_cast<std::int32_t>(
      std::clamp<double>(steps + zero_point, lowest_stored(type), highest_stored(type)));
}

NNKERN_DEFINITION std::int64_t round_to_integer(DataType type, double real) {
  const double limit = type == Int32 ? 0x1p31 : 0x1p63;
  const double rounded = std::nearbyint(real);
  if (std::isnan(rounded)) return 0;
  if (rounded >= limit) return type == Int32 ? INT32_MAX : INT64_MAX;
  return static_cast<std::int64_t>(std::max(rounded, -limit));
}

/// Going through the nearest float would round twice. Rounding to odd on the way keeps the side of a tie.
NNKERN_DEFINITION Half round_to_half(double real) {
  const auto nearest = static_cast<float>(real);
  if (!std::isfinite(nearest) || static_cast<double>(nearest) == real) return Half(nearest);
  const std::uint32_t overshot = std::abs(static_cast<double>(nearest)) > std::abs(real) ? 1 : 0;
  return Half(std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshot) | 1U));
}

#endif

}  // namespace detail

/// `saturate(round(real / scale) + zero_point)` with ties to even; NaN gives the zero point. Other types
/// ignore `quantization` and round to nearest. Per-channel scales are not consulted.
template <DataType D>
Element<D> quantize(double real, const Quantization& quantization = {}) {
  if constexpr (is_quantized(D)) {
    return static_cast<Element<D>>(detail::quantize_to(D, real, quantization.scale, quantization.zero_point));
  } else if constexpr (D == Float32) {
    return static_cast<float>(real);
  } else if constexpr (D == Float16) {
    return detail::round_to_half(real);
  } else if constexpr (D == Boolean) {
    return real > 0.5 ? 1 : 0;
  } else {
    return static_cast<Element<D>>(detail::round_to_integer(D, real));
  }
}

/// `scale * (stored - zero_point)`, which is exact. Other types ignore `quantization`.
template <DataType D>
double dequantize(Element<D> stored, const Quantization& quantization = {}) {
  const auto value = static_cast<double>(stored);
  if constexpr (is_quantized(D)) {
    return static_cast<double>(quantization.scale) * (value - quantization.zero_point);
  } else {
    return value;
  }
}

/// The same real value in another type or quantisation, rounded once.
template <DataType From, DataType To = From>
Element<To> requantize(Element<From> stored, const Quantization& from, const Quantization& to) {
  return quantize<To>(dequantize<From>(stored, from), to);
}

namespace detail {

/// `dequantize` and `quantize` for a type that is known at run time.
inline double load_real(DataType type, const void* at, float scale, std::int32_t zero_point) {
  return with_any_type(type, [&]<DataType D>(TypeTag<D>) {
    Element<D> stored{};
    std::memcpy(&stored, at, sizeof stored);
    return dequantize<D>(stored, {scale, zero_point});
  });
}

inline void store_real(DataType type, void* at, double real, float scale, std::int32_t zero_point) {
  with_any_type(type, [&]<DataType D>(TypeTag<D>) {
    const Element<D> stored = quantize<D>(real, {scale, zero_point});
    std::memcpy(at, &stored, sizeof stored);
  });
}

}  // namespace detail
}  // namespace nnkern

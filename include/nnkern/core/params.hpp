// The small value types that operators' parameters share.
#pragma once

#include <concepts>
#include <limits>

#include "nnkern/core/data_type.hpp"

namespace nnkern {

/// A stride, dilation, window or size. One value stands for both.
struct Size2d {
  template <std::integral I>
  constexpr Size2d(I both) : Size2d(both, both) {}
  template <std::integral H, std::integral W>
  constexpr Size2d(H rows, W columns)
      : height(static_cast<Index>(rows)), width(static_cast<Index>(columns)) {}

  friend constexpr bool operator==(const Size2d&, const Size2d&) = default;

  Index height;
  Index width;
};

/// Padding or crops, as `{top, bottom, left, right}`. One value stands for every side.
struct Padding {
  template <std::integral I>
  constexpr Padding(I all) : Padding(all, all, all, all) {}
  template <std::integral T, std::integral B, std::integral L, std::integral R>
  constexpr Padding(T above, B below, L before, R after)
      : top(static_cast<Index>(above)),
        bottom(static_cast<Index>(below)),
        left(static_cast<Index>(before)),
        right(static_cast<Index>(after)) {}

  friend constexpr bool operator==(const Padding&, const Padding&) = default;

  Index top;
  Index bottom;
  Index left;
  Index right;
};

/// What a plan favours, where it cannot be both the fastest and the smallest.
enum class Prefer : std::uint8_t {
  Speed,
  Memory  ///< weights stay about as small as they were stored
};

namespace detail {
// Constants, since a call that returned an infinity would be undefined under clang's -ffast-math.
inline constexpr float no_lower_bound = std::bit_cast<float>(0xFF800000U);
inline constexpr float no_upper_bound = std::bit_cast<float>(0x7F800000U);
}  // namespace detail

/// Bounds in real units, applied before rounding. `{0, 6}` is ReLU6 and `{.lower = 0}` is ReLU.
struct Clamp {
  float lower = detail::no_lower_bound;
  float upper = detail::no_upper_bound;

  friend constexpr bool operator==(const Clamp&, const Clamp&) = default;
};

}  // namespace nnkern

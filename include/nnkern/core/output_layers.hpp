// Element-wise layers that a plan asks a weighted layer to apply in its output stage.
#pragma once

#include <span>

#include "nnkern/core/params.hpp"

namespace nnkern::detail {

/// A Float32 layer of a few instructions. It has the bits of the operator that it stands for.
struct OutputLayer {
  enum class Kind : std::uint8_t { Add, Clamp, Prelu, HardSwish };

  Kind kind = Kind::Add;
  Clamp clamp = {};  ///< for `Kind::Clamp`
};

/// The layers that follow a weighted one, in their order. At most one is an `Add`, and one a `Prelu`.
struct OutputLayers {
  /// Tiles load whole vectors of slopes, and so up to this many beyond the last channel's.
  static constexpr Index spare_slopes = 32;

  std::span<const OutputLayer> layers = {};
  const float* slopes = nullptr;  ///< for each channel
  /// The bytes from each output to the value that is added to it, whose tensor has the same strides. It is 0
  /// if nothing is added.
  std::uintptr_t to_addend = 0;
};

/// The address that lies `bytes` further on, in another array. The sum wraps.
inline const Byte* displaced(const Byte* from, std::uintptr_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const Byte*>(reinterpret_cast<std::uintptr_t>(from) + bytes);
}

inline std::uintptr_t displacement(const Byte* from, const Byte* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

}  // namespace nnkern::detail

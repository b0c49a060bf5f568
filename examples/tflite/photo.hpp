// Photos as model inputs.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "nnkern/core/any_view.hpp"

namespace nnkern::tflite {

inline constexpr Index most_photo_pixels = Index{1} << 26;

/// The real values of black and white.
using PixelRange = std::optional<std::pair<double, double>>;

/// Crops the centre of a photo to the proportions of the contiguous `to`, which is `[1, H, W, C]` with 1 to 4
/// channels, and resizes it. Without a `range`, 8-bit types get their whole one and others 0 to 1.
void read_photo(std::string_view file, const PixelRange& range, const AnyView& to);

}  // namespace nnkern::tflite

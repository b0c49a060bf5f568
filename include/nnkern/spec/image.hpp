// Rank-4 shapes in either layout, and the windows that slide over them.
#pragma once

#include "nnkern/spec/checks.hpp"

namespace nnkern::detail {

/// The four extents by name. Convolution weights read as O, C/groups, KH, KW.
struct ImageExtents {
  Index n = 0;
  Index c = 0;
  Index h = 0;
  Index w = 0;

  constexpr Shape in(Layout layout) const { return layout == NCHW ? Shape{n, c, h, w} : Shape{n, h, w, c}; }
};

constexpr ImageExtents image_extents(Layout layout, const Shape& shape) {
  if (layout == NCHW) return {shape[0], shape[1], shape[2], shape[3]};
  return {shape[0], shape[3], shape[1], shape[2]};
}

inline Result<> check_image(const char* op, const char* name, Layout layout, const Shape& shape) {
  NNKERN_TRY(check_choice(op, "layout", layout, NHWC));
  if (shape.rank() != 4) return invalid(op, ": ", name, " has rank ", shape.rank(), ", expected 4");
  return check_extents(op, name, shape);
}

/// The largest stride, dilation, window, size, block or padding, so that a product of two cannot overflow.
inline constexpr Index largest_window_parameter = INT32_MAX;

inline Result<> check_bounded(const char* op, const char* name, Index value, Index lowest = 1) {
  if (value >= lowest && value <= largest_window_parameter) return {};
  return invalid(op, ": ", name, " is ", value, ", but must be from ", lowest, " to ",
                 largest_window_parameter);
}

inline Result<> check_size2d(const char* op, const char* name, const Size2d& size, Index lowest = 1) {
  NNKERN_TRY(check_bounded(op, name, std::min(size.height, size.width), lowest));
  return check_bounded(op, name, std::max(size.height, size.width), lowest);
}

inline Result<> check_padding(const char* op, const char* name, const Padding& padding) {
  NNKERN_TRY(check_size2d(op, name, {padding.top, padding.bottom}, 0));
  return check_size2d(op, name, {padding.left, padding.right}, 0);
}

/// The cells from a window's first tap to its last.
constexpr Size2d dilated_window(const Size2d& taps, const Size2d& dilation) {
  return {(taps.height - 1) * dilation.height + 1, (taps.width - 1) * dilation.width + 1};
}

/// How far a window can move within the padded image.
inline Result<Size2d> window_travel(const char* op, const ImageExtents& x, const Size2d& window,
                                    const Padding& padding) {
  const Index height = size_sum(x.h, padding.top + padding.bottom);
  const Index width = size_sum(x.w, padding.left + padding.right);
  if (std::max(height, width) > INT64_MAX / 2) {
    return invalid(op, ": the padded x of ", height, " x ", width, " exceeds ", INT64_MAX / 2);
  }
  if (window.height > height || window.width > width) {
    return invalid(op, ": the window spans ", window.height, " x ", window.width, ", but the padded x only ",
                   height, " x ", width);
  }
  return Size2d{height - window.height, width - window.width};
}

}  // namespace nnkern::detail

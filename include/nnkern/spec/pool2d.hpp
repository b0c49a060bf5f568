// Parameters, shape and validation of `pool2d`.
#pragma once

#include "nnkern/spec/image.hpp"

namespace nnkern {

enum class PoolFunction : std::uint8_t {
  Max,
  Average,
  L2  ///< the root of the mean square
};

struct Pool2dParams {
  PoolFunction function = PoolFunction::Max;
  Size2d window = 0;  ///< must be set
  Size2d stride = 1;
  Padding padding = 0;
  bool count_padding = false;  ///< whether padding cells count in the divisor of a mean
  bool ceil_mode = false;      ///< whether a last window may hang over the padded edge
  Clamp clamp = {};
};

namespace detail {

inline Result<Shape> pool2d_shape(Layout layout, const Shape& x, const Pool2dParams& params) {
  const char* op = "pool2d";
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_size2d(op, "window", params.window));
  NNKERN_TRY(check_size2d(op, "stride", params.stride));
  NNKERN_TRY(check_padding(op, "padding", params.padding));
  const ImageExtents in = image_extents(layout, x);
  const Result<Size2d> travel = window_travel(op, in, params.window, params.padding);
  NNKERN_TRY(travel);
  const auto windows = [&](Index distance, Index stride, Index input_end) {
    if (!params.ceil_mode) return distance / stride + 1;
    const Index last = ceil_div(distance, stride);
    return last * stride >= input_end ? last : last + 1;
  };
  const ImageExtents out{in.n, in.c, windows(travel->height, params.stride.height, params.padding.top + in.h),
                         windows(travel->width, params.stride.width, params.padding.left + in.w)};
  return result_shape(op, out.in(layout), "x", x);
}

inline Result<> check_pool2d(Layout layout, const AnyConstView& x, const AnyView& y,
                             const Pool2dParams& params) {
  NNKERN_TRY(check_choice("pool2d", "function", params.function, PoolFunction::L2));
  NNKERN_TRY(check_clamp("pool2d", params.clamp));
  return check_new_shape_call("pool2d", x, y, pool2d_shape(layout, x.shape(), params));
}

}  // namespace detail

/// `OH = (H + top + bottom - window) / stride + 1`, rounded down. `ceil_mode` rounds up, and then drops
/// the last window if it starts past the input.
template <Layout L>
Result<Shape> pool2d_shape(const Shape& x, const Pool2dParams& params) {
  return detail::pool2d_shape(L, x, params);
}

}  // namespace nnkern

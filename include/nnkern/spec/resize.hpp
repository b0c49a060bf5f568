// Parameters, shape and validation of `resize`.
#pragma once

#include "nnkern/spec/image.hpp"

namespace nnkern {

enum class ResizeMethod : std::uint8_t { Bilinear, Nearest };

/// Where output row r lies in the input.
enum class ResizeCoordinates : std::uint8_t {
  Asymmetric,    ///< `r * H/OH`
  AlignCorners,  ///< `r * (H - 1)/(OH - 1)`
  HalfPixel      ///< `(r + 1/2) * H/OH - 1/2`
};

struct ResizeParams {
  Size2d size = 0;  ///< of the output; must be set
  ResizeMethod method = ResizeMethod::Bilinear;
  ResizeCoordinates coordinates = ResizeCoordinates::Asymmetric;
};

namespace detail {

inline Result<Shape> resize_shape(Layout layout, const Shape& x, const ResizeParams& params) {
  const char* op = "resize";
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_size2d(op, "size", params.size));
  const ImageExtents in = image_extents(layout, x);
  // Positions are fractions with numerators of about 2 * H * OH.
  if (std::max(size_product({in.h, params.size.height}), size_product({in.w, params.size.width})) >
      INT64_MAX / 8) {
    return invalid(op, ": positions overflow between x of ", in.h, " x ", in.w, " and size ",
                   params.size.height, " x ", params.size.width);
  }
  return result_shape(op, ImageExtents{in.n, in.c, params.size.height, params.size.width}.in(layout), "x", x);
}

inline Result<> check_resize(Layout layout, const AnyConstView& x, const AnyView& y,
                             const ResizeParams& params) {
  NNKERN_TRY(check_choice("resize", "method", params.method, ResizeMethod::Nearest));
  NNKERN_TRY(check_choice("resize", "coordinates", params.coordinates, ResizeCoordinates::HalfPixel));
  return check_new_shape_call("resize", x, y, resize_shape(layout, x.shape(), params));
}

}  // namespace detail

/// x with `size` as its height and width.
template <Layout L>
Result<Shape> resize_shape(const Shape& x, const ResizeParams& params) {
  return detail::resize_shape(L, x, params);
}

}  // namespace nnkern

// Parameters, shapes and validation of the operators that trade blocks of pixels for batch items or channels.
#pragma once

#include "nnkern/spec/image.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern {

struct BatchToSpaceParams {
  Size2d block = 0;  ///< must be set
  Padding crops = 0;
};

struct SpaceToBatchParams {
  Size2d block = 0;  ///< must be set
  Padding padding = 0;
};

/// Which input channel becomes cell (i, j) of a block of size b in output channel d of D.
enum class DepthMode : std::uint8_t {
  Dcr,  ///< `(i*b + j)*D + d`
  Crd   ///< `(d*b + i)*b + j`
};

struct DepthToSpaceParams {
  Index block_size = 0;  ///< must be set
  DepthMode mode = DepthMode::Dcr;
};

struct SpaceToDepthParams {
  Index block_size = 0;  ///< must be set
};

namespace detail {

inline Result<> check_block_divides(const char* op, Index side, const char* what, Index extent) {
  if (extent < INT64_MAX && extent % side == 0) return {};
  return invalid(op, ": a block of ", side, " does not divide ", what, " ", extent);
}

inline Result<Shape> batch_to_space_shape(Layout layout, const Shape& x, const BatchToSpaceParams& params) {
  const char* op = "batch_to_space";
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_size2d(op, "block", params.block));
  NNKERN_TRY(check_padding(op, "crops", params.crops));
  const ImageExtents in = image_extents(layout, x);
  const Index cells = params.block.height * params.block.width;
  NNKERN_TRY(check_block_divides(op, cells, "x's batch", in.n));
  const ImageExtents whole{in.n / cells, in.c, size_product({in.h, params.block.height}),
                           size_product({in.w, params.block.width})};
  NNKERN_TRY(result_shape(op, whole.in(layout), "x", x));
  const Size2d cropped{params.crops.top + params.crops.bottom, params.crops.left + params.crops.right};
  if (cropped.height > whole.h || cropped.width > whole.w) {
    return invalid(op, ": crops remove ", cropped.height, " x ", cropped.width, " from a result of ", whole.h,
                   " x ", whole.w);
  }
  return ImageExtents{whole.n, whole.c, whole.h - cropped.height, whole.w - cropped.width}.in(layout);
}

inline Result<Shape> space_to_batch_shape(Layout layout, const Shape& x, const SpaceToBatchParams& params) {
  const char* op = "space_to_batch";
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_size2d(op, "block", params.block));
  NNKERN_TRY(check_padding(op, "padding", params.padding));
  const ImageExtents in = image_extents(layout, x);
  const Index height = size_sum(in.h, params.padding.top + params.padding.bottom);
  const Index width = size_sum(in.w, params.padding.left + params.padding.right);
  NNKERN_TRY(check_block_divides(op, params.block.height, "x's padded height", height));
  NNKERN_TRY(check_block_divides(op, params.block.width, "x's padded width", width));
  const ImageExtents out{size_product({in.n, params.block.height, params.block.width}), in.c,
                         height / params.block.height, width / params.block.width};
  return result_shape(op, out.in(layout), "x", x);
}

inline Result<Shape> depth_to_space_shape(Layout layout, const Shape& x, const DepthToSpaceParams& params) {
  const char* op = "depth_to_space";
  const Index side = params.block_size;
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_bounded(op, "block_size", side));
  const ImageExtents in = image_extents(layout, x);
  NNKERN_TRY(check_block_divides(op, side * side, "x's channel count", in.c));
  const ImageExtents out{in.n, in.c / (side * side), size_product({in.h, side}), size_product({in.w, side})};
  return result_shape(op, out.in(layout), "x", x);
}

inline Result<Shape> space_to_depth_shape(Layout layout, const Shape& x, const SpaceToDepthParams& params) {
  const char* op = "space_to_depth";
  const Index side = params.block_size;
  NNKERN_TRY(check_image(op, "x", layout, x));
  NNKERN_TRY(check_bounded(op, "block_size", side));
  const ImageExtents in = image_extents(layout, x);
  NNKERN_TRY(check_block_divides(op, side, "x's height", in.h));
  NNKERN_TRY(check_block_divides(op, side, "x's width", in.w));
  const ImageExtents out{in.n, size_product({in.c, side, side}), in.h / side, in.w / side};
  return result_shape(op, out.in(layout), "x", x);
}

inline Result<> check_batch_to_space(Layout layout, const AnyConstView& x, const AnyView& y,
                                     const BatchToSpaceParams& params) {
  return check_moving_call("batch_to_space", x, y, batch_to_space_shape(layout, x.shape(), params));
}

inline Result<> check_space_to_batch(Layout layout, const AnyConstView& x, const AnyView& y,
                                     const SpaceToBatchParams& params) {
  return check_moving_call("space_to_batch", x, y, space_to_batch_shape(layout, x.shape(), params));
}

inline Result<> check_depth_to_space(Layout layout, const AnyConstView& x, const AnyView& y,
                                     const DepthToSpaceParams& params) {
  NNKERN_TRY(check_choice("depth_to_space", "mode", params.mode, DepthMode::Crd));
  return check_moving_call("depth_to_space", x, y, depth_to_space_shape(layout, x.shape(), params));
}

inline Result<> check_space_to_depth(Layout layout, const AnyConstView& x, const AnyView& y,
                                     const SpaceToDepthParams& params) {
  return check_moving_call("space_to_depth", x, y, space_to_depth_shape(layout, x.shape(), params));
}

}  // namespace detail

/// The batch is divided by the block's area; height and width are multiplied by its sides, then cropped.
template <Layout L>
Result<Shape> batch_to_space_shape(const Shape& x, const BatchToSpaceParams& params) {
  return detail::batch_to_space_shape(L, x, params);
}

/// Height and width are padded, then divided by the block's sides; the batch is multiplied by its area.
template <Layout L>
Result<Shape> space_to_batch_shape(const Shape& x, const SpaceToBatchParams& params) {
  return detail::space_to_batch_shape(L, x, params);
}

/// The channels are divided by `block_size` squared; height and width are multiplied by `block_size`.
template <Layout L>
Result<Shape> depth_to_space_shape(const Shape& x, const DepthToSpaceParams& params) {
  return detail::depth_to_space_shape(L, x, params);
}

/// Height and width are divided by `block_size`; the channels are multiplied by its square.
template <Layout L>
Result<Shape> space_to_depth_shape(const Shape& x, const SpaceToDepthParams& params) {
  return detail::space_to_depth_shape(L, x, params);
}

}  // namespace nnkern

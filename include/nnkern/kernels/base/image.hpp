// Images, with the layout reduced to strides.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/base/loop_nest.hpp"
#include "nnkern/kernels/base/window.hpp"
#include "nnkern/simd/vector.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The view with its axes in the order N, H, W, C.
template <class V>
V as_nhwc(const V& view, Layout layout) {
  return layout == NHWC ? view : view.permute({0, 2, 3, 1});
}
inline Shape as_nhwc(const Shape& shape, Layout layout) {
  return layout == NHWC ? shape : Shape{shape[0], shape[2], shape[3], shape[1]};
}

/// A rank-4 tensor. Strides are in bytes.
template <class T>
struct ImageOf {
  ImageOf() = default;
  template <class V>
  ImageOf(const V& view, Layout layout)
      : data(static_cast<T*>(view.data())), size(element_size(view.type())) {
    const int c = layout == NHWC ? 3 : 1;
    const int h = layout == NHWC ? 1 : 2;
    const Shape& shape = view.shape();
    batch = shape[0];
    height = shape[h];
    width = shape[h + 1];
    channels = shape[c];
    batch_stride = byte_stride(view, 0);
    row_stride = byte_stride(view, h);
    pixel_stride = byte_stride(view, h + 1);
    channel_stride = channels == 1 ? size : byte_stride(view, c);
  }

  /// The last two axes, as one row of pixels and their channels.
  template <class V>
  static ImageOf of_matrix(const V& view, bool transposed = false) {
    const int pixels = view.rank() - (transposed ? 1 : 2);
    const int values = view.rank() - (transposed ? 2 : 1);
    ImageOf image;
    image.data = static_cast<T*>(view.data());
    image.size = element_size(view.type());
    image.batch = image.height = 1;
    image.width = view.shape()[pixels];
    image.channels = view.shape()[values];
    image.pixel_stride = byte_stride(view, pixels);
    image.channel_stride = image.channels == 1 ? image.size : byte_stride(view, values);
    return image;
  }

  T* at(Index n, Index row, Index column, Index channel) const {
    return data + n * batch_stride + row * row_stride + column * pixel_stride + channel * channel_stride;
  }

  /// Makes the rows columns, and the columns rows.
  void swap_axes() {
    std::swap(height, width);
    std::swap(row_stride, pixel_stride);
  }

  ImageOf part(const ImageRegion& region) const {
    ImageOf image = *this;
    image.data = at(region.batch, region.row, region.column, region.channel);
    image.batch = 1;
    image.height = region.rows;
    image.width = region.columns;
    image.channels = region.channels;
    return image;
  }

  /// One image of the same extents, in NHWC order without gaps.
  template <class U>
  ImageOf<U> dense_at(U* memory) const {
    ImageOf<U> image;
    image.data = memory;
    image.size = image.channel_stride = size;
    image.batch = 1;
    image.height = height;
    image.width = width;
    image.channels = channels;
    image.pixel_stride = channels * size;
    image.row_stride = width * image.pixel_stride;
    return image;
  }

  T* data = nullptr;
  Index size = 0;  ///< of an element
  Index batch = 0;
  Index height = 0;
  Index width = 0;
  Index channels = 0;
  Index batch_stride = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 0;
};
using Image = ImageOf<Byte>;
using ConstImage = ImageOf<const Byte>;

}  // namespace nnkern::detail::inline NNKERN_ISA

// One convolution to compute: packed weights, the windows that they slide in, and the two images.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/gemm/packing.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The image with its extents and strides alone, as a bound state holds it.
template <class T>
ImageOf<T> without_address(ImageOf<T> image) {
  image.data = nullptr;
  return image;
}

inline ImageRegion region_of(Index batch, Interval rows, Interval columns, Interval channels) {
  return {.batch = batch,
          .row = rows.begin,
          .rows = rows.count(),
          .column = columns.begin,
          .columns = columns.count(),
          .channel = channels.begin,
          .channels = channels.count()};
}

/// How the direct algorithm avoids the taps that lie in the padding; see zones.hpp.
struct Zoning {
  bool crops = false;  ///< whether it leaves out any
  bool cuts_rows = false;
  bool cuts_columns = false;
};

/// The image with rows for columns.
template <class T>
ImageOf<T> turned(ImageOf<T> image) {
  std::swap(image.height, image.width);
  std::swap(image.row_stride, image.pixel_stride);
  return image;
}

struct ConvJob {
  /// The job with the addresses of one run.
  ConvJob at(const Byte* input, Byte* output) const {
    ConvJob job = *this;
    job.x.data = input;
    job.y.data = output;
    return job;
  }

  /// The job with these extents of y, which are all that a plan depends on.
  ConvJob sized(Index batch, Index height, Index width) const {
    ConvJob job = *this;
    job.y.batch = batch;
    job.y.height = height;
    job.y.width = width;
    return job;
  }

  const PackedWeights* filter = nullptr;
  Window vertical = {};
  Window horizontal = {};
  ConstImage x = {};
  Image y = {};
  Zoning zoning = {};
  Index merged_pixels = 1;                      ///< real pixels in one of y's
  Index joined_width = 0;                       ///< the width that y had, if its rows were joined
  const OutputLayers* output_layers = nullptr;  ///< those that the tiles apply in this run
};

/// At stride 1, every d-th output from `phase` on reads only every d-th input, where d is the dilation.
/// Narrows one axis of the input to those, and returns the plain window over them.
inline Window enter_phase(const Window& window, Index phase, const Byte*& data, Index& extent,
                          Index& stride) {
  if (window.dilation == 1) return window;
  const Index shift = window.origin(phase);
  const Index first = (shift % window.dilation + window.dilation) % window.dilation;
  extent = ceil_div(extent - first, window.dilation);
  if (extent > 0) data += first * stride;
  if (extent > 1) stride *= window.dilation;
  return {.kernel = window.kernel, .stride = window.stride, .before = (first - shift) / window.dilation};
}

/// The convolution without dilation that gives every d-th row and column of y, from `row` and `column` on.
inline ConvJob phase_of(ConvJob job, Index row, Index column) {
  const auto thin_out = [](Index dilation, Index phase, Index& extent, Index& stride) {
    if (dilation > 1) extent = ceil_div(extent - phase, dilation);
    if (extent > 1) stride *= dilation;
  };
  ConstImage& x = job.x;
  Image& y = job.y;
  y.data = y.at(0, row, column, 0);
  thin_out(job.vertical.dilation, row, y.height, y.row_stride);
  thin_out(job.horizontal.dilation, column, y.width, y.pixel_stride);
  job.vertical = enter_phase(job.vertical, row, x.data, x.height, x.row_stride);
  job.horizontal = enter_phase(job.horizontal, column, x.data, x.width, x.pixel_stride);
  return job;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

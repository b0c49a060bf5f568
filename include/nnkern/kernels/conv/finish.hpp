// The way from scratch to y, for whatever the tiles could not store in its place.
#pragma once

#include "nnkern/kernels/conv/job.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether the channels of each pixel follow one another without a gap. A merged pixel has those of several.
inline bool has_dense_channels(const Image& y, Index merged_pixels) {
  return y.channel_stride == y.size &&
         (merged_pixels == 1 || y.pixel_stride == merged_pixels * y.channels * y.size);
}

/// Copies finished outputs, a row for each pixel, to where the strides of y want them.
inline void scatter_outputs(const Rows& rows, const Image& y, Index merged_pixels = 1) {
  if (merged_pixels == 1 || has_dense_channels(y, merged_pixels)) {
    return copy_grid({rows.to, rows.to_stride, y.channel_stride}, {rows.from, rows.from_stride, y.size},
                     rows.count, rows.length, y.size);
  }
  LoopNest<2> nest;
  nest.wrap(y.channels, {y.channel_stride, y.size});
  nest.wrap(merged_pixels, {rows.to_stride / merged_pixels, y.channels * y.size});
  nest.wrap(rows.count, {rows.to_stride, rows.from_stride});
  copy_nest(rows.to, rows.from, nest, y.size);
}

/// Makes outputs of stored sums, a row for each pixel from output channel `channel` on. Wide sums have been
/// scaled to floats. `spare` has room for the outputs.
inline void finish_sums(const PackedWeights& filter, Rows rows, Index channel, const Image& y, Byte* spare,
                        Index merged_pixels = 1) {
  if (filter.type == Float32) return scatter_outputs(rows, y, merged_pixels);
  // Short rows with gaps would each be padded to a block, so they are converted as one list instead.
  const bool few = rows.length < block && rows.to_stride != rows.length * y.size;
  const bool in_place = has_dense_channels(y, merged_pixels) && !few;
  Rows converted = rows;
  if (!in_place) {
    rows.from = converted.to = spare;
    rows.from_stride = converted.to_stride = rows.length * y.size;
  }
  if (filter.format().sums_integers() && !filter.wide) {
    filter.kernel_set.requantize(converted, {filter.multipliers, filter.groups * filter.outputs}, channel,
                                 filter.output);
  } else {
    filter.kernel_set.encode(converted, filter.output);
  }
  if (!in_place) scatter_outputs(rows, y, merged_pixels);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

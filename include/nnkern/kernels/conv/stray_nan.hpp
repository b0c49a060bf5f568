// Keeps infinities and NaN within the outputs that depend on them.
//
// To fill their vectors, the tiles compute products that are no part of the convolution: inputs times the
// zero weights that merge narrow groups or neighbouring pixels, and weights times the zeros of the padding.
// Those change nothing, unless the other factor is not finite. Then they leave a NaN, which no clamp removes.
// So if the weights are not all finite, or tiles with such zeros report a sum that is not, each NaN among
// the sums is summed again from its own products.
#pragma once

#include "nnkern/kernels/conv/job.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Room for `TileJob::checksum`.
using Checksum = std::array<float, lanes>;

inline bool all_finite(const Checksum& checksum) { return !any_not_finite(load<F32>(checksum.data())); }

/// For weights of a float type.
inline bool are_finite(const AnyConstView& weights) {
  const ConstImage w(weights, NHWC);
  for (Index i = 0; w.channels > 0 && i < w.batch * w.height * w.width; ++i) {
    const Byte* const run = w.at(i / w.width / w.height, i / w.width % w.height, i % w.width, 0);
    for (Index c = 0; c < w.channels; ++c) {
      const Byte* const at = run + c * w.channel_stride;
      if (w.size == 2 ? (load<std::uint16_t>(at) & 0x7C00) == 0x7C00 : !std::isfinite(load<float>(at)))
        return false;
    }
  }
  return true;
}

/// Whether a convolution may take the tiles that sum in half precision, which look for no stray NaN. Its
/// weights must be finite, and its groups wide enough that none is merged. Narrower ones are faster in floats
/// anyway.
inline bool suits_halves(const WeightsSource& source, Index groups) {
  const AnyConstView& weights = source.weights;
  return source.halves && weights.shape().elements() > 0 && weights.shape()[0] / groups * 2 > nr / 2 &&
         are_finite(weights);
}

/// What a convolution can grant of a request. `own_sum` reads neither compact weights nor tight ones, so only
/// finite weights may save memory.
inline KernelRequest granted(KernelRequest request, const WeightsSource& source) {
  if (request.prefer == Prefer::Memory && is_float(source.weights.type()) && !are_finite(source.weights))
    request.prefer = Prefer::Speed;
  return request;
}

/// One output of a job of floats, from the products that belong to it. `channel` counts through all groups.
inline float own_sum(const ConvJob& job, Index n, Index row, Index column, Index channel) {
  const PackedWeights& filter = *job.filter;
  const Tiles& tiles = filter.tiles();
  const ConstImage& x = job.x;
  const Index group = channel / filter.outputs;
  const Index output = channel % filter.outputs;
  const PackedWeights::Ownership& own = filter.ownership;
  const Index first_column = output / own.outputs * own.column_stride;
  const Index first_input = output / own.outputs * own.input_stride;
  const Index tap_depth = tiles.depthwise ? 1 : filter.inputs;
  const Index x_channel = tiles.depthwise ? channel : group * filter.inputs;
  const Byte* const weights = filter.panel(0, group, output) + output % tiles.format.nr * 4;
  double sum = load<float>(filter.bias + channel * 4);
  for (Index i = 0; i < filter.height; ++i) {
    const Index x_row = job.vertical.origin(row) + i * job.vertical.dilation;
    for (Index j = first_column; j < first_column + own.columns; ++j) {
      const Index x_column = job.horizontal.origin(column) + j * job.horizontal.dilation;
      if (x_row < 0 || x_row >= x.height || x_column < 0 || x_column >= x.width) continue;
      for (Index k = first_input; k < first_input + own.inputs; ++k) {
        sum += double{load_float(x.at(n, x_row, x_column, x_channel + k), x.size)} *
               load<float>(weights + ((i * filter.width + j) * tap_depth + k) * tiles.format.nr * 4);
      }
      if (std::isnan(sum)) return static_cast<float>(sum);
    }
  }
  return std::clamp(static_cast<float>(sum), filter.output.lower, filter.output.upper);
}

/// Replaces each NaN among `sums`, which has a row for each of `pixels` and a column for each channel of the
/// region. The pixels of the region are numbered row by row.
inline void replace_stray_nans(const ConvJob& job, const ImageRegion& region, Interval pixels, Grid sums) {
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (Index c = 0; c < region.channels; ++c) {
      Byte* const sum = sums.at(pixel - pixels.begin, c);
      if (!std::isnan(load<float>(sum))) continue;
      store(sum, own_sum(job, region.batch, region.row + pixel / region.columns,
                         region.column + pixel % region.columns, region.channel + c));
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

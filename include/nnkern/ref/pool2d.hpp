// The reference for `pool2d`.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::detail::reference {

/// The input cells of a window along one axis, and how many cells it has within the padded input.
struct PoolSpan {
  Index begin = 0;
  Index end = 0;
  Index padded = 0;
};

inline PoolSpan pool_span(Index start, Index window, Index extent, Index after) {
  return {std::max<Index>(start, 0), std::min(start + window, extent),
          std::min(window, extent + after - start)};
}

inline double pooled(const AnyConstView& x, const ImageExtents& p, const Pool2dParams& params) {
  const PoolSpan rows = pool_span(p.h * params.stride.height - params.padding.top, params.window.height,
                                  x.shape()[2], params.padding.bottom);
  const PoolSpan columns = pool_span(p.w * params.stride.width - params.padding.left, params.window.width,
                                     x.shape()[3], params.padding.right);
  if (rows.begin >= rows.end || columns.begin >= columns.end) return 0;
  double largest = -std::numeric_limits<double>::infinity();
  double sum = 0;
  for (Index h = rows.begin; h < rows.end; ++h) {
    for (Index w = columns.begin; w < columns.end; ++w) {
      const double value = real_at(x, {p.n, p.c, h, w});
      largest = larger(largest, value);
      sum += params.function == PoolFunction::L2 ? value * value : value;
    }
  }
  if (params.function == PoolFunction::Max) return largest;
  const Index cells = params.count_padding ? rows.padded * columns.padded
                                           : (rows.end - rows.begin) * (columns.end - columns.begin);
  const double mean = sum / static_cast<double>(cells);
  return params.function == PoolFunction::L2 ? std::sqrt(mean) : mean;
}

inline void pool2d(Layout layout, const AnyConstView& x, const Output& y, const Pool2dParams& params) {
  const AnyConstView image = as_nchw(layout, x);
  y.fill([&](const Indices& at) { return clamped(pooled(image, pixel(layout, at), params), params.clamp); });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// The maximum, mean or root mean square of the input cells of each window; 0 if it has none.
template <Layout L>
Result<> pool2d(const AnyConstView& x, const AnyView& y, const Pool2dParams& params,
                const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_pool2d(L, x, y, params));
  detail::reference::pool2d(L, x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

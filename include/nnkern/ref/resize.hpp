// The reference for `resize`.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/resize.hpp"

namespace nnkern::detail::reference {

/// The position `whole + part/parts` in the input, kept in integers so that ties are exact.
struct SourcePosition {
  Index whole = 0;
  Index part = 0;
  Index parts = 1;
};

inline SourcePosition source_position(ResizeCoordinates coordinates, Index at, Index in, Index out) {
  Index numerator = at * in;
  Index parts = out;
  if (coordinates == ResizeCoordinates::AlignCorners) {
    numerator = at * (in - 1);
    parts = std::max<Index>(out - 1, 1);
  } else if (coordinates == ResizeCoordinates::HalfPixel) {
    numerator = (2 * at + 1) * in - out;
    parts = 2 * out;
  }
  numerator = std::clamp<Index>(numerator, 0, (in - 1) * parts);
  return {numerator / parts, numerator % parts, parts};
}

inline void resize(Layout layout, const AnyConstView& x, const Output& y, const ResizeParams& params) {
  const AnyConstView image = as_nchw(layout, x);
  const auto nearest = [&](const SourcePosition& p) {
    return p.whole + (params.coordinates != ResizeCoordinates::Asymmetric && 2 * p.part >= p.parts ? 1 : 0);
  };
  const auto weight = [](const SourcePosition& p, Index side) {
    return static_cast<double>(side == 0 ? p.parts - p.part : p.part);
  };
  y.fill([&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const SourcePosition row = source_position(params.coordinates, p.h, image.shape()[2], params.size.height);
    const SourcePosition column =
        source_position(params.coordinates, p.w, image.shape()[3], params.size.width);
    if (params.method == ResizeMethod::Nearest)
      return real_at(image, {p.n, p.c, nearest(row), nearest(column)});
    double sum = 0;
    for (Index i = 0; i < 2; ++i) {
      for (Index j = 0; j < 2; ++j) {
        const double share = weight(row, i) * weight(column, j);
        if (share > 0) sum += share * real_at(image, {p.n, p.c, row.whole + i, column.whole + j});
      }
    }
    return sum / (static_cast<double>(row.parts) * static_cast<double>(column.parts));
  });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// Bilinear or nearest resampling to `size`, without antialiasing.
template <Layout L>
Result<> resize(const AnyConstView& x, const AnyView& y, const ResizeParams& params,
                const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_resize(L, x, y, params));
  detail::reference::resize(L, x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

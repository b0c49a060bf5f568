// References for the operators that trade blocks of pixels for batch items or channels.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::detail::reference {

inline void batch_to_space(Layout layout, const AnyConstView& x, const Output& y,
                           const BatchToSpaceParams& params) {
  const Size2d& block = params.block;
  const Index items = x.shape()[0] / (block.height * block.width);
  y.gather(as_nchw(layout, x), [&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const Index row = p.h + params.crops.top;
    const Index column = p.w + params.crops.left;
    const Index cell = row % block.height * block.width + column % block.width;
    return Indices{cell * items + p.n, p.c, row / block.height, column / block.width};
  });
}

inline void space_to_batch(Layout layout, const AnyConstView& x, const Output& y,
                           const SpaceToBatchParams& params) {
  const AnyConstView image = as_nchw(layout, x);
  const ImageExtents in = image_extents(layout, x.shape());
  y.each([&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const Index cell = p.n / in.n;
    const Index row = p.h * params.block.height + cell / params.block.width - params.padding.top;
    const Index column = p.w * params.block.width + cell % params.block.width - params.padding.left;
    if (row < 0 || row >= in.h || column < 0 || column >= in.w) return y.store(at, 0);
    y.move(at, image, {p.n % in.n, p.c, row, column});
  });
}

inline void depth_to_space(Layout layout, const AnyConstView& x, const Output& y,
                           const DepthToSpaceParams& params) {
  const Index block = params.block_size;
  const Index depth = image_extents(layout, x.shape()).c / (block * block);
  y.gather(as_nchw(layout, x), [&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const Index cell = p.h % block * block + p.w % block;
    const Index channel = params.mode == DepthMode::Dcr ? cell * depth + p.c : p.c * block * block + cell;
    return Indices{p.n, channel, p.h / block, p.w / block};
  });
}

inline void space_to_depth(Layout layout, const AnyConstView& x, const Output& y,
                           const SpaceToDepthParams& params) {
  const Index block = params.block_size;
  const Index depth = image_extents(layout, x.shape()).c;
  y.gather(as_nchw(layout, x), [&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const Index cell = p.c / depth;
    return Indices{p.n, p.c % depth, p.h * block + cell / block, p.w * block + cell % block};
  });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// `y[n, c, h*bh + i, w*bw + j] = x[(i*bw + j)*M + n, c, h, w]` with `M = N/(bh*bw)`, then cropped.
template <Layout L>
Result<> batch_to_space(const AnyConstView& x, const AnyView& y, const BatchToSpaceParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_batch_to_space(L, x, y, params));
  detail::reference::batch_to_space(L, x, {y, context}, params);
  return {};
}

/// Pads with real 0, then undoes `batch_to_space`.
template <Layout L>
Result<> space_to_batch(const AnyConstView& x, const AnyView& y, const SpaceToBatchParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_space_to_batch(L, x, y, params));
  detail::reference::space_to_batch(L, x, {y, context}, params);
  return {};
}

/// Spreads channels over blocks of pixels, in the order that `DepthMode` gives.
template <Layout L>
Result<> depth_to_space(const AnyConstView& x, const AnyView& y, const DepthToSpaceParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_depth_to_space(L, x, y, params));
  detail::reference::depth_to_space(L, x, {y, context}, params);
  return {};
}

/// Undoes `depth_to_space` in `Dcr` mode.
template <Layout L>
Result<> space_to_depth(const AnyConstView& x, const AnyView& y, const SpaceToDepthParams& params,
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_space_to_depth(L, x, y, params));
  detail::reference::space_to_depth(L, x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

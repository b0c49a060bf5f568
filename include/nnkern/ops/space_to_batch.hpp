// space_to_batch.
#pragma once

#include "nnkern/kernels/copy/space_depth.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Pads with real 0, then does the inverse of `batch_to_space`.
template <Layout L>
Result<> space_to_batch(const AnyConstView& x, const AnyView& y, const SpaceToBatchParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_space_to_batch(L, x, y, params));
  if (y.shape().elements() == 0) return {};
  const Padding& padding = params.padding;
  const Size2d& side = params.block;
  // The blocks that hold padding are cleared whole, and then partly overwritten.
  const AnyView pixels = as_nhwc(y, L);
  const auto clear = [&](int axis, Index before, Index after) {
    move_value(0, pixels.slice(axis, 0, before), context);
    move_value(0, pixels.slice(axis, pixels.shape()[axis] - after, pixels.shape()[axis]), context);
  };
  clear(1, ceil_div(padding.top, side.height), ceil_div(padding.bottom, side.height));
  clear(2, ceil_div(padding.left, side.width), ceil_div(padding.right, side.width));
  const Image stacked(y, L);
  const Index cell = x.shape()[0] * stacked.batch_stride;
  copy_blocks(ConstImage(x, L), stacked, {side.height, padding.top, side.width * cell},
              {side.width, padding.left, cell}, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

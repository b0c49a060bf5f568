// Fills the borders of a padded tensor.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Fills the `count` cells that lie beyond index `edge` of an axis, in the direction `outward`.
inline void pad_side(const AnyView& view, int axis, Index edge, Index outward, Index count,
                     const PadParams& params, const ContextRef& context) {
  if (count == 0 || view.shape().elements() == 0) return;
  const Index first = outward > 0 ? edge + 1 : edge - count;
  const AnyView to = view.slice(axis, first, first + count);
  if (params.mode == PadMode::Constant) return move_value(params.value, to, context);
  Strides strides = to.strides();
  strides[axis] = params.mode == PadMode::Edge ? 0 : -strides[axis];
  const Index mirrored = 2 * edge - first + (params.mode == PadMode::Symmetric ? outward : 0);
  const Index source = params.mode == PadMode::Edge ? edge : mirrored;
  move_view({to.type(), view.slice(axis, source, source + 1).data(), to.shape(), strides}, to, context);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// pad.
#pragma once

#include "nnkern/kernels/move.hpp"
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

namespace nnkern::inline NNKERN_ISA {

/// Adds cells before and after each axis, as NumPy does. A mirror is at most as wide as its source.
inline Result<> pad(const AnyConstView& x, const AnyView& y, const PadParams& params,
                    detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_pad(x, y, params));
  // `filled` grows from the copy of x to all of y, one axis at a time.
  const auto filled = [&](int first_padded) {
    AnyView view = y;
    for (int axis = 0; axis < first_padded; ++axis) {
      view = view.slice(axis, params.before[axis], params.before[axis] + x.shape()[axis]);
    }
    return view;
  };
  move_view(x, filled(x.rank()), context);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const AnyView view = filled(axis);
    const Index end = params.before[axis] + x.shape()[axis];
    pad_side(view, axis, params.before[axis], -1, params.before[axis], params, context);
    pad_side(view, axis, end - 1, 1, params.after[axis], params, context);
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// pad.
#pragma once

#include "nnkern/kernels/copy/pad.hpp"
#include "nnkern/spec/movement.hpp"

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

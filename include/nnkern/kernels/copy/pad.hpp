// `pad`: a copy of x, which then grows to all of y, one axis at a time.
#pragma once

#include "nnkern/kernels/copy/join.hpp"
#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Fills the `count` cells that lie beyond index `edge` of an axis of `view`, in the direction `outward`.
inline void pad_side(const PadParams& params, const Call& call, const AnyView& view, int axis, Index edge,
                     Index outward, Index count, Emit emit) {
  if (count == 0 || view.shape().elements() == 0) return;
  const Index first = outward > 0 ? edge + 1 : edge - count;
  const AnyView to = view.slice(axis, first, first + count);
  if (params.mode == PadMode::Constant) return emit_fill<Move>(call, params.value, to, emit);
  Strides strides = to.strides();
  strides[axis] = params.mode == PadMode::Edge ? 0 : -strides[axis];
  const Index mirrored = 2 * edge - first + (params.mode == PadMode::Symmetric ? outward : 0);
  const Index source = params.mode == PadMode::Edge ? edge : mirrored;
  emit_copy<Move>(call, from_output,
                  {to.type(), view.slice(axis, source, source + 1).data(), to.shape(), strides}, to, emit);
}

inline void bind_pad(const PadParams& params, const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  for (int axis = 0; params.mode == PadMode::Constant && axis < x.rank(); ++axis) {
    Shape grown = x.shape();
    grown[axis] += params.after[axis];
    if (params.after[axis] == 0 || grown != call.y.shape()) continue;
    if (const auto join = BoundJoin::padded(call, axis, params.value)) return emit(Bound(*join, 0, "join"));
  }
  // The part of y that is filled once the axes from `first_padded` on have been padded.
  const auto filled = [&](int first_padded) {
    AnyView view = call.y;
    for (int axis = 0; axis < first_padded; ++axis) {
      if (x.shape()[axis] != view.shape()[axis])
        view = view.slice(axis, params.before[axis], params.before[axis] + x.shape()[axis]);
    }
    return view;
  };
  emit_copy<Move>(call, 0, x, filled(x.rank()), emit);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (params.before[axis] == 0 && params.after[axis] == 0) continue;
    const AnyView view = filled(axis);
    const Index end = params.before[axis] + x.shape()[axis];
    pad_side(params, call, view, axis, params.before[axis], -1, params.before[axis], emit);
    pad_side(params, call, view, axis, end - 1, 1, params.after[axis], emit);
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

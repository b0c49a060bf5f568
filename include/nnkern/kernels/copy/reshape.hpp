// `reshape`: a copy between views of different shapes, in row-major order.
#pragma once

#include "nnkern/kernels/copy/move.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// For views whose gaps do not line up: copies the stretches that are evenly spaced in both.
class CopyInOrder {
 public:
  CopyInOrder(const AnyConstView& x, const AnyView& y)
      : from_(walk(x)), to_(walk(y)), size_(element_size(y.type())) {}

  void run(const Frame& frame) const {
    const Index elements = to_.count();
    run_ranges(frame.threads, workers_for(frame.threads.count, elements / 2), elements,
               [&](Index at, Index end, int /*worker*/) {
                 while (at < end) {
                   const auto left = [&](const LoopNest<1>& nest) {
                     return nest.axis(0).extent - at % nest.axis(0).extent;
                   };
                   const Index count = std::min({left(from_), left(to_), end - at});
                   copy_grid({frame.y + to_.offsets(at)[0], 0, to_.axis(0).stride[0]},
                             {frame.x[0] + from_.offsets(at)[0], 0, from_.axis(0).stride[0]}, 1, count,
                             size_);
                   at += count;
                 }
               });
  }

 private:
  static LoopNest<1> walk(const AnyConstView& view) {
    LoopNest<1> nest;
    for (int axis = view.rank() - 1; axis >= 0; --axis)
      nest.wrap(view.shape()[axis], {byte_stride(view, axis)});
    nest.join();
    return nest;
  }

  LoopNest<1> from_;
  LoopNest<1> to_;
  Index size_;
};

inline void bind_reshape(const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  if (const AnyConstView from = x.reshape(call.y.shape()); from.valid()) {
    emit_copy<Move>(call, 0, from, call.y, emit);
  } else if (const AnyView to = call.y.reshape(x.shape()); to.valid()) {
    emit_copy<Move>(call, 0, x, to, emit);
  } else {
    emit(Bound(CopyInOrder(x, call.y)));
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Copies between views of different shapes.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// For views whose gaps do not line up: copies the stretches that are evenly spaced in both.
inline void copy_in_order(const AnyConstView& x, const AnyView& y, const ContextRef& context) {
  const auto walk = [](const AnyConstView& view) {
    LoopNest<1> nest;
    for (int axis = view.rank() - 1; axis >= 0; --axis)
      nest.wrap(view.shape()[axis], {byte_stride(view, axis)});
    nest.join();
    return nest;
  };
  const LoopNest<1> from = walk(x);
  const LoopNest<1> to = walk(y);
  const Index elements = y.shape().elements();
  run_ranges(context, workers_for(context.threads(), elements / 2), elements,
             [&](Index at, Index end, int /*worker*/) {
               while (at < end) {
                 const auto left = [&](const LoopNest<1>& nest) {
                   return nest.axis(0).extent - at % nest.axis(0).extent;
                 };
                 const Index count = std::min({left(from), left(to), end - at});
                 copy_grid(
                     {static_cast<Byte*>(y.data()) + to.offsets(at)[0], 0, to.axis(0).stride[0]},
                     {static_cast<const Byte*>(x.data()) + from.offsets(at)[0], 0, from.axis(0).stride[0]}, 1,
                     count, element_size(y.type()));
                 at += count;
               }
             });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

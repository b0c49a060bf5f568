// The products of a `batch_matmul`, made as few and as tall as its strides allow.
#pragma once

#include "nnkern/kernels/conv/direct_plan.hpp"
#include "nnkern/spec/batch_matmul.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether b is the same all along the axis of y that is number `back` from the end.
inline bool shares_b(const Shape& b, int back) { return back > b.size() || b[b.size() - back] == 1; }

struct MatmulBatches {
  /// Matrices of a that meet the same matrix of b are stacked, if their rows are then evenly spaced. Those
  /// that are not follow each other, so that b is packed once for all of them.
  MatmulBatches(const Call& call, const BatchMatmulParams& params)
      : a(without_address(ConstImage::of_matrix(call.x[0], params.transpose_a))),
        b(without_address(ConstImage::of_matrix(call.x[1], params.transpose_b))),
        y(without_address(Image::of_matrix(call.y))) {
    // Floats meet bytes in other tiles if the rows are few, and those round otherwise. Strides must not
    // decide that.
    const bool stacks =
        call.x[1].type() == call.y.type() || !is_float(call.y.type()) || y.width > most_compact_pixels;
    for (const bool shared : {true, false}) {
      for (int back = 3; back <= call.y.rank(); ++back) {
        const Index extent = call.y.shape()[call.y.rank() - back];
        if (extent == 1 || shares_b(call.x[1].shape(), back) != shared) continue;
        const auto stride = [&](const AnyConstView& view) {
          const int axis = view.rank() - back;
          return axis >= 0 && view.shape()[axis] != 1 ? byte_stride(view, axis) : 0;
        };
        const Index in_y = stride(call.y);
        const Index in_a = stride(call.x[0]);
        if (shared && stacks && y.width == 1) y.pixel_stride = in_y, a.pixel_stride = in_a;
        if (shared && stacks && in_y == y.width * y.pixel_stride && in_a == y.width * a.pixel_stride) {
          a.width = y.width *= extent;
        } else {
          nest.wrap(extent, {in_y, in_a, stride(call.x[1])});
        }
      }
      if (shared) uses_of_b = nest.count();
    }
  }

  // One matrix of each, as a row of pixels with its columns for channels.
  ConstImage a;
  ConstImage b;
  Image y;
  LoopNest<3> nest;     ///< walks y, a and b from one product to the next
  Index uses_of_b = 1;  ///< the products that one matrix of b takes part in
};

/// Calls `f(products, rows)` for every way in which some strides would let the matrices be stacked.
inline void for_each_stacking(const Shape& b, const Shape& y, FunctionRef<void(Index, Index)> f) {
  const int rank = y.size();
  for (int stacked = 0; stacked < 1 << (rank - 2); ++stacked) {
    Index products = 1;
    Index rows = y[rank - 2];
    for (int back = 3; back <= rank; ++back)
      (shares_b(b, back) && (stacked >> (back - 3)) % 2 == 1 ? rows : products) *= y[rank - back];
    f(products, rows);
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

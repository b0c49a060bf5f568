// strided_slice.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Copies Python's `x[begin:end:stride]` on each axis.
inline Result<> strided_slice(const AnyConstView& x, const AnyView& y, const StridedSliceParams& params,
                              detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_strided_slice(x, y, params));
  const AnyConstView from = strided_slice_view(x, params);
  // What the slice skips along the last axis belongs to x, if that has no gaps of its own.
  const int last = x.rank() - 1;
  if (last >= 0 && x.strides()[last] == 1 && ((params.shrink_mask >> last) & 1U) == 0) {
    move_stepped(from, y, y.rank() - 1, context);
  } else {
    move_view(from, y, context);
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// reshape.
#pragma once

#include "nnkern/kernels/copy/reshape.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Copies the elements, in row-major order, into another shape. A view's `reshape` does that without a copy.
inline Result<> reshape(const AnyConstView& x, const AnyView& y, const ReshapeParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_reshape(x, y, params));
  if (const AnyConstView from = x.reshape(y.shape()); from.valid()) {
    move_view(from, y, context);
  } else if (const AnyView to = y.reshape(x.shape()); to.valid()) {
    move_view(x, to, context);
  } else {
    copy_in_order(x, y, context);
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// permute.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Copies x so that axis i of y is axis `order[i]` of x. A view's `permute` does that without a copy.
inline Result<> permute(const AnyConstView& x, const AnyView& y, const PermuteParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_permute(x, y, params));
  move_view(x.permute(params.order), y, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

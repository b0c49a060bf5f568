// strided_slice.
#pragma once

#include "nnkern/kernels/copy.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Copies Python's `x[begin:end:stride]` on each axis.
inline Result<> strided_slice(const AnyConstView& x, const AnyView& y, const StridedSliceParams& params,
                              detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_strided_slice(x, y, params));
  copy_view(strided_slice_view(x, params), y, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

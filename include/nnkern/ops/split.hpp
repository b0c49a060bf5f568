// split.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Copies consecutive parts of x along the axis. `outputs` is a braced list or a contiguous range of views.
inline Result<> split(const AnyConstView& x, const detail::OutputList& outputs, const SplitParams& params,
                      detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_split(x, outputs, params));
  for (Index i = 0, begin = 0; i < outputs.size(); begin += params.sizes[to_size(i++)]) {
    move_view(x.slice(params.axis, begin, begin + params.sizes[to_size(i)]), outputs[i], context);
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// concat.
#pragma once

#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Joins the inputs along the axis, each converted to the quantisation of y. `inputs` is a braced list or a
/// contiguous range of views.
inline Result<> concat(const detail::InputList& inputs, const AnyView& y, const ConcatParams& params = {},
                       detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_concat(inputs, y, params));
  const int axis = normal_axis(params.axis, y.rank());
  for (Index i = 0, end = 0; i < inputs.size(); ++i) {
    const AnyConstView x = inputs[i];
    end += x.shape()[axis];
    const AnyView part = y.slice(axis, end - x.shape()[axis], end);
    if (x.quantization() == y.quantization()) {
      move_view(x, part, context);
    } else if (y.type() == QSymm16) {
      rescale<Storage::Quant16, Storage::Quant16>(x, part, context);
    } else {
      rescale<Storage::Quant8, Storage::Quant8>(x, part, context);
    }
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

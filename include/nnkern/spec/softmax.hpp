// Parameters and validation of `softmax` and `log_softmax`.
#pragma once

#include "nnkern/spec/checks.hpp"

namespace nnkern {

struct SoftmaxParams {
  float beta = 1;  ///< multiplies x; finite and positive
  int axis = -1;
};

namespace detail {

inline Result<> check_softmax(const char* op, const AnyConstView& x, const AnyView& y,
                              const SoftmaxParams& params) {
  NNKERN_TRY(check_same_shape_call(op, x, y));
  if (!is_usable_scale(params.beta)) {
    return invalid(op, ": beta is ", params.beta, ", but must be finite and above 0");
  }
  return check_axis(op, params.axis, x.rank());
}

}  // namespace detail
}  // namespace nnkern

// l2_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/l2_norm.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `x / sqrt(max(sum of x^2 along the axis, epsilon))`. May run in place.
template <DataType D>
Result<> l2_norm(const ConstView<D>& x, const View<D>& y, const L2NormParams& params = {},
                 detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_l2_norm(x, y, params));
  if (y.shape().elements() == 0) return {};
  LineArguments arguments{StorageParams(y), StorageParams(x)};
  arguments.k[0] = params.epsilon / (arguments.x.scale * arguments.x.scale);
  run_lines({x, 1U << normal_axis(params.axis, x.rank()), y}, l2_norm_lines<storage_of(D)>, arguments,
            context, 10);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

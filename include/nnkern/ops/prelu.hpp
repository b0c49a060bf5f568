// prelu.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/prelu.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `x < 0 ? alpha * x : x`. They broadcast as in `add`: per channel in NCHW, alpha is `[C, 1, 1]`.
template <DataType D>
Result<> prelu(const ConstView<D>& x, const ConstView<D>& alpha, const View<D>& y,
               const PreluParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_prelu(x, alpha, y, params));
  MapArguments arguments{StorageParams(y), StorageParams(x), StorageParams(alpha)};
  const double ratio = arguments.a.scale / arguments.y.scale;
  arguments.k = {factor(ratio), factor(ratio * arguments.b.scale)};
  map(y, {&untyped(x), &untyped(alpha)}, prelu_kernel<storage_of(D)>, arguments, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

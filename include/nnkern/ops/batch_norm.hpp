// batch_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/batch_norm.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `(x - mean) / sqrt(variance + epsilon) * gamma + beta`. The coefficients are `[C]`, and each has x's
/// type or Float32. May run in place.
template <Layout L, DataType D>
Result<> batch_norm(const ConstView<D>& x, const AnyConstView& mean, const AnyConstView& variance,
                    const AnyConstView& gamma, const AnyConstView& beta, const View<D>& y,
                    const BatchNormParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  return run_batch_norm(affine_kernels<D>, L, x, mean, variance, gamma, beta, y, params, context);
}

template <Layout L>
Result<Index> batch_norm_scratch_size(DataType type, const Shape& x, const BatchNormParams& /*params*/ = {},
                                      int /*threads*/ = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("batch_norm", "x", type));
  NNKERN_TRY(check_image("batch_norm", "x", L, x));
  return x.elements() == 0 ? 0 : ContextRef::scratch_request(batch_norm_bytes(image_extents(L, x).c));
}

}  // namespace nnkern::inline NNKERN_ISA

// instance_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/instance_norm.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `batch_norm` with the mean and variance of each channel of each image. `gamma` and `beta` are `[C]`, or
/// `{}` for the scalars in `params`. May run in place.
template <Layout L, DataType D>
Result<> instance_norm(const ConstView<D>& x, const AnyConstView& gamma, const AnyConstView& beta,
                       const View<D>& y, const InstanceNormParams& params = {},
                       detail::ContextRef context = {}) {
  using namespace detail;
  return run_instance_norm(moments_lines<storage_of(D)>, affine_kernels<D>, L, x, gamma, beta, y, params,
                           context);
}

template <Layout L, DataType D>
Result<> instance_norm(const ConstView<D>& x, const View<D>& y, const InstanceNormParams& params = {},
                       detail::ContextRef context = {}) {
  return instance_norm<L>(x, {}, {}, y, params, context);
}

template <Layout L>
Result<Index> instance_norm_scratch_size(DataType type, const Shape& x,
                                         const InstanceNormParams& /*params*/ = {}, int /*threads*/ = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("instance_norm", "x", type));
  NNKERN_TRY(check_image("instance_norm", "x", L, x));
  return x.elements() == 0 ? 0
                           : ContextRef::scratch_request(InstanceNormPlan(L, image_extents(L, x)).bytes());
}

}  // namespace nnkern::inline NNKERN_ISA

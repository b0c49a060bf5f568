// batch_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/affine.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline Index batch_norm_bytes(Index channels) {
  Carver carver;
  const ChannelAffines measured(carver, channels);
  return carver.size();
}

inline Result<> run_batch_norm(const AffineKernels& kernels, Layout layout, const AnyConstView& x,
                               const AnyConstView& mean, const AnyConstView& variance,
                               const AnyConstView& gamma, const AnyConstView& beta, const AnyView& y,
                               const BatchNormParams& params, const ContextRef& context) {
  NNKERN_TRY(check_batch_norm(layout, x, mean, variance, gamma, beta, y, params));
  if (y.shape().elements() == 0) return {};
  const Index channels = mean.shape()[0];
  const Result<Byte*> scratch = context.scratch(batch_norm_bytes(channels));
  NNKERN_TRY(scratch);
  Carver carver(*scratch);
  const ChannelAffines affines(carver, channels);
  const double x_scale = x.quantization().scale;
  const double y_scale = y.quantization().scale;
  const double ratio = x_scale / y_scale;
  for (Index c = 0; c < channels; ++c) {
    const double gain =
        coefficient_at(gamma, c) * ratio / std::sqrt(coefficient_at(variance, c) + params.epsilon);
    affines.set(c, {coefficient_at(mean, c) / x_scale, gain, coefficient_at(beta, c) / y_scale});
  }
  affines.apply(kernels, layout, x, y, context);
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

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

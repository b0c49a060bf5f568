// The kernels of `batch_norm`.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline Index batch_norm_bytes(Index channels) {
  ScratchLayout parts;
  const ChannelAffines measured(parts, channels);
  return parts.size();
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
  ScratchLayout parts(*scratch);
  const ChannelAffines affines(parts, channels);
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

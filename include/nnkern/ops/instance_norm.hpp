// instance_norm: moments, then the map of a batch norm.
#pragma once

#include <numeric>

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/affine.hpp"
#include "nnkern/kernels/moments.hpp"
#include "nnkern/kernels/window.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Moments are first found for bands of rows, so that threads can share an image of few channels and the
/// cuts do not depend on their number. In NHWC, neighbouring pixels fold into the lanes that few channels
/// would leave idle.
struct InstanceNormPlan {
  InstanceNormPlan(Layout layout, const ImageExtents& image) : x(image) {
    while (layout == NHWC && fold * x.c % block != 0 && fold * x.c < 4 * block && x.w % (2 * fold) == 0)
      fold *= 2;
    band = std::min(x.h, ceil_div(layout == NHWC ? 512 * fold : 16384, x.w));
    parts = ceil_div(x.h, band) * fold;
  }

  Moments* carve(Carver& carver) const { return carver.take<Moments>(size_product({parts, x.c})); }

  Index bytes() const {
    Carver carver;
    carve(carver);
    const ChannelAffines measured(carver, x.c);
    return carver.size();
  }

  /// Of `bands` bands of `rows` rows, from the top of `pixels`, which is one image as NHWC.
  Lines lines(const AnyConstView& pixels, Index bands, Index rows, Moments* to) const {
    constexpr Index size = sizeof(Moments);
    return {pixels.slice(1, 0, bands * rows).reshape({bands, rows, x.w / fold, fold, x.c}), 0b110, to,
            Strides{fold * x.c * size, 0, 0, x.c * size, size}, false};
  }

  ImageExtents x;
  Index fold = 1;
  Index band = 1;
  Index parts = 1;
};

inline Result<> run_instance_norm(LineKernel moments_kernel, const AffineKernels& kernels, Layout layout,
                                  const AnyConstView& x, const AnyConstView& gamma, const AnyConstView& beta,
                                  const AnyView& y, const InstanceNormParams& params,
                                  const ContextRef& context) {
  NNKERN_TRY(check_instance_norm(layout, x, gamma, beta, y, params));
  if (y.shape().elements() == 0) return {};
  const InstanceNormPlan plan(layout, image_extents(layout, x.shape()));
  const Result<Byte*> scratch = context.scratch(plan.bytes());
  NNKERN_TRY(scratch);
  Carver carver(*scratch);
  Moments* const moments = plan.carve(carver);
  const ChannelAffines affines(carver, plan.x.c);
  const LineArguments arguments{Format(y), Format(x)};
  const double epsilon = params.epsilon / (arguments.x.scale * arguments.x.scale);
  const Index bands = plan.x.h / plan.band;
  for (Index n = 0; n < plan.x.n; ++n) {
    const AnyConstView image = x.slice(0, n, n + 1);
    const AnyConstView pixels = as_nhwc(image, layout);
    run_lines(plan.lines(pixels, bands, plan.band, moments), moments_kernel, arguments, context, 5);
    if (const Index rest = plan.x.h % plan.band; rest > 0) {
      run_lines(plan.lines(pixels.slice(1, plan.x.h - rest, plan.x.h), 1, rest,
                           moments + bands * plan.fold * plan.x.c),
                moments_kernel, arguments, context, 5);
    }
    for (Index c = 0; c < plan.x.c; ++c) {
      Moments all = moments[c];
      for (Index part = 1; part < plan.parts; ++part) all.merge(moments[part * plan.x.c + c]);
      const double gain = coefficient_at(gamma, c, params.gamma) / std::sqrt(all.variance() + epsilon);
      affines.set(c, {all.mean(), gain / arguments.y.scale,
                      coefficient_at(beta, c, params.beta) / arguments.y.scale});
    }
    affines.apply(kernels, layout, image, y.slice(0, n, n + 1), context);
  }
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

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

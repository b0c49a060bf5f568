// `instance_norm`: moments, then the map of a batch norm.
#pragma once

#include <numeric>

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/kernels/reduce/moments.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Moments are first found for bands of rows, so that threads can share an image of few channels and the
/// cuts do not depend on their number. In NHWC, neighbouring pixels spread into the lanes that few channels
/// would leave idle.
struct InstanceNormPlan {
  InstanceNormPlan(Layout layout, const ImageExtents& image) : x(image) {
    while (layout == NHWC && merged_pixels * x.c % block != 0 && merged_pixels * x.c < 4 * block &&
           x.w % (2 * merged_pixels) == 0)
      merged_pixels *= 2;
    band = std::min(x.h, ceil_div(layout == NHWC ? 512 * merged_pixels : 16384, x.w));
    parts = ceil_div(x.h, band) * merged_pixels;
  }

  Moments* lay_out(ScratchLayout& space) const { return space.take<Moments>(size_product({parts, x.c})); }

  Index bytes() const {
    ScratchLayout space;
    lay_out(space);
    const ChannelAffines measured(space, x.c);
    return space.size();
  }

  /// Of `bands` bands of `rows` rows, from the top of `pixels`, which is one image as NHWC.
  Lines lines(const AnyConstView& pixels, Index bands, Index rows, Moments* to) const {
    constexpr Index size = sizeof(Moments);
    return {pixels.slice(1, 0, bands * rows).reshape({bands, rows, x.w / merged_pixels, merged_pixels, x.c}),
            0b110, to, Strides{merged_pixels * x.c * size, 0, 0, x.c * size, size}, false};
  }

  ImageExtents x;
  Index merged_pixels = 1;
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
  ScratchLayout space(*scratch);
  Moments* const moments = plan.lay_out(space);
  const ChannelAffines affines(space, plan.x.c);
  const LineArguments arguments{StorageParams(y), StorageParams(x)};
  const double epsilon = params.epsilon / (arguments.x.scale * arguments.x.scale);
  const Index bands = plan.x.h / plan.band;
  for (Index n = 0; n < plan.x.n; ++n) {
    const AnyConstView image = x.slice(0, n, n + 1);
    const AnyConstView pixels = as_nhwc(image, layout);
    run_lines(plan.lines(pixels, bands, plan.band, moments), moments_kernel, arguments, context, 5);
    if (const Index rest = plan.x.h % plan.band; rest > 0) {
      run_lines(plan.lines(pixels.slice(1, plan.x.h - rest, plan.x.h), 1, rest,
                           moments + bands * plan.merged_pixels * plan.x.c),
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

// `instance_norm`: the moments of each channel, and then the affine map of a batch norm.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/kernels/reduce/moments.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Moments are first found for bands of rows, so that threads can share an image of few channels and the
/// cuts do not depend on their number. In NHWC, neighbouring pixels are merged, to fill the lanes that few
/// channels would leave idle.
struct InstanceNormPlan {
  InstanceNormPlan(Layout layout, const Shape& shape) : x(image_extents(layout, shape)) {
    while (layout == NHWC && merged_pixels * x.c % block != 0 && merged_pixels * x.c < 4 * block &&
           x.w % (2 * merged_pixels) == 0)
      merged_pixels *= 2;
    band = std::min(x.h, ceil_div(layout == NHWC ? 512 * merged_pixels : 16384, x.w));
    parts = ceil_div(x.h, band) * merged_pixels;
  }

  /// Scratch holds the moments of each part and channel, and then an `AffineTable`.
  Index moments_bytes() const { return aligned_size(size_product({parts, x.c, Index{sizeof(Moments)}})); }
  Index bytes() const { return size_sum(moments_bytes(), AffineTable::bytes(x.c)); }

  /// The lines of `bands` bands of `rows` rows, from the top of `pixels`, which is one image as NHWC.
  Lines lines(const AnyConstView& pixels, Index bands, Index rows) const {
    constexpr Index size = sizeof(Moments);
    return {pixels.slice(1, 0, bands * rows).reshape({bands, rows, x.w / merged_pixels, merged_pixels, x.c}),
            0b110, Strides{merged_pixels * x.c * size, 0, 0, x.c * size, size}, false};
  }

  ImageExtents x;
  Index merged_pixels = 1;
  Index band = 1;   ///< rows
  Index parts = 1;  ///< whose moments are found apart, in each channel
};

class BoundInstanceNorm {
 public:
  BoundInstanceNorm(LineKernel moments_kernel, const AffineKernels& kernels, const InstanceNormParams& params,
                    const Call& call)
      : plan(call.layout, call.y.shape()),
        map_(kernels, call.layout, call.x[0].slice(0, 0, 1), call.y.slice(0, 0, 1)),
        gamma_(call.x[1], params.gamma),
        beta_(call.x[2], params.beta),
        x_batch_stride_(byte_stride(call.x[0], 0)),
        y_batch_stride_(byte_stride(call.y, 0)) {
    const AnyConstView pixels = as_nhwc(call.x[0].slice(0, 0, 1), call.layout);
    const LineArguments arguments = line_arguments(call, params.epsilon);
    bands_.emplace(plan.lines(pixels, plan.x.h / plan.band, plan.band), moments_kernel, arguments, 5);
    if (const Index rows = plan.x.h % plan.band; rows > 0) {
      last_band_.emplace(plan.lines(pixels, 1, rows), moments_kernel, arguments, 5);
      last_band_offset_ = (plan.x.h - rows) * byte_stride(pixels, 1);
    }
  }

  void run(const Frame& frame) const {
    auto* const moments = reinterpret_cast<Moments*>(frame.scratch);
    Byte* const memory = frame.scratch + plan.moments_bytes();
    const AffineTable table(memory, plan.x.c);
    const LineArguments& arguments = bands_->arguments;
    for (Index n = 0; n < plan.x.n; ++n) {
      const Byte* const x = frame.x[0] + n * x_batch_stride_;
      bands_->run(frame.scratch, x, arguments, frame.threads);
      if (last_band_) {
        Moments* const last = moments + (plan.parts - plan.merged_pixels) * plan.x.c;
        last_band_->run(reinterpret_cast<Byte*>(last), x + last_band_offset_, arguments, frame.threads);
      }
      for (Index c = 0; c < plan.x.c; ++c) {
        Moments all = moments[c];
        for (Index part = 1; part < plan.parts; ++part) all.merge(moments[part * plan.x.c + c]);
        const double gain = gamma_(frame.x[1], c) / std::sqrt(all.variance() + arguments.epsilon);
        table.set(c, {all.mean(), gain / arguments.y.scale, beta_(frame.x[2], c) / arguments.y.scale});
      }
      table.finish(map_.storage, arguments.x);
      map_.run(frame.y + n * y_batch_stride_, x, memory, frame.threads);
    }
  }

  InstanceNormPlan plan;

 private:
  AffineMap map_;
  Coefficients gamma_;
  Coefficients beta_;
  Index x_batch_stride_;
  Index y_batch_stride_;
  std::optional<BoundLines> bands_;
  std::optional<BoundLines> last_band_;  ///< if it is shorter than the others
  Index last_band_offset_ = 0;
};

inline Index instance_norm_scratch_bytes(const Call& call) {
  return InstanceNormPlan(call.layout, call.y.shape()).bytes();
}

template <DataType D>
void bind_instance_norm(const InstanceNormParams& params, const Call& call, Emit emit) {
  const BoundInstanceNorm norm(moments_lines<storage_of(D)>, affine_kernels<D>, params, call);
  emit(Bound(norm, norm.plan.bytes()));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

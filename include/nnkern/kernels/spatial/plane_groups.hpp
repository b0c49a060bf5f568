// Images whose rows are too short to fill a vector, but of which there are many: small planes in NCHW, or a
// batch of small images with few channels.
//
// Pooling and resizing treat all planes alike. So a group of planes is copied into scratch as the channels of
// one NHWC image, the kernels for deep pixels run on that, and the result is copied back.
#pragma once

#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/spec/image.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How the planes are cut into groups. A group is the same `channels` of several `images`.
struct PlaneGroups {
  /// Whether the planes are many enough to fill vectors, and small enough for a group to stay in cache.
  static bool suit(const ImageExtents& in, const ImageExtents& out) {
    return in.n * in.c >= short_block / 2 && size_sum(in.h * in.w, out.h * out.w) <= 5120;
  }

  /// `size` is that of an element.
  PlaneGroups(const ImageExtents& in, const ImageExtents& out, Index size) {
    const Index fitting = 16384 / size / (in.h * in.w + out.h * out.w) / short_block;
    const Index wanted = std::clamp<Index>(fitting, 1, 16) * short_block;
    channels = std::min(in.c, wanted);
    images = std::min(in.n, ceil_div(wanted, channels));
    x_bytes = aligned_size(in.h * in.w * depth() * size);
    y_bytes = aligned_size(out.h * out.w * depth() * size);
    work = in.n * in.c * (in.h * in.w + out.h * out.w) / 2;
  }

  Index depth() const { return images * channels; }

  /// The NHWC shape that a group of planes with these extents has in scratch.
  Shape shape(const ImageExtents& planes) const { return {1, planes.h, planes.w, depth()}; }

  /// The scratch of one worker, if the operator needs `inner` bytes for a group.
  Index worker_bytes(Index inner) const { return x_bytes + y_bytes + aligned_size(inner); }
  Index bytes(Index inner, int threads) const { return workers_for(threads, work) * worker_bytes(inner); }

  Index images;
  Index channels;
  Index x_bytes;
  Index y_bytes;
  Index work;
};

/// Runs `Inner`, which is bound to the shapes of a group, on each group of planes.
template <class Inner>
struct BoundPlaneGroups {
  void run(const Frame& frame) const {
    const Index slabs = ceil_div(x.channels, groups.channels);
    const Index count = ceil_div(x.batch, groups.images) * slabs;
    const auto range = [&](Index begin, Index end, int worker) {
      Byte* const in = frame.scratch + worker * groups.worker_bytes(inner_bytes);
      Byte* const out = in + groups.x_bytes;
      const Byte* const inputs[] = {in};
      for (Index group = begin; group < end; ++group) {
        const Index n = group / slabs * groups.images;
        const Index channel = group % slabs * groups.channels;
        const Index images = std::min(groups.images, x.batch - n);
        const Index channels = std::min(groups.channels, x.channels - channel);
        // The channels that a last group lacks must hold ordinary numbers.
        if (images * channels < groups.depth()) std::memset(in, 0, to_size(groups.x_bytes));
        copy_nest(in, frame.x[0] + n * x.batch_stride + channel * x.channel_stride,
                  nest(x, images, channels, true), x.size);
        inner.run({.y = out, .x = inputs, .scratch = out + groups.y_bytes});
        copy_nest(frame.y + y_offset + n * y.batch_stride + channel * y.channel_stride, out,
                  nest(y, images, channels, false), y.size);
      }
    };
    run_ranges(frame.threads, workers_for(frame.threads.count, groups.work), count, range);
  }

  /// The loops of a copy from planes of `image` into scratch, or back.
  LoopNest<2> nest(const ConstImage& image, Index images, Index channels, bool inwards) const {
    LoopNest<2> loops;
    const auto wrap = [&](Index extent, Index staged, Index stride) {
      staged *= image.size;
      loops.wrap(extent, {inwards ? staged : stride, inwards ? stride : staged});
    };
    wrap(channels, 1, image.channel_stride);
    wrap(images, groups.channels, image.batch_stride);
    wrap(image.width, groups.depth(), image.pixel_stride);
    wrap(image.height, image.width * groups.depth(), image.row_stride);
    return loops;
  }

  PlaneGroups groups;
  Inner inner;
  Index inner_bytes;  ///< the scratch of `inner` on one thread
  ConstImage x;       ///< only its extents and strides are used, like y's
  ConstImage y;
  Index y_offset = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

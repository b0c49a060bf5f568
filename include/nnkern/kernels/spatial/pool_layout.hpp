// What the shapes alone decide about a pooling: its method, and the scratch that this needs.
#pragma once

#include "nnkern/kernels/spatial/plane_groups.hpp"
#include "nnkern/kernels/spatial/pool_scans.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The single pass reads each cell once for every window that holds it, so it suits windows of these two
/// kinds.
inline bool has_small_windows(const PoolAxis& down, const PoolAxis& across) {
  return down.window.kernel <= 3 && across.window.kernel <= 3;
}
inline bool has_separate_windows(const PoolAxis& down, const PoolAxis& across) {
  const Window& v = down.window;
  const Window& h = across.window;
  return h.kernel <= h.stride && v.kernel * h.kernel <= 256;
}

/// The outputs whose windows hold an input cell, and how they are computed.
struct PoolLayout {
  PoolLayout(Layout layout, DataType type, const Shape& x, const Shape& y, const Pool2dParams& params)
      : in(image_extents(layout, x)),
        out(image_extents(layout, y)),
        middle_size(params.function == PoolFunction::Max && is_quantized(type) ? element_size(type) : 4) {
    const auto axis = [&](Interval& real, Index size, Index outputs, Index window, Index stride, Index before,
                          Index after) {
      real.begin = std::min(ceil_div(before - window + 1, stride), outputs);
      real.end = std::clamp(ceil_div(size + before, stride), real.begin, outputs);
      const Window trimmed{window, stride, 1, before - real.begin * stride};
      return PoolAxis{trimmed.for_outputs(real.count()), size,
                      params.count_padding ? Interval{-before, size + after} : Interval{0, size}};
    };
    down = axis(rows, in.h, out.h, params.window.height, params.stride.height, params.padding.top,
                params.padding.bottom);
    across = axis(columns, in.w, out.w, params.window.width, params.stride.width, params.padding.left,
                  params.padding.right);
    out.h = rows.count();
    out.w = columns.count();
    one_window = out.h * out.w <= 1;
    if (one_window) return;
    const bool short_rows = layout == NCHW ? 4 * in.w < 3 * short_block : in.h * in.w * in.c <= 512;
    const bool many_images = in.n > 1 && in.c < short_block;
    // The two passes transpose deep images by themselves, but for bytes the single pass is faster.
    const bool deep_bytes = layout == NCHW && element_size(type) == 1 && in.w > 1 &&
                            (has_small_windows(down, across) || has_separate_windows(down, across));
    may_group = short_rows && (many_images || deep_bytes) && PlaneGroups::suit(in, out);
    swaps_axes = in.w == 1 || (in.w < 8 && in.w * in.c < 32);
    if (swaps_axes) {
      std::swap(down, across);
      std::swap(in.h, in.w);
      std::swap(out.h, out.w);
    }
    // Longer sums would drift in floats, and those of bytes would leave 16 bits.
    const bool too_long = std::max(params.window.height, params.window.width) > 128;
    // Floats hold the sum of 256 squared bytes exactly. Beyond that, the method would show in the bits.
    const bool rounds = params.function == PoolFunction::L2 && element_size(type) == 1 &&
                        params.window.height * params.window.width > 256;
    by_scans = too_long || rounds || scans_pay(element_size(type) == 1 ? 12 : 9);
    may_group = may_group && (many_images || !by_scans);
    // Planes are pooled at every position of a row, which is a waste where the windows lie far apart.
    const bool far_apart =
        in.c >= 32 && across.window.stride >= 8 && across.window.kernel >= 8 * down.window.stride;
    planes = layout == NCHW && !far_apart && (4 * in.w >= 3 * short_block || 4 * in.c < short_block);
    depth = layout == NCHW && !planes ? std::min(in.c, 2 * short_block) : in.c;
    work = by_scans
               ? size_product({in.n, in.c, in.h + out.h, in.w})
               : size_product({in.n, in.c, out.h, in.w, params.window.height + params.window.width}) / 12;
  }

  PoolPlan plan() const { return {down, across, out.h, out.w, depth, planes, middle_size}; }
  ScanPlan scan_plan() const { return {down, across, out.h, out.w, in.c, middle_size}; }
  Index bytes(int threads) const {
    if (one_window) return 0;
    return size_product({workers_for(threads, work), by_scans ? scan_plan().bytes() : plan().bytes()});
  }

  ImageExtents in;
  ImageExtents out;  ///< without the outputs whose windows are all padding
  Interval rows = {};
  Interval columns = {};
  PoolAxis down;
  PoolAxis across;
  bool one_window;
  bool may_group = false;  ///< whether the shapes suit plane_groups.hpp
  /// Whether the image is so narrow that its columns serve as rows. That has then been applied to `in`,
  /// `out`, `down` and `across`, but not to `rows` and `columns`.
  bool swaps_axes = false;
  bool by_scans = false;
  bool planes = false;
  Index depth = 0;
  Index middle_size;  ///< of a value between the passes
  Index work = 0;

 private:
  /// Compares the taps of the two passes with scans, which cost `taps_of_scan` for each input. Neither the
  /// layout nor the instruction set has a say, so that they do not change the order of a sum.
  bool scans_pay(Index taps_of_scan) const {
    const Index high = std::min(down.window.kernel, in.h);
    const Index wide = across.window.kernel;
    if (high + wide <= 8) return false;
    // A scan costs more if it has too few lines to fill its vectors.
    const auto scan_taps = [&](Index lines) {
      return taps_of_scan * std::max<Index>(32 / middle_size / lines, 1);
    };
    const Index taps = size_product({out.h, in.w * high + (in.c < 32 ? in.w : out.w) * wide});
    return taps > size_product({in.w, size_sum(size_product({in.h, scan_taps(in.w * in.c)}),
                                               size_product({out.h, scan_taps(out.h * in.c)}))});
  }
};

/// A pooling that takes a group of planes at a time.
struct GroupedPoolLayout {
  GroupedPoolLayout(const Pool2dParams& params, const Call& call)
      : in(image_extents(call.layout, call.x[0].shape())),
        out(image_extents(call.layout, call.y.shape())),
        groups(in, out, element_size(call.y.type())),
        inner(NHWC, call.y.type(), groups.shape(in), groups.shape(out), params) {}

  Index bytes(int threads) const { return groups.bytes(inner.bytes(1), threads); }

  ImageExtents in;
  ImageExtents out;
  PlaneGroups groups;
  PoolLayout inner;
};

inline Index pool2d_scratch_bytes(const Pool2dParams& params, const Call& call) {
  const PoolLayout layout(call.layout, call.y.type(), call.x[0].shape(), call.y.shape(), params);
  return std::max(layout.bytes(call.threads),
                  layout.may_group ? GroupedPoolLayout(params, call).bytes(call.threads) : 0);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

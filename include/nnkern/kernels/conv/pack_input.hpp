// Copies the part of an image that some outputs read into the form that the tiles want: channels
// innermost, widened, and with its padding written out. This is where layout, strides and type end.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the staged copy. Usually it is a stretch of the input. Where a large stride or dilation
/// would leave most of that unread, it holds the taps of each output side by side instead.
struct StagedAxis {
  StagedAxis() = default;
  StagedAxis(const Window& source, Index most_outputs)
      : window(source),
        gathered(source.span(most_outputs) / 3 * 2 > size_product({most_outputs, source.kernel})) {}

  Index length(Index outputs) const { return gathered ? outputs * window.kernel : window.span(outputs); }
  Index output_step() const { return gathered ? window.kernel : window.stride; }
  Index tap_step() const { return gathered ? 1 : window.dilation; }

  /// Evenly spaced inputs that go to evenly spaced positions.
  struct Segment {
    Index from;
    Index from_step;
    Index to;
    Index to_step;
    Index count;
  };

  Index segments() const { return gathered ? window.kernel : 1; }

  Segment segment(Index tap, Interval outputs, Index size) const {
    const Index origin = window.origin(outputs.begin) + tap * window.dilation;
    const Index step = gathered ? window.stride : 1;
    const Index to_step = gathered ? window.kernel : 1;
    const Interval real = inside(origin, step, gathered ? outputs.count() : length(outputs.count()), size);
    if (real.count() == 0) return {0, 1, 0, 1, 0};
    return {origin + real.begin * step, real.count() > 1 ? step : 1, tap + real.begin * to_step, to_step,
            real.count()};
  }

  bool padded(Interval outputs, Index size) const {
    const Index origin = window.origin(outputs.begin);
    return origin < 0 || origin + window.span(outputs.count()) > size;
  }

  Window window;
  bool gathered = false;
};

struct InputPacker {
  StagedAxis down;
  StagedAxis across;
  RowKernel widen = nullptr;
  StorageParams format = {};
  Index element_bytes = 0;   ///< once staged
  std::int32_t padding = 0;  ///< real zero, once staged

  /// `raw` has room for as many of the image's own elements as `to` gets.
  void operator()(const ConstImage& x, Index n, Interval rows, Interval columns, Interval channels, Byte* to,
                  Index pixel_bytes, Byte* raw) const {
    const Index height = down.length(rows.count());
    const Index width = across.length(columns.count());
    const Index row_bytes = width * pixel_bytes;
    const auto pad = [&](Index row, Index count, Index column, Index pixels) __attribute__((noinline)) {
      fill_grid({to + row * row_bytes + column * pixel_bytes, row_bytes, element_bytes}, &padding, count,
                pixels * pixel_bytes / element_bytes, element_bytes);
    };
    const bool gathered = down.gathered || across.gathered;
    if (gathered && (down.padded(rows, x.height) || across.padded(columns, x.width)))
      pad(0, height, 0, width);
    for (Index i = 0; i < down.segments(); ++i) {
      const StagedAxis::Segment v = down.segment(i, rows, x.height);
      for (Index j = 0; j < across.segments(); ++j) {
        const StagedAxis::Segment h = across.segment(j, columns, x.width);
        if (!gathered && (v.count != height || h.count != width)) {
          pad(0, v.to, 0, width);
          pad(v.to, v.count, 0, h.to);
          pad(v.to, v.count, h.to + h.count, width - h.to - h.count);
          pad(v.to + v.count, height - v.to - v.count, 0, width);
        }
        if (v.count == 0 || h.count == 0) continue;
        Rows pixels{to + v.to * row_bytes + h.to * pixel_bytes,
                    h.to_step * pixel_bytes,
                    x.at(n, v.from, h.from, channels.begin),
                    h.from_step * x.pixel_stride,
                    h.count,
                    channels.count()};
        box(x, pixels, v.count, v.to_step * row_bytes, v.from_step * x.row_stride, raw);
      }
    }
  }

 private:
  /// `count` rows of `pixels`.
  void box(const ConstImage& x, Rows pixels, Index count, Index to_stride, Index from_stride,
           Byte* raw) const {
    // A few channels with gaps are widened faster once they are dense.
    const bool few =
        widen != nullptr && pixels.length < block && pixels.from_stride != pixels.length * x.size;
    if (x.channel_stride != x.size || few) {
      // Whole vectors transpose best, so short rows go through `raw` as one long row.
      const bool at_once = widen == nullptr && (count == 1 || pixels.count >= 4 * lanes);
      const Index pixel = at_once ? pixels.to_stride : pixels.length * x.size;
      LoopNest<2> nest;
      nest.wrap(pixels.length, {x.size, x.channel_stride});
      nest.wrap(pixels.count, {pixel, pixels.from_stride});
      nest.wrap(count, {at_once ? to_stride : pixels.count * pixel, from_stride});
      copy_nest(at_once ? pixels.to : raw, pixels.from, nest, x.size);
      if (at_once) return;
      pixels.from = raw;
      pixels.from_stride = pixel;
      from_stride = pixels.count * pixel;
    }
    for (Index row = 0; row < count; ++row) {
      Rows one = pixels;
      one.to += row * to_stride;
      one.from += row * from_stride;
      if (widen != nullptr) {
        widen(one, format);
      } else {
        copy_grid({one.to, one.to_stride, x.size}, {one.from, one.from_stride, x.size}, one.count, one.length,
                  x.size);
      }
    }
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Copies the part of an image that some outputs read into the form that the tiles want: channels
// innermost, in their input type, and with its padding written out. The tiles then need to know nothing of
// the image's layout, strides or type.
#pragma once

#include "nnkern/kernels/conv/job.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the staged copy. Usually it is a stretch of the input. Where a large stride or dilation
/// would leave most of that unread, it holds the taps of each output side by side instead.
struct StagedAxis {
  StagedAxis() = default;
  StagedAxis(const Window& source, Index most_outputs)
      : window(source),
        gathered(source.span(most_outputs) / 3 * 2 > size_product({most_outputs, source.kernel})) {}

  Index length(Index outputs) const { return gathered ? outputs * window.kernel : window.span(outputs); }
  Index output_stride() const { return gathered ? window.kernel : window.stride; }
  Index tap_stride() const { return gathered ? 1 : window.dilation; }

  /// Evenly spaced inputs that go to evenly spaced positions.
  struct Segment {
    Index from = 0;
    Index from_stride = 1;
    Index to = 0;
    Index to_stride = 1;
    Index count = 0;
  };

  Index segments() const { return gathered ? window.kernel : 1; }

  Segment segment(Index tap, Interval outputs, Index size) const {
    const Index origin = window.origin(outputs.begin) + tap * window.dilation;
    const Index from_stride = gathered ? window.stride : 1;
    const Index to_stride = gathered ? window.kernel : 1;
    const Interval real =
        inside(origin, from_stride, gathered ? outputs.count() : length(outputs.count()), size);
    if (real.count() == 0) return {};
    return {.from = origin + real.begin * from_stride,
            .from_stride = real.count() > 1 ? from_stride : 1,
            .to = tap + real.begin * to_stride,
            .to_stride = to_stride,
            .count = real.count()};
  }

  bool padded(Interval outputs, Index size) const {
    const Index origin = window.origin(outputs.begin);
    return origin < 0 || origin + window.span(outputs.count()) > size;
  }

  Window window;
  bool gathered = false;
};

class InputPacker {
 public:
  InputPacker(const PackedWeights& filter, const StagedAxis& down, const StagedAxis& across)
      : filter_(filter), down_(down), across_(across) {}

  /// `raw` has room for as many of the image's own elements as `to` gets.
  void operator()(const ConstImage& x, Index n, Interval rows, Interval columns, Interval channels, Byte* to,
                  Index pixel_bytes, Byte* raw) const {
    const Index height = down_.length(rows.count());
    const Index width = across_.length(columns.count());
    const Index element_bytes = filter_.format().input_bytes();
    const Index row_bytes = width * pixel_bytes;
    const auto pad = [&](Index row, Index count, Index column, Index pixels) {
      fill_grid({to + row * row_bytes + column * pixel_bytes, row_bytes, element_bytes}, &filter_.padding,
                count, pixels * pixel_bytes / element_bytes, element_bytes);
    };
    const bool gathered = down_.gathered || across_.gathered;
    // A small copy is filled whole in less time than it takes to go round its border.
    const bool fills = gathered || height * row_bytes <= 4096;
    if (fills && (down_.padded(rows, x.height) || across_.padded(columns, x.width)))
      pad(0, 1, 0, height * width);
    for (Index i = 0; i < down_.segments(); ++i) {
      const StagedAxis::Segment v = down_.segment(i, rows, x.height);
      for (Index j = 0; j < across_.segments(); ++j) {
        const StagedAxis::Segment h = across_.segment(j, columns, x.width);
        if (!fills && (v.count != height || h.count != width)) {
          pad(0, v.to, 0, width);
          pad(v.to, v.count, 0, h.to);
          pad(v.to, v.count, h.to + h.count, width - h.to - h.count);
          pad(v.to + v.count, height - v.to - v.count, 0, width);
        }
        if (v.count == 0 || h.count == 0) continue;
        const Rows pixels{.to = to + v.to * row_bytes + h.to * pixel_bytes,
                          .to_stride = h.to_stride * pixel_bytes,
                          .from = x.at(n, v.from, h.from, channels.begin),
                          .from_stride = h.from_stride * x.pixel_stride,
                          .count = h.count,
                          .length = channels.count()};
        box(x, pixels, v.count, v.to_stride * row_bytes, v.from_stride * x.row_stride, raw);
      }
    }
  }

 private:
  /// Stages `count` rows of the image, of which `pixels` is the first.
  void box(const ConstImage& x, Rows pixels, Index count, Index to_stride, Index from_stride,
           Byte* raw) const {
    if (pixels.count == 1) {  // a column is copied as one row
      pixels.count = std::exchange(count, 1);
      pixels.to_stride = to_stride;
      pixels.from_stride = from_stride;
    }
    // A few channels with gaps are converted faster once they are dense.
    const bool few =
        filter_.converts_input && pixels.length < block && pixels.from_stride != pixels.length * x.size;
    if (x.channel_stride != x.size || few) {
      // Whole vectors transpose best, so short rows go through `raw` as one long row.
      const bool at_once =
          !filter_.converts_input && (count == 1 || pixels.count >= std::min<Index>(4 * lanes, 32));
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
    // Rows whose pixels have no gaps on either side are copied together.
    if (pixels.from_stride == pixels.length * x.size &&
        pixels.to_stride == pixels.length * filter_.format().input_bytes()) {
      pixels.length *= std::exchange(pixels.count, std::exchange(count, 1));
      pixels.to_stride = to_stride;
      pixels.from_stride = from_stride;
    }
    for (Index row = 0; row < count; ++row) {
      Rows one = pixels;
      one.to += row * to_stride;
      one.from += row * from_stride;
      if (filter_.converts_input) {
        filter_.kernel_set.convert_input(one, filter_.input);
      } else {
        copy_grid({one.to, one.to_stride, x.size}, {one.from, one.from_stride, x.size}, one.count, one.length,
                  x.size);
      }
    }
  }

  const PackedWeights& filter_;
  const StagedAxis& down_;
  const StagedAxis& across_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

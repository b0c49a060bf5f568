// Cuts the output of `resize` into tiles, and fills their tables.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/spatial/resize_microkernel.hpp"
#include "nnkern/spec/resize.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline ResizeAxis resize_axis(Index in, Index out, const ResizeParams& params) {
  const bool blends = params.method == ResizeMethod::Bilinear;
  // Everything is doubled, so that halves are whole. The nearest input is half a step on, rounded down.
  if (params.coordinates == ResizeCoordinates::Asymmetric) return {in, 0, out, in, blends};
  if (params.coordinates == ResizeCoordinates::HalfPixel)
    return {2 * in, blends ? in - out : in, 2 * out, in, blends};
  return {2 * (in - 1), blends ? 0 : out - 1, std::max<Index>(2 * (out - 1), 1), in, blends};
}

/// One worker's tables and rows. Their sizes are fixed, and tiles are cut to fit.
struct ResizeScratch {
  static constexpr Index capacity = ResizeTile::capacity;
  static constexpr Index most_rows = 128;
  static constexpr Index room = capacity + block;

  /// Fills the tables for a tile.
  ResizeTile tile(const ResizeAxis& down, const ResizeAxis& across, Interval ys, Interval xs, Index depth) {
    ResizeTile t{rows, ys.count(), columns, xs.count(), depth};
    t.decoded = decoded;
    t.raw = raw;
    t.stretched = {stretched[0], stretched[1]};
    for (Index r = 0; r < ys.count(); ++r) rows[r] = down.at(ys.begin + r);
    for (Index c = 0; c < xs.count(); ++c) columns[c] = across.at(xs.begin + c);
    const Index length = xs.count() * depth;
    for (float* row : stretched) std::fill_n(row + std::min(length, capacity), block, 0.0F);
    return t;
  }

  /// For single channels.
  void list(ResizeTile& t) {
    const Index length = round_up(t.column_count, lanes);
    bool near = true;
    for (Index at = 0; at < length; ++at) {
      const Sample1d& column = columns[std::min(at, t.column_count - 1)];
      firsts[at] = static_cast<std::int32_t>(column.first - columns[0].first);
      seconds[at] = static_cast<std::int32_t>(column.second - columns[0].first);
      weights[at] = column.weight;
      if (at % lanes == 0) bases[at / lanes] = firsts[at];
      near = near && seconds[at] - bases[at / lanes] < lanes;
    }
    for (Index at = 0; near && at < length; ++at) {
      firsts[at] -= bases[at / lanes];
      seconds[at] -= bases[at / lanes];
    }
    t.firsts = firsts;
    t.seconds = seconds;
    t.weights = weights;
    t.bases = near ? bases : nullptr;
  }

  /// For `pick_lanes128`, with pixels of `size` bytes in input rows of `width`. False if it cannot serve.
  bool list_lanes128(ResizeTile& t, Index size, Index width) {
    const Index bytes = t.column_count * size;
    if (bytes < vector_bytes || width * size < 16 || width * size > INT32_MAX) return false;
    for (Index lane128 = 0; 16 * lane128 < round_up(bytes, vector_bytes); ++lane128) {
      const Index start =
          std::min(lane128 / lanes128 * vector_bytes, bytes - vector_bytes) + lane128 % lanes128 * 16;
      std::array<Index, 16> sources{};
      Index column = start / size;
      Index byte = start - column * size;
      for (Index& source : sources) {
        source = columns[column].first * size + byte;
        if (++byte == size) byte = 0, ++column;
      }
      const auto [lowest, highest] = std::minmax_element(sources.begin(), sources.end());
      const Index base = std::min(*lowest, width * size - 16);
      if (*highest - base >= 16) return false;
      bases[lane128] = static_cast<std::int32_t>(base);
      for (Index i = 0; i < 16; ++i) raw[16 * lane128 + i] = static_cast<Byte>(sources[to_size(i)] - base);
    }
    t.bases = bases;
    t.picks = raw;
    return true;
  }

  alignas(alignment) float stretched[2][room];
  float decoded[room];
  float weights[room];
  std::int32_t firsts[room];
  std::int32_t seconds[room];
  std::int32_t bases[room / 4];
  Byte raw[room * 4];
  Sample1d rows[most_rows];
  Sample1d columns[capacity];
};

inline int resize_workers(const Shape& y, int threads) { return workers_for(threads, y.elements() / 3); }

/// `of_pixels` is null, or `blend_pixels`.
inline Result<> run_resize(ResizeKernel kernel, ResizeKernel of_pixels, Layout layout,
                           const AnyConstView& input, const AnyView& output, const ResizeParams& params,
                           const ContextRef& context) {
  NNKERN_TRY(check_resize(layout, input, output, params));
  if (output.shape().elements() == 0) return {};
  const int workers = resize_workers(output.shape(), context.threads());
  const Result<Byte*> scratch = context.scratch(workers * Index{sizeof(ResizeScratch)});
  NNKERN_TRY(scratch);
  const ConstImage x(input, layout);
  const Image y(output, layout);
  const ResizeAxis down = resize_axis(x.height, y.height, params);
  const ResizeAxis across = resize_axis(x.width, y.width, params);
  constexpr Index capacity = ResizeScratch::capacity;
  const Index slabs = x.channel_stride == x.size ? ceil_div(x.channels, capacity / 2) : x.channels;
  const Index depth = ceil_div(x.channels, slabs);
  const bool in_lists = depth < lanes;
  // A list also holds the inputs that its outputs lie between.
  const Index listed =
      std::max<Index>((capacity / depth - 2) / (in_lists ? ceil_div(across.step + 1, across.divisor) : 1), 1);
  const bool copies = params.method == ResizeMethod::Nearest &&
                      (is_float(input.type()) || input.quantization() == output.quantization()) &&
                      (depth == 1 || y.channel_stride == y.size);
  const bool fused = of_pixels != nullptr && x.channels / slabs >= block && y.channel_stride == y.size;
  const Index pixel = depth * x.size;
  const bool in_lanes128 = copies && pixel < 16 && x.pixel_stride == pixel && y.pixel_stride == pixel;
  const Index most = fused || (copies && !in_lanes128) ? capacity : listed;
  const Index columns = ceil_div(y.width, ceil_div(y.width, most));
  const Index rows =
      std::min(ResizeScratch::most_rows, ceil_div(y.height, workers > 1 && slabs < 8 ? 4 * workers : 1));
  const Index strips = ceil_div(y.width, columns);
  const Index images = y.batch * slabs;
  const StorageParams formats[] = {StorageParams(input), StorageParams(output)};
  run_ranges(
      context, workers, ceil_div(y.height, rows) * strips * images, [&](Index begin, Index end, int worker) {
        auto* own = new (*scratch + worker * Index{sizeof(ResizeScratch)}) ResizeScratch;
        while (begin < end) {
          const Index row = begin / images / strips * rows;
          const Index column = begin / images % strips * columns;
          ResizeTile tile = own->tile(down, across, {row, std::min(row + rows, y.height)},
                                      {column, std::min(column + columns, y.width)}, depth);
          ResizeKernel chosen = copies ? pick_pixels : fused ? of_pixels : kernel;
          if (in_lanes128 && own->list_lanes128(tile, pixel, x.width)) {
            chosen = pick_lanes128;
          } else if (!copies && depth == 1) {
            own->list(tile);
          }
          tile.input = formats[0];
          tile.output = formats[1];
          for (Index image = begin % images; image < images && begin < end; ++image, ++begin) {
            const Index channel = image % slabs * x.channels / slabs;
            tile.depth = (image % slabs + 1) * x.channels / slabs - channel;
            chosen(tile, x, x.at(image / slabs, 0, 0, channel), y, y.at(image / slabs, row, column, channel));
          }
        }
      });
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

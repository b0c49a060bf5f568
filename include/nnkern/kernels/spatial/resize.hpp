// Cuts the output of `resize` into tiles, and fills their tables.
#pragma once

#include <optional>

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/spatial/plane_groups.hpp"
#include "nnkern/kernels/spatial/resize_axis.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One worker's tables and rows. Their sizes are fixed, and tiles are cut to fit.
struct ResizeScratch {
  static constexpr Index capacity = ResizeTile::capacity;
  static constexpr Index most_rows = 128;
  static constexpr Index room = capacity + short_block;

  /// Fills the tables for a tile.
  ResizeTile tile(const ResizeAxis& down, const ResizeAxis& across, Interval ys, Interval xs, Index depth) {
    ResizeTile t{.rows = rows,
                 .row_count = ys.count(),
                 .columns = columns,
                 .column_count = xs.count(),
                 .depth = depth};
    t.decoded = decoded;
    t.raw = raw;
    t.stretched = {stretched[0], stretched[1]};
    for (Index r = 0; r < ys.count(); ++r) rows[r] = down.at(ys.begin + r);
    for (Index c = 0; c < xs.count(); ++c) columns[c] = across.at(xs.begin + c);
    const Index length = xs.count() * depth;
    for (float* row : stretched) std::fill_n(row + std::min(length, capacity), short_block, 0.0F);
    return t;
  }

  /// Adds the tables that a tile of single channels needs.
  void list(ResizeTile& t) {
    const Index length = round_up(t.column_count, lanes);
    Index spread = 0;
    for (Index at = 0; at < length; ++at) {
      const Sample1d& column = columns[std::min(at, t.column_count - 1)];
      firsts[at] = static_cast<std::int32_t>(column.first - columns[0].first);
      seconds[at] = static_cast<std::int32_t>(column.second - columns[0].first);
      weights[at] = column.weight;
      if (at % lanes == 0) bases[at / lanes] = firsts[at];
      spread = std::max<Index>(spread, seconds[at] - bases[at / lanes]);
    }
    t.source_vectors = spread / lanes + 1;
    const bool is_close = t.source_vectors <= ResizeTile::most_source_vectors;
    for (Index at = 0; is_close && at < length; ++at) {
      firsts[at] -= bases[at / lanes];
      seconds[at] -= bases[at / lanes];
    }
    t.firsts = firsts;
    t.seconds = seconds;
    t.weights = weights;
    t.bases = is_close ? bases : nullptr;
  }

  /// Adds the tables of `pick_lanes128`, for pixels of `size` bytes in input rows of `width`. False if it
  /// cannot serve.
  bool list_lanes128(ResizeTile& t, Index size, Index width) {
    const Index bytes = t.column_count * size;
    if (bytes < move_bytes || width * size < 16 || width * size > INT32_MAX) return false;
    for (Index lane128 = 0; 16 * lane128 < round_up(bytes, move_bytes); ++lane128) {
      const Index start =
          std::min(16 * lane128 / move_bytes * move_bytes, bytes - move_bytes) + 16 * lane128 % move_bytes;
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
  float decoded[capacity + ResizeTile::most_source_vectors * lanes];
  float weights[room];
  std::int32_t firsts[room];
  std::int32_t seconds[room];
  std::int32_t bases[room / 4];
  Byte raw[room * 4];
  Sample1d rows[most_rows];
  Sample1d columns[capacity];
};

class BoundResize {
 public:
  /// `of_pixels` is null, or `blend_pixels`.
  BoundResize(ResizeKernel general, ResizeKernel of_pixels, const ResizeParams& params, const Call& call)
      : x_(call.x[0], call.layout),
        y_(call.y, call.layout),
        input_(call.x[0]),
        output_(call.y),
        down_(params, x_.height, y_.height, params.scale.height),
        across_(params, x_.width, y_.width, params.scale.width),
        elements_(call.y.shape().elements()) {
    constexpr Index capacity = ResizeScratch::capacity;
    slabs_ = x_.channel_stride == x_.size ? ceil_div(x_.channels, capacity / 2) : x_.channels;
    depth_ = ceil_div(x_.channels, slabs_);
    // A list also holds the inputs that its outputs lie between.
    const Index listed = std::max<Index>((capacity / depth_ - 2) / (depth_ < lanes ? across_.reach() : 1), 1);
    const bool copies = params.method == ResizeMethod::Nearest &&
                        call.x[0].quantization() == call.y.quantization() &&
                        (depth_ == 1 || y_.channel_stride == y_.size);
    const bool fused =
        of_pixels != nullptr && x_.channels / slabs_ >= short_block && y_.channel_stride == y_.size;
    const Index pixel = depth_ * x_.size;
    in_lanes128_ = copies && pixel < 16 && x_.pixel_stride == pixel && y_.pixel_stride == pixel;
    in_list_ = !copies && depth_ == 1;
    kernel_ = copies ? pick_pixels : fused ? of_pixels : general;
    const Index most = fused || (copies && !in_lanes128_) ? capacity : listed;
    columns_ = ceil_div(y_.width, ceil_div(y_.width, most));
    strips_ = ceil_div(y_.width, columns_);
  }

  static int workers(Index elements, int threads) { return workers_for(threads, elements / 3); }

  void run(const Frame& frame) const {
    ConstImage x = x_;
    Image y = y_;
    x.data = frame.x[0];
    y.data = frame.y;
    const int count = workers(elements_, frame.threads.count);
    const Index rows =
        std::min(ResizeScratch::most_rows, ceil_div(y.height, count > 1 && slabs_ < 8 ? 4 * count : 1));
    // The images and slabs of one tile follow each other, so that they share its tables.
    const Index images = y.batch * slabs_;
    run_ranges(frame.threads, count, ceil_div(y.height, rows) * strips_ * images,
               [&](Index begin, Index end, int worker) {
                 auto* own = new (frame.scratch + worker * Index{sizeof(ResizeScratch)}) ResizeScratch;
                 while (begin < end) {
                   const Index row = begin / images / strips_ * rows;
                   const Index column = begin / images % strips_ * columns_;
                   ResizeTile tile = own->tile(down_, across_, {row, std::min(row + rows, y.height)},
                                               {column, std::min(column + columns_, y.width)}, depth_);
                   const ResizeKernel kernel =
                       in_lanes128_ && own->list_lanes128(tile, depth_ * x.size, x.width) ? pick_lanes128
                                                                                          : kernel_;
                   if (in_list_) own->list(tile);
                   tile.input = input_;
                   tile.output = output_;
                   for (Index image = begin % images; image < images && begin < end; ++image, ++begin) {
                     const Index channel = image % slabs_ * x.channels / slabs_;
                     tile.depth = (image % slabs_ + 1) * x.channels / slabs_ - channel;
                     kernel(tile, x, x.at(image / slabs_, 0, 0, channel), y,
                            y.at(image / slabs_, row, column, channel));
                   }
                 }
               });
  }

 private:
  ConstImage x_;
  Image y_;
  StorageParams input_;
  StorageParams output_;
  ResizeAxis down_;
  ResizeAxis across_;
  Index elements_;
  Index slabs_ = 0;    ///< groups of channels that travel together
  Index depth_ = 0;    ///< the most channels in one
  Index columns_ = 0;  ///< of a tile
  Index strips_ = 0;   ///< tiles side by side
  ResizeKernel kernel_ = nullptr;
  bool in_lanes128_ = false;  ///< whether `pick_lanes128` may serve
  bool in_list_ = false;      ///< whether the kernel needs an entry for each output of a row
};

/// The groups in which planes are resized if their rows are short, unless their channels lie side by side.
inline std::optional<PlaneGroups> resize_groups(const ResizeParams& params, const Call& call) {
  const ImageExtents in = image_extents(call.layout, call.x[0].shape());
  const ImageExtents out = image_extents(call.layout, call.y.shape());
  const Index size = element_size(call.y.type());
  const Index row = out.w * (call.layout == NHWC ? out.c : 1);
  const bool is_short = params.method == ResizeMethod::Bilinear ? row < short_block : row * size < move_bytes;
  if (!is_short || (call.layout == NHWC && (in.n == 1 || in.c >= lanes)) || !PlaneGroups::suit(in, out))
    return {};
  return PlaneGroups(in, out, size);
}

inline Index resize_scratch_bytes(const ResizeParams& params, const Call& call) {
  constexpr Index tables = sizeof(ResizeScratch);
  const std::optional<PlaneGroups> groups = resize_groups(params, call);
  return std::max(BoundResize::workers(call.y.shape().elements(), call.threads) * tables,
                  groups ? groups->bytes(tables, call.threads) : 0);
}

/// The kernels are as for `BoundResize`.
inline void bind_resize(ResizeKernel general, ResizeKernel of_pixels, const ResizeParams& params,
                        const Call& call, Emit emit) {
  const Index scratch_bytes = resize_scratch_bytes(params, call);
  const std::optional<PlaneGroups> groups = resize_groups(params, call);
  const ConstImage x(call.x[0], call.layout);
  if (!groups || (x.channel_stride == x.size && x.channels >= lanes))
    return emit(Bound(BoundResize(general, of_pixels, params, call), scratch_bytes));
  const auto staged = [&](const AnyConstView& view) {
    return phantom(view.type(), groups->shape(image_extents(call.layout, view.shape())), view.quantization());
  };
  const AnyConstView inputs[] = {staged(call.x[0])};
  const BoundResize inner(general, of_pixels, params, {.x = inputs, .y = staged(call.y)});
  emit(Bound(BoundPlaneGroups<BoundResize>{.groups = *groups,
                                           .inner = inner,
                                           .inner_bytes = sizeof(ResizeScratch),
                                           .x = x,
                                           .y = {call.y, call.layout}},
             scratch_bytes, "plane groups"));
}

template <DataType D>
void bind_resize(const ResizeParams& params, const Call& call, Emit emit) {
  constexpr Storage s = storage_of(D);
  const bool blends = params.method == ResizeMethod::Bilinear;
  ResizeKernel of_pixels = nullptr;
  if constexpr (!in_steps(s)) of_pixels = blends ? blend_pixels<s> : nullptr;
  bind_resize(blends ? Resizer<s, true>::run : Resizer<s, false>::run, of_pixels, params, call, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

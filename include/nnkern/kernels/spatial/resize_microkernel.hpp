// Resizing in two passes. Each input row that is needed is first stretched to the output's width, as
// floats; each output row is then a blend of two of those. Values that are only selected move as bytes.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// An output lies `weight` of the way from input `first` to input `second`.
struct Sample1d {
  Index first;
  Index second;
  float weight;
};

/// A rectangle of outputs, for `depth` channels that travel together.
struct ResizeTile {
  const Sample1d* rows = nullptr;
  Index row_count = 0;
  const Sample1d* columns = nullptr;
  Index column_count = 0;
  Index depth = 0;
  // For single channels, the members of `columns` as arrays, which vectors can load:
  const std::int32_t* firsts = nullptr;
  const std::int32_t* seconds = nullptr;
  const float* weights = nullptr;
  /// If set, each vector of `firsts` and `seconds` counts from its entry here, and stays within
  /// `source_vectors` vectors.
  const std::int32_t* bases = nullptr;
  Index source_vectors = 0;
  /// For `pick_lanes128`: each 16 bytes of a row are picked from the 16 at their entry of `bases`.
  const Byte* picks = nullptr;
  float* decoded = nullptr;              ///< room for input rows as floats
  Byte* raw = nullptr;                   ///< room for stored values whose strides are awkward
  std::array<float*, 2> stretched = {};  ///< room for the two rows that are blended
  StorageParams input = {};
  StorageParams output = {};

  static constexpr Index capacity = 2048;  ///< values of a row: two such stay in the first-level cache
  /// Permuting more vectors than this would be slower than loading each lane by itself.
  static constexpr Index most_source_vectors = lanes > 4 ? lanes / 2 : 1;

  /// How many rows from `r` on, up to `most`, lie between the same inputs.
  Index alike(Index r, Index most) const {
    Index count = 1;
    while (count < most && r + count < row_count && rows[r + count].first == rows[r].first &&
           rows[r + count].second == rows[r].second) {
      ++count;
    }
    return count;
  }
};

/// `from` is the first pixel of the input, and `to` that of the tile.
using ResizeKernel = void (*)(const ResizeTile&, const ConstImage& x, const Byte* from, const Image& y,
                              Byte* to);

/// Resizes to the nearest input, for pixels whose channels are contiguous.
NNKERN_KERNEL inline void pick_pixels(const ResizeTile& tile, const ConstImage& x, const Byte* from,
                                      const Image& y, Byte* to) {
  const ResizeTile t = tile;
  const Index bytes = t.depth * x.size;
  const Index from_stride = x.pixel_stride;
  const Index to_stride = y.pixel_stride;
  with_unit<vector_bytes>(bytes, [&](auto unit) NNKERN_LAMBDA {
    using V = ByteVector<decltype(unit)::value>;
    for (Index r = 0; r < t.row_count; ++r) {
      const Byte* const row = from + t.rows[r].first * x.row_stride;
      Byte* const target = to + r * y.row_stride;
      if (r > 0 && to_stride == bytes && t.rows[r].first == t.rows[r - 1].first) {
        std::memcpy(target, target - y.row_stride, to_size(t.column_count * bytes));
        continue;
      }
      for (Index c = 0; c < t.column_count; ++c) {
        const Byte* const pixel = row + t.columns[c].first * from_stride;
        cover(bytes, unit, [&](Index at) NNKERN_LAMBDA {
          prefetch_output<sizeof(V)>(target + c * to_stride + at);
          store(target + c * to_stride + at, load<V>(pixel + at));
        });
      }
    }
  });
}

/// Resizes to the nearest input, for rows of small pixels without gaps.
NNKERN_KERNEL inline void pick_lanes128(const ResizeTile& tile, const ConstImage& x, const Byte* from,
                                        const Image& y, Byte* to) {
  const ResizeTile t = tile;
  const Index last = t.column_count * t.depth * x.size - move_bytes;
  const Index from_stride = x.row_stride;
  const Index to_stride = y.row_stride;
  for (const Sample1d *r = t.rows, *end = r + t.row_count; r < end; ++r) {
    const Byte* const row = from + r->first * from_stride;
    Byte* const target = to;
    if (r + 1 < end && r[1].first == r->first) ++r, to += to_stride;  // the next row is the same
    const std::int32_t* base = t.bases;
    const Byte* picks = t.picks;
    const auto step = [&](Index at) NNKERN_LAMBDA {
      const auto sources = gather_lanes128<move_bytes>([&](Index i) NNKERN_LAMBDA { return row + base[i]; });
      const MoveVector picked = pick_bytes(sources, load<MoveVector>(picks));
      prefetch_output<move_bytes>(to + at);
      store(target + at, picked);
      store(to + at, picked);
    };
    for (Index at = 0; at < last; at += move_bytes, base += move_bytes / 16, picks += move_bytes) step(at);
    step(last);
    to += to_stride;
  }
}

/// The kernels blend as `a + (b - a) * weight`, which keeps a flat image flat to the last bit. But that makes
/// NaN of an infinite a, and overflows between huge values of either sign. So they show this class each `b -
/// a`, and if one was not finite, it blends the outputs that are not finite again.
class BlendRepair {
 public:
  NNKERN_INLINE void see(const ShortBlock& rise) {
    unroll<short_block_vectors / 2>(
        [&](int i) NNKERN_LAMBDA { seen_[i] = multiply_add(rise[2 * i], rise[2 * i + 1], seen_[i]); });
  }

  NNKERN_INLINE void settle(const ResizeTile& t, const ConstImage& x, const Byte* from, const Image& y,
                            Byte* to) const {
    if (any_not_finite(seen_[0] + seen_[1])) blend_again(t, x, from, y, to);
  }

 private:
  [[gnu::noinline]] static void blend_again(const ResizeTile& t, const ConstImage& x, const Byte* from,
                                            const Image& y, Byte* to) {
    const auto blend = [](double a, double b, double weight) {
      return std::isfinite(a + b) ? a + (b - a) * weight : a + b;
    };
    for (Index r = 0; r < t.row_count; ++r) {
      for (Index c = 0; c < t.column_count; ++c) {
        for (Index channel = 0; channel < t.depth; ++channel) {
          Byte* const output = to + r * y.row_stride + c * y.pixel_stride + channel * y.channel_stride;
          if (std::isfinite(load_float(output, y.size))) continue;
          const auto across = [&](Index row) {
            const Byte* const line = from + row * x.row_stride + channel * x.channel_stride;
            const Sample1d& column = t.columns[c];
            return blend(load_float(line + column.first * x.pixel_stride, x.size),
                         load_float(line + column.second * x.pixel_stride, x.size), column.weight);
          };
          const auto value =
              static_cast<float>(blend(across(t.rows[r].first), across(t.rows[r].second), t.rows[r].weight));
          y.size == 2 ? store(output, Half(value)) : store(output, value);
        }
      }
    }
  }

  F32 seen_[2] = {F32(1), F32(1)};  // from zero, tiny products would be slow subnormals
};

/// Resizes bilinearly, for floats in pixels of at least a short block of contiguous channels. It needs no
/// stretched rows, so its stores never pause.
template <Storage S>
NNKERN_KERNEL void blend_pixels(const ResizeTile& tile, const ConstImage& x, const Byte* from, const Image& y,
                                Byte* to) {
  const ResizeTile t = tile;
  const Reader<S> read;
  const Writer<S> write;
  BlendRepair repair;
  const Index row_stride = y.row_stride;
  for (Index r = 0, count = 0; r < t.row_count; r += count) {
    const Sample1d* const rows = t.rows + r;
    count = t.alike(r, 4);
    const Byte* const upper = from + rows->first * x.row_stride;
    const Index down = (rows->second - rows->first) * x.row_stride;
    for (Index c = 0; c < t.column_count; ++c) {
      const Byte* const left = upper + t.columns[c].first * x.pixel_stride;
      const Byte* const right = upper + t.columns[c].second * x.pixel_stride;
      Byte* const pixel = to + r * row_stride + c * y.pixel_stride;
      const F32 across(t.columns[c].weight);
      cover(t.depth * size_of(S), short_block * size_of(S), [&](Index at) NNKERN_LAMBDA {
        const auto blend = [&](Index offset, int i) NNKERN_LAMBDA {
          const F32 a = no_contract(read(left + offset, i));
          return multiply_add(read(right + offset, i) - a, across, a);
        };
        const ShortBlock top = make_short_block([&](int i) NNKERN_LAMBDA { return blend(at, i); });
        const ShortBlock rise =
            make_short_block([&](int i) NNKERN_LAMBDA { return blend(at + down, i) - top[i]; });
        repair.see(rise);
        Byte* target = pixel + at;
        for (Index k = 0; k < count; ++k, target += row_stride) {
          prefetch_output<short_block * size_of(S)>(target);
          write(target, make_short_block([&](int i) NNKERN_LAMBDA {
                  return multiply_add(rise[i], F32(rows[k].weight), top[i]);
                }));
        }
      });
    }
  }
  repair.settle(tile, x, from, y, to);
}

/// Resizes in the two passes, for any type and strides: bilinearly if it `Blends`, and else to the nearest
/// input.
template <Storage S, bool Blends>
class Resizer {
 public:
  NNKERN_KERNEL static void run(const ResizeTile& t, const ConstImage& x, const Byte* from, const Image& y,
                                Byte* to) {
    constexpr int n = short_block_vectors;
    Resizer inputs(t, x, from);
    const Writer<S> write(t.output);
    const Index length = t.column_count * t.depth;
    const bool dense = y.pixel_stride == t.depth * y.size && (t.depth == 1 || y.channel_stride == y.size);
    const bool direct = dense && length >= short_block;
    const Index row_stride = y.row_stride;
    // Up to this ratio of scales, results stay in the range of `round_to_int`, and narrowing saturates them.
    const bool modest = inputs.ratio_ <= 32;
    const I16 zero = splat<I16>(t.output.zero);
    const I32 wide_zero = splat<I32>(t.output.zero - t.output.flip);
    const U8 flip = splat<U8>(t.output.flip);
    float* upper = t.stretched[0];
    float* lower = t.stretched[1];
    std::array<Index, 2> held{-1, -1};
    constexpr bool watched = Blends && !in_steps(S);
    [[maybe_unused]] BlendRepair repair;
    [[maybe_unused]] Byte* const corner = to;
    for (Index r = 0, count = 0; r < t.row_count; r += count, to += count * row_stride) {
      const Sample1d* const rows = t.rows + r;
      // Steps are slow to compute, so their rows share it. Floats wait for memory, which likes one stream.
      count = in_steps(S) && direct ? t.alike(r, 4) : 1;
      if (rows->first == held[1]) {
        std::swap(upper, lower);
        std::swap(held[0], held[1]);
      }
      if (rows->first != held[0]) inputs.stretch(held[0] = rows->first, upper);
      const bool two = rows->second != rows->first;
      if (two && rows->second != held[1]) inputs.stretch(held[1] = rows->second, lower);
      const float* const other = two ? lower : upper;
      Byte* const first = direct ? to : t.raw;
      cover(std::max(length, short_block), short_block, [&](Index at) NNKERN_LAMBDA {
        const ShortBlock a =
            make_short_block([&](int i) NNKERN_LAMBDA { return load<F32>(upper + at + i * lanes); });
        const ShortBlock rise =
            make_short_block([&](int i) NNKERN_LAMBDA { return load<F32>(other + at + i * lanes) - a[i]; });
        if constexpr (watched) repair.see(rise);
        Byte* target = first + at * size_of(S);
        for (Index k = 0; k < count; ++k, target += row_stride) {
          prefetch_output<short_block * size_of(S)>(target);
          const F32 weight(rows[k].weight);
          const ShortBlock v = make_short_block(
              [&](int i) NNKERN_LAMBDA { return Blends ? times_plus<S>(rise[i], weight, a[i]) : a[i]; });
          const auto steps = [&](int i) NNKERN_LAMBDA { return round_to_int(v[i]); };
          if (!in_steps(S) || !modest) {
            write(target, v);
          } else if (S == Storage::Quant8) {
            store_block_bytes<n>(target,
                                 narrow_to_u8(steps(0), steps(1), steps(n - 2), steps(n - 1), zero) ^ flip);
          } else {
            unroll<n / 2>([&](int i) NNKERN_LAMBDA {
              store(target + i * vector_bytes,
                    narrow_to_i16(steps(2 * i) + wide_zero, steps(2 * i + 1) + wide_zero));
            });
          }
        }
      });
      if (dense) {
        if (!direct) copy_bytes(to, t.raw, length * size_of(S));
        continue;
      }
      copy_grid({to, y.pixel_stride, y.channel_stride}, {t.raw, t.depth * y.size, y.size}, t.column_count,
                t.depth, y.size);
    }
    if constexpr (watched) repair.settle(t, x, from, y, corner);
  }

 private:
  Resizer(const ResizeTile& t, const ConstImage& x, const Byte* from)
      : t_(t), x_(x), from_(from), ratio_(factor(std::min(t.input.scale / t.output.scale, 0x1p100))) {}

  /// Resizes one input row to the tile's width, as floats in the output's steps.
  NNKERN_KERNEL void stretch(Index row, float* to) {
    const Index depth = t_.depth;
    const Index count = t_.column_count;
    const Sample1d* const columns = t_.columns;
    const F32 ratio(ratio_);
    const auto blend = [&](F32 a, F32 b, F32 weight) NNKERN_LAMBDA {
      return scaled<S>(Blends ? times_plus<S>(b - a, weight, a) : a, ratio);
    };
    if (depth >= lanes) {
      const Reader<S> read(t_.input);
      const Byte* const from = from_ + row * x_.row_stride;
      const Index stride = x_.pixel_stride;
      for (Index c = 0; c < count; ++c, to += depth) {
        const Byte* a = from + columns[c].first * stride;
        const Byte* b = from + columns[c].second * stride;
        const F32 weight(columns[c].weight);
        const auto step = [&](Index at) NNKERN_LAMBDA {
          store(to + at, blend(read(a + at * size_of(S)), read(b + at * size_of(S)), weight));
        };
        Index done = 0;
        for (; done + short_block <= depth; done += short_block)
          unroll<short_block_vectors>([&](int i) NNKERN_LAMBDA { step(done + i * lanes); });
        for (; done < depth; done += lanes) step(std::min(done, depth - lanes));
      }
      return;
    }
    const float* const values = decoded(row);
    if (depth > 1) {  // each pixel spills into the next, which is written later
      const Index origin = columns[0].first;
      for (Index c = 0; c < count; ++c, to += depth) {
        store(to, blend(load<F32>(values + (columns[c].first - origin) * depth),
                        load<F32>(values + (columns[c].second - origin) * depth), F32(columns[c].weight)));
      }
      return;
    }
    const auto list = [&](const auto& fetch) NNKERN_LAMBDA {
      const std::int32_t* const firsts = t_.firsts;
      const std::int32_t* const seconds = t_.seconds;
      const float* const weights = t_.weights;
      for (Index at = 0, vector = 0; at < count; at += lanes, ++vector) {
        const F32 a = fetch(load<I32>(firsts + at), vector);
        const F32 b = Blends ? fetch(load<I32>(seconds + at), vector) : a;
        store(to + at, blend(a, b, load<F32>(weights + at)));
      }
    };
    const std::int32_t* const bases = t_.bases;
    if (bases == nullptr) return list([&](I32 index, Index) NNKERN_LAMBDA { return gather(values, index); });
    const Index end = t_.source_vectors * lanes;
    if (end == lanes)
      return list([&](I32 index, Index at) NNKERN_LAMBDA { return gather_near(values + bases[at], index); });
    list([&](I32 index, Index vector) NNKERN_LAMBDA {
      const float* const from = values + bases[vector];
      const I32 lane = index & (int{lanes} - 1);
      F32 picked = gather_near(from, lane);
      for (std::int32_t at = lanes; at < end; at += int{lanes})
        picked = select(index >= at, gather_near(from + at, lane), picked);
      return picked;
    });
  }

  /// The part of an input row that the tile needs, as floats. Rows are asked for in order.
  NNKERN_INLINE const float* decoded(Index row) {
    const Index pixels = t_.columns[t_.column_count - 1].second + 1 - t_.columns[0].first;
    if (row >= decoded_.end) decode(row, pixels);
    return t_.decoded + (row - decoded_.begin) * pixels * t_.depth;
  }

  /// Fills `t_.decoded` from `row` on. It takes the rows that follow as well, unless most are skipped.
  [[gnu::noinline]] void decode(Index row, Index pixels) {
    const Index length = pixels * t_.depth;
    const Index end = t_.rows[t_.row_count - 1].second + 1;
    const bool skips = end - t_.rows[0].first > (Blends ? 2 : 1) * t_.row_count + 1;
    decoded_ = {row, std::min(end, row + (skips ? 1 : std::max<Index>(ResizeTile::capacity / length, 1)))};
    Rows rows{.to = reinterpret_cast<Byte*>(t_.decoded),
              .to_stride = length * 4,
              .from = from_ + row * x_.row_stride + t_.columns[0].first * x_.pixel_stride,
              .from_stride = x_.row_stride,
              .count = decoded_.count(),
              .length = length};
    if (x_.pixel_stride != t_.depth * x_.size || (t_.depth > 1 && x_.channel_stride != x_.size)) {
      LoopNest<2> nest;
      nest.wrap(t_.depth, {x_.size, x_.channel_stride});
      nest.wrap(pixels, {t_.depth * x_.size, x_.pixel_stride});
      nest.wrap(rows.count, {length * x_.size, x_.row_stride});
      copy_nest(t_.raw, rows.from, nest, x_.size);
      rows.from = t_.raw;
      rows.from_stride = length * x_.size;
    }
    std::fill_n(t_.decoded + rows.count * length, ResizeTile::most_source_vectors * lanes, 0.0F);
    decode_rows<S>(rows, t_.input);
  }

  const ResizeTile& t_;
  const ConstImage& x_;
  const Byte* from_;
  float ratio_;
  Interval decoded_{0, 0};
};

}  // namespace nnkern::detail::inline NNKERN_ISA

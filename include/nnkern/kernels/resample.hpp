// Resizing in two passes. Each input row that is needed is first stretched to the output's width, as
// floats; each output row is then a blend of two of those.
#pragma once

#include "nnkern/kernels/window.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// An output lies `weight` of the way from input `first` to input `second`.
struct Sample1d {
  Index first;
  Index second;
  float weight;
};

/// Output i lies at `(i * step + start) / divisor`, limited to the input.
struct ResampleAxis {
  Index step;
  Index start;
  Index divisor;
  Index size;  ///< of the input
  bool blends;

  Sample1d at(Index output) const {
    const Index position = std::clamp(output * step + start, Index{0}, (size - 1) * divisor);
    const Index first = position / divisor;
    const Index rest = blends ? position - first * divisor : 0;
    return {first, rest > 0 ? first + 1 : first,
            static_cast<float>(static_cast<double>(rest) / static_cast<double>(divisor))};
  }
};

/// A rectangle of outputs, for `depth` channels that travel together.
struct ResampleTile {
  const Sample1d* rows = nullptr;
  Index row_count = 0;
  const Sample1d* columns = nullptr;
  Index column_count = 0;
  Index depth = 0;
  // For pixels that do not fill a vector, an entry for each value of an output row:
  const std::int32_t* firsts = nullptr;
  const std::int32_t* seconds = nullptr;
  const float* weights = nullptr;
  bool near = false;  ///< each vector's sources lie within a vector from its first pixel
  float* decoded = nullptr;
  Byte* raw = nullptr;
  std::array<float*, 2> stretched = {};
  Format input = {};
  Format output = {};
};

template <Storage S, bool Blends>
struct Resampler {
  NNKERN_INLINE static F32 blend(F32 a, F32 b, F32 weight) {
    return Blends ? times_plus<S>(b - a, weight, a) : a;
  }

  /// `from` is the first pixel of an input row.
  NNKERN_KERNEL static void stretch(const ResampleTile& t, const ConstImage& x, const Byte* from, float* to,
                                    float ratio) {
    const Index depth = t.depth;
    if (t.firsts == nullptr) {
      const Reader<S> read(t.input);
      for (Index c = 0; c < t.column_count; ++c, to += depth) {
        const Byte* a = from + t.columns[c].first * x.pixel_stride;
        const Byte* b = from + t.columns[c].second * x.pixel_stride;
        const F32 weight(t.columns[c].weight);
        cover(depth, lanes, [&](Index at) NNKERN_LAMBDA {
          store(to + at,
                scaled<S>(blend(read(a + at * size_of(S)), read(b + at * size_of(S)), weight), F32(ratio)));
        });
      }
      return;
    }
    const Index pixels = t.columns[t.column_count - 1].second + 1 - t.columns[0].first;
    from += t.columns[0].first * x.pixel_stride;
    if (x.pixel_stride != depth * x.size || (depth > 1 && x.channel_stride != x.size)) {
      copy_grid({t.raw, depth * x.size, x.size}, {from, x.pixel_stride, x.channel_stride}, pixels, depth,
                x.size);
      from = t.raw;
    }
    decode_rows<S>({reinterpret_cast<Byte*>(t.decoded), 0, from, 0, 1, pixels * depth}, t.input);
    const auto list = [&](const auto& fetch) NNKERN_LAMBDA {
      const std::int32_t* const firsts = t.firsts;
      const std::int32_t* const seconds = t.seconds;
      const float* const weights = t.weights;
      for (Index at = 0, end = t.column_count * depth; at < end; at += lanes) {
        const F32 a = fetch(load<I32>(firsts + at), firsts[at]);
        const F32 b = Blends ? fetch(load<I32>(seconds + at), firsts[at]) : a;
        store(to + at, scaled<S>(blend(a, b, load<F32>(weights + at)), F32(ratio)));
      }
    };
    const float* const values = t.decoded;
    if (!t.near) return list([&](I32 index, std::int32_t) NNKERN_LAMBDA { return gather(values, index); });
    list([&](I32 index, std::int32_t base)
             NNKERN_LAMBDA { return gather_near(values + base, index - base); });
  }

  /// `from` is the first pixel of the input, and `to` that of the tile.
  NNKERN_KERNEL static void run(const ResampleTile& t, const ConstImage& x, const Byte* from, const Image& y,
                                Byte* to) {
    const Writer<S> write(t.output);
    const float ratio = factor(std::min(t.input.scale / t.output.scale, 0x1p100));
    const Index length = t.column_count * t.depth;
    const bool direct =
        length >= block && y.pixel_stride == t.depth * y.size && (t.depth == 1 || y.channel_stride == y.size);
    const Index row_stride = y.row_stride;
    float* upper = t.stretched[0];
    float* lower = t.stretched[1];
    std::array<Index, 2> held{-1, -1};
    for (Index r = 0; r < t.row_count; ++r, to += row_stride) {
      const Sample1d row = t.rows[r];
      if (!Blends && direct && row.first == held[0]) {
        copy_bytes(to, to - row_stride, length * size_of(S));
        continue;
      }
      if (row.first == held[1]) {
        std::swap(upper, lower);
        std::swap(held[0], held[1]);
      }
      if (row.first != held[0]) stretch(t, x, from + (held[0] = row.first) * x.row_stride, upper, ratio);
      const bool two = row.second != row.first;
      if (two && row.second != held[1])
        stretch(t, x, from + (held[1] = row.second) * x.row_stride, lower, ratio);
      const float* const other = two ? lower : upper;
      Byte* const target = direct ? to : t.raw;
      cover(std::max(length, block), block, [&](Index at) NNKERN_LAMBDA {
        write(target + at * size_of(S), make_block([&](int i) NNKERN_LAMBDA {
                return blend(load<F32>(upper + at + i * lanes), load<F32>(other + at + i * lanes),
                             F32(row.weight));
              }));
      });
      if (direct) continue;
      copy_grid({to, y.pixel_stride, y.channel_stride}, {t.raw, t.depth * y.size, y.size}, t.column_count,
                t.depth, y.size);
    }
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

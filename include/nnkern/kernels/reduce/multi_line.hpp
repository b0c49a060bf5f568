// Reduces a block of lines at once, straight from memory, where either the lines themselves (rows) or the
// values that lie side by side (columns) are contiguous.
//
// A reducer has a `Vector` of `unit` values, `read(from, position, slot)`, `combine` for two or three, and
// `floats` to widen one. The slot is the number of a row, or of a vector of columns.
#pragma once

#include "nnkern/kernels/reduce/line.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

enum class Reduction : std::uint8_t { Sum, Squares, Max, Min };

constexpr bool is_sum(Reduction r) { return r == Reduction::Sum || r == Reduction::Squares; }

template <Storage S, Reduction R>
class FloatReducer {
 public:
  using Vector = F32;
  static constexpr Index unit = lanes;
  static constexpr Index size = size_of(S);
  static constexpr Reduction reduction = R;

  NNKERN_INLINE explicit FloatReducer(const StorageParams& format = {}) : read_(format) {}

  NNKERN_INLINE F32 read(const Byte* from, Index /*position*/, Index /*slot*/) const {
    const F32 x = read_(from);
    return R == Reduction::Squares ? x * x : x;
  }

  /// NaN wins. Steps have none, which saves the test.
  template <class... Rest>
  NNKERN_INLINE static F32 combine(F32 a, Rest... rest) {
    if constexpr (is_sum(R)) {
      return a + (... + rest);
    } else if constexpr (in_steps(S)) {
      return ((a = R == Reduction::Max ? at_least(a, rest) : at_most(a, rest)), ...);
    } else {
      return R == Reduction::Max ? maximum(a, rest...) : minimum(a, rest...);
    }
  }

  NNKERN_INLINE static F32 masked(F32 x, U8 mask) { return from_bits(to_bits(x) & cast<I32>(mask)); }
  NNKERN_INLINE static F32 floats(F32 x, int /*part*/) { return x; }
  NNKERN_INLINE static F32 row_floats(F32 x) { return x; }
  NNKERN_INLINE static F32 finish(F32 x, Index /*count*/) { return x; }

 private:
  Reader<S> read_;
};

/// Keeps stored integers in 16 bits, made unsigned.
template <Storage S, Reduction R>
class ShortReducer {
 public:
  using Vector = U16;
  static constexpr Index unit = 2 * lanes;
  static constexpr Index size = size_of(S);
  static constexpr Reduction reduction = R;

  NNKERN_INLINE explicit ShortReducer(const StorageParams& format)
      : flip_(splat<U16>(format.flip)), zero_(format.zero) {}

  NNKERN_INLINE U16 read(const Byte* from, Index /*position*/, Index /*slot*/) const {
    return (S == Storage::Quant8 ? cast<U16>(load_u8_as_i16(from)) : load<U16>(from)) ^ flip_;
  }

  template <class V, class... Rest>
  NNKERN_INLINE static V combine(V a, Rest... rest) {
    return ((a = is_sum(R) ? a + rest : R == Reduction::Max ? larger(a, rest) : smaller(a, rest)), ...);
  }

  NNKERN_INLINE static U16 masked(U16 x, U8 mask) { return x & cast<U16>(mask); }
  NNKERN_INLINE static F32 floats(U16 x, int part) { return to_float(widened_half(x, part)); }
  NNKERN_INLINE static F32 row_floats(U16 x) {
    if constexpr (is_sum(R)) return to_float(dot_pairs(cast<I16>(x), splat<I16>(1)));
    return to_float(cast<I32>(combine(x, cast<U16>(cast<U32>(x) << 16))) >> 16 & 0xFFFF);
  }
  NNKERN_INLINE F32 finish(F32 x, Index count) const {
    return x - F32(static_cast<float>((is_sum(R) ? count : 1) * zero_));
  }

 private:
  U16 flip_;
  std::int32_t zero_;
};

template <Storage S, Reduction R>
using Reducer = std::conditional_t<(S == Storage::Quant8 && R != Reduction::Squares) ||
                                       (S == Storage::Quant16 && !is_sum(R)),
                                   ShortReducer<S, R>, FloatReducer<S, R>>;

enum class Grouping : std::uint8_t { Neither, Rows, Columns };

/// Says how reducers of `unit` values can walk `lines`, and cuts it into groups for that.
inline Grouping group_lines(Lines& lines, Index unit) {
  if (lines.runs.rank() > 0) return Grouping::Neither;
  if (!lines.along && lines.lines.stride[0] == lines.size && lines.lines.extent >= unit)
    return Grouping::Columns;
  // A few long lines are better shared among threads one by one.
  const Index enough = lines.length > 4096 ? 8 * block : lanes;
  if (lines.run.stride[0] != lines.size || lines.length < unit || lines.lines.extent < enough)
    return Grouping::Neither;
  lines.along = false;
  lines.groups = ceil_div(lines.lines.extent, block);
  return Grouping::Rows;
}

template <bool AreRows, Index Unit>
class LineGroup {
 public:
  static constexpr Index widest_band = AreRows ? 1 : 32;

  NNKERN_INLINE LineGroup(const Lines& lines, Index index)
      : lines_(lines),
        group_(index % lines.groups),
        grid_(index / lines.groups),
        base_(lines.outer.offsets(grid_)) {}

  /// Moves to the first group, and then to each next one.
  NNKERN_INLINE void next() {
    if (group_ == lines_.groups) [[unlikely]] {
      group_ = 0;
      base_ = lines_.outer.offsets(++grid_);
    }
    const Index first = block * group_++;
    width_ = std::min(block, lines_.lines.extent - first);
    x_ = lines_.x + base_[0] + first * lines_.lines.stride[0];
    y_ = lines_.y + base_[1] + first * lines_.lines.stride[1];
  }

  /// Combines the positions from `begin` to `end` of each line.
  template <class R>
  NNKERN_INLINE Block reduce(const R& reducer, Index begin, Index end) const {
    const Block all = AreRows ? rows(reducer, begin, end) : columns(reducer, begin, end);
    return make_block([&](int i) NNKERN_LAMBDA { return reducer.finish(all[i], end - begin); });
  }

  /// How many groups, from this one on and at most `most`, to reduce together.
  NNKERN_INLINE Index band(Index most) const {
    return is_banded() ? std::min({most, widest_band, lines_.lines.extent / block - (group_ - 1)}) : 1;
  }

  /// As `reduce` for each group of a band.
  template <class R>
  NNKERN_INLINE void reduce_band(const R& reducer, Index begin, Index end, Index groups,
                                 Block* results) const {
    if (!is_banded()) return results->assign(reduce(reducer, begin, end));
    constexpr int count = block / R::unit;
    const Index step = lines_.run.stride[0];
    typename R::Vector v[widest_band * count];
    // Takes in the `N` positions from `at` on, in pairs if there are several.
    const auto pass = [&]<int N>(std::integral_constant<int, N>, Index at, bool first) NNKERN_LAMBDA {
      const Byte* start = x_ + at * step;
      for (auto* value = v; value != v + groups * count; value += count, start += block * R::size) {
        typename R::Vector joined[count];
        const Byte* from = start;
        unroll<(N + 1) / 2>([&](int pair) NNKERN_LAMBDA {
          from = in_register(pair == 0 ? from : from + 2 * step);
          unroll<count>([&](int i) NNKERN_LAMBDA {
            const auto read = [&](Index k) NNKERN_LAMBDA {
              return reducer.read(from + k * step + i * R::unit * R::size, at + 2 * pair + k, i);
            };
            if constexpr (N == 1) {
              joined[i] = first ? read(0) : R::combine(value[i], read(0));
            } else {
              joined[i] = R::combine(pair == 0 ? value[i] : joined[i], read(0), read(1));
            }
          });
        });
        unroll<count>([&](int i) NNKERN_LAMBDA { value[i] = joined[i]; });
      }
    };
    pass(std::integral_constant<int, 1>{}, begin, true);
    Index next = begin + 1;
    for (; next + 8 <= end; next += 8) pass(std::integral_constant<int, 8>{}, next, false);
    for (; next + 2 <= end; next += 2) pass(std::integral_constant<int, 2>{}, next, false);
    if (next < end) pass(std::integral_constant<int, 1>{}, next, false);
    constexpr int parts = block_vectors / count;
    for (Index k = 0; k < groups; ++k) {
      results[k].assign(make_block([&](int i) NNKERN_LAMBDA {
        return reducer.finish(R::floats(v[k * count + i / parts], i % parts), end - begin);
      }));
    }
  }

  /// `make(to)` stores a block of results of `Size` bytes.
  template <Index Size, class F>
  NNKERN_INLINE void put(const F& make) const {
    const Index stride = lines_.lines.stride[1];
    const bool direct = width_ == block && stride == Size;
    Byte stored[block * Size];
    make(direct ? y_ : stored);
    if (direct) return;
    const Index whole = AreRows ? width_ : width_ / Unit * Unit;
    for (Index k = 0; k < width_; ++k) {
      std::memcpy(y_ + k * stride, stored + (k < whole ? k : k + Unit - width_ % Unit) * Size, Size);
    }
  }

 private:
  /// Positions that lie far apart fall into a few cache sets, whereas a band of groups is read in long runs.
  NNKERN_INLINE bool is_banded() const {
    return !AreRows && width_ == block && lines_.lines.extent >= 4 * block && lines_.length > 8 &&
           std::abs(lines_.run.stride[0]) >= 1024;
  }

  template <class R>
  NNKERN_INLINE Block columns(const R& reducer, Index begin, Index end) const {
    constexpr int count = block / R::unit;
    const Index step = lines_.run.stride[0];
    const Byte* from = x_ + begin * step;
    // Positions that lie pages apart are more streams than a CPU follows by itself.
    if (std::abs(step) >= 16384 && group_ + 4 < lines_.groups) {
      for (Index at = 0; at < end - begin && at < piece_blocks; ++at) {
        for (Index line = 0; line < block * R::size; line += 64)
          __builtin_prefetch(from + at * step + 4 * block * R::size + line);
      }
    }
    Index offsets[count];
    typename R::Vector v[count];
    unroll<count>([&](int i) NNKERN_LAMBDA {
      // A unit that would pass the last line steps back.
      offsets[i] = (std::min(i * R::unit / Unit * Unit, width_ - Unit) + i * R::unit % Unit) * R::size;
      v[i] = reducer.read(from + offsets[i], begin, i);
    });
    for (from += step, ++begin; begin + 1 < end; begin += 2, from += 2 * step) {
      unroll<count>([&](int i) NNKERN_LAMBDA {
        v[i] = R::combine(v[i], reducer.read(from + offsets[i], begin, i),
                          reducer.read(from + step + offsets[i], begin + 1, i));
      });
    }
    if (begin < end) {
      unroll<count>(
          [&](int i) NNKERN_LAMBDA { v[i] = R::combine(v[i], reducer.read(from + offsets[i], begin, i)); });
    }
    constexpr int parts = block_vectors / count;
    return make_block([&](int i) NNKERN_LAMBDA { return R::floats(v[i / parts], i % parts); });
  }

  template <class R>
  NNKERN_INLINE Block rows(const R& reducer, Index begin, Index end) const {
    const Index last = end - R::unit;  // this unit steps back, and a sum drops what it has seen
    const U8 fresh = last_bytes(((end - begin - 1) % R::unit + 1) * (vector_bytes / R::unit));
    const Index stride = lines_.lines.stride[0];
    Block results = make_block(F32(0));
    for (Index first = 0; first < width_; first += lanes) {
      const Byte* from[lanes];
      typename R::Vector v[lanes];
      unroll<lanes>([&](int i) NNKERN_LAMBDA {
        from[i] = i == 0 ? x_ + first * stride : from[i - 1] + (first + i < width_ ? stride : 0);
        v[i] = reducer.read(from[i] + last * R::size, last, first + i);
        if constexpr (is_sum(R::reduction)) v[i] = R::masked(v[i], fresh);
      });
      for (Index at = begin; at < last; at += R::unit) {
        const Index offset = in_register(at * R::size);
        unroll<lanes>([&](int i) NNKERN_LAMBDA {
          v[i] = R::combine(v[i], reducer.read(from[i] + offset, at, first + i));
        });
      }
      F32 floats[lanes];
      unroll<lanes>([&](int i) NNKERN_LAMBDA { floats[i] = R::row_floats(v[i]); });
      using Floats = std::conditional_t<std::is_same_v<typename R::Vector, F32>, R,
                                        FloatReducer<Storage::Quant8, R::reduction>>;
      results.v[first / lanes] =
          across_each(floats, [](F32 a, F32 b) NNKERN_LAMBDA { return Floats::combine(a, b); });
    }
    return results;
  }

  const Lines& lines_;
  Index group_;
  Index grid_;
  LoopNest<2>::Offsets base_;
  Index width_ = 0;
  const Byte* x_ = nullptr;
  Byte* y_ = nullptr;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Reduces a block of lines at once, straight from memory, where either the lines themselves (rows) or the
// values that lie side by side (columns) are contiguous.
#pragma once

#include "nnkern/kernels/reduce/line.hpp"
#include "nnkern/kernels/reduce/reducers.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

enum class Grouping : std::uint8_t { Neither, Rows, Columns };

/// Says how reducers of `unit` values can walk `lines`, and cuts it into groups for that.
inline Grouping group_lines(Lines& lines, Index unit) {
  if (lines.runs.rank() > 0) return Grouping::Neither;
  const Index shortest = masks_tails ? unit / 2 : unit;
  if (!lines.along && lines.lines.stride[0] == lines.size && lines.lines.extent >= shortest)
    return Grouping::Columns;
  // A few long lines are better shared among threads one by one.
  const Index enough = lines.length > 4096 ? 8 * short_block : short_block / 4;
  if (lines.run.stride[0] != lines.size || lines.length < shortest || lines.lines.extent < enough)
    return Grouping::Neither;
  lines.along = false;
  lines.groups = ceil_div(lines.lines.extent, block);
  return Grouping::Rows;
}

/// Walks the groups of `block` lines, and reduces them. `Unit` is the largest `unit` among the reducers.
template <bool AreRows, Index Unit>
class LineGroup {
 public:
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
    const Block all = [&]() NNKERN_LAMBDA {
      if constexpr (AreRows) {
        return rows(reducer, begin, end);
      } else {
        return columns(reducer, begin, end);
      }
    }();
    return make_block([&](int i) NNKERN_LAMBDA { return reducer.finish(all[i], end - begin); });
  }

  /// Writes one result of `Size` bytes for each line of the group. `make(to)` stores a whole block of them.
  template <Index Size, class F>
  NNKERN_INLINE void put(const F& make) const {
    const Index stride = lines_.lines.stride[1];
    const bool direct = width_ == block && stride == Size;
    Byte stored[block * Size];
    make(direct ? y_ : stored);
    if (direct) return;
    const Index whole = AreRows || is_narrow() ? width_ : width_ / Unit * Unit;
    for (Index k = 0; k < width_; ++k) {
      std::memcpy(y_ + k * stride, stored + (k < whole ? k : k + Unit - width_ % Unit) * Size, Size);
    }
  }

 private:
  /// Whether the group's columns fit into half a block, and are loaded under a mask.
  NNKERN_INLINE bool is_narrow() const { return masks_tails && width_ <= block / 2; }

  /// As `reducer.read`, for values of which only `part` may be loaded. The others are neutral.
  template <class R>
  NNKERN_INLINE static auto read_part(const R& reducer, const Byte* from, FirstBytes part, Index position,
                                      Index slot) {
    const auto values = part.load(from, Vector<Unsigned<R::size>, R::unit * R::size>{} + reducer.neutral);
    return reducer.read(reinterpret_cast<const Byte*>(&values), position, slot);
  }

  template <class R>
  NNKERN_INLINE Block columns(const R& reducer, Index begin, Index end) const {
    constexpr int count = block / R::unit;
    const Index step = lines_.run.stride[0];
    if constexpr (masks_tails) {
      if (is_narrow()) {
        const FirstBytes parts[] = {FirstBytes(width_ * R::size), FirstBytes((width_ - R::unit) * R::size)};
        return combine_columns<R, count / 2>(
            begin, end, [&](const Byte* from, Index at, int i) NNKERN_LAMBDA {
              return read_part(reducer, from + i * R::unit * R::size, parts[i], at, i);
            });
      }
    }
    // Positions that lie pages apart are more streams than a CPU follows by itself.
    if (std::abs(step) >= 16384 && group_ + 4 < lines_.groups) {
      for (Index at = 0; at < end - begin && at < piece_blocks; ++at) {
        for (Index line = 0; line < block * R::size; line += 64)
          __builtin_prefetch(x_ + (begin + at) * step + 4 * block * R::size + line);
      }
    }
    Index offsets[count];
    unroll<count>([&](int i) NNKERN_LAMBDA {
      // A unit that would pass the last line steps back.
      offsets[i] = (std::min(i * R::unit / Unit * Unit, width_ - Unit) + i * R::unit % Unit) * R::size;
    });
    return combine_columns<R, count>(begin, end, [&](const Byte* from, Index at, int i) NNKERN_LAMBDA {
      return reducer.read(from + offsets[i], at, i);
    });
  }

  /// Combines `read(start of a position, position, i)` over the positions, for `Count` vectors of columns.
  template <class R, int Count, class Read>
  NNKERN_INLINE Block combine_columns(Index begin, Index end, const Read& read) const {
    const Index step = lines_.run.stride[0];
    const Byte* from = x_ + begin * step;
    typename R::Vector v[Count];
    unroll<Count>([&](int i) NNKERN_LAMBDA { v[i] = read(from, begin, i); });
    for (from += step, ++begin; begin + 1 < end; begin += 2, from += 2 * step) {
      unroll<Count>([&](int i) NNKERN_LAMBDA {
        v[i] = R::combine(v[i], read(from, begin, i), read(from + step, begin + 1, i));
      });
    }
    if (begin < end)
      unroll<Count>([&](int i) NNKERN_LAMBDA { v[i] = R::combine(v[i], read(from, begin, i)); });
    constexpr int parts = R::unit / lanes;
    return make_block([&](int i) NNKERN_LAMBDA { return R::floats(v[i / parts % Count], i % parts); });
  }

  /// The rows that are read side by side. The addresses of more would not fit into the registers.
  static constexpr int row_streams = std::min<int>(lanes, 8);

  template <class R>
  NNKERN_INLINE Block rows(const R& reducer, Index begin, Index end) const {
    Block results = make_block(F32(0));
    for (Index first = 0; first < width_; first += lanes) {
      typename R::Vector v[lanes];
      unroll<lanes / row_streams>([&](int k) NNKERN_LAMBDA {
        combine_rows(reducer, begin, end, first + k * row_streams, v + k * row_streams);
      });
      results.v[first / lanes] = across_rows<R>(v);
    }
    return results;
  }

  /// Lane i of the result combines all of `v[i]`.
  template <class R, class V>
  NNKERN_INLINE static F32 across_rows(const V (&v)[lanes]) {
    const auto combine = [](V a, V b) NNKERN_LAMBDA { return R::combine(a, b); };
    if constexpr (std::is_same_v<V, F32>) {
      return across_each(v, combine);
    } else if constexpr (std::is_same_v<V, U16> && !is_sum(R::reduction)) {
      return R::row_floats(across_each(v, combine));  // an extreme cannot overflow, so it widens last
    } else {
      F32 floats[lanes];
      unroll<lanes>([&](int i) NNKERN_LAMBDA { floats[i] = R::row_floats(v[i]); });
      return across_rows<FloatReducer<Storage::Quant8, R::reduction>>(floats);
    }
  }

  /// Leaves one vector for each of `row_streams` rows, from row `first` on. The last row stands in for those
  /// that the group lacks.
  template <class R>
  NNKERN_INLINE void combine_rows(const R& reducer, Index begin, Index end, Index first,
                                  typename R::Vector* v) const {
    constexpr Index lane_bytes = vector_bytes / R::unit;
    const Index stride = lines_.lines.stride[0];
    const Byte* from[row_streams];
    from[0] = x_ + (lanes > row_streams ? std::min(first, width_ - 1) : first) * stride;
    unroll<row_streams - 1>(
        [&](int i) NNKERN_LAMBDA { from[i + 1] = from[i] + (first + i + 1 < width_ ? stride : 0); });
    if (masks_tails && end < R::unit) {
      if constexpr (masks_tails) {
        const FirstBytes part(end * R::size);
        const U8 used = ~last_bytes((R::unit - end) * lane_bytes);
        unroll<row_streams>([&](int i) NNKERN_LAMBDA {
          v[i] = read_part(reducer, from[i], part, 0, first + i);
          if constexpr (is_sum(R::reduction)) v[i] = R::masked(v[i], used);
        });
      }
    } else {
      Index last = end - R::unit;  // this unit steps back, and a sum drops what it has seen
      const U8 fresh = last_bytes(((end - begin - 1) % R::unit + 1) * lane_bytes);
      unroll<row_streams>([&](int i) NNKERN_LAMBDA {
        v[i] = reducer.read(from[i] + last * R::size, last, first + i);
        if constexpr (is_sum(R::reduction)) v[i] = R::masked(v[i], fresh);
      });
      // Loads of a whole cache line are slow unless they are aligned, so the middle of a long row is.
      if (R::any_order && R::unit * R::size == 64 && end - begin >= 16 * R::unit) {
        last -= R::unit;
        unroll<row_streams>([&](int i) NNKERN_LAMBDA {
          v[i] = R::combine(v[i], reducer.read(from[i] + begin * R::size, begin, first + i));
          v[i] = R::combine(v[i], reducer.read(from[i] + last * R::size, last, first + i));
          from[i] += -reinterpret_cast<std::uintptr_t>(from[i] + begin * R::size) % 64 / R::size * R::size;
        });
      }
      for (Index at = begin; at < last; at += R::unit) {
        const Index offset = in_register(at * R::size);
        unroll<row_streams>([&](int i) NNKERN_LAMBDA {
          v[i] = R::combine(v[i], reducer.read(from[i] + offset, at, first + i));
        });
      }
    }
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

// Reduces long lines that lie side by side, as the channels of an image do in a mean over its pixels.
//
// Memory is read in its own order: a few positions at a time, across a whole *band* of lines, whose partial
// results wait on the stack. Where the lines are too few to fill vectors and the positions have no gaps,
// neighbouring positions are merged into one of more lines, and their results are joined at the end:
//
//     R G B R G B ...  |  R G B R G B ...  |  ...       32 pixels as one position of 96 lines
#pragma once

#include "nnkern/kernels/reduce/driver.hpp"
#include "nnkern/kernels/reduce/reducers.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Says whether `reduce_bands` suits `lines`, and if so cuts it into groups for that.
inline bool cut_into_bands(Lines& lines) {
  if (lines.runs.rank() > 0 || lines.length <= 8) return false;
  const bool is_taken = lines.lines.stride[0] == lines.size;
  const int beside = lines.outer.find(0, lines.size);
  const Index count = (is_taken ? lines.lines : lines.outer.axis(beside)).extent;
  Index merged = 1;
  if (lines.run.stride[0] == count * lines.size) {
    // A last block that steps back is a waste, unless there are several before it.
    const auto is_ragged = [&](Index width) { return width % block != 0 && width < 4 * block; };
    while (merged * count < block || (is_ragged(merged * count) && lines.length >= 64 * merged)) merged *= 2;
  }
  // Lines that lie one after the other have kernels of their own, which are slower only for long ones of
  // bytes.
  if (count == 1 && (lines.size > 1 || lines.length <= 4096)) return false;
  if (merged * count < block || lines.length < 4 * merged) return false;
  if (!is_taken) {
    const Lines::Axis other = std::exchange(lines.lines, lines.outer.take(beside));
    lines.outer.wrap(other.extent, other.stride);
  }
  lines.along = false;
  lines.merged_positions = merged;
  lines.groups = merged > 1 ? 1 : ceil_div(count, block);
  return true;
}

/// Combines blocks of stored values lane by lane, with a `Reducer`.
template <Storage S, Reduction R>
class BlockReducer {
  using Base = Reducer<S, R>;

 public:
  using Value = std::array<typename Base::Vector, block / Base::unit>;

  NNKERN_INLINE explicit BlockReducer(const StorageParams& format) : base_(format) {}

  NNKERN_INLINE void start(Value& value, const Byte* from) const {
    unroll<std::tuple_size_v<Value>>([&](std::size_t i) NNKERN_LAMBDA { value[i] = read(from, i); });
  }
  template <class... Addresses>
  NNKERN_INLINE void take(Value& value, Addresses... from) const {
    unroll<std::tuple_size_v<Value>>(
        [&](std::size_t i) NNKERN_LAMBDA { value[i] = Base::combine(value[i], read(from, i)...); });
  }
  /// Vector `i` of the results of `count` positions.
  NNKERN_INLINE F32 floats(const Value& value, int i, Index count) const {
    constexpr int parts = Base::unit / lanes;
    return base_.finish(Base::floats(value[to_size(i / parts)], i % parts), count);
  }

 private:
  NNKERN_INLINE typename Base::Vector read(const Byte* from, std::size_t i) const {
    return base_.read(from + static_cast<Index>(i) * Base::unit * Base::size, 0, 0);
  }

  Base base_;
};

/// Sums bytes without widening them. One sum takes each pair of neighbours as a 16-bit number, and may wrap.
/// The other takes its high byte alone, and is in the end subtracted to leave the sum of the low one.
template <>
class BlockReducer<Storage::Quant8, Reduction::Sum> {
 public:
  using Value = std::array<U16, 2>;

  NNKERN_INLINE explicit BlockReducer(const StorageParams& format)
      : flip_(splat<U8>(format.flip)), zero_(format.zero) {}

  NNKERN_INLINE void start(Value& value, const Byte* from) const {
    value[0] = read(from);
    value[1] = read(from) >> 8;
  }
  template <class... Addresses>
  NNKERN_INLINE void take(Value& value, Addresses... from) const {
    value[0] += (... + read(from));
    value[1] += (... + (read(from) >> 8));
  }
  NNKERN_INLINE F32 floats(const Value& value, int i, Index count) const {
    const U8 low = halves_to_lanes128(cast<U8>(value[0] - (value[1] << 8)));
    const U8 high = halves_to_lanes128(cast<U8>(value[1]));
    const U8 sums = i < 2 ? zip<2, 0>(low, high) : zip<2, 1>(low, high);
    return to_float(widened_half(cast<U16>(sums), i % 2) - static_cast<std::int32_t>(count) * zero_);
  }

 private:
  NNKERN_INLINE U16 read(const Byte* from) const { return cast<U16>(load<U8>(from) ^ flip_); }

  U8 flip_;
  std::int32_t zero_;
};

/// The most lines of a band.
inline constexpr Index widest_band = 1024;

/// Reduces `count` positions that lie `step` bytes apart, for each of `width` lines, which are at least a
/// block.
template <Storage S, Reduction R>
NNKERN_KERNEL void reduce_positions(float* results, const Byte* x, Index step, Index count, Index width,
                                    const StorageParams& format) {
  using Value = typename BlockReducer<S, R>::Value;
  const BlockReducer<S, R> reducer(format);
  Value values[widest_band / block];
  const auto each_block = [&](const auto& f) NNKERN_LAMBDA {
    Value* value = values;
    cover(width, block, [&](Index line) NNKERN_LAMBDA { f(*value++, line); });
  };
  each_block([&](Value& value, Index line) NNKERN_LAMBDA { reducer.start(value, x + line * size_of(S)); });
  Index at = 1;
  for (; at + 8 <= count; at += 8) {
    each_block([&](Value& stored, Index line) NNKERN_LAMBDA {
      Value value;
      unroll<std::tuple_size_v<Value>>([&](std::size_t i) NNKERN_LAMBDA { value[i] = stored[i]; });
      const Byte* from = x + at * step + line * size_of(S);
      unroll<4>([&](int pair) NNKERN_LAMBDA {
        from = in_register(pair == 0 ? from : from + 2 * step);
        reducer.take(value, from, from + step);
      });
      unroll<std::tuple_size_v<Value>>([&](std::size_t i) NNKERN_LAMBDA { stored[i] = value[i]; });
    });
  }
  each_block([&](Value& stored, Index line) NNKERN_LAMBDA {
    Value value;
    unroll<std::tuple_size_v<Value>>([&](std::size_t i) NNKERN_LAMBDA { value[i] = stored[i]; });
    for (Index rest = at; rest < count; ++rest) reducer.take(value, x + rest * step + line * size_of(S));
    unroll<block_vectors>(
        [&](int i) NNKERN_LAMBDA { store(results + line + i * lanes, reducer.floats(value, i, count)); });
  });
}

/// The positions that are summed before a result goes into doubles. 16 bits hold that many bytes, and a float
/// that many of their squares.
inline constexpr Index band_piece = 256;

/// As `sum_lines` and `extreme_lines`.
template <Storage S, Reduction R>
NNKERN_KERNEL void reduce_bands(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  constexpr Index size = size_of(S);
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 ratio(factor(is_sum(R) ? arguments.root_scale : arguments.scale));
  const double scale = arguments.scale;
  const Index merged = lines.merged_positions;
  const Index step = merged * lines.run.stride[0];
  const Index positions = lines.length / merged;
  const Index left_over = lines.length - positions * merged;
  const bool is_whole = is_sum(R) && merged == 1 && positions <= band_piece;  // in one part, with no totals
  // Whole vectors are read past the end of each list.
  alignas(alignment) float part[widest_band + block];
  alignas(alignment) std::conditional_t<is_sum(R), double, float> totals[widest_band + block];
  // Joins each of the first `count` totals with the value at its place in `from`.
  const auto join = [&]<class T>(const T* from, Index count, bool is_first) NNKERN_LAMBDA {
    for (Index at = 0; at < count; at += vector_bytes / Index{sizeof(T)}) {
      if constexpr (!is_sum(R)) {
        const F32 x = load<F32>(from + at);
        store(totals + at, is_first ? x : FloatReducer<S, R>::combine(load<F32>(totals + at), x));
      } else if constexpr (std::is_same_v<T, double>) {
        store(totals + at, load<F64>(totals + at) + load<F64>(from + at));
      } else {
        unroll<2>([&](int half) NNKERN_LAMBDA {
          double* const total = totals + at + half * lanes / 2;
          const F64 x = half_as_doubles(load<F32>(from + at), half);
          store(total, is_first ? x : x + load<F64>(total));
        });
      }
    }
  };
  for (Index groups = 0; begin < end; begin += groups) {
    const Index grid = begin / lines.groups;
    const Index group = begin - grid * lines.groups;
    groups = std::min({end - begin, lines.groups - group, widest_band / block});
    const Index first = group * block;
    const Index count =
        merged > 1 ? lines.lines.extent : std::min(groups * block, lines.lines.extent - first);
    const Index width = std::max(count * merged, block);
    const Index lead = width - count * merged;  // a last group by itself steps back over other lines
    const auto base = lines.outer.offsets(grid);
    const Byte* const x = lines.x + base[0] + (first - lead) * size;
    unroll<block_vectors>([&](int i) NNKERN_LAMBDA { store(part + width + i * lanes, F32(0)); });
    unroll<block * sizeof *totals / vector_bytes>([&](int i) NNKERN_LAMBDA {
      store(reinterpret_cast<Byte*>(totals + width) + i * vector_bytes, U8{});
    });
    for (Index at = 0; at < positions; at += band_piece) {
      reduce_positions<S, R>(part, x + at * step, step, std::min(band_piece, positions - at), width,
                             arguments.x);
      if (!is_whole) join(part, width, at == 0);
    }
    if (left_over > 0) {  // a last merged position steps back, and a sum drops what it has seen
      reduce_positions<S, R>(part, x + (lines.length - merged) * count * size, step, 1, width, arguments.x);
      if (is_sum(R)) std::fill_n(part, (merged - left_over) * count, 0.0F);
      join(part, width, false);
    }
    for (Index half = merged / 2; half > 0; half /= 2) join(totals + half * count, half * count, false);

    const Index stride = lines.lines.stride[1];
    Byte* const y = lines.y + base[1] + first * stride;
    for (Index line = 0; line < count; line += block) {
      const bool direct = stride == size && line + block <= count;
      Byte stored[block * size];
      write(direct ? y + line * size : stored, make_block([&](int i) NNKERN_LAMBDA {
              const auto* const at = totals + lead + line + i * lanes;
              if constexpr (is_sum(R)) {
                const auto total = [&](int half) NNKERN_LAMBDA {
                  return is_whole ? half_as_doubles(load<F32>(part + (at - totals)), half)
                                  : load<F64>(at + half * lanes / 2);
                };
                const F32 sum = narrow_to_floats(total(0) * scale, total(1) * scale);
                return R == Reduction::Squares ? square_root(sum) * ratio : sum;
              } else {
                return scaled<S>(load<F32>(at), ratio);
              }
            }));
      for (Index k = 0; !direct && k < std::min(block, count - line); ++k)
        std::memcpy(y + (line + k) * stride, stored + k * size, size);
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The kernels of `arg_max`: find the largest value, then the first position that holds it.
#pragma once

#include "nnkern/kernels/reduce/reduce.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S, class Position>
NNKERN_KERNEL void arg_max_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const F32 none(infinity);
  const Block offsets =
      make_block([&](int i) { return to_float(lines.along ? lane_numbers() + i * int{lanes} : I32{}); });
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    const Block best = line.extreme(
        -infinity, [](F32 a, F32 b) NNKERN_LAMBDA { return FloatReducer<S, Reduction::Max>::combine(a, b); });
    // `open` has a bit for each line whose position has not been found.
    for (std::uint64_t open = ~std::uint64_t{0} >> (64 - line.width), index = 0; open != 0; ++index) {
      const auto piece = line.piece(static_cast<Index>(index));
      Block first = make_block(none);
      line.scan(piece, [&](int i, F32 x, Index at, auto keep) NNKERN_LAMBDA {
        const I32 other = in_steps(S) ? less(x, best[i]) : ~equal(x, best[i]) & is_number(x);
        first.v[i] =
            at_most(first[i], keep(select(other, none, offsets[i] + F32(static_cast<float>(at))), none));
      });
      if (lines.along) first = across_block(first, [](F32 a, F32 b) NNKERN_LAMBDA { return at_most(a, b); });
      const auto found = std::bit_cast<std::array<float, block>>(first);
      for (Index k = 0; k < line.width; ++k) {
        if (found[to_size(k)] == infinity || ((open >> k) & 1U) == 0) continue;
        open ^= std::uint64_t{1} << k;
        store(line.y + k * lines.lines.stride[1],
              static_cast<Position>(piece.first + static_cast<int>(found[to_size(k)])));
      }
      if (static_cast<Index>(index) + 1 == lines.pieces) break;
    }
  }
}

/// Groups count their positions in floats.
inline constexpr std::int32_t last_grouped_position = (1 << 22) - 1;

/// Reads the complement of the position, in 22 bits, of each value that is its line's best, and else zero.
template <Storage S, bool AreRows>
class BestPositions {
 public:
  using Vector = I32;
  static constexpr Index unit = lanes;
  static constexpr Index size = size_of(S);
  static constexpr Reduction reduction = Reduction::Max;
  static constexpr bool any_order = false;

  NNKERN_INLINE BestPositions(const StorageParams& format, const float* best)
      : neutral(neutral_value<S, reduction>(format)), read_(format), best_(best) {}

  NNKERN_INLINE I32 read(const Byte* from, Index position, Index slot) const {
    const F32 x = read_(from);
    const F32 best = AreRows ? F32(best_[slot]) : load<F32>(best_ + slot * lanes);
    const I32 ranks =
        static_cast<std::int32_t>(last_grouped_position - position) - (AreRows ? lane_numbers() : I32{});
    return ranks & (in_steps(S) ? equal(x, best) : equal(x, best) | ~is_number(x));
  }

  template <class... Rest>
  NNKERN_INLINE static I32 combine(I32 a, Rest... rest) {
    return ((a = larger(a, rest)), ...);
  }
  NNKERN_INLINE static F32 floats(I32 x, int /*part*/) { return to_float(x); }
  NNKERN_INLINE static F32 row_floats(I32 x) { return to_float(x); }
  NNKERN_INLINE static F32 finish(F32 x, Index /*count*/) { return x; }

  Unsigned<size> neutral;

 private:
  Reader<S> read_;
  const float* best_;
};

/// Reads a byte together with the distance from its position to 255, so that the first of the largest wins.
template <bool AreRows>
class RankedBytes : public ShortReducer<Storage::Quant8, Reduction::Max> {
 public:
  static constexpr bool any_order = false;

  NNKERN_INLINE explicit RankedBytes(const StorageParams& format) : ShortReducer(format) {
    for (int i = 0; i < unit; ++i)
      ranks_[i] = static_cast<std::uint16_t>((format.flip << 8) + 255 - (AreRows ? i : 0));
  }

  NNKERN_INLINE U16 read(const Byte* from, Index position, Index /*slot*/) const {
    return (cast<U16>(load_u8_as_i16(from)) << 8) ^ (ranks_ - static_cast<std::uint16_t>(position));
  }
  NNKERN_INLINE static F32 finish(F32 x, Index /*count*/) { return x; }

 private:
  U16 ranks_{};
};

template <Storage S, class Position, bool AreRows>
NNKERN_KERNEL void arg_max_groups(const Lines& lines, Index begin, Index end,
                                  const LineArguments& arguments) {
  const Reducer<S, Reduction::Max> largest(arguments.x);
  const RankedBytes<AreRows> ranked(arguments.x);
  for (LineGroup<AreRows, Reducer<S, Reduction::Max>::unit> group(lines, begin); begin < end; ++begin) {
    group.next();
    const bool ranks = S == Storage::Quant8 && lines.length <= 256;
    Block found;
    if (ranks) {
      found = group.reduce(ranked, 0, lines.length);
    } else {
      const auto best = std::bit_cast<std::array<float, block>>(group.reduce(largest, 0, lines.length));
      found = group.reduce(BestPositions<S, AreRows>(arguments.x, best.data()), 0, lines.length);
    }
    group.template put<sizeof(Position)>([&](Byte* to) NNKERN_LAMBDA {
      unroll<block_vectors>([&](int i) NNKERN_LAMBDA {
        const I32 at = ~round_to_int(found[i]) & (ranks ? 255 : last_grouped_position);
        const auto wide = __builtin_convertvector(at, Vector<Position, lanes * sizeof(Position)>);
        std::memcpy(to + sizeof wide * to_size(i), &wide, sizeof wide);
      });
    });
  }
}

template <Storage S, class Position>
LineKernel arg_max_kernel(Grouping grouping) {
  if (grouping == Grouping::Neither) return arg_max_lines<S, Position>;
  return grouping == Grouping::Rows ? arg_max_groups<S, Position, true> : arg_max_groups<S, Position, false>;
}

template <DataType D>
void bind_arg_max(const ArgMaxParams& params, const Call& call, Emit emit) {
  constexpr Storage s = storage_of(D);
  const AnyConstView& x = call.x[0];
  Lines lines = reduced_lines(x, 1U << normal_axis(params.axis, x.rank()), call.y);
  const Grouping grouping = lines.length <= last_grouped_position
                                ? group_lines(lines, Reducer<s, Reduction::Max>::unit)
                                : Grouping::Neither;
  const LineKernel kernel = call.y.type() == Int64 ? arg_max_kernel<s, std::int64_t>(grouping)
                                                   : arg_max_kernel<s, std::int32_t>(grouping);
  emit(Bound(BoundLines(lines, kernel, {.x = StorageParams(x)}, 8)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

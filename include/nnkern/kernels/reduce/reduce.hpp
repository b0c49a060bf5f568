// One value from each line.
#pragma once

#include "nnkern/kernels/reduce/multi_line.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The result is `k[0]` times the sum, or if `Squares`, `k[1]` times the root of that.
template <Storage S, bool Squares>
NNKERN_KERNEL void sum_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 scale(factor(arguments.k[1]));
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    Total total;
    line.template sum<Squares>(total);
    const Block sums = total.rounded(lines.along, arguments.k[0]);
    line.put(write, make_block([&](int i) NNKERN_LAMBDA {
               return Squares ? square_root(sums[i]) * scale : sums[i];
             }));
  }
}

/// `k[0]` is the ratio of the scales.
template <Storage S, bool Largest>
NNKERN_KERNEL void extreme_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 ratio(factor(arguments.k[0]));
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    const Block best = line.extreme(Largest ? -infinity : infinity, [](F32 a, F32 b) NNKERN_LAMBDA {
      return FloatReducer < S, Largest ? Reduction::Max : Reduction::Min > ::combine(a, b);
    });
    line.put(write, make_block([&](int i) NNKERN_LAMBDA { return scaled<S>(best[i], ratio); }));
  }
}

/// As `sum_lines` and `extreme_lines`.
template <Storage S, Reduction R, bool AreRows>
NNKERN_KERNEL void reduce_groups(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Reducer<S, R> reducer(arguments.x);
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 ratio(factor(arguments.k[is_sum(R) ? 1 : 0]));
  const Index length = lines.length;
  // Short enough for 16 bits to hold a sum of bytes, and a float one of their squares.
  constexpr Index piece = !AreRows                  ? piece_blocks
                          : R == Reduction::Squares ? 256
                                                    : piece_blocks * Reducer<S, R>::unit;
  using Group = LineGroup<AreRows, Reducer<S, R>::unit>;
  Block parts[Group::widest_band];
  Total totals[is_sum(R) ? Group::widest_band : 1];
  Index band = 0;
  for (Group group(lines, begin); begin < end; begin += band) {
    group.next();
    band = group.band(end - begin);
    if constexpr (is_sum(R)) {
      Index at = 0;
      do {
        group.reduce_band(reducer, at, std::min(at + piece, length), band, parts);
        for (Index k = 0; k < band; ++k) totals[k].add(parts[k], false, at == 0);
      } while ((at += piece) < length);
    } else {
      group.reduce_band(reducer, 0, length, band, parts);
    }
    for (Index k = 0; k < band; ++k) {
      if (k > 0) group.next();
      const Block results = is_sum(R) ? totals[k].rounded(false, arguments.k[0])
                                      : make_block([&](int i) NNKERN_LAMBDA { return parts[k][i]; });
      group.template put<size_of(S)>([&](Byte* to) NNKERN_LAMBDA {
        write(to, make_block([&](int i) NNKERN_LAMBDA {
                if constexpr (!is_sum(R)) return scaled<S>(results[i], ratio);
                return R == Reduction::Squares ? square_root(results[i]) * ratio : results[i];
              }));
      });
    }
  }
}

template <Storage S, Reduction R>
void reduce_lines(Lines lines, const LineArguments& arguments, const ContextRef& context) {
  LineKernel kernel = nullptr;
  if constexpr (is_sum(R)) {
    kernel = sum_lines<S, R == Reduction::Squares>;
  } else {
    kernel = extreme_lines<S, R == Reduction::Max>;
  }
  const Grouping grouping = group_lines(lines, Reducer<S, R>::unit);
  if (grouping == Grouping::Rows) kernel = reduce_groups<S, R, true>;
  if (grouping == Grouping::Columns) kernel = reduce_groups<S, R, false>;
  run_lines(lines, kernel, arguments, context, 3);
}

/// y has the axes of x that are not in `axes`, or all of them.
inline Lines reduced_lines(const AnyConstView& x, unsigned axes, const AnyView& y) {
  return {x, axes, y.data(), Lines::byte_strides(y, axes, x.rank()), false};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// One value from each line.
#pragma once

#include "nnkern/kernels/lines.hpp"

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

/// NaN wins. Steps have none, which saves the test.
template <Storage S, bool Largest>
NNKERN_INLINE F32 more_extreme(F32 a, F32 b) {
  if constexpr (in_steps(S)) return Largest ? at_least(a, b) : at_most(a, b);
  return Largest ? maximum(a, b) : minimum(a, b);
}

/// `k[0]` is the ratio of the scales.
template <Storage S, bool Largest>
NNKERN_KERNEL void extreme_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 ratio(factor(arguments.k[0]));
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    const Block best = line.extreme(Largest ? -infinity : infinity, [](F32 a, F32 b) NNKERN_LAMBDA {
      return more_extreme<S, Largest>(a, b);
    });
    line.put(write, make_block([&](int i) NNKERN_LAMBDA { return scaled<S>(best[i], ratio); }));
  }
}

/// y has the axes of x that are not in `axes`, or all of them.
inline Lines reduced_lines(const AnyConstView& x, unsigned axes, const AnyView& y) {
  return {x, axes, y.data(), Lines::byte_strides(y, axes, x.rank()), false};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Means and variances of lines. Values are summed as distances from a pivot near the mean, so that a large
// mean costs no accuracy. 8-bit sums are exact and need none.
#pragma once

#include "nnkern/kernels/reduce/line.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct Moments {
  double count = 0;
  double pivot = 0;
  double sum = 0;  ///< of the distances from the pivot, like `squares`
  double squares = 0;

  double mean() const { return pivot + sum / count; }
  double variance() const {
    const double spread = squares - sum * sum / count;
    return spread < 0 ? 0 : spread / count;
  }

  void merge(const Moments& other) {
    const double shift = other.pivot - pivot;
    squares += other.squares + shift * (2 * other.sum + other.count * shift);
    sum += other.sum + other.count * shift;
    count += other.count;
  }
};

/// Calls `f(k, moments)` for line k of the group.
template <Storage S, class F>
NNKERN_INLINE void find_moments(Line<S>& line, const F& f) {
  const Lines& lines = line.lines;
  const auto count = static_cast<double>(lines.length);
  Total sum;
  Total squares;
  Block pivot = make_block(F32(0));
  if constexpr (S != Storage::Quant8) {
    const Index sampled = line.template sum<false>(sum, 0);
    pivot = sum.rounded(lines.along, 1 / static_cast<double>(sampled));
  }
  for (bool may_repeat = S != Storage::Quant8 && lines.pieces > 1;; may_repeat = false) {
    for (Index index = 0; index < lines.pieces; ++index) {
      Block first = make_block(F32(0));
      Block second = first;
      line.scan(line.piece(index), [&](int i, F32 x, Index, auto keep) NNKERN_LAMBDA {
        const F32 distance = keep(S == Storage::Quant8 ? x : x - pivot[i], F32(0));
        first.v[i] = first[i] + distance;
        second.v[i] = multiply_add(distance, distance, second[i]);
      });
      sum.add(first, lines.along, index == 0);
      squares.add(second, lines.along, index == 0);
    }
    // If the first piece was not typical, most of the squares would cancel.
    bool astray = false;
    for (Index k = 0; k < line.width && may_repeat; ++k)
      astray = astray || sum[k] * sum[k] > 0.75 * count * squares[k];
    if (!astray) break;
    const Block step = sum.rounded(lines.along, 1 / count);
    pivot = make_block([&](int i) NNKERN_LAMBDA { return pivot[i] + step[i]; });
  }
  const auto pivots = std::bit_cast<std::array<float, block>>(pivot);
  for (Index k = 0; k < line.width; ++k)
    f(k, Moments{.count = count, .pivot = pivots[to_size(k)], .sum = sum[k], .squares = squares[k]});
}

/// Writes the `Moments` of each line.
template <Storage S>
NNKERN_KERNEL void moments_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    find_moments(
        line, [&](Index k, const Moments& moments) { store(line.y + k * lines.lines.stride[1], moments); });
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// arg_max: find the largest value, then the first position that holds it.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S, class Position>
NNKERN_KERNEL void arg_max_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const F32 none(infinity);
  const Block offsets =
      make_block([&](int i) { return to_float(lines.along ? lane_numbers() + i * int{lanes} : I32{}); });
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    const Block best =
        line.extreme(-infinity, [](F32 a, F32 b) NNKERN_LAMBDA { return more_extreme<S, true>(a, b); });
    for (std::uint64_t open = (std::uint64_t{1} << line.width) - 1, index = 0; open != 0; ++index) {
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

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// The index of the first largest element along the axis, as Int32 or Int64. NaN counts as largest.
template <DataType D, DataType I>
Result<> arg_max(const ConstView<D>& x, const View<I>& y, const ArgMaxParams& params = {},
                 detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_arg_max(x, y, params));
  if (y.shape().elements() == 0) return {};
  using Position = std::conditional_t<I == Int64, std::int64_t, std::int32_t>;
  run_lines(reduced_lines(x, 1U << normal_axis(params.axis, x.rank()), y),
            arg_max_lines<storage_of(D), Position>, {{}, Format(x)}, context, 10);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

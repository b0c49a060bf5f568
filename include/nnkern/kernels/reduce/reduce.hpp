// One value from each line.
#pragma once

#include "nnkern/kernels/reduce/bands.hpp"
#include "nnkern/kernels/reduce/integer_lines.hpp"
#include "nnkern/kernels/reduce/multi_line.hpp"
#include "nnkern/kernels/reduce/product.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The result is `scale` times the sum, or if `Squares`, `root_scale` times the root of that.
template <Storage S, bool Squares>
NNKERN_KERNEL void sum_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 scale(factor(arguments.root_scale));
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    Total total;
    line.template sum<Squares>(total);
    const Block sums = total.rounded(lines.along, arguments.scale);
    line.put(write, make_block([&](int i) NNKERN_LAMBDA {
               return Squares ? square_root(sums[i]) * scale : sums[i];
             }));
  }
}

/// The result is `scale` times the largest or the smallest value.
template <Storage S, bool Largest>
NNKERN_KERNEL void extreme_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Clamp> write(arguments.y);
  const F32 ratio(factor(arguments.scale));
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
  const F32 ratio(factor(is_sum(R) ? arguments.root_scale : arguments.scale));
  const Index length = lines.length;
  // Short enough for 16 bits to hold a sum of bytes, and a float one of their squares.
  constexpr Index piece = !AreRows                  ? piece_blocks
                          : R == Reduction::Squares ? 256
                                                    : piece_blocks * Reducer<S, R>::unit;
  for (LineGroup<AreRows, Reducer<S, R>::unit> group(lines, begin); begin < end; ++begin) {
    group.next();
    Block results;
    if constexpr (is_sum(R)) {
      Total total;
      Index at = 0;
      do {
        total.add(group.reduce(reducer, at, std::min(at + piece, length)), false, at == 0);
      } while ((at += piece) < length);
      results.assign(total.rounded(false, arguments.scale));
    } else {
      results.assign(group.reduce(reducer, 0, length));
    }
    group.template put<size_of(S)>([&](Byte* to) NNKERN_LAMBDA {
      write(to, make_block([&](int i) NNKERN_LAMBDA {
              if constexpr (!is_sum(R)) return scaled<S>(results[i], ratio);
              return R == Reduction::Squares ? square_root(results[i]) * ratio : results[i];
            }));
    });
  }
}

/// Chooses the kernel, and cuts `lines` into groups for it.
template <Storage S, Reduction R>
BoundLines reduction(Lines& lines, const LineArguments& arguments) {
  LineKernel kernel = nullptr;
  if constexpr (is_sum(R)) {
    kernel = sum_lines<S, R == Reduction::Squares>;
  } else {
    kernel = extreme_lines<S, R == Reduction::Max>;
  }
  const bool in_bands = cut_into_bands(lines);
  const Grouping grouping = in_bands ? Grouping::Neither : group_lines(lines, Reducer<S, R>::unit);
  if (in_bands) kernel = reduce_bands<S, R>;
  if (grouping == Grouping::Rows) kernel = reduce_groups<S, R, true>;
  if (grouping == Grouping::Columns) kernel = reduce_groups<S, R, false>;
  BoundLines bound(lines, kernel, arguments, 3);
  if (in_bands) bound.algorithm = "bands";
  return bound;
}

/// y has the axes of x that are not in `axes`, or all of them.
inline Lines reduced_lines(const AnyConstView& x, unsigned axes, const AnyView& y) {
  return {x, axes, Lines::byte_strides(y, axes, x.rank()), false};
}

/// Products round, so for 8-bit results to have the same bits everywhere, each line is multiplied in order.
template <Storage S>
BoundLines bound_product(unsigned axes, const Call& call) {
  constexpr bool in_order = S == Storage::Quant8;
  const Lines lines(call.x[0], axes, Lines::byte_strides(call.y, axes, call.x[0].rank()), in_order, in_order);
  return {lines, product_lines<S>, line_arguments(call), 12};
}

template <DataType D>
requires(!is_value_type(D)) void bind_reduce(const ReduceParams& params, const Call& call, Emit emit) {
  Lines lines = reduced_lines(call.x[0], reduced_axes(params, call.x[0].rank()), call.y);
  if constexpr (D == Boolean) {
    // The extreme of the bytes, which the clamp makes 0 or 1.
    LineArguments arguments;
    arguments.y.lower = 0;
    arguments.y.upper = 1;
    const auto bind = params.function == ReduceFunction::Max ? reduction<Storage::Quant8, Reduction::Max>
                                                             : reduction<Storage::Quant8, Reduction::Min>;
    emit(Bound(bind(lines, arguments)));
  } else {
    emit(Bound(BoundLines(lines, integer_reduction<Element<D>>(params.function), {}, element_size(D))));
  }
}

template <DataType D>
void bind_reduce(const ReduceParams& params, const Call& call, Emit emit) {
  constexpr Storage s = storage_of(D);
  if (params.function == ReduceFunction::Product)
    return emit(Bound(bound_product<s>(reduced_axes(params, call.x[0].rank()), call)));
  Lines lines = reduced_lines(call.x[0], reduced_axes(params, call.x[0].rank()), call.y);
  LineArguments arguments = line_arguments(call);
  arguments.scale = arguments.x.scale / arguments.y.scale;
  if (params.function == ReduceFunction::Mean) arguments.scale /= static_cast<double>(lines.length);
  const auto bind = params.function == ReduceFunction::Max   ? reduction<s, Reduction::Max>
                    : params.function == ReduceFunction::Min ? reduction<s, Reduction::Min>
                                                             : reduction<s, Reduction::Sum>;
  const BoundLines bound = bind(lines, arguments);
  emit(Bound(bound, 0, bound.algorithm));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The kernel of `l2_norm`.
#pragma once

#include "nnkern/kernels/reduce/line.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S>
NNKERN_KERNEL void l2_norm_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Writer<S, Guard::Nan> write(arguments.y);
  const F32 least(static_cast<float>(std::min<double>(arguments.epsilon, FLT_MAX)));
  const F32 to_steps(factor(1 / arguments.y.scale));
  const auto gain = [&](F32 sum)
                        NNKERN_LAMBDA { return divide(to_steps, square_root(at_least(sum, least))); };
  Index count = 0;
  for (Line<S> line(lines, begin, arguments.x); begin < end; begin += count) {
    count = line.next_batch(end - begin);
    Block gains[most_batch];
    for (Index k = 0; k < count; ++k) {
      line.visit(k);
      Total total;
      line.template sum<true>(total);
      const Block sums = total.rounded(lines.along);
      gains[k].assign(by_line(lines.along, [&](int i) NNKERN_LAMBDA { return gain(sums[i]); }));
    }
    for (Index k = 0; k < count; ++k) {
      line.visit(k);
      line.transform(write, [&](int i, F32 x, Index) NNKERN_LAMBDA { return x * gains[k][i]; });
    }
  }
}

template <DataType D>
void bind_l2_norm(const L2NormParams& params, const Call& call, Emit emit) {
  const Lines lines(call.x[0], 1U << normal_axis(params.axis, call.y.rank()), call.y);
  emit(Bound(BoundLines(lines, l2_norm_lines<storage_of(D)>, line_arguments(call, params.epsilon), 10)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

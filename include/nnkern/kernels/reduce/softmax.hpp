// The kernel of `softmax`.
#pragma once

#include "nnkern/kernels/reduce/line.hpp"
#include "nnkern/kernels/reduce/softmax_rows.hpp"
#include "nnkern/spec/softmax.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Sums `term(i, value, position)`, which is from 0 to 1, over each line. For 8-bit storage each term is
/// cut into multiples of 2^-16 and of 2^-33, whose sums are exact, and thus the same in any order.
/// `LessOne` gives the sum less 1. It counts the terms of 1 apart, so that they do not swamp the small ones.
template <Storage S, bool LessOne, class F>
NNKERN_INLINE Block sum_of_fractions(Line<S>& line, const F& term) {
  constexpr bool two_parts = S == Storage::Quant8 || LessOne;
  const bool along = line.lines.along;
  Total coarse;
  Total fine;
  for (Index index = 0; index < line.lines.pieces; ++index) {
    Block high = make_block(F32(0));
    Block low = high;
    line.scan(line.piece(index), [&](int i, F32 x, Index at, auto keep) NNKERN_LAMBDA {
      const F32 value = keep(term(i, x, at), F32(0));
      if constexpr (S == Storage::Quant8) {
        const F32 part = no_contract(value + F32(0x1p7F)) - F32(0x1p7F);
        high.v[i] = high[i] + part;
        low.v[i] = low[i] + (no_contract(value - part + F32(0x1.8p-10F)) - F32(0x1.8p-10F));
      } else if constexpr (LessOne) {
        const F32 part = select(less(value, F32(1)), F32(0), value);
        high.v[i] = high[i] + part;
        low.v[i] = low[i] + (value - part);
      } else {
        high.v[i] = high[i] + value;
      }
    });
    coarse.add(high, along, index == 0);
    if constexpr (two_parts) fine.add(low, along, index == 0);
  }
  const Block sums = coarse.rounded(along);
  const Block rest = two_parts ? fine.rounded(along) : sums;
  return make_block([&](int i) NNKERN_LAMBDA {
    if constexpr (LessOne) return no_contract(sums[i] - F32(1)) + rest[i];
    return two_parts ? sums[i] + rest[i] : sums[i];
  });
}

/// `scale` is beta times x's scale.
template <Storage S, bool Log>
NNKERN_KERNEL void softmax_lines(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  // The logarithm of a probability near 1 is tiny, and floats can show all its digits.
  constexpr bool less_one = Log && (S == Storage::Float || S == Storage::Half);
  const Writer<S> write(arguments.y);
  const F32 beta(factor(arguments.scale));
  const F32 beta_in_bits(factor(arguments.scale * std::numbers::log2e));
  const auto weight = [&](F32 x, F32 top)
                          NNKERN_LAMBDA { return softmax_weight<S, Log>(x, top, beta_in_bits); };
  const F32 to_steps(factor(1 / arguments.y.scale));
  // A line of one piece keeps its exponentials; a longer one computes them again.
  alignas(alignment) float kept[(piece_blocks + 1) * block];
  const Index pitch = lines.along ? 1 : block;
  Index count = 0;
  for (Line<S> line(lines, begin, arguments.x); begin < end; begin += count) {
    count = line.next_batch(end - begin);
    Block tops[most_batch];
    Block factors[most_batch];
    const auto kept_of = [&](Index k)
                             NNKERN_LAMBDA { return kept + block + k * round_up(lines.length, block); };
    for (Index k = 0; k < count; ++k) {
      line.visit(k);
      // A NaN that is lost here comes back in the sum.
      tops[k].assign(line.extreme(-infinity, [](F32 a, F32 b) NNKERN_LAMBDA { return at_least(a, b); }));
    }
    for (Index k = 0; k < count; ++k) {
      line.visit(k);
      float* const own = kept_of(k);
      const Block sums = sum_of_fractions<S, less_one>(line, [&](int i, F32 x, Index at) NNKERN_LAMBDA {
        const F32 e = weight(x, tops[k][i]);
        if constexpr (!Log) store(own + at * pitch + i * lanes, e);
        return e;
      });
      factors[k].assign(by_line(lines.along, [&](int i) NNKERN_LAMBDA {
        if constexpr (less_one)
          return select(less(sums[i], F32(0.5F)), log_of_one_plus<S>(sums[i]), log_of<S>(sums[i] + F32(1)));
        return Log ? log_of<S>(sums[i]) : divide(to_steps, sums[i]);
      }));
    }
    for (Index k = 0; k < count; ++k) {
      line.visit(k);
      const float* const own = kept_of(k);
      const Block c = make_block([&](int i) NNKERN_LAMBDA { return factors[k][i]; });
      if constexpr (Log) {
        line.transform(write, [&](int i, F32 x, Index) NNKERN_LAMBDA {
          return scaled<S>(times<S>(x - tops[k][i], beta) - c[i], to_steps);
        });
      } else if (lines.pieces == 1) {
        line.transform(write, [&](int i, F32, Index at)
                                  NNKERN_LAMBDA { return load<F32>(own + at * pitch + i * lanes) * c[i]; });
      } else {
        line.transform(write,
                       [&](int i, F32 x, Index) NNKERN_LAMBDA { return weight(x, tops[k][i]) * c[i]; });
      }
    }
  }
}

template <DataType D, bool Log>
void bind_softmax(const SoftmaxParams& params, const Call& call, Emit emit) {
  LineArguments arguments = line_arguments(call);
  arguments.scale = params.beta * arguments.x.scale;
  Lines lines(call.x[0], 1U << normal_axis(params.axis, call.y.rank()), call.y);
  if constexpr (!Log) {
    if (cut_into_softmax_rows(lines))
      return emit(Bound(BoundLines(lines, softmax_rows<storage_of(D)>, arguments, 20), 0, "rows"));
  }
  emit(Bound(BoundLines(lines, softmax_lines<storage_of(D), Log>, arguments, 28)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

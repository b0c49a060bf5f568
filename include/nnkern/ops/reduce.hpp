// reduce.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/reduce.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::inline NNKERN_ISA {

/// The mean, sum, maximum or minimum over some axes. NaN propagates.
template <DataType D>
Result<> reduce(const ConstView<D>& x, const View<D>& y, const ReduceParams& params = {},
                detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_reduce(x, y, params));
  if (y.shape().elements() == 0) return {};
  constexpr Storage s = storage_of(D);
  const Lines lines = reduced_lines(x, reduced_axes(params, x.rank()), y);
  LineArguments arguments{StorageParams(y), StorageParams(x)};
  arguments.k[0] = arguments.x.scale / arguments.y.scale;
  if (params.function == ReduceFunction::Mean) arguments.k[0] /= static_cast<double>(lines.length);
  const auto run = params.function == ReduceFunction::Max   ? reduce_lines<s, Reduction::Max>
                   : params.function == ReduceFunction::Min ? reduce_lines<s, Reduction::Min>
                                                            : reduce_lines<s, Reduction::Sum>;
  run(lines, arguments, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

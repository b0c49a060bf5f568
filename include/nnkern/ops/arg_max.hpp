// arg_max.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/arg_max.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::inline NNKERN_ISA {

/// The index of the first largest element along the axis, as Int32 or Int64. NaN counts as largest.
template <DataType D, DataType I>
Result<> arg_max(const ConstView<D>& x, const View<I>& y, const ArgMaxParams& params = {},
                 detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_arg_max(x, y, params));
  if (y.shape().elements() == 0) return {};
  using Position = std::conditional_t<I == Int64, std::int64_t, std::int32_t>;
  constexpr Storage s = storage_of(D);
  Lines lines = reduced_lines(x, 1U << normal_axis(params.axis, x.rank()), y);
  const Grouping grouping = lines.length <= last_grouped_position
                                ? group_lines(lines, Reducer<s, Reduction::Max>::unit)
                                : Grouping::Neither;
  const LineKernel kernel = grouping == Grouping::Rows      ? arg_max_groups<s, Position, true>
                            : grouping == Grouping::Columns ? arg_max_groups<s, Position, false>
                                                            : arg_max_lines<s, Position>;
  run_lines(lines, kernel, {{}, StorageParams(x)}, context, 8);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

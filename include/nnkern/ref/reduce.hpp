// References for `reduce` and `arg_max`.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::detail::reference {

/// The first index of x that goes into the output element `at`.
inline Indices first_reduced(const Indices& at, unsigned axes, int rank) {
  if (at.size() == rank) return at;
  Indices first;
  int kept = 0;
  for (int axis = 0; axis < rank; ++axis) first.push_back(((axes >> axis) & 1U) != 0 ? 0 : at[kept++]);
  return first;
}

inline void reduce(const AnyConstView& x, const Output& y, const ReduceParams& params) {
  const unsigned axes = reduced_axes(params, x.rank());
  y.fill([&](const Indices& at) {
    const Indices first = first_reduced(at, axes, x.rank());
    double count = 0;
    double sum = 0;
    double extreme = real_at(x, first);
    walk(x.shape(), axes, first, [&](const Indices& from) {
      const double value = real_at(x, from);
      count += 1;
      sum += value;
      extreme = params.function == ReduceFunction::Max ? larger(extreme, value) : smaller(extreme, value);
    });
    if (params.function == ReduceFunction::Mean) return sum / count;
    return params.function == ReduceFunction::Sum ? sum : extreme;
  });
}

inline void arg_max(const AnyConstView& x, const Output& y, const ArgMaxParams& params) {
  const int axis = normal_axis(params.axis, x.rank());
  y.fill([&](const Indices& at) {
    const Indices first = first_reduced(at, 1U << axis, x.rank());
    Index winner = 0;
    double largest = real_at(x, first);
    walk(x.shape(), 1U << axis, first, [&](const Indices& from) {
      const double value = real_at(x, from);
      if (std::isnan(largest) || value <= largest) return;
      largest = value;
      winner = from[axis];
    });
    return static_cast<double>(winner);
  });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// The mean, sum, maximum or minimum over `axes`.
inline Result<> reduce(const AnyConstView& x, const AnyView& y, const ReduceParams& params = {},
                       const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_reduce(x, y, params));
  detail::reference::reduce(x, {y, context}, params);
  return {};
}

/// The index of the first largest element along the axis, as int32 or int64. NaN counts as largest.
inline Result<> arg_max(const AnyConstView& x, const AnyView& y, const ArgMaxParams& params = {},
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_arg_max(x, y, params));
  detail::reference::arg_max(x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

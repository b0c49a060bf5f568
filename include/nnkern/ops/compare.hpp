// compare.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/compare.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Compares real values, exactly. a and b broadcast. With a NaN only `NotEqual` holds.
template <DataType D>
Result<> compare(const ConstView<D>& a, const ConstView<D>& b, const View<Boolean>& y,
                 const CompareParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  constexpr Storage s = storage_of(D);
  return run_compare(a, b, y, params, {compare_kernel<s, false>, compare_kernel<s, in_steps(s)>}, context);
}

}  // namespace nnkern::inline NNKERN_ISA

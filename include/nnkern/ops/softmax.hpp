// softmax and log_softmax.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/softmax.hpp"
#include "nnkern/spec/softmax.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `exp(t) / sum of exp(t)` along the axis, where `t = beta * (x - max)`. May run in place.
template <DataType D>
Result<> softmax(const ConstView<D>& x, const View<D>& y, const SoftmaxParams& params = {},
                 detail::ContextRef context = {}) {
  return detail::run_softmax("softmax", detail::softmax_lines<detail::storage_of(D), false>, x, y, params,
                             context);
}

/// `t - log(sum of exp(t))`, likewise.
template <DataType D>
Result<> log_softmax(const ConstView<D>& x, const View<D>& y, const SoftmaxParams& params = {},
                     detail::ContextRef context = {}) {
  return detail::run_softmax("log_softmax", detail::softmax_lines<detail::storage_of(D), true>, x, y, params,
                             context);
}

}  // namespace nnkern::inline NNKERN_ISA

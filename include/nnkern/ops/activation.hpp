// activation.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/activation.hpp"
#include "nnkern/spec/activation.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Applies one of the functions of `Activation` to each element. May run in place.
template <DataType D>
Result<> activation(const ConstView<D>& x, const View<D>& y, const ActivationParams& params = {},
                    detail::ContextRef context = {}) {
  return detail::run_activation<detail::storage_of(D)>(x, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

// pool2d.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/spatial/pool.hpp"
#include "nnkern/ops/isa.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::inline NNKERN_ISA {

/// The maximum, mean or root mean square of each window's input cells. A window with none gives real 0.
template <Layout L, DataType D>
Result<> pool2d(const ConstView<D>& x, const View<D>& y, const Pool2dParams& params,
                detail::ContextRef context = {}) {
  return detail::run_pool2d<detail::storage_of(D)>(L, x, y, params, context);
}

template <Layout L>
Result<Index> pool2d_scratch_size(DataType type, const Shape& x, const Pool2dParams& params,
                                  int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("pool2d", "x", type));
  const Result<Shape> y = nnkern::pool2d_shape<L>(x, params);
  NNKERN_TRY(y);
  return y->elements() == 0
             ? 0
             : ContextRef::scratch_request(PoolLayout(L, type, x, *y, params, std::max(threads, 1)).bytes());
}

}  // namespace nnkern::inline NNKERN_ISA

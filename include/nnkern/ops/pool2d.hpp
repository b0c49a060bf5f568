// pool2d.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/pool2d.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/spatial/pool.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct Pool2dOp : Descriptor<Pool2dParams> {
  static constexpr Traits traits(const Params& params) {
    return {.name = "pool2d",
            .keeps_range = params.function != PoolFunction::L2,
            .sums_lines = params.function != PoolFunction::Max};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return pool2d_shape(layout, x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_pool2d(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    if (axis == channel_axis(call.layout)) return same_axis(axis);
    return window_source(call.layout, axis, params.window, params.stride, params.padding);
  }
  static Index scratch_bytes(const Params& params, const auto& call) {
    return pool2d_scratch_bytes(params, call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_pool2d<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// The maximum, mean or root mean square of each window's input cells. A window with none gives real 0.
template <Layout L, DataType D>
Result<> pool2d(const ConstView<D>& x, const View<D>& y, const Pool2dParams& params,
                detail::ContextRef context = {}) {
  return detail::call<detail::Pool2dOp, D, L>(params, {x}, y, context);
}

template <Layout L>
Result<Index> pool2d_scratch_size(DataType type, const Shape& x, const Pool2dParams& params,
                                  int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("pool2d", "x", type));
  const Result<Shape> y = nnkern::pool2d_shape<L>(x, params);
  NNKERN_TRY(y);
  return entry::scratch_size<Pool2dOp>(params, L, type, {x}, *y, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

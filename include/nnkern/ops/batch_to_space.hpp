// batch_to_space.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/blocks.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/space_depth.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct BatchToSpaceOp : MovementDescriptor<BatchToSpaceParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "batch_to_space", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return batch_to_space_shape(layout, x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_batch_to_space(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis == channel_axis(call.layout));
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_batch_to_space(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// With `M = N / (bh*bw)`: `y[n, c, h*bh + i, w*bw + j] = x[(i*bw + j)*M + n, c, h, w]`, then cropped.
template <Layout L>
Result<> batch_to_space(const AnyConstView& x, const AnyView& y, const BatchToSpaceParams& params,
                        detail::ContextRef context = {}) {
  return detail::call<detail::BatchToSpaceOp, detail::any_type, L>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

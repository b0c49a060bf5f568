// depth_to_space.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/blocks.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/space_depth.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct DepthToSpaceOp : MovementDescriptor<DepthToSpaceParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "depth_to_space", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return depth_to_space_shape(layout, x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_depth_to_space(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& /*call*/, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis == 0);
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_depth_to_space(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `y[n, d, h*b + i, w*b + j] = x[n, c, h, w]`, where `DepthMode` says which c.
template <Layout L>
Result<> depth_to_space(const AnyConstView& x, const AnyView& y, const DepthToSpaceParams& params,
                        detail::ContextRef context = {}) {
  return detail::call<detail::DepthToSpaceOp, detail::any_type, L>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

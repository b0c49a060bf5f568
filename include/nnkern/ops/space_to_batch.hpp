// space_to_batch.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/blocks.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/space_depth.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct SpaceToBatchOp : MovementDescriptor<SpaceToBatchParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "space_to_batch", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return space_to_batch_shape(layout, x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_space_to_batch(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis == channel_axis(call.layout));
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_space_to_batch(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Pads with real 0, then does the inverse of `batch_to_space`.
template <Layout L>
Result<> space_to_batch(const AnyConstView& x, const AnyView& y, const SpaceToBatchParams& params,
                        detail::ContextRef context = {}) {
  return detail::call<detail::SpaceToBatchOp, detail::any_type, L>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

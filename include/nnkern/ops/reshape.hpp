// reshape.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/reshape.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct ReshapeOp : MovementDescriptor<ReshapeParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "reshape", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return reshape_shape(x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_reshape(call.x[0], call.y, params);
  }
  static std::optional<Position> view(const Params& /*params*/, const Shape& x, const Position& at,
                                      const Shape& y) {
    Position reshaped{at.offset};
    return restride(x, at.strides, y, reshaped.strides) ? std::nullopt : std::optional(reshaped);
  }
  template <DataType>
  static void bind(const Params& /*params*/, const auto& call, Emit emit) {
    bind_reshape(call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Copies the elements, in row-major order, into another shape. A view's `reshape` does that without a copy.
inline Result<> reshape(const AnyConstView& x, const AnyView& y, const ReshapeParams& params,
                        detail::ContextRef context = {}) {
  return detail::call<detail::ReshapeOp>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

// pad.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/pad.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct PadOp : MovementDescriptor<PadParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "pad", .keeps_range = true, .may_idle = true};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return pad_shape(x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_pad(call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& /*call*/, std::size_t /*input*/, int axis) {
    return same_axis(axis, params.before[axis] == 0 && params.after[axis] == 0);
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_pad(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Adds cells before and after each axis, as NumPy does. A mirror is at most as wide as its source.
inline Result<> pad(const AnyConstView& x, const AnyView& y, const PadParams& params,
                    detail::ContextRef context = {}) {
  return detail::call<detail::PadOp>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

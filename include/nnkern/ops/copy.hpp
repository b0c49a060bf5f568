// The copy with which a graph puts a value into a second place. It has no public call.
#pragma once

#include "nnkern/ops/entry.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/bound_copy.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct CopyParams {};

struct CopyOp : MovementDescriptor<CopyParams> {
  static constexpr Traits traits(const Params& /*params*/) { return {.name = "copy", .keeps_range = true}; }
  static Result<> check(const Params& /*params*/, const Call& call) {
    return check_output("copy", call.y, call.x[0].type(), call.x[0].shape());
  }
  static AxisSource source(const Params& /*params*/, const Call& /*call*/, std::size_t /*input*/, int axis) {
    return same_axis(axis);
  }
  template <DataType>
  static void bind(const Params& /*params*/, const auto& call, Emit emit) {
    bind_copy(call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

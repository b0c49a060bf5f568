// convert.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/elementwise.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/elementwise/convert.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

/// All 8-bit types share their kernels.
struct ConvertOp : Descriptor<ConvertParams, KernelTypes<Float32, Float16, QSymm16, QSymm8>> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "convert", .in_place = true, .may_idle = true};
  }
  static Result<> check(const Params& /*params*/, const Call& call) {
    return check_convert(call.x[0], call.y);
  }
  static AxisSource source(const Params& /*params*/, const Call& /*call*/, std::size_t /*input*/, int axis) {
    return same_axis(axis);
  }
  template <DataType D>
  static void bind(const Params& /*params*/, const Call& call, Emit emit) {
    bind_convert<D>(call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// The same real values, rounded once. Each side is a value type or QSymm8, which may have a scale per
/// channel. May run in place if the elements have one size.
template <DataType From, DataType To>
Result<> convert(const ConstView<From>& x, const View<To>& y, const ConvertParams& params = {},
                 detail::ContextRef context = {}) {
  return detail::call<detail::ConvertOp, From>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

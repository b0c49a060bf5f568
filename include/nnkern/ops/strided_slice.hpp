// strided_slice.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/rearrange.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct StridedSliceOp : MovementDescriptor<StridedSliceParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "strided_slice", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return strided_slice_shape(x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_strided_slice(call.x[0], call.y, params);
  }
  static std::optional<Position> view(const Params& params, const Shape& x, const Position& at,
                                      const Shape& /*y*/) {
    Position sliced{at.offset};
    for (int axis = 0; axis < x.size(); ++axis) {
      const SlicedAxis taken = sliced_axis(params, axis, x[axis]);
      sliced.offset += taken.first * at.strides[axis];
      if (!taken.shrunk) sliced.strides.push_back(taken.step * at.strides[axis]);
    }
    return sliced;
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_strided_slice(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Copies Python's `x[begin:end:stride]` on each axis.
inline Result<> strided_slice(const AnyConstView& x, const AnyView& y, const StridedSliceParams& params,
                              detail::ContextRef context = {}) {
  return detail::call<detail::StridedSliceOp>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

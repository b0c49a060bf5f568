// permute.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/rearrange.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct PermuteOp : MovementDescriptor<PermuteParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "permute", .keeps_range = true};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return permute_shape(x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_permute(call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    int output_axis = 0;
    while (normal_axis(params.order[output_axis], call.y.rank()) != axis) ++output_axis;
    return {output_axis};
  }
  static std::optional<Position> view(const Params& params, const Shape& x, const Position& at,
                                      const Shape& /*y*/) {
    Position permuted{at.offset};
    for (const Index axis : params.order) permuted.strides.push_back(at.strides[normal_axis(axis, x.size())]);
    return permuted;
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_permute(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Copies x so that axis i of y is axis `order[i]` of x. A view's `permute` does that without a copy.
inline Result<> permute(const AnyConstView& x, const AnyView& y, const PermuteParams& params,
                        detail::ContextRef context = {}) {
  return detail::call<detail::PermuteOp>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

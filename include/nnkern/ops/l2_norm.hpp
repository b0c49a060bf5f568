// l2_norm.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/norm.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/reduce/l2_norm.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct L2NormOp : Descriptor<L2NormParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "l2_norm", .in_place = true, .sums_lines = true};
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_l2_norm(call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis != normal_axis(params.axis, call.y.rank()));
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_l2_norm<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `x / sqrt(max(sum of x^2 along the axis, epsilon))`. May run in place.
template <DataType D>
Result<> l2_norm(const ConstView<D>& x, const View<D>& y, const L2NormParams& params = {},
                 detail::ContextRef context = {}) {
  return detail::call<detail::L2NormOp, D>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

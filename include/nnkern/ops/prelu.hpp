// prelu.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/elementwise.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/elementwise/prelu.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct PreluOp : Descriptor<PreluParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "prelu", .elementwise = true, .in_place = true};
  }
  static Result<Shape> shape(const Params& /*params*/, Layout /*layout*/, Views x) {
    return broadcast_inputs("prelu", x[0].shape(), x[1].shape());
  }
  static Result<> check(const Params& /*params*/, const Call& call) {
    return check_prelu(call.x[0], call.x[1], call.y);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    return broadcast_source(call, input, axis);
  }
  template <DataType D>
  static void bind(const Params& /*params*/, const Call& call, Emit emit) {
    bind_prelu<D>(call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `x < 0 ? alpha * x : x`. They broadcast as in `add`: per channel in NCHW, alpha is `[C, 1, 1]`.
template <DataType D>
Result<> prelu(const ConstView<D>& x, const ConstView<D>& alpha, const View<D>& y,
               const PreluParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::PreluOp, D>(params, {x, alpha}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

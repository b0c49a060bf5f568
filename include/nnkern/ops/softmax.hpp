// softmax and log_softmax.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/softmax.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/reduce/softmax.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

template <bool Log>
struct SoftmaxOp : Descriptor<SoftmaxParams> {
  static constexpr const char* name = Log ? "log_softmax" : "softmax";

  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = name, .in_place = true, .sums_lines = true};
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_softmax(name, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis != normal_axis(params.axis, call.y.rank()));
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_softmax<D, Log>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `exp(t) / sum of exp(t)` along the axis, where `t = beta * (x - max)`. May run in place.
template <DataType D>
Result<> softmax(const ConstView<D>& x, const View<D>& y, const SoftmaxParams& params = {},
                 detail::ContextRef context = {}) {
  return detail::call<detail::SoftmaxOp<false>, D>(params, {x}, y, context);
}

/// `t - log(sum of exp(t))`, likewise.
template <DataType D>
Result<> log_softmax(const ConstView<D>& x, const View<D>& y, const SoftmaxParams& params = {},
                     detail::ContextRef context = {}) {
  return detail::call<detail::SoftmaxOp<true>, D>(params, {x}, y, context);
}

}  // namespace nnkern::inline NNKERN_ISA

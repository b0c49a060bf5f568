// batch_norm.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/norm.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/elementwise/batch_norm.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct BatchNormOp : Descriptor<BatchNormParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "batch_norm", .in_place = true};
  }
  static Result<> check(const Params& params, const Call& call) {
    const Views x = call.x;
    return check_batch_norm(call.layout, x[0], x[1], x[2], x[3], x[4], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    return same_axis(input == 0 ? axis : channel_axis(call.layout));
  }
  static Index scratch_bytes(const Params& /*params*/, const auto& call) {
    return batch_norm_scratch_bytes(call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_batch_norm<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `(x - mean) / sqrt(variance + epsilon) * gamma + beta`. The coefficients are `[C]`, and each has x's
/// type or Float32. May run in place.
template <Layout L, DataType D>
Result<> batch_norm(const ConstView<D>& x, const AnyConstView& mean, const AnyConstView& variance,
                    const AnyConstView& gamma, const AnyConstView& beta, const View<D>& y,
                    const BatchNormParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::BatchNormOp, D, L>(params, {x, mean, variance, gamma, beta}, y, context);
}

template <Layout L>
Result<Index> batch_norm_scratch_size(DataType type, const Shape& x, const BatchNormParams& params = {},
                                      int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("batch_norm", "x", type));
  NNKERN_TRY(check_image("batch_norm", "x", L, x));
  return entry::scratch_size<BatchNormOp>(params, L, type, {x}, x, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

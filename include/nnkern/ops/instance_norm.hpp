// instance_norm.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/norm.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/reduce/instance_norm.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct InstanceNormOp : Descriptor<InstanceNormParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "instance_norm", .required_inputs = 1, .in_place = true, .sums_lines = true};
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_instance_norm(call.layout, call.x[0], call.x[1], call.x[2], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    if (input == 0) return same_axis(axis, !is_spatial(call.layout, axis));
    return same_axis(channel_axis(call.layout), call.x[input].shape()[axis] > 1);
  }
  static Index scratch_bytes(const Params& /*params*/, const auto& call) {
    return instance_norm_scratch_bytes(call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_instance_norm<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `batch_norm` with the mean and variance of each channel of each image. `gamma` and `beta` are `[C]`, or
/// `{}` for the scalars in `params`. May run in place.
template <Layout L, DataType D>
Result<> instance_norm(const ConstView<D>& x, const AnyConstView& gamma, const AnyConstView& beta,
                       const View<D>& y, const InstanceNormParams& params = {},
                       detail::ContextRef context = {}) {
  return detail::call<detail::InstanceNormOp, D, L>(params, {x, gamma, beta}, y, context);
}

template <Layout L, DataType D>
Result<> instance_norm(const ConstView<D>& x, const View<D>& y, const InstanceNormParams& params = {},
                       detail::ContextRef context = {}) {
  return instance_norm<L>(x, {}, {}, y, params, context);
}

template <Layout L>
Result<Index> instance_norm_scratch_size(DataType type, const Shape& x, const InstanceNormParams& params = {},
                                         int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("instance_norm", "x", type));
  NNKERN_TRY(check_image("instance_norm", "x", L, x));
  return entry::scratch_size<InstanceNormOp>(params, L, type, {x}, x, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

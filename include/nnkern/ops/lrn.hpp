// lrn.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/norm.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/spatial/lrn.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct LrnOp : Descriptor<LrnParams> {
  static constexpr Traits traits(const Params& /*params*/) { return {.name = "lrn"}; }
  static Result<> check(const Params& params, const Call& call) {
    return check_lrn(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, params.mode == LrnMode::Within ? !is_spatial(call.layout, axis)
                                                          : axis != channel_axis(call.layout));
  }
  static Index scratch_bytes(const Params& params, const auto& call) {
    return lrn_scratch_bytes(params, call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_lrn<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `x * (k + alpha*S)^-beta`, where S is the sum of squares over `size` channels or `size` x `size` pixels
/// around x. May run in place.
template <Layout L, DataType D>
Result<> lrn(const ConstView<D>& x, const View<D>& y, const LrnParams& params = {},
             detail::ContextRef context = {}) {
  return detail::call<detail::LrnOp, D, L>(params, {x}, y, context);
}

template <Layout L>
Result<Index> lrn_scratch_size(DataType type, const Shape& x, const LrnParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("lrn", "x", type));
  NNKERN_TRY(check_image("lrn", "x", L, x));
  NNKERN_TRY(check_bounded("lrn", "size", params.size));
  return entry::scratch_size<LrnOp>(params, L, type, {x}, x, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

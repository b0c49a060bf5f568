// layer_norm.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/norm.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/reduce/layer_norm.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct LayerNormOp : Descriptor<LayerNormParams> {
  static constexpr Traits traits(const Params& /*params*/) {
    return {.name = "layer_norm", .required_inputs = 1, .in_place = true, .sums_lines = true};
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_layer_norm(call.x[0], call.x[1], call.x[2], call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t input, int axis) {
    return same_axis(axis, input == 0 && axis < normal_axis(params.axis, call.y.rank()));
  }
  static Index scratch_bytes(const Params& params, const auto& call) {
    return layer_norm_scratch_bytes(params, call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_layer_norm<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// `(x - mean) / sqrt(variance + epsilon) * gamma + beta`, over all axes from `axis` on. `gamma` and `beta`
/// have the shape of those axes, or are `{}` for 1 and 0. May run in place.
template <DataType D>
Result<> layer_norm(const ConstView<D>& x, const AnyConstView& gamma, const AnyConstView& beta,
                    const View<D>& y, const LayerNormParams& params = {}, detail::ContextRef context = {}) {
  return detail::call<detail::LayerNormOp, D>(params, {x, gamma, beta}, y, context);
}

template <DataType D>
Result<> layer_norm(const ConstView<D>& x, const View<D>& y, const LayerNormParams& params = {},
                    detail::ContextRef context = {}) {
  return layer_norm(x, {}, {}, y, params, context);
}

/// With gamma or beta. Without them it needs none.
inline Result<Index> layer_norm_scratch_size(DataType type, const Shape& x,
                                             const LayerNormParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("layer_norm", "x", type));
  NNKERN_TRY(check_extents("layer_norm", "x", x));
  NNKERN_TRY(check_axis("layer_norm", params.axis, x.size()));
  return entry::scratch_size<LayerNormOp>(params, NHWC, type, {x}, x, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

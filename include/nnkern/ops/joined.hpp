// The operator that a graph puts in the place of several element-wise layers. It has no public call.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/elementwise.hpp"
#include "nnkern/spec/joined.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/elementwise/joined.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct JoinedOp : Descriptor<JoinedParams, KernelTypes<any_type>> {
  static Traits traits(const Params& params) {
    const JoinedLayers& layers = *params.layers;
    return {.name = layers.name.c_str(), .elementwise = layers.keeps_type, .in_place = layers.in_place};
  }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    Shape y;
    while (y.size() < params.layers->rank) y.push_back(1);
    for (const AnyConstView& input : x) {
      const Result<Shape> both = broadcast_inputs(traits(params).name, y, input.shape());
      NNKERN_TRY(both);
      y = *both;
    }
    return y;
  }
  /// The types and quantisations are those with which the layers were checked and bound.
  static Result<> check(const Params& params, const Call& call) {
    const Result<Shape> y = shape(params, call.layout, call.x);
    NNKERN_TRY(y);
    return check_shaped(traits(params).name, "y", call.y, *y);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t input, int axis) {
    return broadcast_source(call, input, axis);
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_joined(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

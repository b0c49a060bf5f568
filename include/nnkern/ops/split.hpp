// split.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/rearrange.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct SplitPartOp : MovementDescriptor<SplitPart> {
  static constexpr Traits traits(const Params& /*params*/) { return {.name = "split", .keeps_range = true}; }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    Shape y = x[0].shape();
    NNKERN_TRY(check_split_sizes(y, {{params.extent}, params.axis}));
    y[params.axis] = params.size;
    return y;
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_moving_call("split", call.x[0], call.y, shape(params, call.layout, call.x));
  }
  static AxisSource source(const Params& params, const Call& /*call*/, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis != params.axis);
  }
  static std::optional<Position> view(const Params& params, const Shape& /*x*/, const Position& at,
                                      const Shape& /*y*/) {
    return Position{at.offset + (params.size > 0 ? params.begin * at.strides[params.axis] : 0), at.strides};
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_split_part(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Copies consecutive parts of x along the axis. `outputs` is a braced list or a contiguous range of views.
inline Result<> split(const AnyConstView& x, const detail::OutputList& outputs, const SplitParams& params,
                      detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_split(x, outputs, params));
  SplitPart part{.axis = normal_axis(params.axis, x.rank())};
  for (Index i = 0; i < outputs.size(); ++i, part.begin += part.size) {
    part.size = params.sizes[to_size(i)];
    NNKERN_TRY(entry::run<SplitPartOp, any_type>(part, NHWC, {x}, outputs[i], context));
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

// concat.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/movement.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/copy/rearrange.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct ConcatOp : MovementDescriptor<ConcatParams> {
  static constexpr Traits traits(const Params& /*params*/) { return {.name = "concat", .keeps_range = true}; }
  static Result<Shape> shape(const Params& params, Layout /*layout*/, Views x) {
    return joined_shape(
        std::ssize(x), [&](Index i) { return x[to_size(i)].shape(); }, params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_concat(call.x, call.y, params);
  }
  static AxisSource source(const Params& params, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, axis != normal_axis(params.axis, call.y.rank()));
  }
  template <DataType>
  static void bind(const Params& params, const auto& call, Emit emit) {
    bind_concat(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Joins the inputs along the axis, each converted to the quantisation of y. `inputs` is a braced list or a
/// contiguous range of views.
inline Result<> concat(const detail::InputList& inputs, const AnyView& y, const ConcatParams& params = {},
                       detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_concat(inputs, y, params));
  const int axis = normal_axis(params.axis, y.rank());
  // Two inputs at a time, since those may be copied together.
  for (Index i = 0, end = 0; i < inputs.size(); i += 2) {
    const AnyConstView x = inputs[i];
    const AnyConstView next = i + 1 < inputs.size() ? inputs[i + 1] : AnyConstView{};
    const Index begin = end;
    end += x.shape()[axis] + next.shape()[axis];
    const auto run = [&](entry::Inputs some) {
      return entry::run<ConcatOp, any_type>(params, NHWC, some, y.slice(axis, begin, end), context);
    };
    NNKERN_TRY(next.present() ? run({x, next}) : run({x}));
  }
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

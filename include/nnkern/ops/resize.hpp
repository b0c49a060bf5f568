// resize.
#pragma once

#include "nnkern/ops/entry.hpp"
#include "nnkern/spec/resize.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/spatial/resize.hpp"
#endif

namespace nnkern::detail::inline NNKERN_ISA {

struct ResizeOp : Descriptor<ResizeParams> {
  static constexpr Traits traits(const Params& params) {
    return {.name = "resize", .keeps_range = true, .may_idle = keeps_pixels_in_place(params)};
  }
  static Result<Shape> shape(const Params& params, Layout layout, Views x) {
    return resize_shape(layout, x[0].shape(), params);
  }
  static Result<> check(const Params& params, const Call& call) {
    return check_resize(call.layout, call.x[0], call.y, params);
  }
  static AxisSource source(const Params& /*params*/, const Call& call, std::size_t /*input*/, int axis) {
    return same_axis(axis, !is_spatial(call.layout, axis));
  }
  static Index scratch_bytes(const Params& params, const auto& call) {
    return resize_scratch_bytes(params, call);
  }
  template <DataType D>
  static void bind(const Params& params, const Call& call, Emit emit) {
    bind_resize<D>(params, call, emit);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// Bilinear, without antialiasing, or nearest. By default, positions are exact.
template <Layout L, DataType D>
Result<> resize(const ConstView<D>& x, const View<D>& y, const ResizeParams& params,
                detail::ContextRef context = {}) {
  return detail::call<detail::ResizeOp, D, L>(params, {x}, y, context);
}

template <Layout L>
Result<Index> resize_scratch_size(DataType type, const Shape& x, const ResizeParams& params,
                                  int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("resize", "x", type));
  const Result<Shape> y = nnkern::resize_shape<L>(x, params);
  NNKERN_TRY(y);
  return entry::scratch_size<ResizeOp>(params, L, type, {x}, *y, threads);
}

}  // namespace nnkern::inline NNKERN_ISA

// resize.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/spatial/resize.hpp"
#include "nnkern/spec/resize.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Bilinear, without antialiasing, or nearest. Positions are found in integers.
template <Layout L, DataType D>
Result<> resize(const ConstView<D>& x, const View<D>& y, const ResizeParams& params,
                detail::ContextRef context = {}) {
  using namespace detail;
  constexpr Storage s = storage_of(D);
  const bool blends = params.method == ResizeMethod::Bilinear;
  ResizeKernel of_pixels = nullptr;
  if constexpr (!in_steps(s)) of_pixels = blends ? blend_pixels<s> : nullptr;
  return run_resize(blends ? Resizer<s, true>::run : Resizer<s, false>::run, of_pixels, L, x, y, params,
                    context);
}

template <Layout L>
Result<Index> resize_scratch_size(DataType type, const Shape& x, const ResizeParams& params,
                                  int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("resize", "x", type));
  const Result<Shape> y = nnkern::resize_shape<L>(x, params);
  NNKERN_TRY(y);
  if (y->elements() == 0) return Index{0};
  return ContextRef::scratch_request(resize_workers(*y, std::max(threads, 1)) * Index{sizeof(ResizeScratch)});
}

}  // namespace nnkern::inline NNKERN_ISA

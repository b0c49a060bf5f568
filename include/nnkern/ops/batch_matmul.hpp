// batch_matmul.
#pragma once

#include "nnkern/kernels/conv/matmul.hpp"
#include "nnkern/ops/prepared.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `[..., M, K]` times `[..., K, N]`. The leading axes broadcast, and quantised sums are exact.
template <DataType D>
Result<> batch_matmul(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                      const BatchMatmulParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_batch_matmul(a, b, y, params));
  const AnyConstView x[] = {a, b};
  const AnyView output = y;
  const Byte* const inputs[] = {static_cast<const Byte*>(x[0].data()), static_cast<const Byte*>(x[1].data())};
  return bind_and_run({.y = static_cast<Byte*>(output.data()), .x = inputs}, context, [&](Emit emit) {
    bind_batch_matmul<D>({.x = x, .y = output, .threads = context.threads()}, params, emit);
    return Result<>();
  });
}

inline Result<Index> batch_matmul_scratch_size(DataType type, const Shape& a, const Shape& b,
                                               const BatchMatmulParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("batch_matmul", "a", type));
  const Result<Shape> y = batch_matmul_shape(a, b, params);
  NNKERN_TRY(y);
  return ContextRef::scratch_request(
      batch_matmul_scratch_bytes(type, a, b, *y, params, std::max(threads, 1)));
}

}  // namespace nnkern::inline NNKERN_ISA

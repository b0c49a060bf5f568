// batch_matmul.
#pragma once

#include "nnkern/kernels/conv/matmul.hpp"
#include "nnkern/spec/batch_matmul.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `[..., M, K]` times `[..., K, N]`. The leading axes broadcast, and quantised sums are exact.
template <DataType D>
Result<> batch_matmul(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                      const BatchMatmulParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  return run_matmul(a, b, y, params, choose_kernel_set<storage_of(D), TileKind::Dot>, context);
}

inline Result<Index> batch_matmul_scratch_size(DataType type, const Shape& a, const Shape& b,
                                               const BatchMatmulParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("batch_matmul", "a", type));
  const Result<Shape> y = batch_matmul_shape(a, b, params);
  NNKERN_TRY(y);
  if (y->elements() == 0) return Index{0};
  // Sizes depend on the form of the tiles, not on their code, which would be linked for every type.
  const auto bytes = [&](Tiles form) {
    const Index depth = b[b.size() - (params.transpose_b ? 1 : 2)];
    return MatmulPlan({.tiles = &form}, type, *y, depth, std::max(threads, 1)).bytes();
  };
  if (is_float(type)) return ContextRef::scratch_request(bytes(form_of<FloatPolicy>));
  const Tiles* detected = detected_byte_tiles();
  const Index narrow = type == QSymm16 ? 0 : bytes(detected != nullptr ? *detected : form_of<BytePolicy>);
  return ContextRef::scratch_request(std::max(narrow, bytes(form_of<ShortPolicy>)));
}

}  // namespace nnkern::inline NNKERN_ISA

// depth_to_space.
#pragma once

#include "nnkern/kernels/copy/space_depth.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `y[n, d, h*b + i, w*b + j] = x[n, c, h, w]`, where `DepthMode` says which c.
template <Layout L>
Result<> depth_to_space(const AnyConstView& x, const AnyView& y, const DepthToSpaceParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_depth_to_space(L, x, y, params));
  if (y.shape().elements() == 0) return {};
  const Index side = params.block_size;
  const Image space(y, L);
  ConstImage stacked(x, L);
  const Index cell = stacked.channel_stride * (params.mode == DepthMode::Dcr ? space.channels : 1);
  if (params.mode == DepthMode::Crd) stacked.channel_stride *= side * side;
  copy_blocks(space, stacked, {side, 0, side * cell}, {side, 0, cell}, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

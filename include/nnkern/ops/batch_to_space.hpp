// batch_to_space.
#pragma once

#include "nnkern/kernels/copy/space_depth.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::inline NNKERN_ISA {

/// With `M = N / (bh*bw)`: `y[n, c, h*bh + i, w*bw + j] = x[(i*bw + j)*M + n, c, h, w]`, then cropped.
template <Layout L>
Result<> batch_to_space(const AnyConstView& x, const AnyView& y, const BatchToSpaceParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_batch_to_space(L, x, y, params));
  if (y.shape().elements() == 0) return {};
  const ConstImage stacked(x, L);
  const Index cell = y.shape()[0] * stacked.batch_stride;
  copy_blocks(Image(y, L), stacked, {params.block.height, params.crops.top, params.block.width * cell},
              {params.block.width, params.crops.left, cell}, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

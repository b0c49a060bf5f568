// space_to_depth.
#pragma once

#include "nnkern/kernels/copy/space_depth.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::inline NNKERN_ISA {

/// The inverse of `depth_to_space` in `Dcr` mode.
template <Layout L>
Result<> space_to_depth(const AnyConstView& x, const AnyView& y, const SpaceToDepthParams& params,
                        detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_space_to_depth(L, x, y, params));
  if (y.shape().elements() == 0) return {};
  const Index side = params.block_size;
  const ConstImage space(x, L);
  const Image stacked(y, L);
  const Index cell = stacked.channel_stride * space.channels;
  copy_blocks(space, stacked, {side, 0, side * cell}, {side, 0, cell}, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

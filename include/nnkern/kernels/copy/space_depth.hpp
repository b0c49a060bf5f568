// Trading blocks of pixels for batch items or channels, in either direction.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/copy/move.hpp"
#include "nnkern/spec/blocks.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the image that is made of blocks. Cell `skipped` of all the blocks is its first.
struct BlockedAxis {
  Index side;
  Index skipped;
  Index cell_stride;  ///< in the stacked image, from one cell of a block to the next
};

/// Binds the copy between `space` and `stacked`, in which each block of `space` is one pixel. `stacked` has
/// the batch and the channels of `space`, and they and the cells of a block may have any strides.
template <class Space, class Stacked>
void emit_blocks(const Space& space, const Stacked& stacked, const BlockedAxis& down,
                 const BlockedAxis& across, Emit emit) {
  constexpr bool to_space = std::is_same_v<Space, Image>;
  // An axis is a cut block, whole blocks and another cut block.
  const auto for_each_part = [](const BlockedAxis& axis, Index extent, const auto& f) {
    for (Index at = 0; at < extent;) {
      const Index cell = (at + axis.skipped) % axis.side;
      const Index cells = std::min(axis.side - cell, extent - at);
      const Index blocks = cells == axis.side ? (extent - at) / cells : 1;
      f(at, (at + axis.skipped) / axis.side, cell * axis.cell_stride, cells, blocks);
      at += blocks * cells;
    }
  };
  for_each_part(
      down, space.height, [&](Index row, Index block_row, Index row_offset, Index rows, Index block_rows) {
        for_each_part(
            across, space.width,
            [&](Index column, Index block_column, Index offset, Index columns, Index block_columns) {
              LoopNest<2> nest;
              const auto wrap = [&](Index extent, Index in_space, Index in_stacked) {
                nest.wrap(extent, {to_space ? in_space : in_stacked, to_space ? in_stacked : in_space});
              };
              wrap(space.channels, space.channel_stride, stacked.channel_stride);
              wrap(columns, space.pixel_stride, across.cell_stride);
              wrap(block_columns, columns * space.pixel_stride, stacked.pixel_stride);
              wrap(rows, space.row_stride, down.cell_stride);
              wrap(block_rows, rows * space.row_stride, stacked.row_stride);
              wrap(space.batch, space.batch_stride, stacked.batch_stride);
              const Index in_space = row * space.row_stride + column * space.pixel_stride;
              const Index in_stacked =
                  block_row * stacked.row_stride + block_column * stacked.pixel_stride + row_offset + offset;
              emit(Bound(BoundCopy<Move>{.from_offset = to_space ? in_stacked : in_space,
                                         .to_offset = to_space ? in_space : in_stacked,
                                         .copier = Move(nest, space.size)}));
            });
      });
}

inline void bind_batch_to_space(const BatchToSpaceParams& params, const Call& call, Emit emit) {
  const ConstImage stacked(call.x[0], call.layout);
  const Index cell = call.y.shape()[0] * stacked.batch_stride;
  emit_blocks(Image(call.y, call.layout), stacked,
              {params.block.height, params.crops.top, params.block.width * cell},
              {params.block.width, params.crops.left, cell}, emit);
}

inline void bind_space_to_batch(const SpaceToBatchParams& params, const Call& call, Emit emit) {
  const Padding& padding = params.padding;
  const Size2d& side = params.block;
  // The blocks that hold padding are cleared whole, and then partly overwritten.
  const AnyView pixels = as_nhwc(call.y, call.layout);
  const auto clear = [&](int axis, Index before, Index after) {
    emit_fill<Move>(call, 0, pixels.slice(axis, 0, before), emit);
    emit_fill<Move>(call, 0, pixels.slice(axis, pixels.shape()[axis] - after, pixels.shape()[axis]), emit);
  };
  clear(1, ceil_div(padding.top, side.height), ceil_div(padding.bottom, side.height));
  clear(2, ceil_div(padding.left, side.width), ceil_div(padding.right, side.width));
  const Image stacked(call.y, call.layout);
  const Index cell = call.x[0].shape()[0] * stacked.batch_stride;
  emit_blocks(ConstImage(call.x[0], call.layout), stacked, {side.height, padding.top, side.width * cell},
              {side.width, padding.left, cell}, emit);
}

inline void bind_depth_to_space(const DepthToSpaceParams& params, const Call& call, Emit emit) {
  const Index side = params.block_size;
  const Image space(call.y, call.layout);
  ConstImage stacked(call.x[0], call.layout);
  const Index cell = stacked.channel_stride * (params.mode == DepthMode::Dcr ? space.channels : 1);
  if (params.mode == DepthMode::Crd) stacked.channel_stride *= side * side;
  emit_blocks(space, stacked, {side, 0, side * cell}, {side, 0, cell}, emit);
}

inline void bind_space_to_depth(const SpaceToDepthParams& params, const Call& call, Emit emit) {
  const Index side = params.block_size;
  const ConstImage space(call.x[0], call.layout);
  const Image stacked(call.y, call.layout);
  const Index cell = stacked.channel_stride * space.channels;
  emit_blocks(space, stacked, {side, 0, side * cell}, {side, 0, cell}, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

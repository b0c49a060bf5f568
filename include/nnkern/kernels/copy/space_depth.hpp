// Trading blocks of pixels for batch items or channels, in either direction.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/copy/move.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the image that is made of blocks. Cell `skipped` of all the blocks is its first.
struct BlockedAxis {
  Index side;
  Index skipped;
  Index cell_stride;  ///< in the stacked image, from one cell of a block to the next
};

/// Copies between `space` and `stacked`, in which each block of `space` is one pixel. `stacked` has the
/// batch and the channels of `space`, and they and the cells of a block may have any strides.
template <class Space, class Stacked>
void copy_blocks(const Space& space, const Stacked& stacked, const BlockedAxis& down,
                 const BlockedAxis& across, const ContextRef& context) {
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
              auto* const in_space = space.at(0, row, column, 0);
              auto* const in_stacked = stacked.at(0, block_row, block_column, 0) + row_offset + offset;
              if constexpr (to_space) {
                move_nest(in_space, in_stacked, nest, space.size, context);
              } else {
                move_nest(in_stacked, in_space, nest, space.size, context);
              }
            });
      });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

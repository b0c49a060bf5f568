// The copies of the movement operators. Their rows may be short, so one kernel is chosen for the whole
// copy and runs three loops by itself. Operators that only stage their data need no more than copy.hpp.
#pragma once

#include "nnkern/kernels/copy/move_microkernel.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Runs `kernel` over `nest`, whose innermost loops become the rows and grids of `box`.
[[gnu::noinline]] inline void run_boxes(BoxKernel kernel, Byte* to, const Byte* from, MoveBox box,
                                        LoopNest<2> nest, Index bytes, const Threads& threads) {
  nest.join();
  box.rows = nest.take(0);
  box.grids = nest.take(0);
  const int workers = workers_for(threads.count, bytes / 12);
  // Threads share the outer loops and the longest of the box, which stays long enough for its kernel.
  auto MoveBox::*cut =
      box.grids.extent >= std::min<Index>(box.rows.extent, 32) ? &MoveBox::grids : &MoveBox::rows;
  if ((box.*cut).extent < 32 && box.columns.extent >= 4096) cut = &MoveBox::columns;
  const LoopNest<2>::Axis whole = box.*cut;
  const Index most = cut == &MoveBox::columns ? whole.extent / 256 : whole.extent;
  const Index parts = workers > 1 ? std::min(most, ceil_div(Index{8} * workers, nest.count())) : 1;
  run_ranges(threads, workers, nest.count() * parts, [&](Index begin, Index end, int /*worker*/) {
    MoveBox own = box;
    for (Index index = begin; index < end; ++index) {
      Index first = 0;
      if (parts > 1) {
        first = index % parts * whole.extent / parts;
        (own.*cut).extent = (index % parts + 1) * whole.extent / parts - first;
      }
      const auto at = nest.offsets(parts > 1 ? index / parts : index);
      kernel(to + at[0] + first * whole.stride[0], from + at[1] + first * whole.stride[1], own);
    }
  });
}

/// Weaves, if operand `packed` has pixels of a few values and the other has them in planes.
inline bool try_interleaving(Byte* to, const Byte* from, LoopNest<2> nest, Index size, std::size_t packed,
                             const Threads& threads) {
  const Index bytes = nest.count() * size;
  const auto values = nest.take(nest.find(packed, size));
  const auto pixels = nest.take(nest.find(1 - packed, size));
  if (pixels.stride[packed] != values.extent * size || pixels.extent * size < 8) return false;
  const BoxKernel kernel = packed == 1 ? interleaving_kernel<Interleaving::ToPlanes>(size, values.extent)
                                       : interleaving_kernel<Interleaving::ToPixels>(size, values.extent);
  if (kernel == nullptr) return false;
  run_boxes(kernel, to, from, {pixels, {}, {}, size, values.stride[1 - packed]}, nest, bytes, threads);
  return true;
}

/// As `copy_nest`.
[[gnu::noinline]] inline void move_nest(Byte* to, const Byte* from, LoopNest<2> nest, Index size,
                                        const Threads& threads) {
  nest.simplify();
  const Index bytes = nest.count() * size;
  bool fills = true;
  for (int at = 0; at < nest.rank(); ++at) fills = fills && nest.axis(at).stride[1] == 0;
  const auto inner = nest.axis(0);
  const bool is_run = inner.stride[0] == size && (fills || inner.stride[1] == size);
  const Index run = is_run ? inner.extent * size : size;
  if (run >= 8192) return copy_nest(to, from, nest, size, threads);
  LoopNest<2> rest = nest;
  if (is_run) rest.take(0);
  // A short run is one wider element, which lets the axes around it be woven or transposed.
  if (!fills && (run == 1 || run == 2 || run == 4 || run == 8)) {
    if (try_interleaving(to, from, rest, run, 0, threads) ||
        try_interleaving(to, from, rest, run, 1, threads))
      return;
    if (rest.axis(0).stride[0] == run) return copy_nest(to, from, nest, size, threads);
  }
  run_boxes(fills ? move_runs<true> : move_runs<false>, to, from,
            {{run / size, {size, fills ? 0 : size}}, {}, {}, size, 0}, rest, bytes, threads);
}

/// As `copy_view`.
[[gnu::noinline]] inline void move_view(const AnyConstView& from, const AnyView& to, const Threads& threads) {
  if (to.shape().elements() == 0) return;
  move_nest(static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()), nest_of(from, to),
            element_size(to.type()), threads);
}

/// As `move_view`, where the gaps between neighbours along `axis` of `from` may be read.
inline void move_stepped(const AnyConstView& from, const AnyView& to, int axis, const Threads& threads) {
  const Index size = element_size(to.type());
  const Index columns = to.shape()[axis];
  const BoxKernel kernel = interleaving_kernel<Interleaving::Sample>(size, from.strides()[axis]);
  if (kernel == nullptr || to.strides()[axis] != 1 || columns * size <= 8 || to.shape().elements() == 0)
    return move_view(from, to, threads);
  LoopNest<2> rows = nest_of(from.slice(axis, 0, 1), to.slice(axis, 0, 1));
  rows.simplify();
  run_boxes(kernel, static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()),
            {{columns, {size, byte_stride(from, axis)}}, {}, {}, size, 0}, rows, to.shape().elements() * size,
            threads);
}

/// As `fill_view`.
inline void move_value(double real, const AnyView& to, const Threads& threads) {
  fill_view(to, real, threads, move_view);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

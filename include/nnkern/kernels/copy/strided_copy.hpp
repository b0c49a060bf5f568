// Strided copies, fills and transposes. They know the size of an element and nothing else about it.
#pragma once

#include <cstring>

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/base/loop_nest.hpp"
#include "nnkern/kernels/base/parallel.hpp"
#include "nnkern/kernels/copy/transpose.hpp"
#include "nnkern/quant/rounding.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

NNKERN_KERNEL inline void copy_rows(Grid to, ConstGrid from, Index rows, Index bytes) {
  if (bytes >= 1024) {
    for (Index r = 0; r < rows; ++r) std::memcpy(to.at(r, 0), from.at(r, 0), to_size(bytes));
    return;
  }
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    using V = Vector<std::uint8_t, decltype(unit)::value>;
    for (Index r = 0; r < rows; ++r, to.data += to.row_stride, from.data += from.row_stride) {
      cover(bytes, unit, [&](Index at) NNKERN_LAMBDA { store(to.data + at, load<V>(from.data + at)); });
    }
  });
}

/// The two grids do not overlap, and are not empty. `size` is 1, 2, 4 or 8.
[[gnu::noinline]] inline void copy_grid(Grid to, ConstGrid from, Index rows, Index columns, Index size) {
  if (columns == 1 || (to.row_stride == size && rows > 1)) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, columns);
  }
  if (to.column_stride == size && from.column_stride == size) {
    const Index bytes = columns * size;
    if (to.row_stride == bytes && from.row_stride == bytes) return copy_rows(to, from, 1, rows * bytes);
    return copy_rows(to, from, rows, bytes);
  }
  switch (size) {
    case 1: return Mover<1>::copy(to, from, rows, columns);
    case 2: return Mover<2>::copy(to, from, rows, columns);
    case 4: return Mover<4>::copy(to, from, rows, columns);
    default: return Mover<8>::copy(to, from, rows, columns);
  }
}

inline void fill_grid(Grid to, const void* value, Index rows, Index columns, Index size) {
  if (rows > 0 && columns > 0) copy_grid(to, {static_cast<const Byte*>(value), 0, 0}, rows, columns, size);
}

/// Copies a non-empty nest whose operand 0 is `to`.
[[gnu::noinline]] inline void copy_nest(Byte* to, const Byte* from, LoopNest<2> nest, Index size,
                                        const Threads& threads = {}) {
  nest.simplify();
  const Index bytes = nest.count() * size;
  // A short contiguous run is one wider element, which lets the axes around it be transposed.
  if (const auto run = nest.axis(0); nest.rank() > 1 && run.stride[0] == size && run.stride[1] == size) {
    if (const Index wide = run.extent * size; wide == 2 || wide == 4 || wide == 8)
      size *= nest.take(0).extent;
  }
  const auto columns = nest.take(0);
  const int contiguous = nest.find(1, size);
  const auto rows = nest.take(contiguous < nest.rank() ? contiguous : 0);

  const int workers = workers_for(threads.count, bytes / 12);
  const Index grids = nest.count();
  const Index longer = std::max(rows.extent, columns.extent);
  const Index part =
      workers > 1 ? round_up(ceil_div(longer, ceil_div(Index{4} * workers, grids)), 64) : longer;
  const Index parts = ceil_div(longer, part);
  const auto range = [&](Index begin, Index end, int /*worker*/) {
    for (Index index = begin; index < end; ++index) {
      const Index grid = parts == 1 ? index : index / parts;
      const auto at = nest.offsets(grid);
      const Index first = (index - grid * parts) * part;
      const Index count = std::min(part, longer - first);
      const bool by_rows = longer == rows.extent;
      const auto& cut = by_rows ? rows.stride : columns.stride;
      copy_grid({to + at[0] + first * cut[0], rows.stride[0], columns.stride[0]},
                {from + at[1] + first * cut[1], rows.stride[1], columns.stride[1]},
                by_rows ? count : rows.extent, by_rows ? columns.extent : count, size);
    }
  };
  if (workers == 1) return range(0, grids, 0);
  run_ranges(threads, workers, grids * parts, range);
}

/// For views of one shape.
inline LoopNest<2> nest_of(const AnyConstView& from, const AnyView& to) {
  LoopNest<2> nest;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    nest.wrap(to.shape()[axis], {byte_stride(to, axis), byte_stride(from, axis)});
  }
  return nest;
}

/// For views of one shape and element size.
[[gnu::noinline]] inline void copy_view(const AnyConstView& from, const AnyView& to, const Threads& threads) {
  if (to.shape().elements() == 0) return;
  copy_nest(static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()), nest_of(from, to),
            element_size(to.type()), threads);
}

/// With a real value, rounded into the type.
inline void fill_view(const AnyView& to, double real, const Threads& threads,
                      decltype(&copy_view) copy = copy_view) {
  std::int64_t stored = 0;
  store_real(to.type(), &stored, real, to.quantization().scale, to.quantization().zero_point);
  Strides none;
  while (none.size() < to.rank()) none.push_back(0);
  copy({to.type(), &stored, to.shape(), none}, to, threads);
}

/// The first image of the batch.
template <class T>
void copy_image(const ImageOf<T>& from, const Image& to) {
  LoopNest<2> nest;
  nest.wrap(to.channels, {to.channel_stride, from.channel_stride});
  nest.wrap(to.width, {to.pixel_stride, from.pixel_stride});
  nest.wrap(to.height, {to.row_stride, from.row_stride});
  copy_nest(to.data, from.data, nest, to.size);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

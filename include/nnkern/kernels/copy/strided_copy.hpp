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
      const auto move = [&](Index at) NNKERN_LAMBDA { store(to.data + at, load<V>(from.data + at)); };
      if constexpr (sizeof(V) == move_bytes) {
        cover(bytes, unit, move);
      } else {  // the row is shorter than two units
        move(0);
        move(bytes - unit);
      }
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

/// A copy along any loop nest, as a number of grids.
class StridedCopy {
 public:
  /// The nest is not empty, and its operand 0 is the target. `size` is that of an element.
  StridedCopy(const LoopNest<2>& nest, Index size) : size_(size), outer_(nest) {
    outer_.simplify();
    bytes_ = outer_.count() * size;
    // A short contiguous run is one wider element, which lets the axes around it be transposed.
    if (const auto run = outer_.axis(0);
        outer_.rank() > 1 && run.stride[0] == size && run.stride[1] == size) {
      if (const Index wide = run.extent * size; wide == 2 || wide == 4 || wide == 8)
        size_ *= outer_.take(0).extent;
    }
    columns_ = outer_.take(0);
    const int contiguous = outer_.find(1, size_);
    rows_ = outer_.take(contiguous < outer_.rank() ? contiguous : 0);
  }

  void run(Byte* to, const Byte* from, const Threads& threads = {}) const {
    const int workers = threads.count > 1 ? workers_for(threads.count, bytes_ / 12) : 1;
    if (workers > 1) return share(to, from, workers, threads);
    for (Index grid = 0, grids = outer_.count(); grid < grids; ++grid) {
      const auto at = outer_.offsets(grid);
      copy(to + at[0], from + at[1], rows_.extent, columns_.extent);
    }
  }

 private:
  void copy(Byte* to, const Byte* from, Index rows, Index columns) const {
    copy_grid({to, rows_.stride[0], columns_.stride[0]}, {from, rows_.stride[1], columns_.stride[1]}, rows,
              columns, size_);
  }

  /// Threads share the grids, each cut along its longer side.
  void share(Byte* to, const Byte* from, int workers, const Threads& threads) const {
    const bool by_rows = rows_.extent >= columns_.extent;
    const LoopNest<2>::Axis& longer = by_rows ? rows_ : columns_;
    const Index grids = outer_.count();
    const Index part = round_up(ceil_div(longer.extent, ceil_div(Index{4} * workers, grids)), 64);
    const Index parts = ceil_div(longer.extent, part);
    run_ranges(threads, workers, grids * parts, [&](Index begin, Index end, int /*worker*/) {
      for (Index index = begin; index < end; ++index) {
        const Index grid = parts == 1 ? index : index / parts;
        const auto at = outer_.offsets(grid);
        const Index first = (index - grid * parts) * part;
        const Index count = std::min(part, longer.extent - first);
        copy(to + at[0] + first * longer.stride[0], from + at[1] + first * longer.stride[1],
             by_rows ? count : rows_.extent, by_rows ? columns_.extent : count);
      }
    });
  }

  Index size_;
  Index bytes_ = 0;
  LoopNest<2>::Axis columns_;
  LoopNest<2>::Axis rows_;
  LoopNest<2> outer_;
};

/// For kernels that stage their data: makes a `StridedCopy` and runs it.
[[gnu::noinline]] inline void copy_nest(Byte* to, const Byte* from, const LoopNest<2>& nest, Index size,
                                        const Threads& threads = {}) {
  StridedCopy(nest, size).run(to, from, threads);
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
inline void copy_view(const AnyConstView& from, const AnyView& to, const Threads& threads) {
  if (to.shape().elements() == 0) return;
  copy_nest(static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()), nest_of(from, to),
            element_size(to.type()), threads);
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

// Strided copies, fills and transposes. They know the size of an element and nothing else about it.
#pragma once

#include <cstring>

#include "nnkern/kernels/nest.hpp"
#include "nnkern/kernels/tasks.hpp"
#include "nnkern/kernels/weave.hpp"
#include "nnkern/quant/rounding.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Rows and columns in memory, with strides in bytes.
template <class T>
struct GridOf {
  T* data;
  Index row_stride;
  Index column_stride;

  T* at(Index row, Index column) const { return data + row * row_stride + column * column_stride; }
  GridOf transposed() const { return {data, column_stride, row_stride}; }
};
using Grid = GridOf<Byte>;
using ConstGrid = GridOf<const Byte>;

/// Calls `f` at each multiple of `unit`. The last call steps back, so that it ends at `count`, which is
/// at least `unit`. This is how tails stay on vector code without touching a byte too many.
template <class F>
NNKERN_INLINE void cover(Index count, Index unit, const F& f) {
  const Index last = count - unit;
  for (Index at = 0;;) {
    f(at);
    at += unit;
    if (at > last) [[unlikely]] {
      if (at >= count) return;
      at = last;
    }
  }
}

/// Calls `f` with a constant: the widest move that fits into `bytes`.
template <Index Unit = vector_bytes, class F>
NNKERN_INLINE void with_unit(Index bytes, const F& f) {
  if constexpr (Unit > 1) {
    if (bytes < Unit) return with_unit<Unit / 2>(bytes, f);
  }
  f(std::integral_constant<Index, Unit>{});
}

/// For short runs, where calling `memcpy` costs more than the copy.
NNKERN_INLINE void copy_bytes(Byte* to, const Byte* from, Index bytes) {
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    using V = Vector<std::uint8_t, decltype(unit)::value>;
    cover(bytes, unit, [&](Index at) NNKERN_LAMBDA { store(to + at, load<V>(from + at)); });
  });
}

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

/// Copies for one element size. In all but `each`, the columns of `to` are contiguous.
template <Index Size>
struct Mover {
  using Value = Unsigned<Size>;
  static constexpr Index side = 16 / Size;
  static constexpr Index width = vector_bytes / Size;

  NNKERN_KERNEL static void each(Grid to, ConstGrid from, Index rows, Index columns) {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) store(to.at(r, c), load<Value>(from.at(r, c)));
    }
  }

  /// Fills vector after vector of each row with `make(address of its first source)`.
  template <class F>
  NNKERN_INLINE static void by_vectors(Grid to, ConstGrid from, Index rows, Index columns, const F& make) {
    for (Index r = 0; r < rows; ++r) {
      cover(columns, width,
            [&](Index c) NNKERN_LAMBDA { store(to.at(r, 0) + c * Size, make(from.at(r, c))); });
    }
  }

  /// Sources that repeat or run backwards.
  NNKERN_KERNEL static bool patterned(Grid to, ConstGrid from, Index rows, Index columns) {
    if (from.column_stride == 0) {
      for (Index r = 0; r < rows; ++r) {
        const Vector<Value> value = Vector<Value>{} + load<Value>(from.at(r, 0));
        cover(columns, width, [&](Index c) NNKERN_LAMBDA { store(to.at(r, 0) + c * Size, value); });
      }
    } else if (from.column_stride == -Size) {
      by_vectors(to, from, rows, columns, [](const Byte* at) NNKERN_LAMBDA {
        return reversed<Size>(load<U8>(at + Size - vector_bytes));
      });
    } else {
      return false;
    }
    return true;
  }

  /// The rows of `from` are contiguous. Squares of `side` elements turn in registers, one per section.
  NNKERN_KERNEL static void transpose(Grid to, ConstGrid from, Index rows, Index columns) {
    // A strip fills whole cache lines of `to` while the lines of `from` that it reads are still near. Fewer
    // of those fit where their distance is a multiple of a large power of two.
    const Index fitting = 32768 / std::max<Index>(from.column_stride & -from.column_stride, 256);
    const Index strip = std::min(std::max(fitting, 64 / Size), columns);
    cover(columns, strip, [&](Index first) NNKERN_LAMBDA {
      cover(rows, side, [&](Index r) NNKERN_LAMBDA {
        const Byte* const sources = from.data + r * Size + first * from.column_stride;
        Byte* const targets = to.data + r * to.row_stride + first * Size;
        cover(strip, width, [&](Index offset) NNKERN_LAMBDA {
          const Byte* source = sources + offset * from.column_stride;
          Byte* target = targets + offset * Size;
          U8 v[side];
          NNKERN_UNROLL
          for (int i = 0; i < side; ++i, source += from.column_stride) {
            v[i] = load_sections(source = opaque(source), side * from.column_stride);
          }
          rows_to_columns<Size, side>(v);
          NNKERN_UNROLL
          for (int i = 0; i < side; ++i, target += to.row_stride) store(target = opaque(target), v[i]);
        });
      });
    });
  }

  /// Between pixels of K packed values and K planes.
  template <int K, bool ToPlanes>
  NNKERN_KERNEL static void interleaved(Byte* to, const Byte* from, Index plane_stride, Index pixels) {
    cover(pixels * Size, weave_bytes<K>, [&](Index at) NNKERN_LAMBDA {
      weave<Size, K, ToPlanes>(to + at * (ToPlanes ? 1 : K), from + at * (ToPlanes ? K : 1), plane_stride);
    });
  }

  template <bool ToPlanes>
  static bool few_planes(Byte* to, const Byte* from, Index planes, Index plane_stride, Index pixels) {
    if (pixels < (planes == 3 ? 2 : 1) * width) return false;
    if (planes == 2) return interleaved<2, ToPlanes>(to, from, plane_stride, pixels), true;
    if constexpr (Size == 8) return false;
    if (planes == 3) return interleaved<3, ToPlanes>(to, from, plane_stride, pixels), true;
    if (planes == 4) return interleaved<4, ToPlanes>(to, from, plane_stride, pixels), true;
    if constexpr (width > 8) {
      if (planes == 8) return interleaved<8, ToPlanes>(to, from, plane_stride, pixels), true;
    }
    if constexpr (width > 16 && !ToPlanes) {
      if (planes == 16) return interleaved<16, ToPlanes>(to, from, plane_stride, pixels), true;
    }
    return false;
  }

  /// A transposition that is too narrow for whole vectors of `to` may still fill whole vectors of `from`.
  NNKERN_KERNEL static void transpose_narrow(Grid to, ConstGrid from, Index rows, Index columns) {
    cover(rows, width, [&](Index r) NNKERN_LAMBDA {
      cover(columns, side, [&](Index c) NNKERN_LAMBDA {
        U8 v[side];
        NNKERN_UNROLL
        for (int i = 0; i < side; ++i) v[i] = load<U8>(from.at(r, c + i));
        rows_to_columns<Size, side>(v);
        NNKERN_UNROLL
        for (int i = 0; i < side; ++i) store_sections(to.at(r + i, c), side * to.row_stride, v[i]);
      });
    });
  }

  static void copy(Grid to, ConstGrid from, Index rows, Index columns) {
    if (to.column_stride == Size) {
      if (columns >= width && patterned(to, from, rows, columns)) return;
      if (from.row_stride == Size) {
        if (rows >= side && columns >= width) return transpose(to, from, rows, columns);
        if (from.column_stride == rows * Size &&
            few_planes<true>(to.data, from.data, rows, to.row_stride, columns)) {
          return;
        }
        if (to.row_stride == columns * Size &&
            few_planes<false>(to.data, from.data, columns, from.column_stride, rows)) {
          return;
        }
        if constexpr (sections > 1) {
          if (rows >= width && columns >= side) return transpose_narrow(to, from, rows, columns);
        }
      }
    }
    if (columns < 8 && rows > columns) return each(to.transposed(), from.transposed(), columns, rows);
    each(to, from, rows, columns);
  }
};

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

/// Copies a non-empty nest whose operand 0 is `to`. It uses threads if given a context.
[[gnu::noinline]] inline void copy_nest(Byte* to, const Byte* from, Nest<2> nest, Index size,
                                        const ContextRef* context = nullptr) {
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

  const int workers = context != nullptr ? workers_for(context->threads(), bytes / 12) : 1;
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
  run_ranges(*context, workers, grids * parts, range);
}

/// For views of one shape.
inline Nest<2> nest_of(const AnyConstView& from, const AnyView& to) {
  Nest<2> nest;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    nest.wrap(to.shape()[axis], {byte_stride(to, axis), byte_stride(from, axis)});
  }
  return nest;
}

/// For views of one shape and element size.
[[gnu::noinline]] inline void copy_view(const AnyConstView& from, const AnyView& to,
                                        const ContextRef& context) {
  if (to.shape().elements() == 0) return;
  copy_nest(static_cast<Byte*>(to.data()), static_cast<const Byte*>(from.data()), nest_of(from, to),
            element_size(to.type()), &context);
}

/// With a real value, rounded into the type.
inline void fill_view(const AnyView& to, double real, const ContextRef& context,
                      decltype(&copy_view) copy = copy_view) {
  std::int64_t stored = 0;
  store_real(to.type(), &stored, real, to.quantization().scale, to.quantization().zero_point);
  Strides none;
  while (none.size() < to.rank()) none.push_back(0);
  copy({to.type(), &stored, to.shape(), none}, to, context);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

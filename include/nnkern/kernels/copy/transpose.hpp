// Copies between grids whose columns are not contiguous in both: transposes, reversals and repeats.
#pragma once

#include "nnkern/kernels/base/grid.hpp"
#include "nnkern/kernels/copy/interleave.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Copies for one element size. In all but `each`, the columns of `to` are contiguous.
template <Index Size>
struct Mover {
  using Value = Unsigned<Size>;
  static constexpr Index side = 16 / Size;           ///< elements in a lane128
  static constexpr Index width = move_bytes / Size;  ///< elements in a vector

  /// Copies element by element, for any strides.
  NNKERN_KERNEL static void each(Grid to, ConstGrid from, Index rows, Index columns) {
    for (Index r = 0; r < rows; ++r) {
      Index c = 0;
      for (; c + 4 <= columns; c += 4) {
        Byte* const target = in_register(to.at(r, c));
        const Byte* const source = in_register(from.at(r, c));
        Value values[4];
        unroll<4>([&](int i) NNKERN_LAMBDA { values[i] = load<Value>(source + i * from.column_stride); });
        unroll<4>([&](int i) NNKERN_LAMBDA { store(target + i * to.column_stride, values[i]); });
      }
      for (; c < columns; ++c) store(to.at(r, c), load<Value>(from.at(r, c)));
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

  /// Copies sources that repeat or run backwards. Returns false for any other.
  NNKERN_KERNEL static bool patterned(Grid to, ConstGrid from, Index rows, Index columns) {
    if (from.column_stride == 0) {
      for (Index r = 0; r < rows; ++r) {
        const auto value = Vector<Value, move_bytes>{} + load<Value>(from.at(r, 0));
        cover(columns, width, [&](Index c) NNKERN_LAMBDA { store(to.at(r, 0) + c * Size, value); });
      }
    } else if (from.column_stride == -Size) {
      by_vectors(to, from, rows, columns, [](const Byte* at) NNKERN_LAMBDA {
        return reversed<Size>(load<MoveVector>(at + Size - move_bytes));
      });
    } else {
      return false;
    }
    return true;
  }

  /// Copies a source whose rows are contiguous, with vectors of `Width` bytes. Squares of `side` elements
  /// turn in registers, one per lane128.
  template <Index Width>
  NNKERN_KERNEL static void transpose(Grid to, ConstGrid from, Index rows, Index columns) {
    // A strip fills whole cache lines of `to` while the lines of `from` that it reads are still near. Fewer
    // of those fit where their distance is a multiple of a large power of two.
    const Index fitting = 32768 / std::max<Index>(from.column_stride & -from.column_stride, 256);
    const Index widest = std::max(fitting, 64 / Size);
    // The last strip steps back, which wastes little if all are of like width.
    const Index strip =
        columns <= widest ? columns : round_up(ceil_div(columns, ceil_div(columns, widest)), 64 / Size);
    cover(columns, strip, [&](Index first) NNKERN_LAMBDA {
      cover(rows, side, [&](Index r) NNKERN_LAMBDA {
        const Byte* const sources = from.data + r * Size + first * from.column_stride;
        Byte* const targets = to.data + r * to.row_stride + first * Size;
        cover(strip, Width / Size, [&](Index offset) NNKERN_LAMBDA {
          const Byte* source = sources + offset * from.column_stride;
          Byte* target = targets + offset * Size;
          ByteVector<Width> v[side];
          NNKERN_UNROLL
          for (int i = 0; i < side; ++i, source += from.column_stride) {
            v[i] = load_lanes128<Width>(source = in_register(source), side * from.column_stride);
          }
          rows_to_columns<Size, side>(v);
          NNKERN_UNROLL
          for (int i = 0; i < side; ++i, target += to.row_stride) store(target = in_register(target), v[i]);
        });
      });
    });
  }

  /// Copies between pixels of K packed values and K planes.
  template <int K, bool ToPlanes>
  NNKERN_KERNEL static void interleaved(Byte* to, const Byte* from, Index plane_stride, Index pixels) {
    cover(pixels * Size, interleave_bytes<K>, [&](Index at) NNKERN_LAMBDA {
      interleave<Size, K, ToPlanes>(to + at * (ToPlanes ? 1 : K), from + at * (ToPlanes ? K : 1),
                                    plane_stride);
    });
  }

  /// Calls `interleaved` for this many planes. Returns false if there is none, or the pixels are too few.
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
        MoveVector v[side];
        NNKERN_UNROLL
        for (int i = 0; i < side; ++i) v[i] = load<MoveVector>(from.at(r, c + i));
        rows_to_columns<Size, side>(v);
        NNKERN_UNROLL
        for (int i = 0; i < side; ++i) store_lanes128(to.at(r + i, c), side * to.row_stride, v[i]);
      });
    });
  }

  /// Copies between pixels of fewer than `side` packed values and their planes, in squares as `transpose`
  /// does. The 16 bytes of a pixel reach into the next ones, so the last few pixels are left out. Returns how
  /// many were copied.
  template <bool ToPlanes>
  NNKERN_KERNEL static Index transpose_pixels(Byte* to, const Byte* from, Index planes, Index plane_stride,
                                              Index pixels) {
    const Index pixel = planes * Size;
    const Index count = pixels + 1 - ceil_div(side, planes);
    if (count < side) return 0;
    cover(count, side, [&](Index first) NNKERN_LAMBDA {
      const Byte* source = from + first * (ToPlanes ? pixel : Size);
      Byte* target = to + first * (ToPlanes ? Size : pixel);
      ByteVector<16> v[side];
      NNKERN_UNROLL
      for (int i = 0; i < side; ++i) {
        v[i] = load<ByteVector<16>>(source);
        source = in_register(source + (ToPlanes ? pixel : i + 1 < planes ? plane_stride : 0));
      }
      rows_to_columns<Size, side>(v);
      NNKERN_UNROLL
      for (int i = 0; i < side; ++i) {
        if (ToPlanes && i == planes) break;
        store(target, v[i]);
        target = in_register(target + (ToPlanes ? plane_stride : pixel));
      }
    });
    return count;
  }

  /// Chooses among the above.
  static void copy(Grid to, ConstGrid from, Index rows, Index columns) {
    if (to.column_stride == Size) {
      if (columns >= width && patterned(to, from, rows, columns)) return;
      if (from.row_stride == Size) {
        // Unlike other copies, a transpose is bound by its shuffles, of which wider vectors need fewer.
        if (rows >= side && columns * Size >= vector_bytes)
          return transpose<vector_bytes>(to, from, rows, columns);
        if (rows >= side && columns >= width) return transpose<move_bytes>(to, from, rows, columns);
        if (from.column_stride == rows * Size &&
            few_planes<true>(to.data, from.data, rows, to.row_stride, columns)) {
          return;
        }
        if (to.row_stride == columns * Size &&
            few_planes<false>(to.data, from.data, columns, from.column_stride, rows)) {
          return;
        }
        if constexpr (lanes128 > 1) {
          if (rows >= width && columns >= side) return transpose_narrow(to, from, rows, columns);
        }
        if constexpr (Size <= 2) {
          if (rows > 1 && rows < side && from.column_stride == rows * Size) {
            const Index done = transpose_pixels<true>(to.data, from.data, rows, to.row_stride, columns);
            to.data += done * Size, from.data += done * rows * Size, columns -= done;
          } else if (columns < side && to.row_stride == columns * Size) {
            const Index done = transpose_pixels<false>(to.data, from.data, columns, from.column_stride, rows);
            to.data += done * columns * Size, from.data += done * Size, rows -= done;
          }
        }
        if constexpr (move_bytes > 16) {
          if (rows >= side && columns >= side) return transpose<16>(to, from, rows, columns);
        }
      }
    }
    // The inner loop should be long, and keep to few cache lines of `to`. Lines that are far apart, as planes
    // are, often share one set of the cache and evict each other.
    const bool down =
        std::min(rows, columns) < 8 ? rows > columns : std::abs(to.row_stride) < std::abs(to.column_stride);
    if (down) return each(to.transposed(), from.transposed(), columns, rows);
    each(to, from, rows, columns);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Rows and columns in memory, and the loops that cover a run of any length with whole vectors.
#pragma once

#include <algorithm>

#include "nnkern/simd/vector.hpp"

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

/// The width of the vectors that only move data. Copies wait for the caches, so 64 bytes would gain them
/// nothing, and would leave more short rows to slower code.
inline constexpr Index move_bytes = std::min<Index>(vector_bytes, 32);
using MoveVector = ByteVector<move_bytes>;

/// Calls `f` with a constant: the widest move that fits into `bytes`.
template <Index Unit = move_bytes, class F>
NNKERN_INLINE void with_unit(Index bytes, const F& f) {
  if constexpr (Unit > 1) {
    if (bytes < Unit) return with_unit<Unit / 2>(bytes, f);
  }
  f(std::integral_constant<Index, Unit>{});
}

/// Copies at least one byte. It is for short runs, where calling `memcpy` costs more than the copy.
NNKERN_INLINE void copy_bytes(Byte* to, const Byte* from, Index bytes) {
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    using V = ByteVector<decltype(unit)::value>;
    cover(bytes, unit, [&](Index at) NNKERN_LAMBDA { store(to + at, load<V>(from + at)); });
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

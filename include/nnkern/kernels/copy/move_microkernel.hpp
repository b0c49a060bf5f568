// The three innermost loops of the movement operators' copies.
#pragma once

#include "nnkern/kernels/base/grid.hpp"
#include "nnkern/kernels/base/loop_nest.hpp"
#include "nnkern/kernels/copy/interleave.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The three innermost loops of a copy. Operand 0 is the target.
struct MoveBox {
  LoopNest<2>::Axis columns;
  LoopNest<2>::Axis rows;
  LoopNest<2>::Axis grids;
  Index size;          ///< bytes in an element
  Index plane_stride;  ///< bytes between planes, where each column is a pixel of several values
};

using BoxKernel = void (*)(Byte* to, const Byte* from, const MoveBox&);

/// Calls `f(to, from)` with the start of each row of the box.
template <class F>
NNKERN_INLINE void for_each_row(Byte* to, const Byte* from, const MoveBox& box, const F& f) {
  const auto rows = box.rows;
  const auto grids = box.grids;
  for (Index grid = 0; grid < grids.extent; ++grid) {
    Index target = grid * grids.stride[0];
    Index source = grid * grids.stride[1];
    for (Index left = rows.extent; left > 0; --left, target += rows.stride[0], source += rows.stride[1]) {
      f(to + target, from + source);
    }
  }
}

/// Covers `bytes` of each row with `f(to, from, offset)`. Rows of up to two units need no loop.
template <Index Unit, bool Long, class F>
NNKERN_INLINE void cover_rows(Byte* to, const Byte* from, const MoveBox& box, Index bytes, const F& f) {
  const Index last = bytes - Unit;
  // Rows of exactly one unit get a loop of their own, since g++ at -O2 would test `last` for every row.
  if (!Long && last == 0) {
    return for_each_row(to, from, box,
                        [&](Byte* target, const Byte* source) NNKERN_LAMBDA { f(target, source, 0); });
  }
  for_each_row(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
    if constexpr (Long) {
      for (Index at = 0; at < last; at += Unit) f(target, source, at);
    } else {
      f(target, source, 0);
    }
    f(target, source, last);
  });
}

/// Copies rows whose columns are contiguous, or fills them if the source `Repeats` one value.
template <bool Repeats>
NNKERN_KERNEL void move_runs(Byte* to, const Byte* from, const MoveBox& box) {
  const Index bytes = box.columns.extent * box.size;
  Byte pattern[move_bytes];
  for (Index at = 0; Repeats && at < move_bytes; at += box.size) copy_bytes(pattern + at, from, box.size);
  with_unit(bytes, [&](auto unit) NNKERN_LAMBDA {
    constexpr Index n = decltype(unit)::value;
    using V = ByteVector<n>;
    const V value = Repeats ? load<V>(pattern) : V{};
    const auto step = [&](Byte* target, const Byte* source, Index at)
                          NNKERN_LAMBDA { store(target + at, Repeats ? value : load<V>(source + at)); };
    if (n < move_bytes || bytes <= 2 * n) return cover_rows<n, false>(to, from, box, bytes, step);
    cover_rows<2 * n, true>(to, from, box, bytes,
                            [&](Byte* target, const Byte* source, Index at) NNKERN_LAMBDA {
                              step(target, source, at);
                              step(target, source, at + n);
                            });
  });
}

enum class Interleaving : std::uint8_t {
  ToPixels,
  ToPlanes,
  Sample  ///< takes every Kth value, and reads those between them
};

/// Copies between pixels of K values and planes. A row of a plane has at least 8 bytes, or more than that in
/// a sample.
template <Index Size, int K, Interleaving W>
NNKERN_KERNEL void move_interleaved(Byte* to, const Byte* from, const MoveBox& box) {
  constexpr bool to_planes = W != Interleaving::ToPixels;
  constexpr bool samples = W == Interleaving::Sample;
  const Index bytes = box.columns.extent * Size;
  const Index plane_stride = samples ? 0 : box.plane_stride;
  const auto run = [&]<Index Unit>() NNKERN_LAMBDA {
    constexpr bool whole = Unit == interleave_bytes<K>;
    const auto step = [&](Byte* target, const Byte* source, Index at) NNKERN_LAMBDA {
      if constexpr (!to_planes && whole) prefetch_output<K * Unit>(target + at * K);
      interleave<Size, K, to_planes, Unit, samples ? 0 : -1>(target + at * (to_planes ? 1 : K),
                                                             source + at * (to_planes ? K : 1), plane_stride);
    };
    if constexpr (samples) {
      const Index last = bytes - Unit;
      for_each_row(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
        for (Index at = 0; at < last; at += Unit) step(target, source, at);
        // Nothing may be read after the last value, so here the values are the ends of their pixels.
        interleave<Size, K, true, Unit, K - 1>(target + last, source + last * K - (K - 1) * Size, 0);
      });
    } else if constexpr (K == 2) {
      if (!whole || bytes <= 2 * Unit) return cover_rows<Unit, false>(to, from, box, bytes, step);
      cover_rows<Unit, true>(to, from, box, bytes, step);
    } else {  // `cover` makes one copy of the longer code
      for_each_row(to, from, box, [&](Byte* target, const Byte* source) NNKERN_LAMBDA {
        cover(bytes, Unit, [&](Index at) NNKERN_LAMBDA { step(target, source, at); });
      });
    }
  };
  const Index most = samples ? bytes - 1 : bytes;
  if (most >= interleave_bytes<K>) return run.template operator()<interleave_bytes<K>>();
  if constexpr (16 < interleave_bytes<K>) {
    if (most >= 16) return run.template operator()<16>();
  }
  run.template operator()<8>();
}

/// The kernel for pixels of `planes` values of `size` bytes, or null if there is none.
template <Interleaving W>
BoxKernel interleaving_kernel(Index size, Index planes) {
  const auto of_size = [&]<Index Size>() -> BoxKernel {
    if constexpr (W != Interleaving::Sample) {
      if (planes == 3) return move_interleaved<Size, 3, W>;
    }
    return planes == 2 ? move_interleaved<Size, 2, W> : planes == 4 ? move_interleaved<Size, 4, W> : nullptr;
  };
  if (size == 1) return of_size.template operator()<1>();
  if (size == 2) return of_size.template operator()<2>();
  return size == 4 ? of_size.template operator()<4>() : nullptr;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

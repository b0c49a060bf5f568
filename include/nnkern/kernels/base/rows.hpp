// Converts rows of stored values to floats, and back.
#pragma once

#include "nnkern/kernels/base/grid.hpp"
#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Rows of contiguous elements, from one buffer into another.
struct Rows {
  Byte* to;
  Index to_stride;  ///< bytes from one row to the next, like `from_stride`
  const Byte* from;
  Index from_stride;
  Index count;   ///< rows
  Index length;  ///< elements in a row
};

/// Copies `bytes` bytes into or out of a buffer of `Size`. Where there are masks, the buffer's side is in
/// whole vectors: a load that spans several recent stores has to wait for the cache.
template <Index Size, bool Inwards>
NNKERN_INLINE void copy_short(Byte* to, const Byte* from, Index bytes) {
  if constexpr (masks_tails && Size >= 16) {
    constexpr Index width = std::min(Size, vector_bytes);
    using V = ByteVector<width>;
    unroll<Size / width>([&](int i) NNKERN_LAMBDA {
      const FirstBytes first(bytes - i * width);
      if constexpr (Inwards) store(to + i * width, first.load<V>(from + i * width));
      if constexpr (!Inwards) first.store(to + i * width, load<V>(from + i * width));
    });
  } else {
    copy_bytes(to, from, bytes);
  }
}

/// Runs `f(to, from, column)`, which converts `Unit` elements, over all of `rows`. Rows that are shorter than
/// that go through a buffer.
template <Index Unit, Index ToSize, Index FromSize, class F>
NNKERN_INLINE void sweep(Rows rows, const F& f) {
  const bool is_short = rows.length < Unit;
  Byte in[Unit * FromSize];
  Byte out[Unit * ToSize];
  if (is_short) std::memset(in, 0, sizeof in);
  for (Index r = 0; r < rows.count; ++r, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    if (is_short) [[unlikely]]
      copy_short<sizeof in, true>(in, rows.from, rows.length * FromSize);
    Byte* to = is_short ? out : rows.to;
    const Byte* from = is_short ? in : rows.from;
    cover(std::max(rows.length, Unit), Unit,
          [&](Index at) NNKERN_LAMBDA { f(to + at * ToSize, from + at * FromSize, at); });
    if (is_short) [[unlikely]]
      copy_short<sizeof out, false>(rows.to, out, rows.length * ToSize);
  }
}

/// Rows without gaps become one long row.
NNKERN_INLINE Rows joined(Rows rows, Index to_size, Index from_size) {
  if (rows.to_stride == rows.length * to_size && rows.from_stride == rows.length * from_size) {
    rows.length *= std::exchange(rows.count, 1);
  }
  return rows;
}

using RowKernel = void (*)(const Rows&, const StorageParams&);

/// Converts stored values to floats, which are steps if they are quantised.
template <Storage S>
NNKERN_KERNEL void decode_rows(const Rows& rows, const StorageParams& format) {
  const Reader<S> read(format);
  sweep<lanes, 4, size_of(S)>(joined(rows, 4, size_of(S)), [&](Byte* to, const Byte* from, Index)
                                                               NNKERN_LAMBDA { store(to, read(from)); });
}

/// Converts floats to stored values, with the format's clamp.
template <Storage S>
NNKERN_KERNEL void encode_rows(const Rows& rows, const StorageParams& format) {
  const Writer<S, Guard::Clamp> write(format);
  sweep<short_block, size_of(S), 4>(
      joined(rows, size_of(S), 4), [&](Byte* to, const Byte* from, Index) NNKERN_LAMBDA {
        write(to, make_short_block([&](int i) NNKERN_LAMBDA { return load<F32>(from + i * vector_bytes); }));
      });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

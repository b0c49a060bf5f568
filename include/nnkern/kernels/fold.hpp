// The stencils of pooling: each output combines inputs that lie fixed distances apart.
#pragma once

#include "nnkern/kernels/folders.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Combines `get(0)` to `get(count - 1)`. `N` is 0, or the count.
template <class Folder, int N, class Get>
NNKERN_INLINE typename Folder::Value fold_taps(Index count, const Get& get) {
  if constexpr (N == 0) {
    auto value = get(0);
    Index tap = 1;
    if constexpr (Folder::selects) {
      for (; tap + 1 < count; tap += 2) value = Folder::combine(value, get(tap), get(tap + 1));
    }
    for (; tap < count; ++tap) value = Folder::combine(value, get(tap));
    return value;
  } else if constexpr (N == 2) {
    return Folder::combine(get(0), get(1));
  } else {
    return Folder::combine(get(0), get(1), get(2));
  }
}

/// Windows are `Flat`, or have rows. `N` is the number of taps each way, or 0 for any.
template <class Folder, bool Flat, int N>
NNKERN_KERNEL void fold_windows(const Fold& fold, const Format& input, const Format& output) {
  const Folder folder(fold, input, output);
  const Fold::Taps taps = fold.taps;
  const Fold::Taps tap_rows = fold.tap_rows;
  const auto along = [&](const Byte* from) NNKERN_LAMBDA {
    return fold_taps<Folder, N>(
        taps.count, [&](Index tap) NNKERN_LAMBDA { return folder.read(from + tap * taps.stride); });
  };
  for (Rows rows = fold.rows; rows.count > 0;
       --rows.count, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    cover(rows.length, Folder::unit, [&](Index at) NNKERN_LAMBDA {
      const Byte* const from = opaque(rows.from + at * Folder::from_size);
      if constexpr (Flat) {
        folder.write(rows.to + at * Folder::to_size, along(from), at);
      } else {
        const auto get = [&](Index tap) NNKERN_LAMBDA { return along(from + tap * tap_rows.stride); };
        folder.write(rows.to + at * Folder::to_size, fold_taps<Folder, N>(tap_rows.count, get), at);
      }
    });
  }
}

inline constexpr Index sliding_outputs = 4;

/// Neighbouring windows of three columns share what is found for each column. They have three rows, or in
/// a maximum two, of which one is then read twice.
template <class Folder, int Stride>
NNKERN_KERNEL void fold_sliding(const Fold& fold, const Format& input, const Format& output) {
  const Folder folder(fold, input, output);
  const Rows rows = fold.rows;
  const Index step = fold.taps.stride;
  const Index second = fold.tap_rows.stride;
  const Index third = (fold.tap_rows.count - 1) * second;
  cover(rows.count, sliding_outputs, [&](Index pixel) NNKERN_LAMBDA {
    const Byte* const first_from = opaque(rows.from + pixel * Stride * step);
    Byte* const first_to = opaque(rows.to + pixel * rows.to_stride);
    cover(rows.length, Folder::unit, [&](Index at) NNKERN_LAMBDA {
      const Byte* from = first_from + at * Folder::from_size;
      Byte* to = first_to + at * Folder::to_size;
      const auto column = [&]() NNKERN_LAMBDA {
        const auto value =
            Folder::combine(folder.read(from), folder.read(from + second), folder.read(from + third));
        from = opaque(from + step);
        return value;
      };
      auto left = column();
      auto middle = Stride == 1 ? column() : left;
      unroll<sliding_outputs>([&](int /*output*/) NNKERN_LAMBDA {
        if constexpr (Stride == 2) middle = column();
        const auto right = column();
        folder.write(to, Folder::combine(left, middle, right), at);
        to = opaque(to + rows.to_stride);
        left = Stride == 1 ? middle : right;
        middle = right;
      });
    });
  });
}

/// Windows of two by two, two apart, in a plane. Rows have at least half a unit of outputs.
template <class Folder>
NNKERN_KERNEL void fold_squares(const Fold& fold, const Format& input, const Format& output) {
  using Value = typename Folder::Value;
  using V = typename Value::value_type;
  constexpr Index half = Folder::unit / 2;
  constexpr Index size = Folder::to_size;
  constexpr std::size_t n = std::tuple_size_v<Value>;
  constexpr Index element = vector_bytes * Index{n} / Folder::unit;
  const Folder folder(fold, input, output);
  const Index down = fold.tap_rows.stride;
  // The two halves of a step lie `gap` outputs apart.
  const auto step = [&](Byte* to, const Byte* from, Index gap) NNKERN_LAMBDA {
    const Byte* const next = from + 2 * gap * size;
    const Value both[] = {Folder::combine(folder.read(from), folder.read(from + down)),
                          Folder::combine(folder.read(next), folder.read(next + down))};
    Value lefts;
    Value rights;
    unroll<n>([&](std::size_t i) NNKERN_LAMBDA {
      const U8 a = as_bytes(both[2 * i / n][2 * i % n]);
      const U8 b = as_bytes(both[(2 * i + 1) / n][(2 * i + 1) % n]);
      lefts[i] = from_bytes<V>(unzip<element, 0>(a, b));
      rights[i] = from_bytes<V>(unzip<element, 1>(a, b));
    });
    Value windows = Folder::combine(lefts, rights);
    unroll<n>([&](std::size_t i)
                  NNKERN_LAMBDA { windows[i] = from_bytes<V>(after_unzip(as_bytes(windows[i]))); });
    folder.write(to, windows, 0);
  };
  for (Rows rows = fold.rows; rows.count > 0;
       --rows.count, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    if (rows.length >= Folder::unit) {
      cover(rows.length, Folder::unit, [&](Index at) NNKERN_LAMBDA {
        step(rows.to + at * size, opaque(rows.from + 2 * at * size), half);
      });
      continue;
    }
    Byte halves[2 * half * size];
    step(halves, rows.from, rows.length - half);
    std::memcpy(rows.to, halves, half * size);
    std::memcpy(rows.to + (rows.length - half) * size, halves + half * size, half * size);
  }
}

/// The commonest windows are unrolled.
template <class Folder, bool Flat>
void fold_with(const Fold& fold, const Format& input, const Format& output) {
  const Index taps = fold.taps.count;
  const Index tap_rows = fold.tap_rows.count;
  if constexpr (Folder::unrolls) {
    if (taps == 2 && (Flat || tap_rows == 2)) return fold_windows<Folder, Flat, 2>(fold, input, output);
    if constexpr (Flat) {
      if (taps == 3) return fold_windows<Folder, Flat, 3>(fold, input, output);
    } else if (taps == 3 && (tap_rows == 3 || (tap_rows == 2 && Folder::selects)) &&
               fold.rows.count >= sliding_outputs) {
      if (fold.rows.from_stride == fold.taps.stride) return fold_sliding<Folder, 1>(fold, input, output);
      if (fold.rows.from_stride == 2 * fold.taps.stride) return fold_sliding<Folder, 2>(fold, input, output);
    }
  }
  fold_windows<Folder, Flat, 0>(fold, input, output);
}

template <Storage S, Combine Op, Pass P>
constexpr FoldKernel fold_kernel() {
  return fold_with<FolderFor<S, Op, P>, P != Pass::Only>;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Shuffles, as index formulas that the compiler turns into each CPU's instructions.
#pragma once

#include "nnkern/simd/portable.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Index Size>
using Unsigned =
    std::conditional_t<Size == 1, std::uint8_t,
                       std::conditional_t<Size == 2, std::uint16_t,
                                          std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

/// Element i of the result is element `Source(i)` of `a` followed by `b`.
template <Index Size, auto Source>
NNKERN_INLINE U8 shuffle(U8 a, U8 b) {
  using V = Vector<Unsigned<Size>>;
  return [&]<Index... I>(std::integer_sequence<Index, I...>) NNKERN_LAMBDA {
    return cast<U8>(__builtin_shufflevector(cast<V>(a), cast<V>(b), Source(I)...));
  }
  (std::make_integer_sequence<Index, vector_bytes / Size>{});
}

template <Index Size, int Part>
constexpr Index zip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i / n * n + Part * n / 2 + i % n / 2 + i % 2 * n * sections;
}
template <Index Size, int Part>
constexpr Index unzip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i / n * n + (2 * i + Part) % n + (i % n >= n / 2 ? n * sections : 0);
}
template <Index Size, Index Distance>
constexpr Index swap_source(Index i) {
  return i ^ Distance;
}
template <Index First>
constexpr Index alternate_source(Index i) {
  return 2 * i + First;
}
template <Index Size>
constexpr Index reverse_source(Index i) {
  return vector_bytes / Size - 1 - i;
}

/// In each section, the low (0) or high (1) halves of `a` and `b`, alternating.
template <Index Size, int Part>
NNKERN_INLINE U8 zip(U8 a, U8 b) {
  return shuffle<Size, zip_source<Size, Part>>(a, b);
}

/// Takes each section of N vectors as one list of T elements, and moves element i to `i * Factor` modulo
/// `T - 1`. That transposes `Factor` rows into columns. Zipping the two halves of the list doubles
/// every position, so `Factor` is a power of two.
template <Index Size, Index Factor, int N>
NNKERN_INLINE void rows_to_columns(U8 (&v)[N]) {
  if constexpr (Factor > 1) {
    U8 next[N];
    NNKERN_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      next[2 * i] = zip<Size, 0>(v[i], v[i + N / 2]);
      next[2 * i + 1] = zip<Size, 1>(v[i], v[i + N / 2]);
    }
    rows_to_columns<Size, Factor / 2>(next);
    NNKERN_UNROLL
    for (int i = 0; i < N; ++i) v[i] = next[i];
  }
}

/// The inverse of `rows_to_columns`.
template <Index Size, Index Factor, int N>
NNKERN_INLINE void columns_to_rows(U8 (&v)[N]) {
  if constexpr (Factor > 1) {
    U8 next[N];
    NNKERN_UNROLL
    for (int i = 0; i < N / 2; ++i) {
      next[i] = shuffle<Size, unzip_source<Size, 0>>(v[2 * i], v[2 * i + 1]);
      next[i + N / 2] = shuffle<Size, unzip_source<Size, 1>>(v[2 * i], v[2 * i + 1]);
    }
    columns_to_rows<Size, Factor / 2>(next);
    NNKERN_UNROLL
    for (int i = 0; i < N; ++i) v[i] = next[i];
  }
}

/// Every other element of `a` followed by `b`.
template <Index Size>
NNKERN_INLINE U8 evens(U8 a, U8 b) {
  return shuffle<Size, alternate_source<0>>(a, b);
}
template <Index Size>
NNKERN_INLINE U8 odds(U8 a, U8 b) {
  return shuffle<Size, alternate_source<1>>(a, b);
}

template <Index Size>
NNKERN_INLINE U8 reversed(U8 a) {
  return shuffle<Size, reverse_source<Size>>(a, a);
}

/// Combines all lanes with `f`, and leaves the result in every lane.
template <Index Distance = lanes / 2, class F>
NNKERN_INLINE F32 across_lanes(F32 x, const F& f) {
  const U8 bytes = cast<U8>(to_bits(x));
  x = f(x, from_bits(cast<I32>(shuffle<4, swap_source<4, Distance>>(bytes, bytes))));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(x, f);
  return x;
}

NNKERN_INLINE float first_lane(F32 x) { return cast<Vector<float>>(x.data)[0]; }

/// 0, 1, 2, ...
NNKERN_INLINE I32 lane_numbers() {
  static constexpr std::int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load<I32>(numbers);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Shuffles, as index formulas that the compiler turns into each CPU's instructions.
#pragma once

#include "nnkern/simd/generic.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Index Size>
using Unsigned =
    std::conditional_t<Size == 1, std::uint8_t,
                       std::conditional_t<Size == 2, std::uint16_t,
                                          std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

/// The bits of any vector, and back.
template <class V>
NNKERN_INLINE U8 as_bytes(V x) {
  if constexpr (std::is_same_v<V, F32>) {
    return cast<U8>(to_bits(x));
  } else {
    return cast<U8>(x);
  }
}
template <class V>
NNKERN_INLINE V from_bytes(U8 x) {
  if constexpr (std::is_same_v<V, F32>) {
    return from_bits(cast<I32>(x));
  } else {
    return cast<V>(x);
  }
}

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
  return i / n * n + Part * n / 2 + i % n / 2 + i % 2 * n * lanes128;
}
template <Index Size, int Part>
constexpr Index unzip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i / n * n + (2 * i + Part) % n + (i % n >= n / 2 ? n * lanes128 : 0);
}
template <int Part>
constexpr Index half_source(Index i) {
  return i / 2 * 2 * lanes128 + Part * 2 + i % 2;
}
constexpr Index unzipped_source(Index i) { return i % lanes128 * 2 + i / lanes128; }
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

/// In each lane128, the low (0) or high (1) halves of `a` and `b`, alternating.
template <Index Size, int Part>
NNKERN_INLINE U8 zip(U8 a, U8 b) {
  return shuffle<Size, zip_source<Size, Part>>(a, b);
}

/// In each lane128, the even (0) or odd (1) elements of `a` and then those of `b`.
template <Index Size, int Part>
NNKERN_INLINE U8 unzip(U8 a, U8 b) {
  return shuffle<Size, unzip_source<Size, Part>>(a, b);
}

/// Puts what `unzip` took from `a` before all that it took from `b`.
NNKERN_INLINE U8 after_unzip(U8 x) { return shuffle<8, unzipped_source>(x, x); }

/// The low (0) or high (1) half.
template <int Part>
NNKERN_INLINE I32 widened_half(U16 x) {
#if NNKERN_X86 == 3
  return cast<I32>(_mm256_cvtepu16_epi32(_mm256_extracti128_si256(raw(x), Part)));
#else
  return cast<I32>(zip<2, Part>(cast<U8>(x), U8{}));
#endif
}

/// Takes each lane128 of N vectors as one list of T elements, and moves element i to `i * Factor` modulo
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
      next[i] = unzip<Size, 0>(v[2 * i], v[2 * i + 1]);
      next[i + N / 2] = unzip<Size, 1>(v[2 * i], v[2 * i + 1]);
    }
    columns_to_rows<Size, Factor / 2>(next);
    NNKERN_UNROLL
    for (int i = 0; i < N; ++i) v[i] = next[i];
  }
}

/// A vector that starts with 8 or 16 bytes from memory.
template <Index Bytes>
NNKERN_INLINE U8 load_start(const Byte* from) {
  static_assert(Bytes == 8 || Bytes == 16);
  if constexpr (Bytes == 8) {
    return cast<U8>(Vector<std::uint64_t>{load<std::uint64_t>(from)});
  } else {
#if NNKERN_X86 == 3
    return cast<U8>(_mm256_castsi128_si256(load<__m128i>(from)));
#else
    return load<U8>(from);
#endif
  }
}
template <Index Bytes>
NNKERN_INLINE void store_start(Byte* to, U8 value) {
  static_assert(Bytes == 8 || Bytes == 16);
  const auto words = cast<Vector<std::uint64_t>>(value);
  if constexpr (Bytes == 8) {
    store(to, std::uint64_t{words[0]});
  } else {
    store(to, cast<Vector<std::uint8_t, 16>>(__builtin_shufflevector(words, words, 0, 1)));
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

/// In each lane128, byte i of the result is byte `index[i]` of `values`.
NNKERN_INLINE U8 pick_bytes(U8 values, U8 index) {
#if NNKERN_X86 == 3
  return cast<U8>(_mm256_shuffle_epi8(raw(values), raw(index)));
#elif NNKERN_X86 == 2
  return cast<U8>(_mm_shuffle_epi8(raw(values), raw(index)));
#elif NNKERN_NEON == 64
  return vqtbl1q_u8(values, index);
#elif NNKERN_NEON
  const auto table = cast<uint8x16_t>(values);
  const auto at = cast<uint8x16_t>(index);
  const uint8x8x2_t halves{{vget_low_u8(table), vget_high_u8(table)}};
  return cast<U8>(vcombine_u8(vtbl2_u8(halves, vget_low_u8(at)), vtbl2_u8(halves, vget_high_u8(at))));
#else
  U8 picked{};
  for (int i = 0; i < 16; ++i) picked[i] = values[index[i]];
  return picked;
#endif
}

/// Combines all lanes with `f`, and leaves the result in every lane.
template <Index Distance = lanes / 2, class F>
NNKERN_INLINE F32 across_lanes(F32 x, const F& f) {
  const U8 bytes = cast<U8>(to_bits(x));
  x = f(x, from_bits(cast<I32>(shuffle<4, swap_source<4, Distance>>(bytes, bytes))));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(x, f);
  return x;
}

/// Lane i of the result combines all lanes of `v[i]` with `f`.
template <class F>
NNKERN_INLINE F32 across_each(const F32 (&v)[lanes], const F& f) {
  const auto join = [&](U8 a, U8 b) NNKERN_LAMBDA {
    return cast<U8>(to_bits(f(from_bits(cast<I32>(a)), from_bits(cast<I32>(b)))));
  };
  const auto two = [&](int i) NNKERN_LAMBDA {
    const U8 a = cast<U8>(to_bits(v[i]));
    const U8 b = cast<U8>(to_bits(v[i + 1]));
    return join(zip<4, 0>(a, b), zip<4, 1>(a, b));
  };
  const auto four = [&](int i) NNKERN_LAMBDA {
    const U8 a = two(i);
    const U8 b = two(i + 2);
    return join(zip<8, 0>(a, b), zip<8, 1>(a, b));
  };
  U8 all = four(0);
  if constexpr (lanes128 == 2) {
    const U8 rest = four(lanes - 4);
    all = join(shuffle<8, half_source<0>>(all, rest), shuffle<8, half_source<1>>(all, rest));
  }
  return from_bits(cast<I32>(all));
}

/// A mask of the last `count` bytes.
NNKERN_INLINE U8 last_bytes(Index count) {
  static constexpr std::int64_t words[] = {0, 0, 0, 0, -1, -1, -1, -1};
  return load<U8>(reinterpret_cast<const Byte*>(words) + 32 - vector_bytes + count);
}

NNKERN_INLINE float first_lane(F32 x) { return cast<Vector<float>>(x.data)[0]; }

/// Whether any bit is set.
NNKERN_INLINE bool any_lane(I32 mask) {
  const F32 all = across_lanes(from_bits(mask),
                               [](F32 a, F32 b) NNKERN_LAMBDA { return from_bits(to_bits(a) | to_bits(b)); });
  return to_bits(all)[0] != 0;
}

NNKERN_INLINE bool any_not_finite(F32 x) { return any_lane(to_bits(magnitude(x)) >= 0x7F800000); }

/// 0, 1, 2, ...
NNKERN_INLINE I32 lane_numbers() {
  static constexpr std::int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load<I32>(numbers);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

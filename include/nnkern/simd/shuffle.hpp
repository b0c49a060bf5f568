// Moves values between lanes. Most shuffles are index formulas, which the compiler turns into each CPU's
// instructions; x86/shuffle.hpp and arm/shuffle.hpp replace the templates for which it does that badly.
//
// A function over a type `V` takes a `ByteVector` of any width, so that a kernel can choose vectors that are
// narrower than the CPU's. `Size` is the number of bytes in an element.
#pragma once

#include <array>

#include "nnkern/simd/arm/shuffle.hpp"
#include "nnkern/simd/generic.hpp"
#include "nnkern/simd/x86/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The unsigned integer of `Size` bytes.
template <Index Size>
using Unsigned =
    std::conditional_t<Size == 1, std::uint8_t,
                       std::conditional_t<Size == 2, std::uint16_t,
                                          std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

/// The bits of any vector as bytes, and back.
template <class V>
NNKERN_INLINE ByteVector<sizeof(V)> as_bytes(V x) {
  if constexpr (std::is_same_v<V, F32>) {
    return cast<U8>(to_bits(x));
  } else {
    return cast<ByteVector<sizeof(V)>>(x);
  }
}
template <class V>
NNKERN_INLINE V from_bytes(ByteVector<sizeof(V)> x) {
  if constexpr (std::is_same_v<V, F32>) {
    return from_bits(cast<I32>(x));
  } else {
    return cast<V>(x);
  }
}

/// Element i of the result is element `Source(i)` of `a` followed by `b`.
template <Index Size, auto Source, class V>
NNKERN_INLINE V shuffle(V a, V b) {
  using Elements = Vector<Unsigned<Size>, sizeof(V)>;
  return [&]<Index... I>(std::integer_sequence<Index, I...>) NNKERN_LAMBDA {
    return cast<V>(__builtin_shufflevector(cast<Elements>(a), cast<Elements>(b), Source(I)...));
  }
  (std::make_integer_sequence<Index, Index{sizeof(V)} / Size>{});
}

// The sources of the shuffles below. `Width` is the number of bytes in a vector.
template <Index Size, int Part, Index Width>
constexpr Index zip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i / n * n + Part * n / 2 + i % n / 2 + i % 2 * (Width / Size);
}
template <Index Size, int Part, Index Width>
constexpr Index unzip_source(Index i) {
  constexpr Index n = 16 / Size;
  return i / n * n + (2 * i + Part) % n + (i % n >= n / 2 ? Width / Size : 0);
}
template <Index Rows, Index Columns>
constexpr Index transposed_source(Index i) {
  return i % Rows * Columns + i / Rows;
}
template <Index Size, Index Distance>
constexpr Index swap_source(Index i) {
  return i ^ Distance;
}
template <Index First, Index Run = 1>
constexpr Index alternate_source(Index i) {
  return (i / Run * 2 + First) * Run + i % Run;
}
template <Index Count>
constexpr Index reverse_source(Index i) {
  return Count - 1 - i;
}

/// In each lane128, the low (0) or high (1) halves of `a` and `b`, alternating.
template <Index Size, int Part, class V>
NNKERN_INLINE V zip(V a, V b) {
  return shuffle<Size, zip_source<Size, Part, sizeof(V)>>(a, b);
}

/// In each lane128, the even (0) or odd (1) elements of `a` and then those of `b`.
template <Index Size, int Part, class V>
NNKERN_INLINE V unzip(V a, V b) {
  return shuffle<Size, unzip_source<Size, Part, sizeof(V)>>(a, b);
}

/// Puts what `unzip` took from `a` before all that it took from `b`.
template <class V>
NNKERN_INLINE V after_unzip(V x) {
  return shuffle<8, transposed_source<sizeof(V) / 16, 2>>(x, x);
}

/// The inverse of `after_unzip`: `zip` then takes the low or the high half of the whole vector.
template <class V>
NNKERN_INLINE V halves_to_lanes128(V x) {
  return shuffle<8, transposed_source<2, sizeof(V) / 16>>(x, x);
}

/// Every other element of `a` followed by `b`, from the first or from the second on.
template <Index Size, class V>
NNKERN_INLINE V evens(V a, V b) {
  if constexpr (Size <= 2 && sizeof(V) == 64) return after_unzip(unzip<Size, 0>(a, b));
  return shuffle<Size, alternate_source<0>>(a, b);
}
template <Index Size, class V>
NNKERN_INLINE V odds(V a, V b) {
  if constexpr (Size <= 2 && sizeof(V) == 64) return after_unzip(unzip<Size, 1>(a, b));
  return shuffle<Size, alternate_source<1>>(a, b);
}

/// The elements from the last to the first.
template <Index Size, class V>
NNKERN_INLINE V reversed(V a) {
  return shuffle<Size, reverse_source<Index{sizeof(V)} / Size>>(a, a);
}

/// The low (0) or high (1) half of `x`, as 32-bit values.
template <class = void>
NNKERN_INLINE I32 widened_half(U16 x, int half) {
  const U8 spread = halves_to_lanes128(cast<U8>(x));
  return cast<I32>(half == 0 ? zip<2, 0>(spread, U8{}) : zip<2, 1>(spread, U8{}));
}

/// Takes each lane128 of N vectors as one list of T elements, and moves element i to `i * Factor` modulo
/// `T - 1`. That transposes `Factor` rows into columns. Zipping the two halves of the list doubles
/// every position, so `Factor` is a power of two.
template <Index Size, Index Factor, class V, int N>
NNKERN_INLINE void rows_to_columns(V (&v)[N]) {
  if constexpr (Factor > 1) {
    V next[N];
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
template <Index Size, Index Factor, class V, int N>
NNKERN_INLINE void columns_to_rows(V (&v)[N]) {
  if constexpr (Factor > 1) {
    V next[N];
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

/// Two vectors as one of twice the width, and the halves of one.
template <class V>
NNKERN_INLINE auto concatenated(V low, V high) {
  const V both[] = {low, high};
  return load<ByteVector<sizeof both>>(both);
}
template <class V>
NNKERN_INLINE auto low_half(V x) {
  return load<ByteVector<sizeof(V) / 2>>(&x);
}
template <class V>
NNKERN_INLINE auto high_half(V x) {
  return load<ByteVector<sizeof(V) / 2>>(reinterpret_cast<const Byte*>(&x) + sizeof(V) / 2);
}

/// A vector of twice the width, whose high half may hold anything.
template <class V>
NNKERN_INLINE auto extended(V low) {
  return concatenated(low, V{});
}

/// A vector whose lane128 number i comes from `address(i)`.
template <Index Width = vector_bytes, Index First = 0, class F>
NNKERN_INLINE ByteVector<Width> gather_lanes128(const F& address) {
  if constexpr (Width == 16) {
    return load<ByteVector<16>>(address(First));
  } else {
    return concatenated(gather_lanes128<Width / 2, First>(address),
                        gather_lanes128<Width / 2, First + Width / 32>(address));
  }
}

/// Loads and stores a vector whose lane128s lie `stride` bytes apart.
template <Index Width = vector_bytes>
NNKERN_INLINE ByteVector<Width> load_lanes128(const Byte* from, Index stride) {
  return gather_lanes128<Width>([&](Index i) NNKERN_LAMBDA { return from + i * stride; });
}
template <class V>
NNKERN_INLINE void store_lanes128(Byte* to, Index stride, V value) {
  if constexpr (sizeof(V) == 16) {
    store(to, value);
  } else {
    store_lanes128(to, stride, low_half(value));
    store_lanes128(to + Index{sizeof(V)} / 32 * stride, stride, high_half(value));
  }
}

/// Loads and stores the first `Count` bytes of a vector, which are 8 or 16. The others may load as anything.
template <Index Count, Index Width = vector_bytes>
NNKERN_INLINE ByteVector<Width> load_start(const Byte* from) {
  static_assert(Count == 8 || Count == 16);
  if constexpr (Width > 16) {
    return extended(load_start<Count, Width / 2>(from));
  } else if constexpr (Count == 8) {
    return cast<ByteVector<16>>(Vector<std::uint64_t, 16>{load<std::uint64_t>(from)});
  } else {
    return load<ByteVector<16>>(from);
  }
}
template <Index Count, class V>
NNKERN_INLINE void store_start(Byte* to, V value) {
  static_assert(Count == 8 || Count == 16);
  if constexpr (sizeof(V) > 16) {
    store_start<Count>(to, low_half(value));
  } else if constexpr (Count == 8) {
    store(to, std::uint64_t{cast<Vector<std::uint64_t, 16>>(value)[0]});
  } else {
    store(to, value);
  }
}

/// In each lane128, byte i of the result is byte `index[i]` of `values`. Indices are below 16.
template <class V>
NNKERN_INLINE V pick_bytes(V values, V index) {
  V picked{};
  for (int i = 0; i < int{sizeof(V)}; ++i) picked[i] = values[i / 16 * 16 + index[i]];
  return picked;
}

#ifndef NNKERN_HAS_BYTE_TABLE
/// Looks up each byte in 256 entries.
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries) : entries_(entries) {}

  NNKERN_INLINE U8 operator()(U8 index) const {
    auto words = cast<U32>(index);
    NNKERN_UNROLL
    for (int i = 0; i < lanes; ++i) {
      const std::uint32_t word = words[i];
      const auto entry = [&](int shift) { return std::uint32_t{entries_[(word >> shift) & 255U]} << shift; };
      words[i] = entry(0) | entry(8) | entry(16) | entry(24);
    }
    return cast<U8>(words);
  }

 private:
  const std::uint8_t* entries_;
};
#endif

/// Combines all lanes with `f`, and leaves the result in every lane.
template <Index Distance = lanes / 2, class F>
NNKERN_INLINE F32 across_lanes(F32 x, const F& f) {
  const U8 bytes = cast<U8>(to_bits(x));
  x = f(x, from_bits(cast<I32>(shuffle<4, swap_source<4, Distance>>(bytes, bytes))));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(x, f);
  return x;
}

/// The sum of a vector of doubles, of any width.
template <class V>
NNKERN_INLINE double sum_of_lanes(V x) {
  if constexpr (sizeof(V) == 16) {
    return x[0] + x[1];
  } else {
    using Half = Vector<double, sizeof(V) / 2>;
    const auto bytes = cast<ByteVector<sizeof(V)>>(x);
    return sum_of_lanes(cast<Half>(low_half(bytes)) + cast<Half>(high_half(bytes)));
  }
}

/// Combines the lanes of each of `Count` vectors, until one vector holds what is left of them all. Up to four
/// vectors, every lane128 is worked on by itself; beyond, neighbouring lane128s are combined.
template <Index Count, class V, class F>
NNKERN_INLINE U8 combine_vectors(const V* v, const F& f) {
  if constexpr (Count == 1) {
    return as_bytes(v[0]);
  } else {
    const U8 a = combine_vectors<Count / 2>(v, f);
    const U8 b = combine_vectors<Count / 2>(v + Count / 2, f);
    const auto join = [&](U8 x, U8 y)
                          NNKERN_LAMBDA { return as_bytes(f(from_bytes<V>(x), from_bytes<V>(y))); };
    if constexpr (Count <= 4) {
      return join(zip<2 * Count, 0>(a, b), zip<2 * Count, 1>(a, b));
    } else {
      return join(shuffle<8, alternate_source<0, 2>>(a, b), shuffle<8, alternate_source<1, 2>>(a, b));
    }
  }
}

/// Lane i of the result combines all lanes of `v[i]` with `f`. A lane has 32 bits, whatever they hold.
template <class V, class F>
NNKERN_INLINE V across_each(const V (&v)[lanes], const F& f) {
  return from_bytes<V>(combine_vectors<lanes>(v, f));
}

/// A mask of the last `count` bytes, from none to all.
NNKERN_INLINE U8 last_bytes(Index count) {
  static constexpr std::int64_t words[] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
  return load<U8>(reinterpret_cast<const Byte*>(words) + 64 - vector_bytes + count);
}

NNKERN_INLINE float first_lane(F32 x) { return cast<Vector<float>>(x.data)[0]; }

/// Whether any bit of `mask` is set.
NNKERN_INLINE bool any_lane(I32 mask) {
  const F32 all = across_lanes(from_bits(mask),
                               [](F32 a, F32 b) NNKERN_LAMBDA { return from_bits(to_bits(a) | to_bits(b)); });
  return to_bits(all)[0] != 0;
}

NNKERN_INLINE bool any_not_finite(F32 x) { return any_lane(to_bits(magnitude(x)) >= 0x7F800000); }

/// Each lane's own number: 0, 1, 2 and so on.
NNKERN_INLINE I32 lane_numbers() {
  static constexpr std::int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<I32>(numbers);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

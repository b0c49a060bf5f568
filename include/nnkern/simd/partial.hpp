// Three ways for a kernel to load and store vectors of channels, so that one kernel also serves images with
// fewer channels than a vector holds. It computes on whole vectors all the same.
#pragma once

#include "nnkern/simd/shuffle.hpp"
#include "nnkern/simd/x86/dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// As `load_halves` and `store_halves`, for the low half of a vector of floats.
template <class = void>
NNKERN_INLINE F32 load_few_halves(const Byte* from) {
  std::uint16_t halves[lanes] = {};
  std::memcpy(halves, from, sizeof halves / 2);
  return load_halves(halves);
}
template <class = void>
NNKERN_INLINE void store_few_halves(Byte* to, F32 x) {
  std::uint16_t halves[lanes];
  store_halves(halves, x);
  std::memcpy(to, halves, sizeof halves / 2);
}

struct WholeVectors {
  template <class V>
  NNKERN_INLINE static V load(const Byte* from) {
    return detail::load<V>(from);
  }
  template <class V>
  NNKERN_INLINE static void store(Byte* to, V value) {
    detail::store(to, value);
  }

  /// Floats that are stored in half precision.
  NNKERN_INLINE static F32 load_f16(const Byte* from) { return load_halves(from); }
  NNKERN_INLINE static void store_f16(Byte* to, F32 value) { store_halves(to, value); }
};

/// Touches the memory of a vector's low half alone. Unlike a masked access, that straddles no more cache
/// lines than a narrower vector would.
struct HalfVectors {
  template <class V>
  NNKERN_INLINE static V load(const Byte* from) {
    return from_bytes<V>(extended(detail::load<ByteVector<sizeof(V) / 2>>(from)));
  }
  template <class V>
  NNKERN_INLINE static void store(Byte* to, V value) {
    detail::store(to, low_half(as_bytes(value)));
  }

  NNKERN_INLINE static F32 load_f16(const Byte* from) { return load_few_halves(from); }
  NNKERN_INLINE static void store_f16(Byte* to, F32 value) { store_few_halves(to, value); }
};

/// Touches the first `bytes` bytes alone. For back ends that have `masks_tails`.
class MaskedVectors {
 public:
  NNKERN_INLINE explicit MaskedVectors(Index bytes) : first_(bytes) {}

  template <class V>
  NNKERN_INLINE V load(const Byte* from) const {
    return from_bytes<V>(first_.load<U8>(from));
  }
  template <class V>
  NNKERN_INLINE void store(Byte* to, V value) const {
    if constexpr (std::is_same_v<V, F32>) {
      first_.store(to, as_bytes(value));
    } else {
      first_.store(to, value);
    }
  }

 private:
  FirstBytes first_;
};

/// Calls `f(i, piece)` with each piece of `Bytes` bytes of `x`, as a narrower vector or as an integer.
template <Index Bytes, int First = 0, class V, class F>
NNKERN_INLINE void for_each_piece(V x, const F& f) {
  if constexpr (sizeof(V) == Bytes) {
    f(First, x);
  } else if constexpr (sizeof(V) > 16) {
    for_each_piece<Bytes, First>(low_half(x), f);
    for_each_piece<Bytes, First + int{sizeof(V)} / 2 / Bytes>(high_half(x), f);
  } else {
    const auto pieces = cast<Vector<Unsigned<Bytes>, 16>>(x);
    unroll<16 / Bytes>([&](int i) NNKERN_LAMBDA { f(First + i, Unsigned<Bytes>{pieces[i]}); });
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

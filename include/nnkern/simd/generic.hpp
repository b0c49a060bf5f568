// What xsimd lacks or gets wrong. These forms define each operation and serve the scalar back end. They
// are templates, so that an instruction set's plain function of the same name wins.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "nnkern/simd/arm/ops.hpp"
#include "nnkern/simd/barriers.hpp"
#include "nnkern/simd/x86/ops.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <class V>
NNKERN_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}
template <class V>
NNKERN_INLINE V smaller(V a, V b) {
  return a < b ? a : b;
}

/// Hides where `x` came from, so that a product cannot be fused into the sum that uses it. Some CPUs
/// fuse and some cannot, which would change the bits.
template <class T>
NNKERN_INLINE T no_contract(T x) {
  asm("" : "+m"(x));
  return x;
}

template <class = void>
NNKERN_INLINE I32 less(F32 a, F32 b) {
  return cast<I32>(cast<Vector<float>>(a.data) < cast<Vector<float>>(b.data));
}
template <class = void>
NNKERN_INLINE I32 equal(F32 a, F32 b) {
  return cast<I32>(cast<Vector<float>>(a.data) == cast<Vector<float>>(b.data));
}
template <class = void>
NNKERN_INLINE I32 is_number(F32 x) {
  return equal(x, x);
}

template <class = void>
NNKERN_INLINE F32 select(I32 mask, F32 yes, F32 no) {
  return from_bits((to_bits(yes) & mask) | (to_bits(no) & ~mask));
}

NNKERN_INLINE F32 magnitude(F32 x) { return from_bits(to_bits(x) & INT32_MAX); }
NNKERN_INLINE F32 negated(F32 x) { return from_bits(to_bits(x) ^ INT32_MIN); }
NNKERN_INLINE F32 with_sign_of(F32 size, F32 x) {
  return from_bits(to_bits(size) | (to_bits(x) & INT32_MIN));
}

/// A NaN in `x` stays.
template <class = void>
NNKERN_INLINE F32 at_least(F32 x, F32 bound) {
  return select(less(x, bound), bound, x);
}
template <class = void>
NNKERN_INLINE F32 at_most(F32 x, F32 bound) {
  return select(less(bound, x), bound, x);
}
NNKERN_INLINE F32 clamped(F32 x, F32 lower, F32 upper) { return at_most(at_least(x, lower), upper); }

/// A NaN on either side stays.
template <class = void>
NNKERN_INLINE F32 maximum(F32 a, F32 b) {
  return from_bits(to_bits(at_least(a, b)) | ~is_number(b));
}
template <class = void>
NNKERN_INLINE F32 minimum(F32 a, F32 b) {
  return from_bits(to_bits(at_most(a, b)) | ~is_number(b));
}

/// Correctly rounded, like the square root.
template <class = void>
NNKERN_INLINE F32 divide(F32 a, F32 b) {
  return from_bits(cast<I32>(cast<Vector<float>>(a.data) / cast<Vector<float>>(b.data)));
}
template <class = void>
NNKERN_INLINE F32 square_root(F32 x) {
  auto values = cast<Vector<float>>(x.data);
  for (int i = 0; i < lanes; ++i) values[i] = std::sqrt(values[i]);
  return from_bits(cast<I32>(values));
}

template <class = void>
NNKERN_INLINE F32 to_float(I32 x) {
  return from_bits(cast<I32>(__builtin_convertvector(x, Vector<float>)));
}

/// Nearest, ties to even, up to 2^22. From there to 2^31 it gives some value beyond 2^22 of the same sign.
template <class = void>
NNKERN_INLINE I32 round_to_int(F32 x) {
  const F32 shifter(0x1.8p23F);
  return to_bits(clamped(x, F32(-0x1p22F), F32(0x1p22F)) + shifter) - to_bits(shifter);
}

template <class To, class From>
NNKERN_INLINE Vector<To> load_widened(const void* from) {
  return __builtin_convertvector((load<Vector<From, vector_bytes * sizeof(From) / sizeof(To)>>(from)),
                                 Vector<To>);
}
template <class = void>
NNKERN_INLINE I32 load_u8_as_i32(const void* from) {
  return load_widened<std::int32_t, std::uint8_t>(from);
}
template <class = void>
NNKERN_INLINE I32 load_u16_as_i32(const void* from) {
  return load_widened<std::int32_t, std::uint16_t>(from);
}
template <class = void>
NNKERN_INLINE I16 load_u8_as_i16(const void* from) {
  return load_widened<std::int16_t, std::uint8_t>(from);
}

/// The lower (0) or upper (1) half.
template <class = void>
NNKERN_INLINE F64 half_as_doubles(F32 x, int half) {
  float floats[lanes];
  store(floats, x);
  return load_widened<double, float>(floats + half * lanes / 2);
}
template <class = void>
NNKERN_INLINE F32 narrow_to_floats(F64 lower, F64 upper) {
  const F64 halves[] = {lower, upper};
  Vector<double, 2 * vector_bytes> doubles;
  std::memcpy(&doubles, halves, sizeof doubles);
  return from_bits(cast<I32>(__builtin_convertvector(doubles, Vector<float>)));
}

/// Saturates.
template <class = void>
NNKERN_INLINE I16 narrow_to_i16(I32 a, I32 b) {
  I16 result{};
  for (int i = 0; i < 2 * lanes; ++i) {
    result[i] = static_cast<std::int16_t>(std::clamp(i < lanes ? a[i] : b[i - lanes], -32768, 32767));
  }
  return result;
}

/// Adds `offset`, which is 0 to 255, and saturates.
template <class = void>
NNKERN_INLINE U8 narrow_to_u8(I32 a, I32 b, I32 c, I32 d, I16 offset) {
  const I16 halves[2] = {narrow_to_i16(a, b), narrow_to_i16(c, d)};
  U8 result{};
  for (int i = 0; i < 4 * lanes; ++i) {
    result[i] =
        static_cast<std::uint8_t>(std::clamp(halves[i / (2 * lanes)][i % (2 * lanes)] + offset[0], 0, 255));
  }
  return result;
}

// Half conversion makes no subnormal float on the way: those are slow on x86 and flushed on Armv7.
template <class = void>
NNKERN_INLINE F32 load_halves(const void* from) {
  const I32 bits = load_u16_as_i32(from);
  const I32 rest = bits & 0x7FFF;
  const I32 normal = ((rest << 13) + (112 << 23)) | ((rest > 0x7BFF) & 0x7F800000);
  const F32 size = select(rest < 0x0400, to_float(rest) * F32(0x1p-24F), from_bits(normal));
  return with_sign_of(size, from_bits(cast<I32>(cast<U32>(bits) << 16)));
}

template <class = void>
NNKERN_INLINE void store_halves(void* to, F32 x) {
  const I32 rest = to_bits(magnitude(x));
  const I32 finite = smaller(rest, splat<I32>(0x47800000));  // 2^16 becomes infinity
  const I32 normal = (finite - (112 << 23) + 0xFFF + ((finite >> 13) & 1)) >> 13;
  const I32 subnormal = to_bits(from_bits(finite) + F32(0.5F)) - to_bits(F32(0.5F));  // in steps of 2^-24
  const I32 size = (rest < 0x38800000 ? subnormal : normal) | ((rest > 0x7F800000) & 0x200);
  const I32 half = size | ((to_bits(x) >> 16) & ~0x7FFF);
  const I16 packed = narrow_to_i16(half, half);
  std::memcpy(to, &packed, vector_bytes / 2);
}

/// Lane i is `a[2i] * b[2i] + a[2i + 1] * b[2i + 1]`.
template <class = void>
NNKERN_INLINE I32 dot_pairs(I16 a, I16 b) {
  I32 sums{};
  for (int i = 0; i < lanes; ++i) sums[i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1];
  return sums;
}

template <class = void>
NNKERN_INLINE F32 gather(const float* from, I32 index) {
  Vector<float> values{};
  NNKERN_UNROLL
  for (int i = 0; i < lanes; ++i) values[i] = from[index[i]];
  return from_bits(cast<I32>(values));
}

/// For indices below `lanes`. It may read a whole vector.
template <class = void>
NNKERN_INLINE F32 gather_near(const float* from, I32 index) {
  return gather(from, index);
}

/// A vector is one or two lanes128 of 16 bytes. Shuffles are cheap only within a lane128.
inline constexpr Index lanes128 = vector_bytes / 16;

/// Section s lies `s * stride` bytes on.
template <class = void>
NNKERN_INLINE U8 load_lanes128(const Byte* from, Index /*stride*/) {
  return load<U8>(from);
}
template <class = void>
NNKERN_INLINE void store_lanes128(Byte* to, Index /*stride*/, U8 value) {
  store(to, value);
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

}  // namespace nnkern::detail::inline NNKERN_ISA

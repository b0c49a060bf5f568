// SSE2, SSE4.1 and AVX2 forms of the operations that portable.hpp defines.
#pragma once

#include "nnkern/simd/vector.hpp"

#if NNKERN_X86
#if defined(__AVX__)
#include <immintrin.h>
#else
#include <smmintrin.h>  // a second quicker to compile
#endif

namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_X86 == 3
#define NNKERN_MM(name) _mm256_##name
using Register = __m256i;
#else
#define NNKERN_MM(name) _mm_##name
using Register = __m128i;
#endif

template <class V>
NNKERN_INLINE Register raw(V value) {
  return cast<Register>(value);
}

NNKERN_INLINE F32 no_contract(F32 x) {
  asm("" : "+x"(x.data));
  return x;
}

NNKERN_INLINE F32 divide(F32 a, F32 b) { return a / b; }
NNKERN_INLINE F32 square_root(F32 x) { return xsimd::sqrt(x); }

// minps and maxps return their second operand if either is NaN.
NNKERN_INLINE F32 at_least(F32 x, F32 bound) { return NNKERN_MM(max_ps)(bound, x); }
NNKERN_INLINE F32 at_most(F32 x, F32 bound) { return NNKERN_MM(min_ps)(bound, x); }
NNKERN_INLINE I32 round_to_int(F32 x) { return cast<I32>(NNKERN_MM(cvtps_epi32)(x)); }

#if NNKERN_X86 >= 2
NNKERN_INLINE F32 select(I32 mask, F32 yes, F32 no) { return NNKERN_MM(blendv_ps)(no, yes, from_bits(mask)); }

NNKERN_INLINE __m128i load_quarter(const void* from) {
  return lanes == 8 ? _mm_loadl_epi64(static_cast<const __m128i*>(from)) : _mm_cvtsi32_si128(load<int>(from));
}
NNKERN_INLINE __m128i load_half(const void* from) {
  const auto* at = static_cast<const __m128i_u*>(from);
  return lanes == 8 ? _mm_loadu_si128(at) : _mm_loadl_epi64(at);
}
NNKERN_INLINE I32 load_u8_as_i32(const void* from) {
  return cast<I32>(NNKERN_MM(cvtepu8_epi32)(load_quarter(from)));
}
NNKERN_INLINE I32 load_i8_as_i32(const void* from) {
  return cast<I32>(NNKERN_MM(cvtepi8_epi32)(load_quarter(from)));
}
NNKERN_INLINE I32 load_u16_as_i32(const void* from) {
  return cast<I32>(NNKERN_MM(cvtepu16_epi32)(load_half(from)));
}
NNKERN_INLINE I16 load_u8_as_i16(const void* from) {
  return cast<I16>(NNKERN_MM(cvtepu8_epi16)(load_half(from)));
}
#else
NNKERN_INLINE I16 load_u8_as_i16(const void* from) {
  return cast<I16>(_mm_unpacklo_epi8(_mm_loadl_epi64(static_cast<const __m128i*>(from)), __m128i{}));
}
NNKERN_INLINE I32 load_u8_as_i32(const void* from) {
  return cast<I32>(
      _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(load<int>(from)), __m128i{}), __m128i{}));
}
NNKERN_INLINE I32 load_u16_as_i32(const void* from) {
  return cast<I32>(_mm_unpacklo_epi16(_mm_loadl_epi64(static_cast<const __m128i*>(from)), __m128i{}));
}
#endif

#ifdef __F16C__
NNKERN_INLINE F32 load_halves(const void* from) { return NNKERN_MM(cvtph_ps)(load_half(from)); }
NNKERN_INLINE void store_halves(void* to, F32 x) {
  const __m128i halves = NNKERN_MM(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
  std::memcpy(to, &halves, vector_bytes / 2);
}
#endif

// AVX2 packs within each 128-bit half, so a permutation restores the order.
NNKERN_INLINE I16 narrow_to_i16(I32 a, I32 b) {
  const Register packed = NNKERN_MM(packs_epi32)(raw(a), raw(b));
#if NNKERN_X86 == 3
  return cast<I16>(_mm256_permute4x64_epi64(packed, 0xD8));
#else
  return cast<I16>(packed);
#endif
}

NNKERN_INLINE U8 narrow_to_u8(I32 a, I32 b, I32 c, I32 d, I16 offset) {
  const Register low = NNKERN_MM(adds_epi16)(NNKERN_MM(packs_epi32)(raw(a), raw(b)), raw(offset));
  const Register high = NNKERN_MM(adds_epi16)(NNKERN_MM(packs_epi32)(raw(c), raw(d)), raw(offset));
  const Register packed = NNKERN_MM(packus_epi16)(low, high);
#if NNKERN_X86 == 3
  return cast<U8>(_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
  return cast<U8>(packed);
#endif
}

/// Whether a value is -32768 or less. The packs are those of `narrow_to_u8`, so compilers do them once.
NNKERN_INLINE bool any_lowest_i16(I32 a, I32 b, I32 c, I32 d) {
  const Register least =
      NNKERN_MM(min_epi16)(NNKERN_MM(packs_epi32)(raw(a), raw(b)), NNKERN_MM(packs_epi32)(raw(c), raw(d)));
  return NNKERN_MM(movemask_epi8)(raw(cast<I16>(least) == INT16_MIN)) != 0;
}

NNKERN_INLINE I32 dot_pairs(I16 a, I16 b) { return cast<I32>(NNKERN_MM(madd_epi16)(raw(a), raw(b))); }

#if NNKERN_X86 == 3
NNKERN_INLINE U8 load_lanes128(const Byte* from, Index stride) {
  const __m256i low = _mm256_castsi128_si256(load<__m128i>(from));
  return cast<U8>(_mm256_inserti128_si256(low, load<__m128i>(from + stride), 1));
}
NNKERN_INLINE void store_lanes128(Byte* to, Index stride, U8 value) {
  store(to, _mm256_castsi256_si128(raw(value)));
  store(to + stride, _mm256_extracti128_si256(raw(value), 1));
}
NNKERN_INLINE F32 gather_near(const float* from, I32 index) {
  return _mm256_permutevar8x32_ps(load<F32>(from), raw(index));
}
NNKERN_INLINE F32 gather(const float* from, I32 index) { return _mm256_i32gather_ps(from, raw(index), 4); }

NNKERN_INLINE F64 half_as_doubles(F32 x, int half) {
  return _mm256_cvtps_pd(half == 0 ? _mm256_castps256_ps128(x) : _mm256_extractf128_ps(x, 1));
}
NNKERN_INLINE F32 narrow_to_floats(F64 lower, F64 upper) {
  return _mm256_set_m128(_mm256_cvtpd_ps(upper), _mm256_cvtpd_ps(lower));
}
#endif

#if NNKERN_AVX512 && defined(__AVX512VBMI__)
/// vpermt2b reads 64 entries. The index's top two bits choose among four of those.
#define NNKERN_HAS_BYTE_TABLE
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries) { std::memcpy(rows_, entries, sizeof rows_); }

  NNKERN_INLINE U8 operator()(U8 index) const {
    const auto quarter = [&](int row) NNKERN_LAMBDA {
      return _mm256_permutex2var_epi8(raw(rows_[row]), raw(index), raw(rows_[row + 1]));
    };
    const auto half = [&](int row) NNKERN_LAMBDA {
      return _mm256_blendv_epi8(quarter(row), quarter(row + 2), raw(index + index));
    };
    return cast<U8>(_mm256_blendv_epi8(half(0), half(4), raw(index)));
  }

 private:
  U8 rows_[8];
};
#elif NNKERN_X86 >= 2
/// pshufb reads 16 entries, and gives zero where the index has its top bit set. Stepping the index down
/// by 16 thus lets rows 0 to r of a half through, so each row is stored XORed with the one before it.
#define NNKERN_HAS_BYTE_TABLE
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries) {
    for (Index row = 0; row < 16; ++row) {
      const Byte* at = reinterpret_cast<const Byte*>(entries) + 16 * row;
      rows_[row] = row % 8 == 0 ? repeat(at) : repeat(at) ^ repeat(at - 16);
    }
  }

  NNKERN_INLINE U8 operator()(U8 index) const {
    U8 position = index & 0x7F;
    U8 low{};
    U8 high{};
    NNKERN_UNROLL
    for (int row = 0; row < 8; ++row, position -= 16) {
      low ^= cast<U8>(NNKERN_MM(shuffle_epi8)(raw(rows_[row]), raw(position)));
      high ^= cast<U8>(NNKERN_MM(shuffle_epi8)(raw(rows_[row + 8]), raw(position)));
      asm("" : "+x"(low), "+x"(high), "+x"(position));  // or g++ reorders the chain and spills
    }
    return cast<U8>(NNKERN_MM(blendv_epi8)(raw(low), raw(high), raw(index)));
  }

 private:
  static U8 repeat(const Byte* row) {
#if NNKERN_X86 == 3
    return load_lanes128(row, 0);
#else
    return load<U8>(row);
#endif
  }

  U8 rows_[16];
};
#endif

#undef NNKERN_MM

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

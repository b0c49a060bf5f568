// x86 forms of the shuffles that shuffle.hpp defines, where compilers do not find the best instruction by
// themselves. xsimd 8.1 has none of them.
#pragma once

#include "nnkern/simd/x86/ops.hpp"

#if NNKERN_X86
NNKERN_BEGIN_INTRINSICS
namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_X86 == 3
NNKERN_INLINE ByteVector<32> concatenated(ByteVector<16> low, ByteVector<16> high) {
  return cast<ByteVector<32>>(_mm256_inserti128_si256(_mm256_castsi128_si256(raw(low)), raw(high), 1));
}
NNKERN_INLINE ByteVector<32> extended(ByteVector<16> low) {
  return cast<ByteVector<32>>(_mm256_castsi128_si256(raw(low)));
}
NNKERN_INLINE ByteVector<16> low_half(ByteVector<32> x) {
  return cast<ByteVector<16>>(_mm256_castsi256_si128(raw(x)));
}
NNKERN_INLINE ByteVector<16> high_half(ByteVector<32> x) {
  return cast<ByteVector<16>>(_mm256_extracti128_si256(raw(x), 1));
}
NNKERN_INLINE I32 widened_half(U16 x, int half) {
  const U8 bytes = cast<U8>(x);
#if NNKERN_AVX512
  const auto part = half == 0 ? _mm512_castsi512_si256(raw(bytes)) : _mm512_extracti64x4_epi64(raw(bytes), 1);
#else
  const auto part = raw(half == 0 ? low_half(bytes) : high_half(bytes));
#endif
  return cast<I32>(NNKERN_MM(cvtepu16_epi32)(part));
}
#endif

#if NNKERN_AVX512
NNKERN_INLINE ByteVector<32> pick_bytes(ByteVector<32> values, ByteVector<32> index) {
  return cast<ByteVector<32>>(_mm256_shuffle_epi8(raw(values), raw(index)));
}
NNKERN_INLINE U8 concatenated(ByteVector<32> low, ByteVector<32> high) {
  return cast<U8>(_mm512_inserti64x4(_mm512_castsi256_si512(raw(low)), raw(high), 1));
}
NNKERN_INLINE U8 extended(ByteVector<32> low) { return cast<U8>(_mm512_castsi256_si512(raw(low))); }
NNKERN_INLINE ByteVector<32> low_half(U8 x) { return cast<ByteVector<32>>(_mm512_castsi512_si256(raw(x))); }
NNKERN_INLINE ByteVector<32> high_half(U8 x) {
  return cast<ByteVector<32>>(_mm512_extracti64x4_epi64(raw(x), 1));
}
#endif

#if NNKERN_X86 >= 2
NNKERN_INLINE U8 pick_bytes(U8 values, U8 index) {
  return cast<U8>(NNKERN_MM(shuffle_epi8)(raw(values), raw(index)));
}

#define NNKERN_HAS_BYTE_TABLE
#endif

#if NNKERN_AVX512
/// A permutation of two registers reads 128 entries, so the top bit of an index chooses between two of them.
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries) { std::memcpy(rows_, entries, sizeof rows_); }

#if defined(__AVX512VBMI__)
  NNKERN_INLINE U8 operator()(U8 index) const {
    const Register low = _mm512_permutex2var_epi8(rows_[0], raw(index), rows_[1]);
    const Register high = _mm512_permutex2var_epi8(rows_[2], raw(index), rows_[3]);
    return cast<U8>(_mm512_mask_blend_epi8(_mm512_movepi8_mask(raw(index)), low, high));
  }
#else
  /// Without VBMI, only 16-bit words can be permuted. The even and the odd indices each fetch the pair of
  /// entries that holds theirs, and their lowest bit then picks it from the pair.
  NNKERN_INLINE U8 operator()(U8 index) const {
    const auto pairs = [&](U16 position) NNKERN_LAMBDA {
      const Register low = _mm512_permutex2var_epi16(rows_[0], raw(position), rows_[1]);
      const Register high = _mm512_permutex2var_epi16(rows_[2], raw(position), rows_[3]);
      return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(raw(position), raw(splat<U16>(64))), low, high);
    };
    const Register own_pair = _mm512_set4_epi32(0x0E0E0C0C, 0x0A0A0808, 0x06060404, 0x02020000);
    const Register picks = raw(index & 1) | own_pair;
    const Register even = _mm512_shuffle_epi8(pairs(cast<U16>(index) >> 1), picks);
    return cast<U8>(_mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAA, pairs(cast<U16>(index) >> 9), picks));
  }
#endif

 private:
  Register rows_[4];
};
#elif NNKERN_X86 >= 2
/// pshufb reads 16 entries, and gives zero where the index has its top bit set. Stepping the index down
/// by 16 thus lets rows 0 to r of a half through, so each row is stored XORed with the one before it.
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
#if NNKERN_VECTOR_BYTES == 32
    return cast<U8>(_mm256_broadcastsi128_si256(load<__m128i>(row)));
#else
    return load<U8>(row);
#endif
  }

  U8 rows_[16];
};
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA
NNKERN_END_INTRINSICS
#endif

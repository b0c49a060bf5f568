// AArch64 and Armv7 NEON forms of the operations that portable.hpp defines.
#pragma once

#include "nnkern/simd/vector.hpp"

#if NNKERN_NEON
#include <arm_neon.h>

namespace nnkern::detail::inline NNKERN_ISA {

template <class V>
concept WholeVector = sizeof(V) == vector_bytes && !std::is_class_v<V>;

// Given `memcpy`, g++ moves a vector through general registers, and may then keep it on the stack.
template <WholeVector V>
NNKERN_INLINE V load(const void* from) {
  return cast<V>(vld1q_u8(static_cast<const std::uint8_t*>(from)));
}
template <WholeVector V>
NNKERN_INLINE void store(void* to, V value) {
  vst1q_u8(static_cast<std::uint8_t*>(to), cast<uint8x16_t>(value));
}

NNKERN_INLINE F32 no_contract(F32 x) {
  asm("" : "+w"(x.data));
  return x;
}

NNKERN_INLINE F32 at_least(F32 x, F32 bound) { return vmaxq_f32(x, bound); }
NNKERN_INLINE F32 at_most(F32 x, F32 bound) { return vminq_f32(x, bound); }
NNKERN_INLINE F32 maximum(F32 a, F32 b) { return vmaxq_f32(a, b); }
NNKERN_INLINE F32 minimum(F32 a, F32 b) { return vminq_f32(a, b); }
NNKERN_INLINE F32 to_float(I32 x) { return vcvtq_f32_s32(cast<int32x4_t>(x)); }
NNKERN_INLINE F32 select(I32 mask, F32 yes, F32 no) { return vbslq_f32(cast<uint32x4_t>(mask), yes, no); }

NNKERN_INLINE I16 load_u8_as_i16(const void* from) {
  return cast<I16>(vmovl_u8(vld1_u8(static_cast<const std::uint8_t*>(from))));
}
NNKERN_INLINE I32 load_u8_as_i32(const void* from) {
  const uint8x8_t bytes = vreinterpret_u8_u32(vdup_n_u32(load<std::uint32_t>(from)));
  return cast<I32>(vmovl_u16(vget_low_u16(vmovl_u8(bytes))));
}
NNKERN_INLINE I32 load_u16_as_i32(const void* from) {
  return cast<I32>(vmovl_u16(vld1_u16(static_cast<const std::uint16_t*>(from))));
}

#if NNKERN_NEON == 64

// xsimd's are estimates, here too.
NNKERN_INLINE F32 divide(F32 a, F32 b) { return vdivq_f32(a, b); }
NNKERN_INLINE F32 square_root(F32 x) { return vsqrtq_f32(x); }
NNKERN_INLINE I32 round_to_int(F32 x) { return cast<I32>(vcvtnq_s32_f32(x)); }

NNKERN_INLINE F32 load_halves(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(static_cast<const std::uint16_t*>(from))));
}
NNKERN_INLINE void store_halves(void* to, F32 x) {
  vst1_u16(static_cast<std::uint16_t*>(to), vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

NNKERN_INLINE I16 narrow_to_i16(I32 a, I32 b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
NNKERN_INLINE U8 narrow_to_u8(I32 a, I32 b, I32 c, I32 d, I16 offset) {
  const uint8x8_t low = vqmovun_s16(vqaddq_s16(narrow_to_i16(a, b), offset));
  return vqmovun_high_s16(low, vqaddq_s16(narrow_to_i16(c, d), offset));
}

NNKERN_INLINE F32 gather_near(const float* from, I32 index) {
  return from_bits(cast<I32>(vqtbl1q_u8(load<U8>(from), cast<U8>(index * 0x04040404 + 0x03020100))));
}

/// tbl reads 64 entries, and gives zero beyond them.
#define NNKERN_HAS_BYTE_TABLE
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries)
      : a_(vld1q_u8_x4(entries)),
        b_(vld1q_u8_x4(entries + 64)),
        c_(vld1q_u8_x4(entries + 128)),
        d_(vld1q_u8_x4(entries + 192)) {}

  NNKERN_INLINE U8 operator()(U8 index) const {
    const uint8x16_t low = vqtbx4q_u8(vqtbl4q_u8(a_, index), b_, index ^ 64);
    return vqtbx4q_u8(vqtbx4q_u8(low, c_, index ^ 128), d_, index ^ 192);
  }

 private:
  uint8x16x4_t a_, b_, c_, d_;
};

#else

// g++ compares float vectors lane by lane on Armv7, because NEON flushes subnormals. Magnitudes order
// like integers, so these compare bits instead.
NNKERN_INLINE I32 is_number(F32 x) { return (to_bits(x) & 0x7FFFFFFF) <= 0x7F800000; }
NNKERN_INLINE I32 ordinal(F32 x) {
  const I32 sign = to_bits(x) >> 31;
  return ((to_bits(x) & 0x7FFFFFFF) ^ sign) - sign;
}
NNKERN_INLINE I32 less(F32 a, F32 b) { return (ordinal(a) < ordinal(b)) & is_number(a) & is_number(b); }
NNKERN_INLINE I32 equal(F32 a, F32 b) { return (ordinal(a) == ordinal(b)) & is_number(a); }

NNKERN_INLINE I16 narrow_to_i16(I32 a, I32 b) {
  return cast<I16>(vcombine_s16(vqmovn_s32(cast<int32x4_t>(a)), vqmovn_s32(cast<int32x4_t>(b))));
}
NNKERN_INLINE U8 narrow_to_u8(I32 a, I32 b, I32 c, I32 d, I16 offset) {
  const int16x8_t low = vqaddq_s16(cast<int16x8_t>(narrow_to_i16(a, b)), cast<int16x8_t>(offset));
  const int16x8_t high = vqaddq_s16(cast<int16x8_t>(narrow_to_i16(c, d)), cast<int16x8_t>(offset));
  return cast<U8>(vcombine_u8(vqmovun_s16(low), vqmovun_s16(high)));
}

#endif

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

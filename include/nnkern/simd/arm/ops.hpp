// AArch64 and Armv7 NEON forms of the operations that generic.hpp defines.
//
// They go through xsimd wherever it gives the same instruction in all its versions. Each intrinsic says why
// it does not.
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

NNKERN_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return xsimd::fma(a, b, c); }
NNKERN_INLINE F32 magnitude(F32 x) { return xsimd::abs(x); }
NNKERN_INLINE F32 to_float(I32 x) { return xsimd::to_float(to_batch(x)); }
NNKERN_INLINE F32 select(I32 mask, F32 yes, F32 no) {
  return xsimd::select(F32::batch_bool_type(cast<uint32x4_t>(mask)), yes, no);
}

// NEON's maximum and minimum give NaN if either side is.
NNKERN_INLINE F32 at_least(F32 x, F32 bound) { return xsimd::max(x, bound); }
NNKERN_INLINE F32 at_most(F32 x, F32 bound) { return xsimd::min(x, bound); }
NNKERN_INLINE F32 maximum(F32 a, F32 b) { return xsimd::max(a, b); }
NNKERN_INLINE F32 minimum(F32 a, F32 b) { return xsimd::min(a, b); }

// xsimd has no dot products.
NNKERN_INLINE I32 dot_pairs(I16 a, I16 b) {
  const int32x4_t low = vmull_s16(vget_low_s16(cast<int16x8_t>(a)), vget_low_s16(cast<int16x8_t>(b)));
  const int32x4_t high = vmull_s16(vget_high_s16(cast<int16x8_t>(a)), vget_high_s16(cast<int16x8_t>(b)));
#if NNKERN_NEON == 64
  return cast<I32>(vpaddq_s32(low, high));
#else
  return cast<I32>(vcombine_s32(vpadd_s32(vget_low_s32(low), vget_high_s32(low)),
                                vpadd_s32(vget_low_s32(high), vget_high_s32(high))));
#endif
}

// xsimd has no products of fractions.
NNKERN_INLINE I16 times_fraction(I16 a, I16 b) {
  return cast<I16>(vqrdmulhq_s16(cast<int16x8_t>(a), cast<int16x8_t>(b)));
}

// xsimd's widening loads are scalar loops.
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

// The four quarters share one load, and each two of them a widening to 16 bits.
NNKERN_INLINE uint8x8_t half_with_quarter(const Byte* from, int i) {
  const auto all = cast<uint8x16_t>(load<U8>(from));
  return i < 2 ? vget_low_u8(all) : vget_high_u8(all);
}
NNKERN_INLINE I32 load_quarter(const Byte* from, int i, std::int8_t /*type*/) {
  const int16x8_t wide = vmovl_s8(vreinterpret_s8_u8(half_with_quarter(from, i)));
  return cast<I32>(vmovl_s16(i % 2 == 0 ? vget_low_s16(wide) : vget_high_s16(wide)));
}
NNKERN_INLINE I32 load_quarter(const Byte* from, int i, std::uint8_t /*type*/) {
  const int16x8_t wide = vreinterpretq_s16_u16(vmovl_u8(half_with_quarter(from, i)));
  return cast<I32>(vmovl_s16(i % 2 == 0 ? vget_low_s16(wide) : vget_high_s16(wide)));
}

#if NNKERN_NEON == 64

NNKERN_INLINE I32 less(F32 a, F32 b) { return cast<I32>((a < b).data); }
NNKERN_INLINE I32 equal(F32 a, F32 b) { return cast<I32>((a == b).data); }
/// Saturates, and gives zero for NaN.
NNKERN_INLINE I32 round_to_int(F32 x) { return from_batch(xsimd::nearbyint_as_int(x)); }

// xsimd's quotient and square root are estimates, even here.
NNKERN_INLINE F32 divide(F32 a, F32 b) { return vdivq_f32(a, b); }
NNKERN_INLINE F32 square_root(F32 x) { return vsqrtq_f32(x); }

// xsimd has no half precision, no saturating narrowing, and in 8.1 no shuffle by a vector of indices.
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

// `round_to_int` needs no guard.
NNKERN_INLINE U8 round_any_to_u8(F32 a, F32 b, F32 c, F32 d, I16 offset) {
  return narrow_to_u8(round_to_int(a), round_to_int(b), round_to_int(c), round_to_int(d), offset);
}
template <int N>
NNKERN_INLINE bool store_as_i16(Byte* to, const F32 (&x)[N]) {
  store(to, narrow_to_i16(round_to_int(x[0]), round_to_int(x[1])));
  if constexpr (N == 4) store(to + vector_bytes, narrow_to_i16(round_to_int(x[2]), round_to_int(x[3])));
  return true;
}

NNKERN_INLINE F32 gather_near(const float* from, I32 index) {
  return from_bits(cast<I32>(vqtbl1q_u8(load<U8>(from), cast<U8>(index * 0x04040404 + 0x03020100))));
}

#else

// g++ compares float vectors lane by lane on Armv7, xsimd's too, because NEON flushes subnormals. Magnitudes
// order like integers, so these compare bits instead. Rounding is left to generic.hpp: xsimd 8.1 sends ties
// away from zero here.
NNKERN_INLINE I32 is_number(F32 x) { return (to_bits(x) & 0x7FFFFFFF) <= 0x7F800000; }
NNKERN_INLINE I32 ordinal(F32 x) {
  const I32 sign = to_bits(x) >> 31;
  return ((to_bits(x) & 0x7FFFFFFF) ^ sign) - sign;
}
NNKERN_INLINE I32 less(F32 a, F32 b) { return (ordinal(a) < ordinal(b)) & is_number(a) & is_number(b); }
NNKERN_INLINE I32 equal(F32 a, F32 b) { return (ordinal(a) == ordinal(b)) & is_number(a); }

// xsimd has no saturating narrowing.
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

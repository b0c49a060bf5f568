// Between four vectors of 32-bit values and narrow integers.
#pragma once

#include "nnkern/simd/generic.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Quarter `i` of the vector of 8-bit integers at `from`.
template <class T>
NNKERN_INLINE I32 load_quarter_as_i32(const Byte* from, int i) {
#if NNKERN_NEON
  const U8 all = load<U8>(from);
  const uint8x8_t half = i < 2 ? vget_low_u8(cast<uint8x16_t>(all)) : vget_high_u8(cast<uint8x16_t>(all));
  const int16x8_t wide =
      std::is_signed_v<T> ? vmovl_s8(vreinterpret_s8_u8(half)) : vreinterpretq_s16_u16(vmovl_u8(half));
  return cast<I32>(vmovl_s16(i % 2 == 0 ? vget_low_s16(wide) : vget_high_s16(wide)));
#else
  from += i * lanes;
  if constexpr (std::is_unsigned_v<T>) return load_u8_as_i32(from);
#if NNKERN_X86 >= 2
  return load_i8_as_i32(from);
#else
  return (load_u8_as_i32(from) ^ 128) - 128;
#endif
#endif
}

/// Nearest, ties to even, plus `offset`, saturated. If `Nan`, a NaN counts as zero.
template <bool Nan>
NNKERN_INLINE U8 round_to_u8(F32 a, F32 b, F32 c, F32 d, I16 offset) {
  const auto narrowed = [&](const auto& guard) NNKERN_LAMBDA {
    return narrow_to_u8(round_to_int(guard(a)), round_to_int(guard(b)), round_to_int(guard(c)),
                        round_to_int(guard(d)), offset);
  };
  // On x86, NaN and all that is out of range become the lowest int32. AArch64 needs no guard at all.
#if NNKERN_X86
  if constexpr (Nan) {
    if (!any_lowest_i16(round_to_int(a), round_to_int(b), round_to_int(c), round_to_int(d))) [[likely]]
      return narrowed([](F32 x) NNKERN_LAMBDA { return x; });
  }
#endif
  return narrowed([](F32 x) NNKERN_LAMBDA {
    if constexpr (Nan && NNKERN_NEON != 64) x = from_bits(to_bits(x) & is_number(x));
    return NNKERN_X86 != 0 ? at_most(x, F32(256)) : x;
  });
}

/// Stores the nearest int16, and 0 for a NaN, if this CPU can do that without guards. Tells whether it did.
NNKERN_INLINE bool store_as_i16(Byte* to, F32 a, F32 b, F32 c, F32 d) {
#if NNKERN_X86
  if (any_lowest_i16(round_to_int(a), round_to_int(b), round_to_int(c), round_to_int(d))) return false;
#endif
  if constexpr (NNKERN_X86 == 0 && NNKERN_NEON != 64) return false;
  store(to, narrow_to_i16(round_to_int(a), round_to_int(b)));
  store(to + vector_bytes, narrow_to_i16(round_to_int(c), round_to_int(d)));
  return true;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

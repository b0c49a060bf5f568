// x86's multiplies for the weighted sums. They replace the forms of generic_dot.hpp, or add to them.
#pragma once

#include "nnkern/simd/shuffle.hpp"
#include "nnkern/simd/tiles.hpp"

#if NNKERN_X86
NNKERN_BEGIN_INTRINSICS
namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_X86 == 3 && defined(__FMA__)
// Given xsimd's, g++ moves the sums of an unrolled loop from register to register, and spills them. So does
// clang, unless `volatile` keeps the multiplies in their order.
NNKERN_INLINE F32 multiply_add_in_place(F32 a, F32 b, F32 sum) {
  auto total = sum.data;
  asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(total) : "v"(a.data), "v"(b.data));
  return total;
}
#endif

// xsimd has no dot products. Without `in_order`, compilers do all of a tile's products first, and spill them.
// Where an instruction is spelt out, g++ would otherwise give the result another register and copy it back.
NNKERN_INLINE I32 add_pairs(I32 sum, I16 a, I16 b) {
#if NNKERN_VNNI && NNKERN_VECTOR_BYTES == 64
  asm("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif NNKERN_VNNI
  return in_order(cast<I32>(NNKERN_MM(dpwssd_epi32)(raw(sum), raw(a), raw(b))));
#else
  const I32 products = dot_pairs(a, b);
#ifdef __AVX__
  asm("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sum) : "v"(products));
#else
  asm("paddd {%1, %0|%0, %1}" : "+x"(sum) : "x"(products));
#endif
  return sum;
#endif
}

#if NNKERN_VECTOR_BYTES == 64
// Converting at half the width saves a shuffle. These forms need no F16C.
NNKERN_INLINE F32 load_few_halves(const Byte* from) {
  return _mm512_castps256_ps512(_mm256_maskz_cvtph_ps(0xFF, load_low<16>(from)));
}
NNKERN_INLINE void store_few_halves(Byte* to, F32 x) {
  store(to, _mm256_maskz_cvtps_ph(0xFF, _mm512_castps512_ps256(x), _MM_FROUND_TO_NEAREST_INT));
}

NNKERN_INLINE I16 load_twice(const Byte* from) {
  return cast<I16>(_mm512_broadcast_i64x4(load_low<32>(from)));
}
#endif

#if NNKERN_VNNI
/// Four exact products of an unsigned input and a signed weight, summed in int32.
struct VnniDot {
  static constexpr const char* name = "dot i8 vnni";
  static constexpr TileFormat format{.input = Scalar::UnsignedByte,
                                     .weights = Scalar::SignedByte,
                                     .accumulator = Scalar::Int,
                                     .mr = mr,
                                     .nr = nr,
                                     .kr = 4};
  static constexpr int input_lanes = 1;
  static constexpr int sums_per_weights = 1;
  using Sum = I32;
  using Weights = U8;

  template <int Lanes>
  NNKERN_INLINE static U8 load_input(const Byte* from) {
    return cast<U8>(splat<I32>(load<std::int32_t>(from)));
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, U8 weights, U8 input, int /*v*/) {
#if NNKERN_VECTOR_BYTES == 64 && defined(__clang__)
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(input), "v"(weights));
    return sum;
#elif NNKERN_VECTOR_BYTES == 64
    // "vm" lets the multiply load the weights itself. A one-pixel tile, which waits for memory, then has more
    // loads in flight. clang takes "vm" to mean memory, and would send the weights through the stack.
    asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(input), "vm"(weights));
    return sum;
#else
    return in_order(cast<I32>(NNKERN_MM(dpbusd_epi32)(raw(sum), raw(input), raw(weights))));
#endif
  }
};
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA
NNKERN_END_INTRINSICS
#endif

// Arithmetic in half precision, eight values at a time, as the Cortex-A55, A76 and later cores have it.
// xsimd has none. Only a CPU with `has_half_arithmetic` may run it.
#pragma once

#include "nnkern/simd/arm/dot.hpp"
#include "nnkern/simd/arm/extensions.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

/// The bits of halves. Compilers would convert their own type to floats for each operation.
using F16 = U16;

#define NNKERN_HALF_OPERATION(name, instruction)                                             \
  NNKERN_INLINE F16 name(F16 a, F16 b) {                                                     \
    F16 result;                                                                              \
    asm(NNKERN_EXTENDED instruction " %0.8h, %1.8h, %2.8h" : "=w"(result) : "w"(a), "w"(b)); \
    return result;                                                                           \
  }
NNKERN_HALF_OPERATION(add_halves, "fadd")
NNKERN_HALF_OPERATION(subtract_halves, "fsub")
NNKERN_HALF_OPERATION(multiply_halves, "fmul")
NNKERN_HALF_OPERATION(larger_halves, "fmax")  // these two give NaN if either side is
NNKERN_HALF_OPERATION(smaller_halves, "fmin")
#undef NNKERN_HALF_OPERATION

/// A mask.
NNKERN_INLINE U16 is_negative_half(F16 x) {
  U16 mask;
  asm(NNKERN_EXTENDED "fcmlt %0.8h, %1.8h, #0.0" : "=w"(mask) : "w"(x));
  return mask;
}

NNKERN_INLINE F16 multiply_add_halves(F16 a, F16 b, F16 sum) {
  asm(NNKERN_EXTENDED "fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}

constexpr TileFormat half_format(int height, Index channels) {
  return {.input = Scalar::Half,
          .weights = Scalar::Half,
          .accumulator = Scalar::Half,
          .mr = height,
          .nr = channels};
}

/// A panel is two vectors, so the tile is taller: 16 sums, 8 inputs and 4 vectors of weights.
struct HalfDot {
  static constexpr const char* name = "dot f16";
  static constexpr TileFormat format = half_format(8, nr);
  static constexpr std::array split_for{Pipeline::A55};
  static constexpr int input_lanes = 8;
  static constexpr int sums_per_weights = 1;
  using Sum = F16;
  using Weights = U8;

  template <int Lanes>
  NNKERN_INLINE static U8 load_input(const Byte* from) {
    return cast<U8>(WideningDot::load_input<Lanes>(from));
  }
  /// The lane has to be in one of the first 16 registers.
  template <int Lane>
  NNKERN_INLINE static F16 issue(F16 sum, U8 weights, U8 input, int /*v*/) {
    asm volatile(NNKERN_EXTENDED "fmla %0.8h, %1.8h, %2.h[%3]"
                 : "+w"(sum)
                 : "w"(weights), "x"(input), "i"(Lane));
    return sum;
  }
  template <int Lane>
  NNKERN_INLINE static F16 add(F16 sum, U8 weights, U8 input, int v) {
    return issue<Lane>(sum, weights, input, v);
  }
};

/// Subtotals of halves are added up in floats. The bias is part of the first.
struct HalfSubtotal {
  using Total = F32[2];

  NNKERN_INLINE static void begin(F16& /*sum*/, Total& total) { total[0] = total[1] = F32(0); }
  NNKERN_INLINE static void flush(F16& sum, Total& total) {
    const float16x8_t halves = vreinterpretq_f16_u16(sum);
    total[0] = total[0] + F32(vcvt_f32_f16(vget_low_f16(halves)));
    total[1] = total[1] + F32(vcvt_high_f32_f16(halves));
    sum = F16{};
  }
  NNKERN_INLINE static void finish(F16& sum, Total& total) {
    flush(sum, total);
    sum = vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(total[0]), total[1]));
  }
};

/// A sliding tile has `Vectors` vectors of channels.
template <int Vectors>
struct HalfRows {
  static constexpr const char* name = "depthwise f16, sliding";
  static constexpr TileFormat format = half_format(tuning.sliding_widths[0], 8 * Vectors);
  using Sum = F16;
  using Values = std::array<F16, std::size_t{Vectors}>;

  template <class Access>
  NNKERN_INLINE static Values load_values(const Byte* from) {
    Values values;
    unroll<Vectors>([&](std::size_t v) NNKERN_LAMBDA { values[v] = load<F16>(from + v * vector_bytes); });
    return values;
  }
  NNKERN_INLINE static void add(F16* sums, const Values& input, const Values& weights) {
    unroll<Vectors>([&](std::size_t v)
                        NNKERN_LAMBDA { sums[v] = multiply_add_halves(input[v], weights[v], sums[v]); });
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

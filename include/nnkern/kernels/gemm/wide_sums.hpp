// Sums beyond 32 bits. The tiles give them in parts, which are joined here and scaled to floats.
#pragma once

#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/simd/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A vector of int64 as `high * 2^32 + low`, where both are signed.
struct Totals {
  NNKERN_INLINE static Totals at(const void* from) {
    const U8 a = load<U8>(from);
    const U8 b = load<U8>(static_cast<const Byte*>(from) + vector_bytes);
    const auto low = cast<I32>(evens<4>(a, b));
    return {low, cast<I32>(odds<4>(a, b)) - (low >> 31)};
  }

  /// A total that fits int32 gives what `requantize_rows` does.
  NNKERN_INLINE F32 times(F32 scale) const { return (to_float(high) * F32(0x1p32F) + to_float(low)) * scale; }

  I32 low;
  I32 high;
};

/// `totals += sums << shift`, over whole vectors.
NNKERN_KERNEL inline void add_to_totals(Byte* totals, const Byte* sums, Index count, int shift) {
  for (Index at = 0; at < count; at += lanes / 2) {
    const auto wide = cast<Vector<std::uint64_t>>(load_widened<std::int64_t, std::int32_t>(sums + at * 4));
    store(totals + at * 8, load<Vector<std::uint64_t>>(totals + at * 8) + (wide << shift));
  }
}

/// `steps = totals * scales`, over whole vectors.
NNKERN_KERNEL inline void scale_totals(Byte* steps, const Byte* totals, const float* scales, Index count) {
  for (Index at = 0; at < count; at += lanes)
    store(steps + at * 4, Totals::at(totals + at * 8).times(load<F32>(scales + at)));
}

/// The same result for totals of `bias + sums + 256 * upper`, in place of the sums. Rows are whole vectors.
NNKERN_KERNEL inline void join_limbs(Byte* sums, const Byte* upper, Index rows, Index channels,
                                     const std::int64_t* biases, const float* scales) {
  for (Index channel = 0; channel < channels; channel += lanes) {
    const Totals bias = Totals::at(biases + channel);
    const F32 rough_bias = to_float(bias.low);
    const F32 scale = load<F32>(scales + channel);
    for (Index at = channel * 4; at < rows * channels * 4; at += channels * 4) {
      const I32 a = load<I32>(sums + at);
      const I32 b = load<I32>(upper + at);
      const I32 low = wrapping_add(wrapping_add(a, bias.low), cast<I32>(cast<U32>(b) << 8));
      // Floats are near enough to tell how often that wrapped.
      const F32 lost = multiply_add(to_float(b), F32(256), to_float(a) + rough_bias - to_float(low));
      store(sums + at, Totals{low, bias.high + round_to_int(lost * F32(0x1p-32F))}.times(scale));
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

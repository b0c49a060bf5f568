// Linear functions of 8-bit values in 32-bit fixed point, which takes half the instructions of floats and
// has the same bits everywhere. Products may wrap, since the result fits. Ties go up.
#pragma once

#include "nnkern/kernels/elementwise/map_kernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Two rounded gains are then off by at most 2 * 255 / 2^19, a thousandth of a step.
inline constexpr int fraction_bits = 18;

/// Whether `offset + steps * gain` fits into the bits that are left, for all 8-bit steps.
inline bool fits_fixed_point(double gain, double offset) {
  return std::abs(gain) * 256 + std::abs(offset) < (1 << (31 - fraction_bits)) - 1;
}

inline std::int32_t to_fixed_point(double x) {
  return static_cast<std::int32_t>(std::lrint(x * (1 << fraction_bits)));
}

/// Takes the zero point of x, times its gain, out of an offset.
inline std::int32_t less_zero_point(std::int32_t offset, std::int32_t gain, const StorageParams& x) {
  return static_cast<std::int32_t>(offset - std::int64_t{gain} * (x.zero - x.flip));
}

/// Stores `f(vector number, address of each input's block...)`, rounded down to steps of y.
template <int Inputs, class F>
NNKERN_INLINE void map_fixed_point(const MapRun& run, const StorageParams& y, const F& f) {
  const Writer<Storage::Quant8> write(y);
  for_each_block<Inputs, 1>(run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    const auto steps = [&](int i) NNKERN_LAMBDA { return cast<I32>(f(i, from)) >> fraction_bits; };
    write(to, steps(0), steps(1), steps(2), steps(3));
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

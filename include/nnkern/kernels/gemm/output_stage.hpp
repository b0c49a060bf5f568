// Turns the integer sums of the tiles into quantised outputs.
#pragma once

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/simd/x86/avx512.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One multiplier for each of `channels`, followed by a block that starts over.
struct Multipliers {
  const float* values;
  Index channels;
};

/// int32 sums to outputs. The packer has made sure that no scaled sum leaves int32.
template <Storage S>
NNKERN_KERNEL void requantize_rows(const Rows& rows, Multipliers multipliers, Index first,
                                   const StorageParams& format) {
  const std::int32_t zero = S == Storage::Quant8 ? format.zero : format.zero - format.flip;
  using Stored = std::conditional_t<S == Storage::Quant8, U8, I16>;
  const auto lower = splat<Stored>(static_cast<std::int32_t>(format.lower) + zero);
  const auto upper = splat<Stored>(static_cast<std::int32_t>(format.upper) + zero);
  const U8 flip = splat<U8>(format.flip);
  const auto convert = [&](Byte* to, const Byte* from, const float* scale) NNKERN_LAMBDA {
    const auto bounded = [&](Stored x) NNKERN_LAMBDA { return smaller(larger(x, lower), upper); };
    if constexpr (S == Storage::Quant8) {
      store(to, bounded(scale_to_u8(from, scale, splat<I16>(zero))) ^ flip);
    } else {
      const auto steps = [&](int i) NNKERN_LAMBDA {
        return round_to_int(to_float(load<I32>(from + i * vector_bytes)) * load<F32>(scale + i * lanes));
      };
      store(to, bounded(narrow_to_i16(steps(0) + zero, steps(1) + zero)));
      store(to + vector_bytes, bounded(narrow_to_i16(steps(2) + zero, steps(3) + zero)));
    }
  };
  // Dense pixels are one list, in which the channels come round again. Few channels then fill blocks.
  const Rows all = joined(rows, size_of(S), 4);
  Rows rest = rows;
  float repeated[2 * block];
  if (rows.length < block && rows.length != multipliers.channels && rows.count > all.count) {
    for (Index i = 0; i < 2 * block; ++i)
      repeated[i] = i < rows.length ? multipliers.values[first + i] : repeated[i - rows.length];
    multipliers = {repeated, rows.length};
  }
  if (const Index period = multipliers.channels; all.count == 1 && rows.length == period) {
    const Index advance = block % period;
    Index channel = 0;
    Index at = 0;
    for (; at + block <= all.length; at += block) {
      convert(all.to + at * size_of(S), all.from + at * 4, multipliers.values + channel);
      channel += advance - (channel + advance >= period ? period : 0);
    }
    if (at == all.length) return;
    rest = {all.to + at * size_of(S), 0, all.from + at * 4, 0, 1, all.length - at};
    first = channel;
  }
  const float* scales = multipliers.values + first;
  sweep<block, size_of(S), 4>(
      rest, [&](Byte* to, const Byte* from, Index at) NNKERN_LAMBDA { convert(to, from, scales + at); });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

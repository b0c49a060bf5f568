// What packing has to find out about 8-bit weights.
#pragma once

#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The sum of `f(byte)` over `count` bytes. `f` takes a vector or a number, and gives at most 255.
template <class F>
Index sum_over_bytes(const Byte* bytes, Index count, const F& f) {
  Index sum = 0;
  Index at = 0;
  while (at + lanes <= count) {
    I32 sums{};
    for (const Index end = std::min(count, at + (1 << 20)); at + lanes <= end; at += lanes)
      sums += f(load_u8_as_i32(bytes + at));
    for (int lane = 0; lane < lanes; ++lane) sum += sums[lane];
  }
  for (; at < count; ++at) sum += f(static_cast<int>(bytes[at]));
  return sum;
}

/// The sum of `count` bytes, each XORed with `flip`.
inline Index sum_of_bytes(const Byte* bytes, Index count, std::int32_t flip) {
  return sum_over_bytes(bytes, count, [&](auto byte) { return byte ^ flip; });
}

/// The sum of their distances from the zero point.
inline float magnitude_of(const Byte* bytes, Index count, const StorageParams& format) {
  return static_cast<float>(sum_over_bytes(bytes, count, [&](auto byte) {
    const auto steps = (byte ^ format.flip) - format.zero;
    return (steps ^ (steps >> 31)) - (steps >> 31);
  }));
}

/// Whether some signed byte of -128 has another one `distance` further on. It reads whole vectors.
inline bool has_lowest_twice(const Byte* bytes, Index count, Index distance) {
  U8 least = ~U8{};
  for (Index at = 0; at + distance < count; at += vector_bytes)
    least = smaller(least, U8((load<U8>(bytes + at) ^ 128) | (load<U8>(bytes + at + distance) ^ 128)));
  bool found = false;
  for (int lane = 0; lane < vector_bytes; ++lane) found = found || least[lane] == 0;
  return found;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

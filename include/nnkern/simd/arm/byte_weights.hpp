// The inner loop of one pixel of floats whose weights are signed bytes, on AArch64.
//
// Widening a byte twice and converting it would take a slow instruction, at the end of a chain that stops a
// core which runs in order. Here two zips put the byte into the low bits of the float 2^23, and a
// subtraction leaves its value. That is exact, so the sums have the bits of the plain loop.
#pragma once

#include "nnkern/simd/arm/dot.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

/// Takes as much of the run as fills whole vectors of inputs. A row of a panel is one vector of bytes.
template <int Width>
NNKERN_INLINE void add_byte_weights(F32 (&sums)[Width], const Byte* input, std::ptrdiff_t& at,
                                    std::ptrdiff_t end, const Byte*& weights, Index panel_bytes,
                                    std::int32_t zero_point) {
  constexpr int each = std::min(Width, 4);  // the sums that one row serves
  constexpr int panels = Width / each;
  const F32 origin(0x1p23F + static_cast<float>(128 + zero_point));
  const U8 exponents = cast<U8>(splat<I16>(0x4B00));  // the high half of 2^23
  for (const std::ptrdiff_t stop = at + ((end - at) & -16); at != stop; at += 16, weights += 4 * nr) {
    const auto row = [&](int i) NNKERN_LAMBDA {
      return in_order(load<U8>(weights + i % panels * panel_bytes + i / panels * nr));
    };
    U8 bytes = row(0);
    const U8 inputs = in_order(load<U8>(input + at));
    unroll<panels>(
        [&](int i) NNKERN_LAMBDA { __builtin_prefetch(weights + i * panel_bytes + tuning.prefetch_bytes); });
    U8 halves[2];
    const auto spread = [&]() NNKERN_LAMBDA {
      halves[0] = in_order(zip<1, 0>(bytes, U8{}));
      if constexpr (each > 2) halves[1] = in_order(zip<1, 1>(bytes, U8{}));
    };
    bytes = in_order(bytes ^ 128);
    spread();
    unroll<4 * panels>([&](auto index) NNKERN_LAMBDA {
      constexpr int i = decltype(index)::value;
      constexpr bool more = i + 1 < 4 * panels;
      if constexpr (more) bytes = row(i + 1);
      U8 floats[each];
      unroll<each>([&](auto constant) NNKERN_LAMBDA {
        constexpr int v = decltype(constant)::value;
        floats[v] = in_order(zip<2, v % 2>(halves[v / 2], exponents));
      });
      if constexpr (more) bytes = in_order(bytes ^ 128);
      F32 values[each];
      unroll<each>([&](int v) NNKERN_LAMBDA { values[v] = in_order(from_bytes<F32>(floats[v]) - origin); });
      if constexpr (more) spread();
      unroll<each>([&](int v) NNKERN_LAMBDA {
        F32& sum = sums[i % panels * each + v];
        sum = LaneFloatDot::issue<i / panels>(sum, as_bytes(values[v]), inputs, v);
      });
    });
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

// Loads and stores that sort pixels of 2, 3 or 4 values into one vector for each channel, as NEON's do.
#pragma once

#include "nnkern/simd/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Where `exists`, `load(planes, from)` and `store(to, planes)` move K vectors of values of `Size` bytes.
template <Index Size, int K>
struct Structures {
  static constexpr bool exists = false;
};

#if NNKERN_NEON
#define NNKERN_STRUCTURES(bits, count, k)                                                   \
  template <>                                                                               \
  struct Structures<(bits) / 8, k> {                                                        \
    static constexpr bool exists = true;                                                    \
    NNKERN_INLINE static void load(U8 (&planes)[k], const Byte* from) {                     \
      const auto all = vld##k##q_u##bits(reinterpret_cast<const uint##bits##_t*>(from));    \
      NNKERN_UNROLL                                                                         \
      for (int i = 0; i < (k); ++i) planes[i] = cast<U8>(all.val[i]);                       \
    }                                                                                       \
    NNKERN_INLINE static void store(Byte* to, const U8 (&planes)[k]) {                      \
      uint##bits##x##count##x##k##_t all;                                                   \
      NNKERN_UNROLL                                                                         \
      for (int i = 0; i < (k); ++i) all.val[i] = cast<uint##bits##x##count##_t>(planes[i]); \
      vst##k##q_u##bits(reinterpret_cast<uint##bits##_t*>(to), all);                        \
    }                                                                                       \
  };
NNKERN_STRUCTURES(8, 16, 2)
NNKERN_STRUCTURES(8, 16, 3)
NNKERN_STRUCTURES(8, 16, 4)
NNKERN_STRUCTURES(16, 8, 2)
NNKERN_STRUCTURES(16, 8, 3)
NNKERN_STRUCTURES(16, 8, 4)
NNKERN_STRUCTURES(32, 4, 2)
NNKERN_STRUCTURES(32, 4, 3)
NNKERN_STRUCTURES(32, 4, 4)
#undef NNKERN_STRUCTURES
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

// NEON forms of the shuffles that shuffle.hpp defines: table lookups, and the loads and stores that sort
// pixels into planes. xsimd 8.1 has none of them.
#pragma once

#include "nnkern/simd/arm/ops.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Where `exists`, `load(planes, from)` and `store(to, planes)` move between pixels of K values of `Size`
/// bytes, and one vector for each of the K planes.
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

#if NNKERN_NEON == 64
NNKERN_INLINE U8 pick_bytes(U8 values, U8 index) { return vqtbl1q_u8(values, index); }

/// tbl reads 64 entries, and gives zero beyond them.
#define NNKERN_HAS_BYTE_TABLE
class ByteTable {
 public:
  explicit ByteTable(const std::uint8_t* entries)
      : a_(vld1q_u8_x4(entries)),
        b_(vld1q_u8_x4(entries + 64)),
        c_(vld1q_u8_x4(entries + 128)),
        d_(vld1q_u8_x4(entries + 192)) {}

  NNKERN_INLINE U8 operator()(U8 index) const {
    const uint8x16_t low = vqtbx4q_u8(vqtbl4q_u8(a_, index), b_, index ^ 64);
    return vqtbx4q_u8(vqtbx4q_u8(low, c_, index ^ 128), d_, index ^ 192);
  }

 private:
  uint8x16x4_t a_, b_, c_, d_;
};
#elif NNKERN_NEON
NNKERN_INLINE U8 pick_bytes(U8 values, U8 index) {
  const auto table = cast<uint8x16_t>(values);
  const auto at = cast<uint8x16_t>(index);
  const uint8x8x2_t halves{{vget_low_u8(table), vget_high_u8(table)}};
  return cast<U8>(vcombine_u8(vtbl2_u8(halves, vget_low_u8(at)), vtbl2_u8(halves, vget_high_u8(at))));
}
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

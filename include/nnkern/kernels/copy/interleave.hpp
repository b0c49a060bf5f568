// One step of a copy between pixels of K packed values and K planes, as between RGBRGB and RR, GG, BB.
//
// NEON has loads and stores that do this. Elsewhere each lane128 takes pixels of its own, and turns them with
// a few rounds of `zip` or `unzip`.
#pragma once

#include "nnkern/kernels/base/grid.hpp"
#include "nnkern/simd/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The bytes of each plane in a whole step. Three planes take two vectors each, for an even count.
template <int K>
inline constexpr Index interleave_bytes = (K % 2 + 1) * move_bytes;

/// Moves `Unit` bytes of each plane: a whole step, or 8 or 16. If `Only` names a plane, no other is stored.
template <Index Size, int K, bool ToPlanes, Index Unit = interleave_bytes<K>, int Only = -1>
NNKERN_INLINE void interleave(Byte* to, const Byte* from, Index plane_stride) {
  constexpr int each_plane = K % 2 + 1;
  constexpr int n = K * each_plane;
  constexpr bool whole = Unit == interleave_bytes<K>;
  using Native = Structures<Size, K>;
  if constexpr (whole && Native::exists) {
    return unroll<each_plane>([&](Index part) NNKERN_LAMBDA {
      MoveVector planes[K];
      if constexpr (ToPlanes) {
        Native::load(planes, from + part * K * 16);
        unroll<K>([&](Index i) NNKERN_LAMBDA {
          if (Only < 0 || i == Only) store(to + i * plane_stride + part * 16, planes[i]);
        });
      } else {
        unroll<K>([&](Index i)
                      NNKERN_LAMBDA { planes[i] = load<MoveVector>(from + i * plane_stride + part * 16); });
        Native::store(to + part * K * 16, planes);
      }
    });
  }
  if constexpr (whole && K == 2) {  // reordering the planes' halves saves splitting the loads and stores
    const MoveVector a = load<MoveVector>(from);
    const MoveVector b = load<MoveVector>(from + (ToPlanes ? move_bytes : plane_stride));
    if constexpr (ToPlanes) {
      if (Only != 1) store(to, after_unzip(unzip<Size, 0>(a, b)));
      if (Only != 0) store(to + plane_stride, after_unzip(unzip<Size, 1>(a, b)));
    } else {
      store(to, zip<Size, 0>(halves_to_lanes128(a), halves_to_lanes128(b)));
      store(to + move_bytes, zip<Size, 1>(halves_to_lanes128(a), halves_to_lanes128(b)));
    }
    return;
  }
  MoveVector v[n];
  unroll<n>([&](auto i) NNKERN_LAMBDA {
    constexpr Index at = (ToPlanes ? i : i % each_plane) * 16;
    const Byte* source = from + (ToPlanes ? 0 : i / each_plane * plane_stride);
    if constexpr (whole && !ToPlanes && each_plane == 1) {
      v[i] = load<MoveVector>(source);
    } else if constexpr (whole) {
      v[i] = load_lanes128<move_bytes>(source + at, (ToPlanes ? n : each_plane) * 16);
    } else if constexpr (constexpr Index left = (ToPlanes ? K : 1) * Unit - at; left > 0) {
      v[i] = load_start<std::min<Index>(left, 16), move_bytes>(source + at);
    } else {
      v[i] = MoveVector{};
    }
  });
  if constexpr (ToPlanes) {
    constexpr Index pixels = 16 / Size * each_plane;
    if constexpr (K != 3 && K * K <= pixels) {
      columns_to_rows<Size, K>(v);
    } else {
      rows_to_columns<Size, pixels>(v);
    }
  } else if constexpr (K == 3) {
    columns_to_rows<Size, 16 / Size * each_plane>(v);
  } else {
    rows_to_columns<Size, K>(v);
  }
  unroll<n>([&](auto i) NNKERN_LAMBDA {
    constexpr Index at = (ToPlanes ? i % each_plane : i) * 16;
    Byte* target = to + (ToPlanes ? i / each_plane * plane_stride : 0);
    if constexpr (Only >= 0 && i / each_plane != Only) {
      return;
    } else if constexpr (whole && ToPlanes && each_plane == 1) {
      store(target, v[i]);
    } else if constexpr (whole) {
      store_lanes128(target + at, (ToPlanes ? each_plane : n) * 16, v[i]);
    } else if constexpr (constexpr Index left = (ToPlanes ? 1 : K) * Unit - at; left > 0) {
      store_start<std::min<Index>(left, 16)>(target + at, v[i]);
    }
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

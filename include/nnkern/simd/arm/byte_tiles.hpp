// AArch64 dot tiles that multiply signed bytes with `sdot` or i8mm, in a build for any Armv8 core.
//
// Each function here enables those instructions for itself. g++ cannot inline a lambda there, nor any
// function that was compiled for the user's own flags, so these use only intrinsics and each other.
#pragma once

#include "nnkern/simd/arm/dot.hpp"

#if NNKERN_NEON == 64

// One target serves both dots, which can then share their tile. It holds no scalar arithmetic that a
// compiler could turn into an i8mm instruction.
#ifdef __clang__
#define NNKERN_BYTES __attribute__((target("dotprod,i8mm")))
#else
#define NNKERN_BYTES __attribute__((target("arch=armv8.2-a+dotprod+i8mm")))
#endif

namespace nnkern::detail::inline NNKERN_ISA {

NNKERN_INLINE NNKERN_BYTES int8x16_t load_bytes(const Byte* from) {
  return vld1q_s8(reinterpret_cast<const std::int8_t*>(from));
}

/// Vectors `v` and `v + 1` of one row of weights, of which each neighbouring panel has `Vectors`.
template <int Vectors>
NNKERN_INLINE NNKERN_BYTES void load_pair(int8x16_t (&w)[2], const Byte* row, Index panel_bytes, int v) {
  const Byte* from = row + v / Vectors * panel_bytes + v % Vectors * vector_bytes;
  w[0] = load_bytes(from);
  w[1] = load_bytes(from + vector_bytes);
}

/// Moves on by `bytes` of the run. Left free, compilers keep a pointer for each row.
NNKERN_INLINE NNKERN_BYTES void advance(Index& at, const Byte*& weights, Index bytes) {
  at += bytes;
  weights += bytes * nr;
  asm("" : "+r"(at), "+r"(weights));
}

constexpr TileFormat signed_byte_format(int height, Index kr) {
  return {.input = Scalar::SignedByte,
          .weights = Scalar::SignedByte,
          .accumulator = Scalar::Int,
          .mr = height,
          .nr = nr,
          .kr = kr};
}

/// A lane sums four products. The tile is the float one: 20 sums, 5 inputs and two pairs of weights.
struct SdotDot {
  static constexpr const char* name = "dot i8 sdot";
  static constexpr TileFormat format = signed_byte_format(5, 4);
  static constexpr Index kr = format.kr;
  static constexpr bool has_own_tiles = true;

  /// Sums are kept as they are stored.
  template <int Height, int Width>
  NNKERN_INLINE NNKERN_BYTES static void turn(int32x4_t (&/*sums*/)[Height][Width]) {}

  /// Adds lane `Lane` of the inputs, and those after it up to `Lanes`. `w` holds the next two vectors of
  /// weights.
  template <int Lane, int Lanes, int Vectors, int Height, int Width>
  NNKERN_INLINE NNKERN_BYTES static void add(int32x4_t (&sums)[Height][Width], const int8x16_t* inputs,
                                             int8x16_t (&w)[2], const Byte* weights, Index panel_bytes) {
    NNKERN_UNROLL
    for (int v = 0; v < Width; v += 2) {
      const int8x16_t now[2] = {w[0], w[1]};
      if (const int next = Lane * Width + v + 2; next < Lanes * Width) {
        load_pair<Vectors>(w, weights + next / Width * nr * kr, panel_bytes, next % Width);
      }
      NNKERN_UNROLL
      for (int i = 0; i < 2 * Height; ++i) {
        int32x4_t& sum = sums[i % Height][v + i / Height];
        sum = vdotq_laneq_s32(sum, now[i / Height], inputs[i % Height], Lane);
        NNKERN_HOLD(sum);
      }
    }
    if constexpr (Lane + 1 < Lanes) add<Lane + 1, Lanes, Vectors>(sums, inputs, w, weights, panel_bytes);
  }

  /// Adds the run of `bytes` bytes that starts at `at` in each row.
  template <int Vectors, int Height, int Width>
  NNKERN_INLINE NNKERN_BYTES static void add_run(int32x4_t (&sums)[Height][Width],
                                                 const Byte* const (&row)[Height], Index at, Index bytes,
                                                 const Byte*& weights, Index panel_bytes) {
    int8x16_t inputs[Height];
    int8x16_t w[2];
    const Index end = at + bytes;
    for (const Index stop = at + (bytes & -vector_bytes); at != stop;) {
      load_pair<Vectors>(w, weights, panel_bytes, 0);
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r) inputs[r] = load_bytes(row[r] + at);
      add<0, 4, Vectors>(sums, inputs, w, weights, panel_bytes);
      advance(at, weights, vector_bytes);
    }
    while (at != end) {
      load_pair<Vectors>(w, weights, panel_bytes, 0);
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r) inputs[r] = load_lane(row[r] + at);
      add<0, 1, Vectors>(sums, inputs, w, weights, panel_bytes);
      advance(at, weights, kr);
    }
  }

  NNKERN_INLINE NNKERN_BYTES static int8x16_t load_lane(const Byte* from) {
    float bits = 0;
    __builtin_memcpy(&bits, from, kr);
    float32x4_t input;
    NNKERN_FIRST_LANE(input, bits);
    return vreinterpretq_s8_f32(input);
  }
};

/// `smmla` multiplies eight bytes of two pixels by those of two channels. The tile has 24 sums, 3 pairs
/// of inputs and some weights.
struct I8mmDot {
  static constexpr const char* name = "dot i8 i8mm";
  static constexpr TileFormat format = signed_byte_format(6, 8);
  static constexpr Index kr = format.kr;
  static constexpr bool has_own_tiles = true;

  /// Between two rows of four channels and two squares of two pixels by two channels, either way.
  template <int Rows, int Width>
  NNKERN_INLINE NNKERN_BYTES static void turn(int32x4_t (&sums)[Rows][Width]) {
    NNKERN_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      NNKERN_UNROLL
      for (int v = 0; v < Width; ++v) {
        const int64x2_t upper = vreinterpretq_s64_s32(sums[r][v]);
        const int64x2_t lower = vreinterpretq_s64_s32(sums[r + 1][v]);
        sums[r][v] = vreinterpretq_s32_s64(vzip1q_s64(upper, lower));
        sums[r + 1][v] = vreinterpretq_s32_s64(vzip2q_s64(upper, lower));
      }
    }
  }

  template <int Vectors, int Height, int Rows, int Width>
  NNKERN_INLINE NNKERN_BYTES static void add_run(int32x4_t (&sums)[Rows][Width],
                                                 const Byte* const (&row)[Height], Index at, Index bytes,
                                                 const Byte*& weights, Index panel_bytes) {
    for (const Index end = at + bytes; at != end;) {
      int8x16_t w[2];
      load_pair<2 * Vectors>(w, weights, panel_bytes, 0);
      int8x16_t pairs[Rows / 2];
      NNKERN_UNROLL
      for (int r = 0; r < Height; r += 2) {
        const Byte* next = row[r + 1 < Height ? r + 1 : r];
        pairs[r / 2] = vcombine_s8(vld1_s8(reinterpret_cast<const std::int8_t*>(row[r] + at)),
                                   vld1_s8(reinterpret_cast<const std::int8_t*>(next + at)));
      }
      NNKERN_UNROLL
      for (int v = 0; v < Width; ++v) {
        const int8x16_t now[2] = {w[0], w[1]};
        if (v + 1 < Width) load_pair<2 * Vectors>(w, weights, panel_bytes, 2 * v + 2);
        NNKERN_UNROLL
        for (int r = 0; r < Rows; ++r) sums[r][v] = vmmlaq_s32(sums[r][v], pairs[r / 2], now[r % 2]);
        NNKERN_UNROLL
        for (int r = 0; r < Rows; ++r) NNKERN_HOLD(sums[r][v]);
      }
      advance(at, weights, kr);
    }
  }
};

/// As `dot_tile`, with the output stage `StoreBytes`. Sums wrap.
template <class Dot, int Height, int Vectors, int Panels = 1>
[[gnu::noinline]] NNKERN_BYTES void byte_tile(const TileJob& given) {
  constexpr int width = Vectors * Panels;
  constexpr int rows = Height + (Dot::kr == 8 ? Height % 2 : 0);
  const TileJob job = given;
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) {
      row[r] = job.input + job.pixels[m + r];
      asm("" : "+r"(row[r]));
    }
    for (Index panel = 0; panel < job.panels; panel += Panels) {
      int32x4_t sums[rows][width];
      NNKERN_UNROLL
      for (int v = 0; v < width; ++v) {
        const int32x4_t bias = vreinterpretq_s32_s8(load_bytes(job.bias + panel * nr * 4 + v * vector_bytes));
        NNKERN_UNROLL
        for (int r = 0; r < rows; ++r) sums[r][v] = bias;
      }
      if (job.has_row_sums) {
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          const uint32x4_t row_sum = vreinterpretq_u32_s8(load_bytes(job.row_sums + (m + r) * vector_bytes));
          NNKERN_UNROLL
          for (int v = 0; v < width; ++v) {
            sums[r][v] = vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(sums[r][v]), row_sum));
          }
        }
      }
      Dot::turn(sums);
      const Byte* weights = job.weights + panel * job.panel_bytes;
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
        Dot::template add_run<Vectors>(sums, row, *tap, job.run, weights, job.panel_bytes);
      }
      Dot::turn(sums);
      requantize_tile<Height>(sums, job.scales + panel * nr, given.stage,
                              job.output + m * job.output_stride + panel * nr, job.output_stride,
                              WholeVectors{});
    }
  }
}

/// `Tiles::row_sums`: for each pixel, the sum of its window times the first weight.
template <class = void>
[[gnu::noinline]] NNKERN_BYTES void byte_row_sums(const TileJob& given) {
  constexpr int height = 4;
  const TileJob job = given;
  const int8x16_t weight = vld1q_dup_s8(reinterpret_cast<const std::int8_t*>(job.weights));
  const int8x16_t first_weight = weight & int8x16_t{-1, -1, -1, -1};
  const Index bytes = job.run;
  for (Index m = 0; m < job.rows; m += height) {
    const Byte* row[height];
    int32x4_t sums[height] = {};
    NNKERN_UNROLL
    for (int r = 0; r < height; ++r) {
      row[r] = job.input + job.pixels[m + r < job.rows ? m + r : m];
      asm("" : "+r"(row[r]));
    }
    for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
      Index at = *tap;
      const Index end = at + bytes;
      for (const Index stop = at + (bytes & -vector_bytes); at != stop; at += vector_bytes) {
        NNKERN_UNROLL
        for (int r = 0; r < height; ++r) sums[r] = vdotq_s32(sums[r], load_bytes(row[r] + at), weight);
      }
      for (; at != end; at += 4) {
        NNKERN_UNROLL
        for (int r = 0; r < height; ++r)
          sums[r] = vdotq_s32(sums[r], SdotDot::load_lane(row[r] + at), first_weight);
      }
    }
    NNKERN_UNROLL
    for (int r = 0; r < height; ++r) {
      if (m + r == job.rows) break;
      const int32x4_t pairs = vpaddq_s32(sums[r], sums[r]);
      vst1q_s8(reinterpret_cast<std::int8_t*>(job.output + (m + r) * vector_bytes),
               vreinterpretq_s8_s32(vpaddq_s32(pairs, pairs)));
    }
  }
}

/// As `multiply_burst`.
template <class Dot>
[[gnu::noinline]] NNKERN_BYTES double own_burst(Dot /*dot*/, Index rounds) {
  constexpr int count = 16;
  constexpr bool squares = Dot::kr == 8;
  int32x4_t sums[count] = {};
  int8x16_t bytes = {};
  for (Index round = 0; round < rounds; ++round) {
    NNKERN_UNROLL
    for (int i = 0; i < count; ++i) {
      if constexpr (squares) {
        sums[i] = vmmlaq_s32(sums[i], bytes, bytes);
      } else {
        sums[i] = vdotq_s32(sums[i], bytes, bytes);
      }
      asm volatile("" : "+w"(sums[i]), "+w"(bytes));
    }
  }
  return static_cast<double>(rounds) * count * vector_bytes * (squares ? 2 : 1);
}

template <class Dot>
inline constexpr Tiles byte_tiles = []<int... H>(std::integer_sequence<int, H...>) {
  return Tiles{.name = Dot::name,
               .format = Dot::format,
               .requantizes = true,
               .whole = {byte_tile<Dot, H + 1, tile_vectors>...},
               .half = {byte_tile<Dot, H + 1, tile_vectors / 2>...},
               .lone = byte_tile<Dot, 1, tile_vectors, lone_panels>,
               .row_sums = byte_row_sums<>};
}
(std::make_integer_sequence<int, Dot::format.mr>{});

template <class Dot>
const Tiles& own_tiles(Dot /*dot*/) {
  return byte_tiles<Dot>;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

#undef NNKERN_BYTES
#endif

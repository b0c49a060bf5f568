// AArch64's three ways to multiply signed bytes as they are. xsimd has none of these instructions.
#pragma once

#include "nnkern/simd/arm/dot.hpp"
#include "nnkern/simd/arm/extensions.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

constexpr TileFormat signed_byte_format(int height, Index channels, Index kr) {
  return {.input = Scalar::SignedByte,
          .weights = Scalar::SignedByte,
          .accumulator = Scalar::Int,
          .mr = height,
          .nr = channels,
          .kr = kr};
}

/// Fills the first `Bytes` bytes of a vector, and leaves the others undefined.
template <Index Bytes>
NNKERN_INLINE U8 load_first(const Byte* from) {
  if constexpr (Bytes == vector_bytes) {
    return load<U8>(from);
  } else {
    using Bits = std::conditional_t<Bytes == 8, double, std::conditional_t<Bytes == 4, float, std::int16_t>>;
    Vector<Bits> first;
    NNKERN_FIRST_LANE(first, load<Bits>(from));
    return cast<U8>(first);
  }
}

/// For cores without `sdot`. `smull` gives eight products of 16 bits, `smlal` adds eight more, and `sadalp`
/// adds neighbours to the sums. A Cortex-A72 has a pipe of its own for the last, so this is twice as fast as
/// int16.
///
/// Two products fit 16 bits unless all four factors are -128. So only panels in which no weight of -128 has
/// another below it take two rows at once. The others take one row, without `smlal`.
struct PairsDot {
  static constexpr const char* name = "dot i8 smull";
  static constexpr TileFormat format = [] {
    TileFormat pairs = signed_byte_format(mr, nr, 2);
    pairs.adds_rows_in_pairs = true;
    return pairs;
  }();
  static constexpr std::array split_for{Pipeline::A53};
  static constexpr int input_lanes = 1;
  static constexpr int sums_per_weights = 2;
  using Sum = I32;
  using Weights = int8x16_t;

  /// The products of one half of the weights, which is `v % 2`.
  NNKERN_INLINE static I16 products(Weights weights, int8x16_t input, int v) {
    return v % 2 == 0 ? vmull_s8(vget_low_s8(weights), vget_low_s8(input)) : vmull_high_s8(weights, input);
  }

  template <int Lanes>
  NNKERN_INLINE static int8x16_t load_input(const Byte* from) {
    int8x16_t input;
    asm volatile("ld1r {%0.8h}, %1" : "=w"(input) : "Q"(*reinterpret_cast<const std::array<Byte, 2>*>(from)));
    return input;
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, Weights weights, int8x16_t input, int v) {
    return here(vpadalq_s16(sum, products(weights, input, v)));
  }

  /// The inputs for two rows of weights. They need neighbouring registers, which g++ would copy them out of.
  /// So even and odd pixels each have their own.
  NNKERN_INLINE static void load_two_inputs(int8x16_t (&to)[2], const Byte* from, int pixel) {
    const auto& bytes = *reinterpret_cast<const std::array<Byte, 4>*>(from);
    int8x16_t low;  // a store might be a call, under a sanitizer, and no register variable survives one
    int8x16_t high;
    if (pixel % 2 == 0) {
      register int8x16_t first asm("v0"), second asm("v1");
      asm volatile("ld2r {%0.8h, %1.8h}, %2" : "=w"(first), "=w"(second) : "Q"(bytes));
      low = first, high = second;
    } else {
      register int8x16_t first asm("v2"), second asm("v3");
      asm volatile("ld2r {%0.8h, %1.8h}, %2" : "=w"(first), "=w"(second) : "Q"(bytes));
      low = first, high = second;
    }
    to[0] = low, to[1] = high;
  }

  /// Takes as much of the run as it can, two rows of weights in each pass.
  template <Pipeline Core, int Height, int Width>
  NNKERN_INLINE static void add_row_pairs(I32 (&sums)[Height][Width], const Byte* const (&row)[Height],
                                          std::ptrdiff_t& at, std::ptrdiff_t end, const Byte*& weights,
                                          Index panel_bytes) {
    Weights w[Width];
    int8x16_t first[2];
    if constexpr (Core == Pipeline::OutOfOrder) {
      for (const std::ptrdiff_t stop = at + ((end - at) & -4); at != stop;) {
        load_operands(w, first, weights, panel_bytes, row[0] + at);
        pass<false>(sums, row, at, weights, w, first);
      }
    } else if (end - at >= 4) {  // the last pass loads nothing for another
      load_operands(w, first, weights, panel_bytes, row[0] + at);
      for (const std::ptrdiff_t last = at + ((end - at) & -4) - 4; at != last;)
        pass<true>(sums, row, at, weights, w, first);
      pass<false>(sums, row, at, weights, w, first);
    }
  }

  /// As `multiply_burst`.
  template <class = void>
  NNKERN_KERNEL static double burst(Index rounds) {
    constexpr int count = 8;
    I32 sums[count] = {};
    I16 pairs[count];
    int8x16_t bytes = {};
    for (Index round = 0; round < rounds; ++round) {
      each_in_order(pairs, [&](int /*i*/) NNKERN_LAMBDA {
        return (bytes = in_order(bytes), products(bytes, bytes, 0));
      });
      each_in_order(pairs, [&](int i) NNKERN_LAMBDA { return vmlal_high_s8(pairs[i], bytes, bytes); });
      each_in_order(sums, [&](int i) NNKERN_LAMBDA { return vpadalq_s16(sums[i], pairs[i]); });
    }
    return static_cast<double>(rounds) * count * vector_bytes;
  }

 private:
  static constexpr Index row_bytes = 2 * nr;

  /// Vector `i` of a pass has row `i % 2` for eight channels, from `i / 2 * 8` on.
  static constexpr Index offset(int i, Index panel_bytes = 0) {
    return i / tile_vectors * panel_bytes + i % 2 * row_bytes + i % tile_vectors / 2 * vector_bytes;
  }

  template <int Width>
  NNKERN_INLINE static void load_operands(Weights (&w)[Width], int8x16_t (&first)[2], const Byte* weights,
                                          Index panel_bytes, const Byte* input) {
    NNKERN_UNROLL
    for (int i = 0; i < Width; ++i) w[i] = load<Weights>(weights + offset(i, panel_bytes));
    load_two_inputs(first, input, 0);
  }

  /// Each step stands two sums away from the one that it waits for, since a Cortex-A53 runs in order. With
  /// `More`, split loads bring the next pass's weights as their registers come free.
  template <bool More, int Height, int Width>
  NNKERN_INLINE static void pass(I32 (&sums)[Height][Width], const Byte* const (&row)[Height],
                                 std::ptrdiff_t& at, const Byte*& weights, Weights (&w)[Width],
                                 int8x16_t (&first)[2]) {
    constexpr int count = Height * Width;
    int8x16_t inputs[Height][2] = {{first[0], first[1]}};
    I16 pairs[count];
    std::uint64_t high[Width] = {};
    const Byte* next = nullptr;  // the next pixel's inputs
#pragma GCC unroll 24
    for (int i = 0; i < count + 2; ++i) {
      const int r = i / Width;
      const int v = i % Width;
      if (i < count) {
        pairs[i] = here(products(w[v & -2], inputs[r][0], v));
        if (i == (Height - 1) * Width) at = in_order(at + 4);
        if (v == 0 && r + 1 < Height) next = in_order(row[r + 1] + at);
        if (i == 1) weights = in_order(weights + 2 * row_bytes);
        if (More && i + 1 == count) next = in_order(row[0] + at);
      }
      if (const int done = i - 2; done >= 0) {
        I32& sum = sums[done / Width][done % Width];
        sum = here(vpadalq_s16(sum, pairs[done]));
      }
      if (i < count) {
        pairs[i] = here(v % 2 == 0 ? vmlal_s8(pairs[i], vget_low_s8(w[v | 1]), vget_low_s8(inputs[r][1]))
                                   : vmlal_high_s8(pairs[i], w[v | 1], inputs[r][1]));
        if (More && i >= 1 && i <= Width) high[i - 1] = load_general(weights + offset(i - 1) + 8);
        if (Height > 2 && i == Width + 1) __builtin_prefetch(weights + tuning.prefetch_bytes);
        if (v == Width - 2 && r + 1 < Height) load_two_inputs(inputs[r + 1], next, r + 1);
        if (More && i + 1 == count) load_two_inputs(first, next, 0);
      }
      if (const int free = i - (count + 1 - Width); More && free >= 0) {
        if (free < Width) w[free] = load_low_half<Weights>(weights + offset(free));
        if (free > 0) w[free - 1] = insert_high_half(w[free - 1], high[free - 1]);
      }
    }
  }
};

/// A lane sums four products. The tile is the float one.
struct SdotDot {
  static constexpr const char* name = "dot i8 sdot";
  static constexpr TileFormat format = signed_byte_format(mr, nr, 4);
  static constexpr std::array split_for{Pipeline::A55};
  static constexpr int input_lanes = 4;
  static constexpr int sums_per_weights = 1;
  using Sum = I32;
  using Weights = U8;

  template <int Lanes>
  NNKERN_INLINE static U8 load_input(const Byte* from) {
    return load_first<4 * Lanes>(from);
  }
  template <int Lane>
  NNKERN_INLINE static I32 issue(I32 sum, U8 weights, U8 input, int /*v*/) {
    asm volatile(NNKERN_EXTENDED "sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(sum)
                 : "w"(weights), "w"(input), "i"(Lane));
    return sum;
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, U8 weights, U8 input, int v) {
    return issue<Lane>(sum, weights, input, v);
  }
};

/// `smmla` multiplies eight bytes of two pixels by those of two channels. The tile has 24 sums, 3 pairs
/// of inputs and some weights.
struct MatrixDot {
  static constexpr const char* name = "dot i8 i8mm";
  static constexpr TileFormat format = signed_byte_format(6, nr, 8);
  static constexpr int input_lanes = 1;
  static constexpr int sums_per_weights = 1;
  using Sum = I32;
  using Weights = U8;

  template <int Lanes>
  NNKERN_INLINE static U8 load_input(const Byte* from) {
    return load<U8>(from);
  }
  /// `input` holds two pixels.
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, U8 weights, U8 input, int /*v*/) {
    asm(NNKERN_EXTENDED "smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(input), "w"(weights));
    return sum;
  }

  /// Between two rows of four channels and two squares of two pixels by two channels, either way.
  template <int Rows, int Width>
  NNKERN_INLINE static void turn(I32 (&sums)[Rows][Width]) {
    NNKERN_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      NNKERN_UNROLL
      for (int v = 0; v < Width; ++v) {
        const auto upper = cast<int64x2_t>(sums[r][v]);
        const auto lower = cast<int64x2_t>(sums[r + 1][v]);
        sums[r][v] = cast<I32>(vzip1q_s64(upper, lower));
        sums[r + 1][v] = cast<I32>(vzip2q_s64(upper, lower));
      }
    }
  }

  /// Adds one row of weights to turned sums. `weights(v)` is the address of those for column `v` of the sums.
  template <int Height, int Rows, int Width, class Locate>
  NNKERN_INLINE static void add_squares(I32 (&sums)[Rows][Width], const Byte* const (&row)[Height],
                                        std::ptrdiff_t at, const Locate& weights) {
    const auto eight = [&](int r) NNKERN_LAMBDA {
      return vld1_u8(reinterpret_cast<const std::uint8_t*>(row[std::min(r, Height - 1)] + at));
    };
    U8 w[Width][2];
    const auto load_weights = [&](int v) NNKERN_LAMBDA {
      w[v][0] = load<U8>(weights(v));
      w[v][1] = load<U8>(weights(v) + vector_bytes);
    };
    load_weights(0);
    U8 pairs[Rows / 2];
    NNKERN_UNROLL
    for (int r = 0; r < Rows; r += 2) pairs[r / 2] = vcombine_u8(eight(r), eight(r + 1));
    NNKERN_UNROLL
    for (int v = 0; v < Width; ++v) {
      if (v + 1 < Width) load_weights(v + 1);
      NNKERN_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = here(add<0>(sums[r][v], w[v][r % 2], pairs[r / 2], v));
    }
  }
};

/// `Tiles::row_sums` for all three: for each pixel, the sum of its window times the first weight.
template <class = void>
NNKERN_KERNEL void byte_row_sums(const TileJob& given) {
  constexpr int height = 4;
  const TileJob job = given;
  const auto weight = static_cast<std::uint32_t>(std::int32_t{load<std::int8_t>(job.weights)});
  for (Index m = 0; m < job.rows; m += height) {
    const Byte* row[height];
    I32 sums[height] = {};
    unroll<height>([&](int r)
                       NNKERN_LAMBDA { row[r] = job.input + job.pixels[std::min(m + r, job.rows - 1)]; });
    const auto add = [&]<Index Bytes>(Index& at, Index end) NNKERN_LAMBDA {
      for (; at + Bytes <= end; at = in_register(at + Bytes)) {
        U8 bytes[height];
        I16 pairs[height];
        each_in_order(bytes, [&](int r) NNKERN_LAMBDA {
          if constexpr (Bytes == 2) return cast<U8>(I16{load<std::int16_t>(row[r] + at)});
          if constexpr (Bytes > 2) return load_start<Bytes, vector_bytes>(row[r] + at);
        });
        each_in_order(pairs, [&](int r) NNKERN_LAMBDA { return vpaddlq_s8(cast<int8x16_t>(bytes[r])); });
        each_in_order(sums, [&](int r) NNKERN_LAMBDA { return vpadalq_s16(sums[r], pairs[r]); });
      }
    };
    for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
      Index at = *tap;
      add.template operator()<16>(at, *tap + job.run);
      add.template operator()<8>(at, *tap + job.run);
      add.template operator()<2>(at, *tap + job.run);
    }
    const U32 all =
        cast<U32>(vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]))) * weight;
    unroll<height>([&](int r) NNKERN_LAMBDA {
      if (m + r < job.rows) store(job.output + (m + r) * vector_bytes, U32{} + all[r]);
    });
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

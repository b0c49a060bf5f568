// The dot tile: the sums of a few pixels and one panel of output channels, each over all the inputs of its
// window.
//
// It is put together from three parts that vary apart: a dot (simd/dot.hpp) multiplies, a decoder loads the
// weights, and an output stage (output_stage.hpp) stores the results.
#pragma once

#include "nnkern/kernels/gemm/output_stage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Decodes weights that are packed as the dot takes them. `load` gives vector `i` of a panel's row.
template <class Dot>
struct PlainWeights {
  static constexpr Scalar scalar = Dot::format.weights;
  static constexpr bool keeps_zero = false;

  NNKERN_INLINE static typename Dot::Weights load(const Byte* row, int i) {
    return detail::load<typename Dot::Weights>(row + i * vector_bytes);
  }
};

/// Decodes half-precision weights for a dot of floats.
struct HalfWeights {
  static constexpr Scalar scalar = Scalar::Half;
  static constexpr bool keeps_zero = false;

  NNKERN_INLINE static F32 load(const Byte* row, int i) { return load_halves(row + i * vector_bytes / 2); }
};

/// Decodes unsigned bytes for a dot of int16. They keep their zero point, and one more sum finds what that
/// adds.
struct ByteWeights {
  static constexpr Scalar scalar = Scalar::UnsignedByte;
  static constexpr bool keeps_zero = true;

  NNKERN_INLINE static I16 load(const Byte* row, int i) { return load_u8_as_i16(row + i * vector_bytes / 2); }
};

/// Adds all the sums of a tile to the vector at `checksum`.
template <int Height, int Width>
NNKERN_INLINE void add_to_checksum(Byte* checksum, const F32 (&sums)[Height][Width]) {
  F32 all = load<F32>(checksum);
  NNKERN_UNROLL
  for (int v = 0; v < Width; ++v) {
    F32 column = sums[0][v];
    NNKERN_UNROLL
    for (int r = 1; r < Height; ++r) column = column + sums[r][v];
    all = all + column;
  }
  store(checksum, all);
}

/// `Width` vectors of sums, from one or more panels, for each of `Height` pixels.
/// With `Subtotals`, floats are summed `job.kc` at a time (deep_sums.hpp). Those are tiles of their own
/// because merely asking whether a subtotal has ended slows shallow sums by 5 to 50%.
template <class Dot, class Decoder, class Stage, int Height, int Width, bool Subtotals = false>
NNKERN_KERNEL void dot_tile(const TileJob& job) {
  using Sum = typename Dot::Sum;
  using Weights = typename Dot::Weights;
  using Offset = std::ptrdiff_t;  // one register, also on 32-bit CPUs
  constexpr TileFormat format = Dot::format;
  constexpr Index panel_channels = std::min(Width, tile_vectors) * lanes;
  constexpr Offset group = format.kr * format.input_bytes();  // the bytes of input that one multiply takes
  constexpr Index row_bytes = nr * format.kr * size_of(Decoder::scalar);  // and those of a panel's weights
  constexpr int unrolled = Subtotals && Height > 2 ? tuning.subtotal_unroll : 1;
  static_assert(!Decoder::keeps_zero || Height == 1);
  [[maybe_unused]] const I16 zeros = splat<I16>(job.weight_zero);
  const Index panel_bytes = job.panel_bytes;
  const auto run = static_cast<Offset>(job.run * format.input_bytes());
  const auto subtotal_run = static_cast<Offset>(job.kc * format.input_bytes());
  [[maybe_unused]] Sum waiting[Subtotals ? Height * Width : 1];  // the totals of the subtotals that are done
  const auto kept = kept_of<Width>(job.kept);
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; panel += ceil_div(Width, tile_vectors)) {
      Sum sums[Height][Width];
      [[maybe_unused]] Sum excess;
      if constexpr (Decoder::keeps_zero) excess = Sum{};
      NNKERN_UNROLL
      for (int v = 0; v < Width; ++v) {
        const Sum bias = load<Sum>(job.bias + panel * panel_channels * 4 + v * vector_bytes);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) sums[r][v] = bias;
      }
      if constexpr (format.takes_bytes()) {
        if (job.has_row_sums) {
          NNKERN_UNROLL
          for (int r = 0; r < Height; ++r) {
            const Sum row_sum = load<Sum>(job.row_sums + (m + r) * vector_bytes);
            NNKERN_UNROLL
            for (int v = 0; v < Width; ++v) sums[r][v] = wrapping_sub(sums[r][v], row_sum);
          }
        }
      }
      [[maybe_unused]] const auto each_sum = [&](const auto& f) NNKERN_LAMBDA {
        // Or compilers would find registers for the totals, and spill the sums.
        Sum* const totals = in_register(waiting);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          NNKERN_UNROLL
          for (int v = 0; v < Width; ++v) f(sums[r][v], totals[r * Width + v]);
        }
      };
      Offset room = subtotal_run;  // bytes of input that the subtotal can still take
      if constexpr (Subtotals) each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { total = sum, sum = Sum{}; });
      const Byte* weights = job.weights + panel * panel_bytes;
      const auto weight = [&](int k, int v) NNKERN_LAMBDA {
        return Decoder::load(weights + v / tile_vectors * panel_bytes + k * row_bytes,
                             v % tile_vectors / Dot::sums_per_weights);
      };
      // One group of inputs: a row of weights stays in registers while the pixels pass by.
      const auto single = [&](Offset at) NNKERN_LAMBDA {
        if constexpr (tuning.prefetch_bytes > 0 && Height > 2 && Width == tile_vectors) {
          NNKERN_UNROLL
          for (Index line = 0; line < row_bytes; line += 64)
            __builtin_prefetch(weights + tuning.prefetch_bytes + line);
        }
        Weights w[Width];
        NNKERN_UNROLL
        for (int v = 0; v < Width; ++v) {
          if constexpr (Height > 1) w[v] = weight(0, v);  // a lone pixel's row is too wide to keep
        }
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          const auto input = Dot::template load_input<1>(row[r] + at);
          NNKERN_UNROLL
          for (int v = 0; v < Width; ++v) {
            if constexpr (Height == 1) w[v] = weight(0, v);
            if constexpr (unrolled > 1) {
              sums[r][v] = multiply_add_in_place(w[v], input, sums[r][v]);
            } else {
              sums[r][v] = Dot::template add<0>(sums[r][v], w[v], input, v);
            }
          }
          if constexpr (Decoder::keeps_zero) excess = Dot::template add<0>(excess, zeros, input, 0);
        }
      };
      const auto advance = [&](Offset& at, int groups) NNKERN_LAMBDA {
        at += groups * group;
        weights += groups * row_bytes;
        // Or compilers keep a pointer for each row, and work out afresh where each loop ended.
        if constexpr (Dot::input_lanes > 1) asm("" : "+r"(at), "+r"(weights));
      };
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
        auto at = static_cast<Offset>(*tap + panel * job.panel_input);
        const Offset run_end = at + run;
        // One pass, and one more for each subtotal that ends within the run. Were the body a lambda, g++
        // would keep the sums in memory on Arm.
        for (room -= run;; room += subtotal_run) {
          const Offset end = Subtotals ? run_end + std::min<Offset>(room, 0) : run_end;
          if constexpr (constexpr int many = Dot::input_lanes; many > 1) {
            // Several groups: the inputs stay, and each multiply picks its lane.
            // Weights are loaded a pair of vectors ahead, for cores that run in order.
            constexpr int early = std::min<int>(tile_vectors * 2 / group, Width);
            for (const Offset stop = at + ((Subtotals ? end - at : run) & -(many * group)); at != stop;
                 advance(at, many)) {
              Weights w[many][Width];
              NNKERN_UNROLL
              for (int v = 0; v < early; ++v) w[0][v] = weight(0, v);
              decltype(Dot::template load_input<many>(nullptr)) inputs[Height];
              NNKERN_UNROLL
              for (int r = 0; r < Height; ++r) inputs[r] = Dot::template load_input<many>(row[r] + at);
              unroll<many>([&](auto index) NNKERN_LAMBDA {
                constexpr int k = decltype(index)::value;
                if constexpr (Decoder::keeps_zero) excess = Dot::template add<k>(excess, zeros, inputs[0], 0);
                NNKERN_UNROLL
                for (int v = 0; v < Width; ++v) {
                  if (const int next = k * Width + v + early; v % early == 0 && next < many * Width) {
                    NNKERN_UNROLL
                    for (int i = next; i < next + early; ++i)
                      w[i / Width][i % Width] = weight(i / Width, i % Width);
                  }
                  NNKERN_UNROLL
                  for (int r = 0; r < Height; ++r) {
                    sums[r][v] = in_order_on_arm(Dot::template add<k>(sums[r][v], w[k][v], inputs[r], v));
                    // Or g++ would broadcast a float once for the whole row, and not multiply by lane.
                    if constexpr (std::is_same_v<Sum, F32> && many == lanes)
                      inputs[r] = in_order_on_arm(inputs[r]);
                  }
                }
              });
            }
          }
          if constexpr (unrolled > 1) {
            for (const Offset stop = at + ((end - at) & -(unrolled * group)); at != stop;
                 at += unrolled * group) {
              NNKERN_UNROLL
              for (int k = 0; k < unrolled; ++k, weights += row_bytes) single(at + k * group);
            }
          }
          for (; at != end; advance(at, 1)) single(at);
          if (!Subtotals || room >= 0) [[likely]]
            break;
          if constexpr (Subtotals)
            each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { total = total + sum, sum = Sum{}; });
        }
      }
      if constexpr (Subtotals) each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { sum = total + sum; });
      if constexpr (Decoder::keeps_zero) {
        NNKERN_UNROLL
        for (Sum& sum : sums[0]) sum = wrapping_sub(sum, excess);
      }
      if constexpr (!format.sums_integers()) {
        if (job.has_checksum) add_to_checksum(job.checksum, sums);
      }
      Stage::store(sums, output_of(job, kept, m, panel * panel_channels));
    }
  }
}

/// `Tiles::row_sums`, by tiles of one vector.
template <class Dot>
void row_sums_by_tiles(const TileJob& job) {
  constexpr int height = std::min(Dot::format.mr, tuning.low_mr);
  TileJob part = job;
  part.rows = job.rows - job.rows % height;
  dot_tile<Dot, PlainWeights<Dot>, StoreSums, height, 1>(part);
  part.pixels += part.rows;
  part.output += part.rows * job.output_stride;
  part.rows = job.rows % height;
  dot_tile<Dot, PlainWeights<Dot>, StoreSums, 1, 1>(part);
}

/// The family of these three parts. Decoding costs more than it saves once several pixels share each weight,
/// so any decoder but the plain one gets tiles of one pixel alone.
template <class Dot, class Decoder, class Stage, bool Subtotals = false>
inline constexpr Tiles dot_tiles = [] {
  constexpr bool plain = std::is_same_v<Decoder, PlainWeights<Dot>>;
  constexpr bool shallow = !Dot::format.sums_integers() && !Subtotals;
  constexpr int height = !plain ? 1 : shallow ? std::min(Dot::format.mr, tuning.low_mr) : Dot::format.mr;
  Tiles tiles{.name = Dot::name, .format = Dot::format, .requantizes = Stage::requantizes};
  tiles.format.weights = Decoder::scalar;
  tiles.format.mr = height;
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {dot_tile<Dot, Decoder, Stage, H + 1, tile_vectors, Subtotals>...};
    tiles.half = {
        dot_tile<Dot, Decoder, Stage, std::min(H + 1, tuning.low_mr), tile_vectors / 2, Subtotals>...};
  }
  (std::make_integer_sequence<int, height>{});
  tiles.lone = dot_tile<Dot, Decoder, Stage, 1, tile_vectors * lone_panels, Subtotals>;
  if constexpr (Dot::format.takes_bytes()) tiles.row_sums = row_sums_by_tiles<Dot>;
  if constexpr (!Dot::format.sums_integers()) {
    if constexpr (plain && tuning.broad_mr > 0)
      tiles.broad = dot_tile<Dot, Decoder, Stage, tuning.broad_mr, tile_vectors * 3 / 2, Subtotals>;
    if constexpr (!Subtotals) tiles.with_subtotals = &dot_tiles<Dot, Decoder, Stage, true>;
  }
  return tiles;
}();

}  // namespace nnkern::detail::inline NNKERN_ISA

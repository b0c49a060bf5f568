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

/// Decodes signed bytes for a dot of floats. They become whole numbers, and the finished sums are scaled,
/// which saves a multiply for each weight.
template <bool HasZeroPoint>
struct ScaledWeights {
  static constexpr Scalar scalar = Scalar::SignedByte;
  static constexpr bool keeps_zero = false;

  NNKERN_INLINE static F32 load(const Byte* row, int i, [[maybe_unused]] I32 zero_point) {
    const I32 stored = load_quarter_as_i32<std::int8_t>(row, i);
    return to_float(HasZeroPoint ? stored - zero_point : stored);
  }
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

/// Gives each pixel the bias. `Reloads` is for Arm's larger cores, on which a copy would take a multiply's
/// turn.
template <bool Reloads, class Sum, int Height, int Width>
NNKERN_INLINE void start_sums(Sum (&sums)[Height][Width], const Byte* bias) {
  NNKERN_UNROLL
  for (int r = 0; r < Height; ++r) {
    const bool loads = r == 0 || Reloads;
    if (Reloads && r > 0) bias = in_order(bias);
    NNKERN_UNROLL
    for (int v = 0; v < Width; ++v) sums[r][v] = loads ? load<Sum>(bias + v * vector_bytes) : sums[0][v];
  }
}

/// How a tile of floats keeps the totals of its subtotals. They start from the bias.
template <class Sum>
struct Subtotal {
  using Total = Sum;

  NNKERN_INLINE static void begin(Sum& sum, Total& total) { total = sum, sum = Sum{}; }
  NNKERN_INLINE static void flush(Sum& sum, Total& total) { total = total + sum, sum = Sum{}; }
  NNKERN_INLINE static void finish(Sum& sum, Total& total) { sum = total + sum; }
};

#if NNKERN_NEON == 64
template <>
struct Subtotal<F16> : HalfSubtotal {};
#endif

/// Whether a dot works on squares of two pixels by two channels, and not on rows of channels.
template <class Dot>
concept Squares = Dot::format.kr == 8;

/// `Width` vectors of sums, from one or more panels, for each of `Height` pixels.
/// With `Subtotals`, floats are summed `job.kc` at a time (deep_sums.hpp). Those are tiles of their own
/// because merely asking whether a subtotal has ended slows shallow sums by 5 to 50%.
template <class Dot, class Decoder, class Stage, int Height, int Width, bool Subtotals = false,
          Pipeline Core = Pipeline::OutOfOrder>
NNKERN_ORDERED_KERNEL void dot_tile(const TileJob& job) {
  using Sum = typename Dot::Sum;
  using Weights = typename Dot::Weights;
  using Waiting = typename Subtotal<Sum>::Total;
  using Offset = std::ptrdiff_t;  // one register, also on 32-bit CPUs
  constexpr TileFormat format = Dot::format;
  constexpr int panel_vectors = nr / format.sum_lanes();
  constexpr Index panel_channels = std::min(Width, panel_vectors) * format.sum_lanes();
  constexpr Offset group = format.kr * format.input_bytes();  // the bytes of input that one multiply takes
  constexpr Index row_bytes = nr * format.kr * size_of(Decoder::scalar);  // and those of a panel's weights
  constexpr int unrolled = Subtotals && Height > 2 ? tuning.subtotal_unroll : 1;
  constexpr int rows = Height + (Squares<Dot> ? Height % 2 : 0);
  constexpr bool scales = !format.sums_integers() && is_byte(Decoder::scalar);
  static_assert(!(Decoder::keeps_zero || scales) || Height == 1);
  [[maybe_unused]] const I32 zero_point = splat<I32>(job.weight_zero - 128);
  [[maybe_unused]] const I16 zeros = splat<I16>(job.weight_zero);
  const Index panel_bytes = job.panel_bytes;
  const auto run = static_cast<Offset>(job.run * format.input_bytes());
  const auto subtotal_run = static_cast<Offset>(job.kc * format.input_bytes());
  [[maybe_unused]] Waiting waiting[Subtotals ? Height * Width : 1];  // of the subtotals that are done
  const auto kept = kept_of<Width>(job.kept);
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; panel += ceil_div(Width, panel_vectors)) {
      Sum sums[rows][Width];
      [[maybe_unused]] Sum excess;
      if constexpr (Decoder::keeps_zero) excess = Sum{};
      start_sums<NNKERN_NEON == 64 && Core == Pipeline::OutOfOrder && !format.adds_rows_in_pairs &&
                 !Subtotals>(sums, job.bias + panel * panel_channels * format.sum_bytes());
      if constexpr (scales) {  // the bias has to wait for the scale
        NNKERN_UNROLL
        for (Sum& sum : sums[0]) sum = Sum(0);
      }
      if constexpr (Subtotals && format.accumulator == Scalar::Float && !tuning.has_third_level) {
        if (job.resumes) {
          const Byte* from = job.output + m * job.output_stride + panel * panel_channels * 4;
          NNKERN_UNROLL
          for (int r = 0; r < Height; ++r, from += job.output_stride) {
            NNKERN_UNROLL
            for (int v = 0; v < Width; ++v) sums[r][v] = load<Sum>(from + v * vector_bytes);
          }
        }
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
      if constexpr (Squares<Dot>) Dot::turn(sums);
      [[maybe_unused]] const auto each_sum = [&](const auto& f) NNKERN_LAMBDA {
        // Or compilers would find registers for the totals, and spill the sums.
        Waiting* const totals = in_register(waiting);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          NNKERN_UNROLL
          for (int v = 0; v < Width; ++v) f(sums[r][v], totals[r * Width + v]);
        }
      };
      Offset room = subtotal_run;  // bytes of input that the subtotal can still take
      if constexpr (Subtotals)
        each_sum([](Sum& sum, Waiting& total) NNKERN_LAMBDA { Subtotal<Sum>::begin(sum, total); });
      const Byte* weights = job.weights + panel * panel_bytes;
      const auto weight = [&](int k, int v) NNKERN_LAMBDA {
        const Byte* const from = weights + v / panel_vectors * panel_bytes + k * row_bytes;
        if constexpr (scales) {
          return Decoder::load(from, v % panel_vectors, zero_point);
        } else {
          return Decoder::load(from, v % panel_vectors / Dot::sums_per_weights);
        }
      };
      const auto prefetch = [&](Index bytes) NNKERN_LAMBDA {
        if constexpr (tuning.prefetch_bytes > 0 && Height > 2 && Width == panel_vectors) {
          NNKERN_UNROLL
          for (Index line = 0; line < bytes; line += 64)
            __builtin_prefetch(weights + tuning.prefetch_bytes + line);
        }
      };
      // One group of inputs: a row of weights stays in registers while the pixels pass by.
      const auto single = [&](Offset at) NNKERN_LAMBDA {
        if constexpr (Squares<Dot>) {
          return Dot::add_squares(sums, row, at, [&](int v) NNKERN_LAMBDA {
            return weights + v / panel_vectors * panel_bytes + v % panel_vectors * 2 * vector_bytes;
          });
        }
        if constexpr (!NNKERN_NEON) prefetch(row_bytes);  // NEON comes here only for the end of a run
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
        if constexpr (NNKERN_NEON != 0) asm("" : "+r"(at), "+r"(weights));
      };
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
        auto at = static_cast<Offset>(*tap + panel * job.panel_input);
        const Offset run_end = at + run;
        if constexpr (skips_taps(format, Subtotals)) {
          if (job.skips != 0) [[unlikely]] {
            const auto skipped = static_cast<Offset>(tap[job.skips]);
            weights += skipped / group * row_bytes;
            room -= skipped;
          }
        }
        // One pass, and one more for each subtotal that ends within the run. Were the body a lambda, g++
        // would keep the sums in memory on Arm.
        for (room -= run;; room += subtotal_run) {
          const Offset end = Subtotals ? std::max(run_end + std::min<Offset>(room, 0), at) : run_end;
#if NNKERN_NEON == 64
          if constexpr (format.adds_rows_in_pairs) {
            if (job.pairs_fit[panel] && job.pairs_fit[panel + (Width - 1) / panel_vectors]) [[likely]]
              Dot::template add_row_pairs<Core>(sums, row, at, end, weights, panel_bytes);
          } else if constexpr (scales) {
            add_byte_weights(sums[0], row[0], at, end, weights, panel_bytes, zero_point[0]);
          } else if constexpr (Core != Pipeline::OutOfOrder) {
            SplitLoop<Dot, Core, Height, Width>::add(sums, row, at, end, weights);
          }
#endif
#if NNKERN_NEON
          if constexpr (Dot::input_lanes > 1 && Core == Pipeline::OutOfOrder &&
                        !(scales && NNKERN_NEON == 64)) {
            add_by_lanes<Dot>(sums, row, at, end, weight, advance, prefetch,
                              [&](auto lane, auto inputs) NNKERN_LAMBDA {
                                if constexpr (Decoder::keeps_zero)
                                  excess = Dot::template add<decltype(lane)::value>(excess, zeros, inputs, 0);
                              });
          }
#endif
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
            each_sum([](Sum& sum, Waiting& total) NNKERN_LAMBDA { Subtotal<Sum>::flush(sum, total); });
        }
      }
      if constexpr (Subtotals)
        each_sum([](Sum& sum, Waiting& total) NNKERN_LAMBDA { Subtotal<Sum>::finish(sum, total); });
      if constexpr (Decoder::keeps_zero) {
        NNKERN_UNROLL
        for (Sum& sum : sums[0]) sum = wrapping_sub(sum, excess);
      }
      if constexpr (scales) {
        NNKERN_UNROLL
        for (int v = 0; v < Width; ++v) {
          const Index channel = panel * panel_channels + v * lanes;
          sums[0][v] =
              multiply_add(sums[0][v], load<F32>(job.scales + channel), load<F32>(job.bias + 4 * channel));
        }
      }
      if constexpr (format.accumulator == Scalar::Float) {
        if (job.has_checksum) add_to_checksum(job.checksum, sums);
      }
      if constexpr (Squares<Dot>) {
        Dot::turn(sums);
        Stage::template store<Height>(sums, output_of(job, kept, m, panel * panel_channels));
      } else {
        Stage::store(sums, output_of(job, kept, m, panel * panel_channels));
      }
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

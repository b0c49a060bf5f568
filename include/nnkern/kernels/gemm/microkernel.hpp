// Register tiles: sums for a few pixels and one panel of output channels.
#pragma once

#include "nnkern/simd/byte_tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `Width` vectors of sums, from one or more panels, for each of `Height` pixels.
/// With `Blocks`, floats are summed `job.block_words` at a time (depth_blocks.hpp). Those are tiles of their
/// own because merely asking whether a block has ended slows shallow layers by 5 to 50%.
template <class Form, int Height, int Width, bool Compact = false, bool Blocks = false>
NNKERN_KERNEL void dot_tile(const TileJob& job) {
  using Policy = Widest<Form>;
  using Sum = typename Policy::Sum;
  using Offset = std::ptrdiff_t;  // one register, also on 32-bit CPUs
  constexpr int width = Width;
  constexpr Index sum_bytes = sizeof(Sum);
  constexpr Index panel_sums = std::min(Width, tile_vectors) * sum_bytes;
  constexpr Offset word = Policy::word_bytes;
  constexpr Index row_bytes = nr * word / (Compact ? 2 : 1);
  // Compact integer weights keep their zero point, and one more sum finds what that adds to each.
  constexpr bool keeps_zero = Compact && Policy::element_bytes == 2;
  static_assert(!Compact || Height == 1);
  const auto zero = static_cast<std::int16_t>(job.weight_zero);
  const auto zeros = Vector<std::int16_t, sum_bytes>{} + zero;
  const Index panel_bytes = job.panel_bytes;
  const auto run = static_cast<Offset>(job.words * word);
  constexpr bool unrolled = Blocks && Height > 2 && block_unroll > 1;
  const auto block_run = static_cast<Offset>(job.block_words * word);
  [[maybe_unused]] Sum waiting[Blocks ? Height * width : 1];  // the totals of the blocks that are done
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; panel += ceil_div(Width, tile_vectors)) {
      Sum sums[Height][width];
      [[maybe_unused]] Sum excess;
      if constexpr (keeps_zero) excess = Sum{};
      NNKERN_UNROLL
      for (int v = 0; v < width; ++v) {
        const Sum bias = load<Sum>(job.bias + panel * panel_sums + v * sum_bytes);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) sums[r][v] = bias;
      }
      if constexpr (Policy::element_bytes == 1) {
        if (job.terms != nullptr) {
          NNKERN_UNROLL
          for (int r = 0; r < Height; ++r) {
            const Sum term = load<Sum>(job.terms + (m + r) * term_bytes);
            NNKERN_UNROLL
            for (int v = 0; v < width; ++v) sums[r][v] = wrapping_sub(sums[r][v], term);
          }
        }
      }
      [[maybe_unused]] const auto each_sum = [&](const auto& f) NNKERN_LAMBDA {
        Sum* const totals =
            in_register(waiting);  // or compilers would find registers for them, and spill the sums
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          NNKERN_UNROLL
          for (int v = 0; v < width; ++v) f(sums[r][v], totals[r * width + v]);
        }
      };
      Offset room = block_run;  // bytes of input that the block can still take
      if constexpr (Blocks) each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { total = sum, sum = Sum{}; });
      const Byte* weights = job.weights + panel * panel_bytes;
      const auto weight = [&](int k, int v) NNKERN_LAMBDA {
        return Policy::template load_weights<Compact>(
            weights + v / tile_vectors * panel_bytes + k * row_bytes, v % tile_vectors);
      };
      // One word: a row of weights stays in registers while the inputs pass by.
      const auto single = [&](Offset at) NNKERN_LAMBDA {
        if constexpr (prefetch_distance > 0 && Height > 2 && Width == tile_vectors) {
          NNKERN_UNROLL
          for (Index line = 0; line < row_bytes; line += 64)
            __builtin_prefetch(weights + prefetch_distance + line);
        }
        typename Policy::Weights w[width];
        NNKERN_UNROLL
        for (int v = 0; v < width; ++v) {
          if constexpr (Height > 1) w[v] = weight(0, v);  // a lone pixel's row is too wide to keep
        }
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          const auto input = Policy::template load_input<1>(row[r] + at);
          NNKERN_UNROLL
          for (int v = 0; v < width; ++v) {
            if constexpr (Height == 1) w[v] = weight(0, v);
            if constexpr (unrolled) {
              sums[r][v] = multiply_add_in_place(w[v], input, sums[r][v]);
            } else {
              sums[r][v] = Policy::template step<0>(sums[r][v], w[v], input, v);
            }
          }
          if constexpr (keeps_zero)
            excess = Policy::template step<0>(excess, cast<typename Policy::Weights>(zeros), input, 0);
        }
      };
      const auto advance = [&](Offset& at, int words) NNKERN_LAMBDA {
        at += words * word;
        weights += words * row_bytes;
        // Or compilers keep a pointer for each row, and work out afresh where each loop ended.
        if constexpr (Policy::words_per_load > 1) asm("" : "+r"(at), "+r"(weights));
      };
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
        auto at = static_cast<Offset>(*tap + panel * job.panel_input);
        const Offset run_end = at + run;
        // One pass, and one more for each block that ends within the run. Were the body a lambda, g++ would
        // keep the sums in memory on Arm.
        for (room -= run;; room += block_run) {
          const Offset end = Blocks ? run_end + std::min<Offset>(room, 0) : run_end;
          if constexpr (constexpr int many = Policy::words_per_load; many > 1) {
            // Several words: the inputs stay, and each multiply picks its lane.
            // Weights are loaded a pair of vectors ahead, for cores that run in order.
            constexpr int early = std::min<int>(tile_vectors * 2 / word, width);
            for (const Offset stop = at + ((Blocks ? end - at : run) & -(many * word)); at != stop;
                 advance(at, many)) {
              typename Policy::Weights w[many][width];
              NNKERN_UNROLL
              for (int v = 0; v < early; ++v) w[0][v] = weight(0, v);
              decltype(Policy::template load_input<many>(nullptr)) inputs[Height];
              NNKERN_UNROLL
              for (int r = 0; r < Height; ++r) inputs[r] = Policy::template load_input<many>(row[r] + at);
              unroll<many>([&](auto index) NNKERN_LAMBDA {
                constexpr int k = decltype(index)::value;
                if constexpr (keeps_zero) excess = Policy::template step<k>(excess, zeros, inputs[0], 0);
                NNKERN_UNROLL
                for (int v = 0; v < width; ++v) {
                  if (const int next = k * width + v + early; v % early == 0 && next < many * width) {
                    NNKERN_UNROLL
                    for (int i = next; i < next + early; ++i)
                      w[i / width][i % width] = weight(i / width, i % width);
                  }
                  NNKERN_UNROLL
                  for (int r = 0; r < Height; ++r) {
                    sums[r][v] = in_order_on_arm(Policy::template step<k>(sums[r][v], w[k][v], inputs[r], v));
                    // Or g++ would broadcast a float once for the whole row, and not multiply by lane.
                    if constexpr (std::is_same_v<Sum, F32> && many == lanes)
                      inputs[r] = in_order_on_arm(inputs[r]);
                  }
                }
              });
            }
          }
          if constexpr (unrolled) {
            for (const Offset stop = at + ((end - at) & -(block_unroll * word)); at != stop;
                 at += block_unroll * word) {
              NNKERN_UNROLL
              for (int k = 0; k < block_unroll; ++k, weights += row_bytes) single(at + k * word);
            }
          }
          for (; at != end; advance(at, 1)) single(at);
          if (!Blocks || room >= 0) [[likely]]
            break;
          if constexpr (Blocks)
            each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { total = total + sum, sum = Sum{}; });
        }
      }
      if constexpr (Blocks) each_sum([](Sum& sum, Sum& total) NNKERN_LAMBDA { sum = total + sum; });
      if constexpr (keeps_zero) {
        NNKERN_UNROLL
        for (Sum& sum : sums[0]) sum = wrapping_sub(sum, excess);
      }
      if constexpr (Policy::element_bytes == 4) {
        if (job.checksum != nullptr) {
          Sum all{};
          NNKERN_UNROLL
          for (int v = 0; v < width; ++v) {
            Sum column = sums[0][v];
            NNKERN_UNROLL
            for (int r = 1; r < Height; ++r) column = column + sums[r][v];
            all = v == 0 ? column : all + column;
          }
          store(job.checksum, load<Sum>(job.checksum) + all);
        }
      }
      const Clamp clamp = job.clamp;
      const Index stride = job.sums_stride;
      Byte* to = job.sums + m * stride + panel * panel_sums;
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r, to += stride) {
        NNKERN_UNROLL
        for (int v = 0; v < width; ++v) store(to + v * sum_bytes, finished(sums[r][v], clamp));
      }
    }
  }
}

/// Depthwise panels are two vectors of channels wide.
inline constexpr Index channel_panel = 2 * lanes;

template <class Policy, int Height, int Vectors>
NNKERN_KERNEL void channel_tile(const TileJob& job) {
  using Sum = typename Policy::Sum;
  constexpr Index input_bytes = channel_panel * Policy::element_bytes;
  constexpr Index step_bytes = input_bytes * Policy::taps_per_step;
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; ++panel) {
      Sum sums[Height][2];
      Policy::load_channels(sums[0], job.bias + panel * channel_panel * 4);
      NNKERN_UNROLL
      for (int r = 1; r < Height; ++r) {
        sums[r][0] = sums[0][0];
        sums[r][1] = sums[0][1];
      }
      const Byte* weights = job.weights + panel * job.panel_bytes;
      const Index* const end = job.taps + job.tap_count * Policy::taps_per_step;
      for (const Index* tap = job.taps; tap != end; tap += Policy::taps_per_step, weights += step_bytes) {
        using Weights = typename Policy::Weights;
        const Weights w[2] = {load<Weights>(weights), load<Weights>(weights + step_bytes - vector_bytes)};
        const Index first = in_register(tap[0] + panel * input_bytes);
        const Index second = in_register(tap[Policy::taps_per_step - 1] + panel * input_bytes);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          Policy::template channel_step<Vectors>(sums[r], row[r] + first, row[r] + second, w);
        }
      }
      const Clamp clamp = job.clamp;
      const Index stride = job.sums_stride;
      Byte* to = job.sums + m * stride + panel * channel_panel * 4;
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r, to += stride) {
        Policy::template store_channels<Vectors>(to, finished(sums[r][0], clamp),
                                                 finished(sums[r][1], clamp));
      }
    }
  }
}

/// How dot tiles want their operands, without the tiles themselves.
template <class Policy>
inline constexpr Tiles form_of{.name = Policy::dot_name,
                               .element_bytes = Policy::element_bytes,
                               .word = Policy::word_bytes / Policy::element_bytes};

template <class Policy, bool Compact, bool Blocks>
constexpr Tiles make_dot_tiles() {
  Tiles tiles = form_of<Policy>;
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {dot_tile<Policy, H + 1, tile_vectors, false, Blocks>...};
    tiles.half = {dot_tile<Policy, H + 1, tile_vectors / 2, false, Blocks>...};
  }
  (std::make_integer_sequence<int, mr>{});
  if constexpr (broad_height > 0 && Policy::element_bytes == 4)
    tiles.broad = dot_tile<Policy, broad_height, tile_vectors * 3 / 2, false, Blocks>;
  tiles.lone = dot_tile<Policy, 1, tile_vectors * lone_panels, false, Blocks>;
  if constexpr (Compact) {
    tiles.compact_lone = dot_tile<Policy, 1, tile_vectors * lone_panels, true, Blocks>;
    tiles.compact_single = dot_tile<Policy, 1, tile_vectors, true, Blocks>;
  }
  return tiles;
}

template <class Policy, bool Compact>
inline constexpr Tiles dot_tiles_in_blocks = make_dot_tiles<Policy, Compact, true>();

template <class Policy, bool Compact>
inline constexpr Tiles dot_tiles = [] {
  Tiles tiles = make_dot_tiles<Policy, Compact, false>();
  if constexpr (Policy::element_bytes == 4) tiles.in_blocks = &dot_tiles_in_blocks<Policy, Compact>;
  return tiles;
}();

template <class Policy>
inline constexpr Tiles channel_tiles = [] {
  // Zipping two taps takes the registers of a sixth pixel.
  constexpr int height = std::min(mr, Policy::taps_per_step == 2 ? 5 : 6);
  Tiles tiles{.name = Policy::depthwise_name,
              .height = height,
              .panel = channel_panel,
              .element_bytes = Policy::element_bytes,
              .word = Policy::taps_per_step,
              .depthwise = true};
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {channel_tile<Policy, H + 1, 2>...};
    tiles.half = {channel_tile<Policy, H + 1, 1>...};
  }
  (std::make_integer_sequence<int, height>{});
  return tiles;
}();

}  // namespace nnkern::detail::inline NNKERN_ISA

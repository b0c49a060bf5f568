// Register tiles: sums for a few pixels and one panel of output channels.
#pragma once

#include "nnkern/simd/byte_tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

NNKERN_INLINE F32 finished(F32 sum, Clamp clamp) { return clamped(sum, F32(clamp.lower), F32(clamp.upper)); }
NNKERN_INLINE I32 finished(I32 sum, Clamp /*clamp*/) { return sum; }

/// `Vectors` sums from each of `Panels` panels, for each of `Height` pixels.
template <class Policy, int Height, int Vectors, int Panels = 1, bool Compact = false>
NNKERN_KERNEL void dot_tile(const TileJob& job) {
  using Sum = typename Policy::Sum;
  using Offset = std::ptrdiff_t;  // one register, also on 32-bit CPUs
  constexpr int width = Vectors * Panels;
  constexpr Offset word = Policy::word_bytes;
  constexpr Index row_bytes = nr * word / (Compact ? 2 : 1);
  const I16 zero = splat<I16>(job.weight_zero);
  const Index panel_bytes = job.panel_bytes;
  const auto run = static_cast<Offset>(job.words * word);
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; panel += Panels) {
      Sum sums[Height][width];
      NNKERN_UNROLL
      for (int v = 0; v < width; ++v) {
        const Sum bias = load<Sum>(job.bias + panel * nr * 4 + v * vector_bytes);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) sums[r][v] = bias;
      }
      if constexpr (Policy::element_bytes == 1) {
        if (job.terms != nullptr) {
          NNKERN_UNROLL
          for (int r = 0; r < Height; ++r) {
            const I32 term = load<I32>(job.terms + (m + r) * term_bytes);
            NNKERN_UNROLL
            for (int v = 0; v < width; ++v) sums[r][v] = wrapping_sub(sums[r][v], term);
          }
        }
      }
      const Byte* weights = job.weights + panel * panel_bytes;
      const auto weight = [&](int k, int v) NNKERN_LAMBDA {
        return Policy::template load_weights<Compact>(weights + v / Vectors * panel_bytes + k * row_bytes,
                                                      v % Vectors, zero);
      };
      // One word: a row of weights stays in registers while the inputs pass by.
      const auto single = [&](Offset at) NNKERN_LAMBDA {
        typename Policy::Weights w[width];
        NNKERN_UNROLL
        for (int v = 0; v < width; ++v) w[v] = weight(0, v);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) {
          const auto input = Policy::template load_input<1>(row[r] + at);
          NNKERN_UNROLL
          for (int v = 0; v < width; ++v) sums[r][v] = Policy::template step<0>(sums[r][v], w[v], input, v);
        }
      };
      const auto advance = [&](Offset& at, int words) NNKERN_LAMBDA {
        at += words * word;
        weights += words * row_bytes;
        // Or compilers keep a pointer for each row, and work out afresh where each loop ended.
        if constexpr (Policy::words_per_load > 1) asm("" : "+r"(at), "+r"(weights));
      };
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count; ++tap) {
        auto at = static_cast<Offset>(*tap);
        const Offset end = at + run;
        if constexpr (constexpr int many = Policy::words_per_load; many > 1) {
          // Several words: the inputs stay, and each multiply picks its lane.
          // Weights are loaded a pair of vectors ahead, for cores that run in order.
          constexpr int early = std::min<int>(tile_vectors * 2 / word, width);
          for (const Offset stop = at + (run & -(many * word)); at != stop; advance(at, many)) {
            typename Policy::Weights w[many][width];
            NNKERN_UNROLL
            for (int v = 0; v < early; ++v) w[0][v] = weight(0, v);
            decltype(Policy::template load_input<many>(nullptr)) inputs[Height];
            NNKERN_UNROLL
            for (int r = 0; r < Height; ++r) inputs[r] = Policy::template load_input<many>(row[r] + at);
            unroll<many>([&](auto index) NNKERN_LAMBDA {
              constexpr int k = decltype(index)::value;
              NNKERN_UNROLL
              for (int v = 0; v < width; ++v) {
                if (const int next = k * width + v + early; v % early == 0 && next < many * width) {
                  NNKERN_UNROLL
                  for (int i = next; i < next + early; ++i)
                    w[i / width][i % width] = weight(i / width, i % width);
                }
                NNKERN_UNROLL
                for (int r = 0; r < Height; ++r) {
                  sums[r][v] = held(Policy::template step<k>(sums[r][v], w[k][v], inputs[r], v));
                  // Or g++ would broadcast a float once for the whole row, and not multiply by lane.
                  if constexpr (std::is_same_v<Sum, F32> && many == lanes) inputs[r] = held(inputs[r]);
                }
              }
            });
          }
        }
        for (; at != end; advance(at, 1)) single(at);
      }
      const Clamp clamp = job.clamp;
      const Index stride = job.sums_stride;
      Byte* to = job.sums + m * stride + panel * nr * 4;
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r, to += stride) {
        NNKERN_UNROLL
        for (int v = 0; v < width; ++v) store(to + v * vector_bytes, finished(sums[r][v], clamp));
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
        const Index first = opaque(tap[0] + panel * input_bytes);
        const Index second = opaque(tap[Policy::taps_per_step - 1] + panel * input_bytes);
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

template <class Policy, bool Compact>
inline constexpr Tiles dot_tiles = [] {
  Tiles tiles = form_of<Policy>;
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {dot_tile<Policy, H + 1, tile_vectors>...};
    tiles.half = {dot_tile<Policy, H + 1, tile_vectors / 2>...};
  }
  (std::make_integer_sequence<int, mr>{});
  tiles.lone = dot_tile<Policy, 1, tile_vectors, lone_panels>;
  if constexpr (Compact) {
    tiles.compact_lone = dot_tile<Policy, 1, tile_vectors, lone_panels, true>;
    tiles.compact_single = dot_tile<Policy, 1, tile_vectors, 1, true>;
  }
  return tiles;
}();

template <class Policy>
inline constexpr Tiles channel_tiles = [] {
  Tiles tiles{.name = Policy::depthwise_name,
              .panel = channel_panel,
              .element_bytes = Policy::element_bytes,
              .word = Policy::taps_per_step,
              .depthwise = true};
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {channel_tile<Policy, H + 1, 2>...};
    tiles.half = {channel_tile<Policy, H + 1, 1>...};
  }
  (std::make_integer_sequence<int, mr>{});
  return tiles;
}();

/// Covers `job.rows` pixels and `channels` channels with tiles. Sums are written up to the next half
/// panel, or the next panel if the weights are compact.
inline void multiply(const Tiles& tiles, const TileJob& job, Index channels, bool compact) {
  const Index halves = ceil_div(channels, tiles.panel / 2);
  const auto run = [&](TileKernel kernel, Index first_row, Index rows, Index first_panel, Index panels) {
    if (rows == 0 || panels == 0) return;
    TileJob part = job;
    part.pixels += first_row;
    if (job.terms != nullptr) part.terms += first_row * term_bytes;
    part.rows = rows;
    part.panels = panels;
    part.weights += first_panel * job.panel_bytes;
    part.bias += first_panel * tiles.panel * 4;
    part.sums += first_row * job.sums_stride + first_panel * tiles.panel * 4;
    if (tiles.depthwise) part.input += first_panel * tiles.panel * tiles.element_bytes;
    kernel(part);
  };
  const Index panels = compact ? ceil_div(halves, 2) : halves / 2;
  const bool lone = compact || (job.rows == 1 && tiles.lone != nullptr);
  const Index done = lone ? panels / lone_panels * lone_panels : 0;
  run(compact ? tiles.compact_lone : tiles.lone, 0, job.rows, 0, done);
  if (compact) return run(tiles.compact_single, 0, job.rows, done, panels - done);

  // Low tiles wait on their few sums, so a small remainder shares the last whole tile's pixels.
  const Index tall = tiles.height;
  Index rest = job.rows % tall;
  if (rest > 0 && rest <= tall / 2 && job.rows > tall) rest += tall;
  const Index shared = rest > tall ? rest / 2 : 0;
  const auto strip = [&](Index height, Index first_row, Index rows) {
    if (rows == 0) return;
    run(tiles.whole[to_size(height - 1)], first_row, rows, done, panels - done);
    run(tiles.half[to_size(height - 1)], first_row, rows, panels, halves % 2);
  };
  strip(tall, 0, job.rows - rest);
  strip(rest - shared, job.rows - rest, rest - shared);
  strip(shared, job.rows - shared, shared);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The depthwise tile for windows of any size: each lane is a channel, which reads only its own input channel.
// It takes the same jobs as the dot tile. The usual windows have the faster tiles of conv/depthwise.hpp.
#pragma once

#include "nnkern/kernels/gemm/output_stage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A panel of channels, or with `Half` its first half, for each of `Height` pixels.
template <class Taps, class Stage, int Height, bool Half>
NNKERN_KERNEL void channel_tile(const TileJob& job) {
  using Sum = typename Taps::Sum;
  constexpr TileFormat format = Taps::format;
  constexpr Index input_bytes = format.nr * format.input_bytes();
  constexpr Index row_bytes = format.nr * format.kr * format.weight_bytes();
  constexpr int stored = Half ? 1 : channel_vectors;
  const auto kept = kept_of<stored>(job.kept);
  for (Index m = 0; m < job.rows; m += Height) {
    const Byte* row[Height];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) row[r] = job.input + job.pixels[m + r];
    for (Index panel = 0; panel < job.panels; ++panel) {
      Sum sums[Height][channel_vectors];
      NNKERN_UNROLL
      for (int v = 0; v < channel_vectors; ++v)
        sums[0][v] = load<Sum>(job.bias + panel * format.nr * 4 + v * vector_bytes);
      Taps::template turn<true>(sums[0]);
      NNKERN_UNROLL
      for (int r = 1; r < Height; ++r) {
        NNKERN_UNROLL
        for (int v = 0; v < channel_vectors; ++v) sums[r][v] = sums[0][v];
      }
      const Byte* weights = job.weights + panel * job.panel_bytes;
      for (const Index* tap = job.taps; tap != job.taps + job.tap_count;
           tap += format.kr, weights += row_bytes) {
        if constexpr (!format.sums_integers()) {
          if (job.skips != 0) [[unlikely]]
            weights += tap[job.skips] * format.nr;
        }
        const auto w = Taps::load_weights(weights);
        const Index first = in_register(tap[0] + panel * input_bytes);
        const Index last = in_register(tap[format.kr - 1] + panel * input_bytes);
        NNKERN_UNROLL
        for (int r = 0; r < Height; ++r) Taps::template add<Half>(sums[r], row[r] + first, row[r] + last, w);
      }
      Sum results[Height][stored];
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r) {
        Taps::template turn<false>(sums[r]);
        NNKERN_UNROLL
        for (int v = 0; v < stored; ++v) results[r][v] = sums[r][v];
      }
      Stage::store(results, output_of(job, kept, m, panel * format.nr));
    }
  }
}

template <class Taps, class Stage>
inline constexpr Tiles channel_tiles = []<int... H>(std::integer_sequence<int, H...>) {
  return Tiles{.name = Taps::name,
               .format = Taps::format,
               .depthwise = true,
               .requantizes = Stage::requantizes,
               .whole = {channel_tile<Taps, Stage, H + 1, false>...},
               .half = {channel_tile<Taps, Stage, H + 1, true>...}};
}
(std::make_integer_sequence<int, Taps::format.mr>{});

}  // namespace nnkern::detail::inline NNKERN_ISA

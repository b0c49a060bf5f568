// Decides which squares of floats Winograd's method may compute.
//
// The transforms mix all the inputs of a square, so each output gets rounding errors in proportion to the
// whole square and not to its own window. That does no harm while the inputs are of like size. But beside a
// huge value the other outputs would lose their digits, and an infinity or a NaN would reach them all.
//
// Size is measured as energy: the sum of the squared inputs, each channel counted by the square of its
// largest weight. A square is of like size if its energy is finite and at most `energy_ratio` times that of
// its weakest window, and of all its pixels but the strongest. Otherwise the driver computes it directly.
// Each group of channels is judged apart.
//
// That is settled if four "witness" pixels, of which every window holds one, are each strong enough by
// themselves. The input transform reads all the values anyway, so it makes this quick test, which nearly all
// squares pass.
#pragma once

#include "nnkern/kernels/filter.hpp"
#include "nnkern/kernels/window.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline constexpr int float_square_side = 6;

/// The two rows, or columns, of the witnesses in a square of which `outputs` are wanted along that axis. They
/// lie well apart, and clear of the padding that keeps an image's size.
constexpr std::array<Index, 2> witness_lines(Index taps, Index outputs) {
  const Index first = taps / 2 - (outputs == 1 ? 1 : 0);
  return {first, taps / 2 + outputs - 1};
}

/// An output's error is about 5e-7 of the root of its square's energy. With this ratio, that is at most 2e-5
/// of the root of its window's energy, which in turn is below the sum of its window's magnitudes.
inline constexpr float energy_ratio = 1024;

/// Below this energy, squares may have underflowed.
inline constexpr float least_energy = 0x1p-80F;

/// A finite energy keeps inputs below 2^64. With weights up to this and a few thousand channels,
/// neither the transforms nor the sums can then overflow.
inline constexpr float largest_winograd_weight = 0x1p32F;

/// What the input transform needs to measure squares, and where it leaves what it finds.
struct SquareMeasure {
  const float* importance;  ///< of each input channel; see `find_importance`
  Index groups;             ///< as the caller has them, before any are merged
  Index rows;               ///< of outputs that are wanted from the squares
  Index columns;
  /// For each square and group, one float for each witness: that pixel's energy, less the
  /// square's over `energy_ratio`.
  float* margins;
};

/// Finds each input channel's largest weight, as a share of the largest in its group.
inline void find_importance(const Filter& filter, float* importance) {
  const Index rows = filter.panels * filter.height * filter.width;
  const Index channels = filter.groups * filter.inputs;
  for (Index c = 0; c < channels; ++c) {
    const Byte* row = filter.panel(0, c / filter.inputs, 0) + c % filter.inputs * nr * 4;
    F32 largest(0);
    for (Index i = 0; i < rows; ++i, row += filter.inputs * nr * 4) {
      for (Index at = 0; at < nr; at += lanes)
        largest = at_least(largest, magnitude(load<F32>(row + at * 4)));
    }
    importance[c] = first_lane(across_lanes(largest, [](F32 a, F32 b) { return at_least(a, b); }));
  }
  for (float* group = importance; group != importance + channels; group += filter.ownership.inputs) {
    const float overall = std::max(*std::max_element(group, group + filter.ownership.inputs), FLT_MIN);
    for (Index c = 0; c < filter.ownership.inputs; ++c) group[c] /= overall;
  }
}

inline bool witnesses_are_strong(const float* margins) {
  return std::all_of(margins, margins + 4, [](float margin) { return margin > least_energy; });
}

/// The full test, for `rows` by `columns` outputs. `square` and `importance` point at the first of a group's
/// `channels`.
NNKERN_KERNEL inline bool is_of_like_size(ConstGrid square, const float* importance, Index channels,
                                          Index taps, Index rows, Index columns) {
  constexpr int side = float_square_side;
  const auto sum_of = [](F32 x) NNKERN_LAMBDA {
    return first_lane(across_lanes(x, [](F32 a, F32 b) NNKERN_LAMBDA { return a + b; }));
  };
  F32 energies[side][side];  // of each pixel, still spread over the lanes
  F32 all(0);
  F32 strongest(0);
  I32 bits{};
  for (Index i = 0; i < rows + taps - 1; ++i) {
    unroll<side>([&](int j) NNKERN_LAMBDA { energies[i][j] = F32(0); });
    cover(channels, lanes, [&](Index c) NNKERN_LAMBDA {
      const F32 share = load<F32>(importance + c) * load<F32>(importance + c);
      unroll<side>([&](int j) NNKERN_LAMBDA {
        const F32 x = load<F32>(square.at(i, j) + c * 4);
        bits |= to_bits(x);
        energies[i][j] = multiply_add(x * x, share, energies[i][j]);
      });
    });
    for (Index j = 0; j < columns + taps - 1; ++j) {
      all = all + energies[i][j];
      strongest = at_least(strongest, energies[i][j]);
    }
  }
  const float total = sum_of(all);
  if (!(total >= least_energy && total <= FLT_MAX)) return !any_lane(bits & INT32_MAX);  // zeros are exact
  const auto suffices = [&](F32 part) NNKERN_LAMBDA { return sum_of(part) * energy_ratio >= total; };
  for (Index row = 0; row < rows; ++row) {
    F32 band[side];
    unroll<side>([&](int j) NNKERN_LAMBDA { band[j] = energies[row][j]; });
    for (Index i = 1; i < taps; ++i)
      unroll<side>([&](int j) NNKERN_LAMBDA { band[j] = band[j] + energies[row + i][j]; });
    for (Index column = 0; column < columns; ++column) {
      F32 window = band[column];
      for (Index j = 1; j < taps; ++j) window = window + band[column + j];
      if (!suffices(window)) return false;
    }
  }
  return suffices(all - strongest);
}

/// Whether these pixels of `bytes` bytes, of which there is at least one, are all the same.
inline bool is_flat(ConstGrid pixels, Interval rows, Interval columns, Index bytes) {
  const Byte* const first = pixels.at(rows.begin, columns.begin);
  const Byte* const last = pixels.at(rows.end - 1, columns.end - 1);
  if (load<std::uint64_t>(first) != load<std::uint64_t>(last)) return false;  // settles most without a call
  for (Index i = rows.begin; i < rows.end; ++i) {
    for (Index j = columns.begin; j < columns.end; ++j) {
      if (std::memcmp(pixels.at(i, j), first, to_size(bytes)) != 0) return false;
    }
  }
  return true;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

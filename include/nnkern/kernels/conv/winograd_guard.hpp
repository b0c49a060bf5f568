// Decides which squares of floats Winograd's method may compute.
//
// The transforms mix all the inputs of a square, so each output gets rounding errors in proportion to the
// whole square and not to its own window. That does no harm while the inputs are of like size. But beside a
// huge value the other outputs would lose their digits, and an infinity or a NaN would reach them all.
//
// Size is measured as energy: the sum of the squared inputs, each channel scaled by how much it can matter to
// an output. A square is of like size if its energy is finite and at most `energy_ratio` times that of its
// weakest window, and of all its pixels but the strongest. Otherwise the driver computes it directly. Each
// group of channels is judged apart. One measure serves all output channels, so each of those has to read
// most input channels.
//
// That is settled if four "witness" pixels, of which every window holds one, are each strong enough by
// themselves. The input transform reads all the values anyway, so it makes this quick test, which nearly all
// squares pass.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/gemm/packing.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline constexpr int float_square_side = 6;

/// The transforms need this many bytes of channels: a vector, or where tails are masked half of one.
inline constexpr Index least_transformed_bytes = masks_tails ? vector_bytes / 2 : vector_bytes;

/// Calls `f(at, access)` for the vectors that cover `bytes` bytes of channels, at least
/// `least_transformed_bytes`.
template <class F>
NNKERN_INLINE void cover_channels(Index bytes, const F& f) {
  if constexpr (masks_tails) {
    if (bytes < vector_bytes) return f(0, MaskedVectors(bytes));
  }
  cover(bytes, vector_bytes, [&](Index at) NNKERN_LAMBDA { f(at, WholeVectors{}); });
}

/// The two rows, or columns, of the witnesses in a square of which `outputs` are wanted along that axis. They
/// lie well apart, and clear of the padding that keeps an image's size.
constexpr std::array<Index, 2> witness_lines(Index taps, Index outputs) {
  const Index first = taps / 2 - (outputs == 1 ? 1 : 0);
  return {first, taps / 2 + outputs - 1};
}

/// Errors follow the root of the square's energy, which is then at most 32 times that of any window.
inline constexpr float energy_ratio = 1024;

/// Outside this range, the energies of pixels may have underflowed, or their sum may overflow.
inline constexpr float least_energy = 0x1p-80F;
inline constexpr float most_energy = 0x1p110F;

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

/// The packed weights of `lanes` output channels, one in each lane.
class OutputWeights {
 public:
  OutputWeights(const PackedWeights& filter, Index group, Index first)
      : data_(filter.panel(0, group, first) + first % nr * 4),
        taps_(filter.height * filter.width),
        inputs_(filter.inputs) {
    for (Index row = 0; row < taps_ * inputs_; ++row) {
      const F32 weight = load<F32>(data_ + row * nr * 4);
      highest_ = at_least(highest_, weight);
      lowest_ = at_most(lowest_, weight);
      not_zero_ -= ~equal(weight, F32(0));
    }
    inverse_ = divide(F32(1), at_least(at_least(highest_, negated(lowest_)), F32(FLT_MIN)));
  }

  /// The largest magnitude among the weights of one input channel, over the largest of all.
  F32 share_of(Index input) const {
    F32 largest(0);
    for (Index tap = 0; tap < taps_; ++tap)
      largest = at_least(largest, magnitude(load<F32>(data_ + (tap * inputs_ + input) * nr * 4)));
    return largest * inverse_;
  }

  /// Whether some output looks at so little that a square's energy says nothing about its own terms. That is
  /// so if it all but ignores half of its `own_inputs` channels; in trained networks a fifth was the most
  /// that we found. And where weights of one sign leave gaps, as in a shift or a blur, an exact 0 could come
  /// out with the other sign.
  bool any_is_selective(Index own_inputs) const {
    I32 read{};
    for (Index input = 0; input < inputs_; ++input) read -= less(F32(0x1p-10F), share_of(input));
    const I32 one_sign = equal(highest_, F32(0)) | equal(lowest_, F32(0));
    const I32 has_gaps = not_zero_ < static_cast<std::int32_t>(taps_ * own_inputs);
    return any_lane((not_zero_ > 0) &
                    ((read * 2 <= static_cast<std::int32_t>(own_inputs)) | (one_sign & has_gaps)));
  }

 private:
  const Byte* data_;
  Index taps_;
  Index inputs_;
  F32 highest_ = F32(0);
  F32 lowest_ = F32(0);
  F32 inverse_;
  I32 not_zero_{};
};

/// Whether the guard can vouch for a filter of floats.
inline bool can_guard(const PackedWeights& filter) {
  // Each group is measured in vectors of its own.
  if (filter.ownership.inputs * 4 < least_transformed_bytes ||
      !(filter.largest_weight() <= largest_winograd_weight))
    return false;
  for (Index group = 0; group < filter.groups; ++group) {
    for (Index first = 0; first < filter.outputs; first += lanes) {
      if (OutputWeights(filter, group, first).any_is_selective(filter.ownership.inputs)) return false;
    }
  }
  return true;
}

/// Finds how much each input channel can matter: the largest share that it has of any output's weights.
inline void find_importance(const PackedWeights& filter, float* importance) {
  std::fill_n(importance, filter.groups * filter.inputs, 0.0F);
  for (Index group = 0; group < filter.groups; ++group, importance += filter.inputs) {
    for (Index first = 0; first < filter.outputs; first += lanes) {
      const OutputWeights weights(filter, group, first);
      for (Index input = 0; input < filter.inputs; ++input) {
        const F32 share = across_lanes(weights.share_of(input), [](F32 a, F32 b) { return at_least(a, b); });
        importance[input] = std::max(importance[input], first_lane(share));
      }
    }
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
    cover_channels(channels * 4, [&](Index at, const auto& access) NNKERN_LAMBDA {
      const F32 root = access.template load<F32>(reinterpret_cast<const Byte*>(importance) + at);
      const F32 share = root * root;
      unroll<side>([&](int j) NNKERN_LAMBDA {
        const F32 x = access.template load<F32>(square.at(i, j) + at);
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
  const float peak = sum_of(strongest);  // unlike the total, the same for all squares of a flat image
  if (!(peak >= least_energy / 2 && peak <= most_energy))
    return !any_lane(bits & INT32_MAX);  // zeros are exact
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

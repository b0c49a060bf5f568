// Fills `PackedWeights` from the caller's weights, bias and scales. packed_weights.hpp describes the outcome.
#pragma once

#include "nnkern/kernels/gemm/byte_scans.hpp"
#include "nnkern/kernels/gemm/packed_weights.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline Result<> PackedWeights::pack(const WeightsSource& source, Memory& memory) {
  trim_for(source);
  Result<Memory> allocated = Memory::allocate(bytes(), "weights");
  NNKERN_TRY(allocated);
  memory = std::move(*allocated);
  const Result<Memory> workspace = Memory::allocate(workspace_bytes(), "packing weights");
  NNKERN_TRY(workspace);
  place_at(memory.data());
  fill(source, workspace->data());
  return {};
}

inline void PackedWeights::fill(const WeightsSource& source, Byte* workspace) {
  begin(source);
  if (tight) std::memset(weights_, 0, to_size(all_panel_bytes()));
  // Tiles that Winograd's method may take over are left out, since that needs the plain bias.
  may_shift_sums_ =
      has_offsets() && stage.type == Scalar::UnsignedByte && (format().takes_bytes() || tiles().depthwise);
  for (Index index = 0; index < groups * panels; ++index) pack_panel(source, index, workspace);
  if (tuning.shifts_sums && may_shift_sums_ && depth > 0) shift_sums(source);
}

inline void PackedWeights::begin(const WeightsSource& source) {
  type = source.type;
  input = source.input;
  output = source.output;
  converts_input = scalar_of(type) != format().input;
  keeps_sums_ = source.keeps_sums;
  const Index channels = groups * outputs;
  std::memset(bias, 0, to_size(channels + spare_channels_) * 4);
  if (format().sums_integers()) return begin_integers(source);
  if (kernel_set.dequantizes()) {
    find_limb_formats(source.weights);
    for (Index o = 0; o < channels + spare_channels_; ++o)
      multipliers[o] = o < channels ? source.scale(o) : 0;
  }
  const Clamp clamp{output.lower, output.upper};
  if (sums_halves()) {
    stage = half_stage(clamp);
    for (Index o = 0; o < channels; ++o) store(bias + 2 * o, Half(source.bias_at<float>(o)));
  } else {
    stage = {.type = Scalar::Float, .clamps = clamp != Clamp{}, .clamp = clamp};
    for (Index o = 0; o < channels; ++o) store(bias + 4 * o, source.bias_at<float>(o));
  }
}

inline void PackedWeights::pack_panel(const WeightsSource& source, Index index, Byte* workspace) const {
  const Index panel_channels = format().nr;
  const Index first = index / panels * outputs + index % panels * panel_channels;
  const Index count = std::min(panel_channels, outputs - index % panels * panel_channels);
  const Index row_channels = tight ? count : panel_channels;
  const Index channel_bytes = depth * limb_bytes_;
  const Index entry_bytes = row_weights(1) * limb_bytes_;  // of one channel in a row
  const bool widens =
      !is_byte(format().weights) && (limbs > 1 || format().weights != scalar_of(source.weights.type()));
  for (int limb = 0; limb < limbs && depth > 0; ++limb) {
    const StorageParams& stored = limb_format[to_size(limb)];
    Byte* to = weights_ + (limb * groups + index / panels) * group_bytes_ + index % panels * panel_bytes;
    Byte* by_channel = workspace;
    Byte* by_row = widens ? workspace + workspace_bytes() / 2 : to;
    // The whole panel of a matrix of floats is a plain copy of part of it, or the transpose.
    if (format().accumulator == Scalar::Float && !kernel_set.compact() && count == panel_channels &&
        depth == source.weights.shape()[3] && merged_ == 1) {
      const AnyConstView& w = source.weights;
      copy_grid({by_row, count * limb_bytes_, limb_bytes_},
                {static_cast<const Byte*>(w.data()) + first * byte_stride(w, 0), byte_stride(w, 3),
                 byte_stride(w, 0)},
                depth, count, limb_bytes_);
      if (widens) kernel_set.widen_weights(one_row(to, by_row, depth * count), stored);
      continue;
    }
    std::memset(by_channel, stored.zero ^ stored.flip, to_size(panel_channels * channel_bytes));
    collect(source.weights, limb, first, count, by_channel);
    for (Index o = 0; o < count && padding != 0; ++o) {
      const Index sum = sum_of_bytes(by_channel + o * channel_bytes, channel_bytes, stored.flip);
      add_to_bias(first + o, -padding * (sum - channel_bytes * stored.zero) * (limb == 0 ? 1 : 256));
    }
    for (Index o = 0; o < count && may_shift_sums_; ++o)
      offsets()[first + o] = magnitude_of(by_channel + o * channel_bytes, channel_bytes, stored);
    if (is_byte(format().weights) && (format().weights == Scalar::SignedByte) != (stored.flip != 0)) {
      for (Index at = 0; at < panel_bytes; at += 8)
        store(by_channel + at, load<std::uint64_t>(by_channel + at) ^ 0x8080808080808080U);
    }
    copy_grid({by_row, row_channels * entry_bytes, entry_bytes}, {by_channel, entry_bytes, channel_bytes},
              channel_bytes / entry_bytes, row_channels, entry_bytes);
    if (widens) kernel_set.widen_weights(one_row(to, by_row, depth * row_channels), stored);
    if (format().adds_rows_in_pairs)
      pairs_fit_[index] = !has_lowest_twice(to, row_channels * depth, row_channels * format().kr);
    if (!kernel_set.compact()) pair_rows_of(to);
  }
}

/// A bias of 32 bits may wrap.
inline void PackedWeights::add_to_bias(Index channel, Index term) const {
  if (wide) {
    wide_bias[channel] += term;
  } else {
    store(bias + 4 * channel, load<std::uint32_t>(bias + 4 * channel) + static_cast<std::uint32_t>(term));
  }
}

inline void PackedWeights::find_limb_formats(const AnyConstView& weights) {
  for (int limb = 0; limb < limbs; ++limb) {
    const bool is_signed = limbs == 2 ? limb == 1 : weights.type() != QAsymm8;
    StorageParams& stored = limb_format[to_size(limb)];
    stored.flip = is_signed ? 128 : 0;
    stored.zero = ((weights.quantization().zero_point >> (8 * limb)) & 255) ^ stored.flip;
  }
}

inline void PackedWeights::begin_integers(const WeightsSource& source) {
  const DataType weights_type = source.weights.type();
  find_limb_formats(source.weights);
  if (format().adds_rows_in_pairs) std::fill_n(pairs_fit_, groups * panels, false);
  if (format().takes_bytes()) {
    const std::int32_t shift = format().input == Scalar::SignedByte ? 128 : 0;
    padding = input.zero - shift;
    input.flip ^= shift;
    has_row_sums = limb_format[0].zero != 128;
  } else if (!converts_input) {
    padding = input.zero - input.flip;
  }
  wide = source.wide();
  stage = {.type = Scalar::Int};
  if (requantizes_in_tiles(source, wide)) {
    stage = requantizing_stage(output.zero, static_cast<std::int32_t>(output.lower),
                               static_cast<std::int32_t>(output.upper), output.flip);
  }
  safe_depth =
      INT32_MAX / (type == QSymm16 ? 32768 : 255) / (weights_type == QSymm8 ? 128 : 255) & -format().kr;
  // The products of one channel are at most this in all, so a bias may come this near to overflowing.
  const Index reach = size_product({source.depth(), 65535, limbs == 2 ? 65535 : 255});
  const Index limit = INT64_MAX - std::min(reach, INT64_MAX / 2) - (Index{1} << 32);
  const Index channels = groups * outputs;
  for (Index o = 0; o < channels + spare_multipliers_; ++o)
    multipliers[o] = o < channels ? source.multiplier(o) : channels > 0 ? multipliers[o - channels] : 0;
  for (Index o = 0; o < channels + spare_channels_; ++o) {
    if (wide) wide_bias[o] = 0;
    if (o < channels) add_to_bias(o, std::clamp(source.bias_at<Index>(o), -limit, limit));
  }
}

/// Shifts the sums, if no input can move one by 2^22, or take an output beyond 16 bits before it is
/// clamped. All of a bias but its last 8 bits goes into the offset, which a float then holds exactly.
inline void PackedWeights::shift_sums(const WeightsSource& source) {
  const Index channels = groups * outputs;
  const std::int32_t zero = input.zero;
  for (Index o = 0; o < channels; ++o) {
    const double reach = double{offsets()[o]} * std::max(zero, 255 - zero);
    const double largest = (reach + std::abs(static_cast<double>(source.bias_at<Index>(o)))) * multipliers[o];
    if (!(reach < 0x1p22 - 512 && largest < 32'000)) return;
  }
  for (Index o = 0; o < channels + spare_channels_; ++o) {
    const Index high = o < channels ? source.bias_at<Index>(o) & -256 : 0;
    offsets()[o] = static_cast<float>(static_cast<Index>(sum_shift) - high);
    store(bias + 4 * o, load<std::uint32_t>(bias + 4 * o) - static_cast<std::uint32_t>(high) +
                            std::bit_cast<std::uint32_t>(sum_shift));
  }
  stage = requantizing_stage(output.zero, static_cast<std::int32_t>(output.lower),
                             static_cast<std::int32_t>(output.upper), output.flip, offsets() - multipliers);
}

/// Copies `count` output channels into rows that are laid out like the tiles' inputs.
inline void PackedWeights::collect(const AnyConstView& source, int limb, Index first, Index count,
                                   Byte* to) const {
  const Index channel_bytes = depth * limb_bytes_;
  const Index run_bytes = run * limb_bytes_;
  const Index own_inputs = source.shape()[3];
  const Index own_outputs = merged_ > 1 ? outputs / merged_ : count;
  for (Index o = 0; o < count; o += own_outputs) {
    LoopNest<2> nest;
    nest.wrap(own_inputs, {limb_bytes_, byte_stride(source, 3)});
    nest.wrap(width, {joined ? inputs * limb_bytes_ : run_bytes, byte_stride(source, 2)});
    nest.wrap(height, {joined ? run_bytes : width * run_bytes, byte_stride(source, 1)});
    nest.wrap(own_outputs, {channel_bytes, byte_stride(source, 0)});
    const Index offset = (first + o) * byte_stride(source, 0) + limb;
    copy_nest(to + o * channel_bytes + o / own_outputs * own_inputs * limb_bytes_,
              static_cast<const Byte*>(source.data()) + offset, nest, limb_bytes_);
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Weights, bias and scales in the form that the tiles read. It follows from their `TileFormat`.
//
// The output channels of each group are cut into *panels* of `nr`. A panel has a row for every `kr` inputs of
// the window, and a row has those `kr` weights of each channel in turn. So a row is what one round of
// multiplies takes, and a tile reads its panel from front to back. With nr = 4 and kr = 2, where `b3` is the
// weight of output channel b for input 3:
//
//              panel 0                          panel 1
//   row 0    | a0 a1  b0 b1  c0 c1  d0 d1 |   | e0 e1  f0 f1   0  0   0  0 |
//   row 1    | a2 a3  b2 b3  c2 c3  d2 d3 |   | e2 e3  f2 f3   0  0   0  0 |
//   row 2    | a4  0  b4  0  c4  0  d4  0 |   | e4  0  f4  0   0  0   0  0 |   zeros end a tap's run
//   row 3    | a5 a6  b5 b6  ...          |   | ...                        |   the next tap's run
//
// The panels lie one after the other, by limb, group and channel. The bias and the scales come before them.
// To save memory, the rows of a last panel may be *tight*: they end with its last channel, `e0 e1 f0 f1`
// above. Tiles then read a copy, in which the start of the next row fills the lanes that are never stored.
//
// Values that are widened lose their zero point on the way. Where the input keeps its own, the bias makes
// up for it; where the weights keep theirs, a row sum for each pixel does. Those sums may wrap, since the
// result fits. 16-bit weights become two bytes, or *limbs*, whose sums are joined in 64 bits. The 8-bit
// weights of floats stay bytes, and are made signed.
#pragma once

#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/gemm/deep_sums.hpp"
#include "nnkern/kernels/gemm/kernel_set.hpp"
#include "nnkern/kernels/gemm/weights_source.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Compact weights are widened for more pixels than this, and read as they are for fewer.
inline constexpr Index most_compact_pixels = 2;

/// It points into memory that it does not own. The constructor works out the sizes, `place_at` sets the
/// addresses, and `fill` fills them. `pack` does the last two. packing.hpp defines the members that fill.
class PackedWeights {
 public:
  PackedWeights() = default;

  /// `shape` is that of `WeightsSource::weights`. Sizes depend on nothing else.
  PackedWeights(const KernelSet& kernels, DataType weights_type, const Shape& shape, Index given_groups,
                bool adjacent_columns)
      : kernel_set(kernels),
        height(shape[1]),
        width(shape[2]),
        limbs(weights_type == QSymm16 ? 2 : 1),
        limb_bytes_(element_size(weights_type) / limbs) {
    const bool depthwise = tiles().depthwise;
    // Narrow groups would leave lanes idle, so neighbours merge into one with zeros off the diagonal.
    const Index own = shape[0] / given_groups;
    const bool merges = own > 0 && !kernels.saves_memory;
    for (Index count = 2; merges && count <= given_groups && count * own <= format().nr / 2; ++count) {
      if (given_groups % count == 0) merged_ = count;
    }
    groups = given_groups / merged_;
    outputs = shape[0] / groups;
    inputs = depthwise ? outputs : shape[3] * merged_;
    // With dense pixels and no dilation, the taps of one window row are a single run.
    joined = adjacent_columns && !depthwise;
    taps = joined ? height : height * width;
    run = depthwise ? 1 : round_up(joined ? width * inputs : inputs, format().kr);
    depth = depthwise ? round_up(taps, format().kr) : size_product({taps, run});
    panels = ceil_div(outputs, format().nr);
    panel_bytes = size_product({depth, format().nr, format().weight_bytes()});
    tight = kernels.saves_memory && panels * format().nr - outputs > outputs / 16;
    group_bytes_ = size_product({depth, tight ? outputs : panels * format().nr, format().weight_bytes()});
    // A pass of its own turns sums into outputs a block at a time. The tiles need no more than a panel.
    const bool in_tiles = weights_type == Float32 || format().takes_bytes() || sums_halves();
    channel_unit = std::max(in_tiles ? std::min<Index>(block, 32) : block, nr);
    if (format().sums_integers()) return;
    kc = depthwise ? 0 : sums_halves() ? half_kc_for(depth) : kc_for(depth);
    in_doubles = depth > deepest_part(tiles()) && !sums_halves();
    if (!tuning.has_third_level && kc != 0 && !sums_halves() && !in_doubles &&
        depth * nr * 4 > this_cpu().l1_bytes) {
      const Index aligned = aligned_kc_for(taps, run);
      if (aligned != 0)
        kc = aligned, depth_block = std::max<Index>(this_cpu().l1_bytes / 2 / (kc * nr * 4), 1) * kc;
    }
    ownership = {
        .outputs = own, .inputs = shape[3], .input_stride = merged_ > 1 ? shape[3] : 0, .columns = width};
    has_merging_zeros = merged_ > 1;
  }

  const Tiles& tiles() const { return *kernel_set.tiles; }
  const TileFormat& format() const { return kernel_set.format; }

  bool sums_halves() const { return format().accumulator == Scalar::Half; }

  /// Whether the tiles store outputs of the operator's own type, so that no pass has to follow them.
  bool tiles_finish() const {
    return type == Float32 || keeps_sums_ || stage.type == Scalar::UnsignedByte || sums_halves();
  }

  /// Whether the tiles for so many pixels read a copy of the panels, which `widen` makes.
  bool widens_for(Index pixels) const {
    return tight ||
           (kernel_set.compact() && (pixels > most_compact_pixels || kernel_set.packed_tiles == nullptr));
  }

  /// Leaves out the room that only other values than these would need. Nothing is placed yet.
  void trim_for(const WeightsSource& source) {
    has_wide_bias_ = source.wide();
    if (!kernel_set.saves_memory) return;
    spare_channels_ = panels * format().nr - outputs;
    const bool by_blocks =
        format().sums_integers() && !has_wide_bias_ && !requantizes_in_tiles(source, false);
    spare_multipliers_ = by_blocks ? block : spare_channels_;
  }

  /// The size of the packed form.
  Index bytes() const { return PackedWeights(*this).place_at(nullptr); }

  /// What `pack_panel` needs for a while.
  Index workspace_bytes() const {
    return size_product({2, aligned_size(size_product({depth, format().nr, limb_bytes_}))});
  }

  /// Points the members into `memory`, which is yet to be filled. Returns how much of it they take.
  Index place_at(Byte* memory) {
    ScratchLayout parts(memory);
    const Index padded = size_sum(groups * outputs, spare_channels_);
    bias = parts.take(size_product({padded, 4}));
    if (kernel_set.dequantizes()) multipliers = parts.take<float>(padded);
    if (format().sums_integers()) {
      if (has_wide_bias_) wide_bias = parts.take<std::int64_t>(padded);
      multipliers = parts.take<float>(
          size_product({size_sum(groups * outputs, spare_multipliers_), has_offsets() ? 2 : 1}));
      if (format().adds_rows_in_pairs) pairs_fit_ = parts.take<bool>(groups * panels);
    }
    weights_ = has_panels ? parts.take(all_panel_bytes()) : nullptr;
    return parts.size();
  }

  /// Allocates `memory`, and packs into it.
  Result<> pack(const WeightsSource& source, Memory& memory);

  /// Moves the bias and the scales to new memory, and lets go of the panels. That is for an algorithm that
  /// has packed weights of its own.
  Result<> drop_panels(Memory& memory) {
    const Byte* const start = bias;
    has_panels = false;
    Result<Memory> allocated = Memory::allocate(bytes(), "weights");
    NNKERN_TRY(allocated);
    std::memcpy(allocated->data(), start, to_size(allocated->size()));
    memory = std::move(*allocated);
    place_at(memory.data());
    return {};
  }

  /// Fills all of it, for weights that serve many runs. Unlike the two steps below, it also shifts the sums.
  void fill(const WeightsSource& source, Byte* workspace);

  /// Fills all but the panels, which threads may then share.
  void begin(const WeightsSource& source);

  /// `index` counts the panels of all groups.
  void pack_panel(const WeightsSource& source, Index index, Byte* workspace) const;

  /// The largest magnitude among packed float weights that are neither compact nor tight, or NaN if there is
  /// one.
  float largest_weight() const {
    I32 largest{};
    for (Index at = 0; at < groups * panels * panel_bytes; at += vector_bytes)
      largest = larger(largest, load<I32>(weights_ + at) & INT32_MAX);
    std::int32_t bits = 0;
    for (int lane = 0; lane < lanes; ++lane) bits = std::max<std::int32_t>(bits, largest[lane]);
    return std::bit_cast<float>(bits);
  }

  /// Sets `non_finite`, for packed weights that may multiply padding.
  void look_for_non_finite() {
    non_finite = format().accumulator == Scalar::Float && !kernel_set.compact() && !tight &&
                 !std::isfinite(largest_weight());
  }

  /// The panel that starts at output channel `first` of a group.
  const Byte* panel(int limb, Index group, Index first) const {
    return weights_ + (limb * groups + group) * group_bytes_ + first / format().nr * panel_bytes;
  }

  /// The size of a panel once it is widened.
  Index widened_panel_bytes() const {
    return size_product({depth, format().nr, tiles().format.weight_bytes()});
  }

  /// Gives `count` compact or tight panels the form that `tiles()` read, from the one that `panel` gives on.
  void widen(Byte* to, int limb, Index group, Index first, Index count) const {
    for (; count > 0; --count, to += widened_panel_bytes(), first += format().nr) {
      widen_rows(to, row_weights(format().nr) * tiles().format.weight_bytes(), limb, group, first);
      pair_rows_of(to);
    }
  }

  /// The same for one panel, whose rows get this stride. A depthwise panel has a row for each tap.
  void widen_rows(Byte* to, Index stride, int limb, Index group, Index first) const {
    const Index channels = tight ? std::min(format().nr, outputs - first) : format().nr;
    const Rows rows{.to = to,
                    .to_stride = stride,
                    .from = panel(limb, group, first),
                    .from_stride = row_weights(channels) * format().weight_bytes(),
                    .count = depth / row_weights(1),
                    .length = row_weights(format().nr)};
    StorageParams packed = limb_format[to_size(limb)];
    packed.flip = 0;  // packing has made the bytes of integer sums unsigned
    if (kernel_set.dequantizes()) {
      kernel_set.dequantize(rows, multipliers + group * outputs + first, packed.zero - 128);
    } else if (kernel_set.compact()) {
      kernel_set.widen_weights(rows, packed);
    } else {
      copy_rows({to, stride, 1}, {rows.from, rows.from_stride, 1}, rows.count,
                rows.length * format().weight_bytes());
    }
  }

  /// A job for the output channels of a group from `first` on, as far as the weights decide it.
  TileJob tile_job(Index group, Index first) const {
    const Index channel = group * outputs + first;
    return {.tap_count = tiles().depthwise ? depth : taps,
            .run = run,
            .weights = panel(0, group, first),
            .panel_bytes = panel_bytes,
            .bias = bias + format().sum_bytes() * channel,
            .kc = kc,
            .weight_zero = limb_format[0].zero,
            .pairs_fit = format().adds_rows_in_pairs ? pairs_fit_ + group * panels + first / nr : nullptr,
            .scales = multipliers != nullptr ? multipliers + channel : nullptr,
            .stage = stage};
  }

  /// Which weights of a group are real, where zeros have merged several convolutions into it. Convolution p
  /// has the p-th run of `outputs` channels. It reads `inputs` channels from `p * input_stride` on, in
  /// `columns` columns of the window from `p * column_stride` on.
  struct Ownership {
    Index outputs = 0;
    Index inputs = 0;
    Index input_stride = 0;
    Index columns = 0;
    Index column_stride = 0;
  };

  // Sizes.
  KernelSet kernel_set;
  Index height = 1;  ///< of the window
  Index width = 1;
  Index groups = 1;
  Index inputs = 0;     ///< the input channels of one group
  Index outputs = 0;    ///< and its output channels
  bool joined = false;  ///< whether a whole row of the window counts as one tap
  Index taps = 0;
  Index run = 0;     ///< the inputs at each tap, rounded up to `kr`; 1 if depthwise
  Index depth = 0;   ///< the weights of one output channel in a panel
  Index panels = 0;  ///< of one group
  Index panel_bytes = 0;
  Index channel_unit = 0;  ///< output channels are shared out in multiples of this
  int limbs = 1;
  bool tight = false;      ///< whether the rows of a last panel end with its last channel
  bool has_panels = true;  ///< until `drop_panels`

  // The operator's types.
  DataType type = Float32;
  StorageParams input;  ///< for `kernel_set.convert_input`
  StorageParams output;
  bool converts_input = false;  ///< whether the tiles cannot read the input as it is stored
  std::int32_t padding = 0;     ///< real zero, as the tiles read it
  OutputStage stage;
  Byte* bias = nullptr;  ///< followed by some spare channels

  // Float sums. deep_sums.hpp explains the first three, and stray_nan.hpp the others.
  Index kc = 0;
  Index depth_block = 0;  ///< for `multiply_by_blocks`, or 0 if a panel stays in the cache whole
  bool in_doubles = false;
  Ownership ownership;
  bool has_merging_zeros = false;
  bool non_finite = false;  ///< some weight is, and may meet padding

  // Integer sums.
  bool wide = false;     ///< whether they need 64 bits; `bias` is then zero
  Index safe_depth = 0;  ///< the products that int32 can always sum
  std::array<StorageParams, 2> limb_format = {};
  std::int64_t* wide_bias = nullptr;  ///< the bias of wide sums
  float* multipliers = nullptr;       ///< also the scales of 8-bit weights that meet floats
  bool has_row_sums = false;          ///< whether the weights keep a zero point

 private:
  void add_to_bias(Index channel, Index term) const;
  void find_limb_formats(const AnyConstView& weights);
  void begin_integers(const WeightsSource& source);
  void shift_sums(const WeightsSource& source);
  void collect(const AnyConstView& source, int limb, Index first, Index count, Byte* to) const;

  /// Tight rows are read as whole ones, and searched by whole vectors.
  Index all_panel_bytes() const {
    const Index beyond = std::max<Index>(format().nr * format().kr * format().weight_bytes(), vector_bytes);
    return size_sum(size_product({limbs, groups, group_bytes_}), tight ? beyond : 0);
  }

  /// The weights of so many channels in one row of a panel.
  Index row_weights(Index channels) const { return tiles().depthwise ? channels : channels * format().kr; }

  bool has_offsets() const { return tuning.shifts_sums && !kernel_set.saves_memory; }

  bool requantizes_in_tiles(const WeightsSource& source, bool is_wide) const {
    return source.type != QSymm16 && !is_wide && !source.keeps_sums && tiles().requantizes;
  }

  /// `OutputStage::offsets`. Until `shift_sums`, each channel has the sum of its weights' magnitudes there.
  float* offsets() const { return multipliers + groups * outputs + spare_channels_; }

  /// Makes one row of each two in a depthwise panel of int16, in the order in which the tiles pair their
  /// inputs. Other panels stay as they are.
  void pair_rows_of(Byte* panel) const {
    if (!tiles().depthwise || format().kr != 2) return;
    constexpr Index tap_bytes = channel_nr * 2;
    for (Byte* at = panel; at < panel + depth * tap_bytes; at += 2 * tap_bytes)
      store(at, pair_taps(at, at + tap_bytes));
  }

  Index limb_bytes_ = 1;   ///< of one weight as it came, or of one of its limbs
  Index merged_ = 1;       ///< the caller's groups in one of these
  Index group_bytes_ = 0;  ///< of the panels of one group
  /// Tiles and passes read the bias and the scales of so many channels beyond the last.
  Index spare_channels_ = nr + block;
  Index spare_multipliers_ = spare_channels_;  ///< those of integer sums, for `requantize_rows`
  bool has_wide_bias_ = true;
  Byte* weights_ = nullptr;
  bool* pairs_fit_ = nullptr;
  bool may_shift_sums_ = false;
  bool keeps_sums_ = false;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

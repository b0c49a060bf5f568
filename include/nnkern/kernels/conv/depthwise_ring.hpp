// Sliding depthwise windows of floats, halves and int16. Each input row is packed once, into a ring that
// stays in the first-level cache, or is read where it is. Groups of 2 or 4 channels are the same with more
// rows: in copy j of a row, channel c holds channel c ^ j.
//
// The weights are packed in the form that the tiles read. Where the direct algorithm's are compact, those
// serve instead, and each strip widens its own into scratch.
#pragma once

#include "nnkern/kernels/conv/depthwise.hpp"
#include "nnkern/kernels/conv/depthwise_microkernel.hpp"
#include "nnkern/kernels/conv/finish.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class RingDepthwise final : public SlidingDepthwise {
 public:
  RingDepthwise(const SlidingKernels& kernels, const Shape& weights)
      : SlidingDepthwise(kernels.name, weights),
        kernels_(kernels),
        entry_bytes_(kernels.format.kr * kernels.format.input_bytes()) {}

  /// For a window that suits.
  static bool can_run(const PackedWeights& filter, const Shape& weights, const SlidingKernels& kernels) {
    const bool narrow = kernels.swaps_channels && (weights[3] == 2 || weights[3] == 4) &&
                        weights[0] == filter.groups * filter.inputs && !filter.kernel_set.compact();
    return (filter.tiles().depthwise || narrow) && weights[0] >= kernels.format.nr &&
           (!filter.wide || filter.limbs == 2) && filter.padding == 0;
  }

  /// A window's first row may be either row of a packed one, so each limb has a set of weights for each.
  Result<> pack(const ConvJob& job, const WeightsSource& source) override {
    const PackedWeights& filter = *job.filter;
    const Index kr = kernels_.format.kr;
    packed_rows_ = ceil_div(filter.height + kr - 1, kr);
    stage_ = sums_halves() ? half_stage(filter.stage.clamp) : filter.stage;
    // Packing rows and finishing sums work on a block of channels at a time. Some tiles need neither.
    footprint_ = {.window_bytes = packed_rows_ * group_ * entry_bytes_,
                  .channel_unit = kernels_.reads_stored ? short_block : block,
                  .ring_rows = packed_rows_ * group_,
                  .nr = kernels_.format.nr};
    if (reads_panels(filter)) {
      footprint_.weights_bytes =
          (filter.limbs * kr * packed_rows_ * entry_bytes_ + unpaired_rows() * 2) * filter.width;
      return {};
    }
    column_bytes_ = channels_ * entry_bytes_;
    limb_bytes_ = size_product({kr, packed_rows_, group_, filter.width, column_bytes_});
    Result<Memory> allocated = Memory::allocate(
        size_sum(size_product({filter.limbs, limb_bytes_}), 2 * channels_ + vector_bytes), "weights");
    NNKERN_TRY(allocated);
    memory = std::move(*allocated);
    std::memset(memory.data(), 0, to_size(memory.size()));
    const ConstImage w(source.weights, NHWC);
    const Index size = kernels_.format.weight_bytes();
    for (Index tap = 0; tap < filter.limbs * kr * filter.height * filter.width; ++tap) {
      const Index column = tap % filter.width;
      const Index row = tap / filter.width % filter.height;
      const Index set = tap / filter.width / filter.height;
      const Index shift = set % kr;
      const StorageParams& format = filter.limb_format[to_size(set / kr)];
      Byte* to = memory.data() +
                 (columns_before(set, (row + shift) / kr, filter.width) + column) * column_bytes_ +
                 (row + shift) % kr * size;
      for (Index i = 0, c = 0, copy = 0; i < group_ * channels_; ++i, ++c, to += entry_bytes_) {
        if (c == channels_) c = 0, ++copy, to += (filter.width - 1) * column_bytes_;
        const Byte* from = w.at(c, row, column, (c ^ copy) & (group_ - 1)) + set / kr;
        if (kernels_.format.sums_integers()) {
          store(to, static_cast<std::int16_t>((load<std::uint8_t>(from) ^ format.flip) - format.zero));
        } else if (sums_halves()) {
          store(to, load<Half>(from));
        } else {
          store(to, load_float(from, w.size));
        }
      }
    }
    for (Index c = 0; c < channels_ && sums_halves(); ++c)
      store(memory.data() + limb_bytes_ + 2 * c, Half(source.bias_at<float>(c)));
    return {};
  }

  bool reads_panels(const PackedWeights& filter) const override {
    return filter.kernel_set.compact() && !sums_halves();
  }

 private:
  /// The weights from a strip's first channel on, by set, packed row, column and channel.
  struct StripWeights {
    const Byte* data;
    Index column_bytes;
  };

  bool sums_halves() const { return kernels_.format.accumulator == Scalar::Half; }

  Index columns_before(Index set, Index packed_row, Index columns) const {
    return (set * packed_rows_ + packed_row) * group_ * columns;
  }

  /// The rows of int16 from which `widen` makes pairs: those of the window, with zeros above and below.
  Index unpaired_rows() const { return kernels_.format.kr == 2 ? 2 * packed_rows_ + 1 : 0; }

  /// Makes the weights of a strip from the compact panels.
  StripWeights widen(const PackedWeights& filter, const Strip& strip, Byte* to) const {
    const Index kr = kernels_.format.kr;
    const Index channels = round_up(strip.x.channels, channel_nr);
    const Index column_bytes = channels * entry_bytes_;
    const auto set_at = [&](Index set) { return to + columns_before(set, 0, filter.width) * column_bytes; };
    const Index row_bytes = filter.width * column_bytes / kr;  // before any pairing
    Byte* const unpaired = set_at(filter.limbs * kr);
    std::memset(unpaired, 0, to_size(unpaired_rows() * row_bytes));
    for (int limb = 0; limb < filter.limbs; ++limb) {
      Byte* const taps = kr == 2 ? unpaired + row_bytes : set_at(limb);
      for (Index c = 0; c < channels; c += channel_nr)
        filter.widen_rows(taps + c * entry_bytes_ / kr, column_bytes / kr, limb, 0, strip.channel + c);
      for (Index shift = 0; shift < 2 && kr == 2; ++shift) {
        kernels_.pair_weights({.to = set_at(limb * kr + shift),
                               .to_stride = 2 * row_bytes,
                               .from = taps - shift * row_bytes,
                               .from_stride = 2 * row_bytes,
                               .count = packed_rows_,
                               .length = filter.width * channels},
                              row_bytes, {});
      }
    }
    return {to, column_bytes};
  }

  /// Packs row `row` of the region's input. Where `kr` is 2 that takes the row below too, or else padding.
  void pack_row(const PackedWeights& filter, const ConstImage& x, Index row, Byte* to, Byte* edge) const {
    Rows rows{.to = to,
              .to_stride = x.channels * entry_bytes_,
              .from = x.at(0, row, 0, 0),
              .from_stride = x.pixel_stride,
              .count = x.width,
              .length = x.channels};
    if (kernels_.format.kr == 1) {
      if (filter.converts_input) return filter.kernel_set.convert_input(rows, filter.input);
      return copy_grid({to, rows.to_stride, x.size}, {rows.from, rows.from_stride, x.size}, x.width,
                       x.channels, x.size);
    }
    if (row + 1 < x.height) return kernels_.pair(rows, x.row_stride, filter.input);
    const Index bytes = x.channels * x.size;
    copy_rows({edge, bytes, 1}, {rows.from, x.pixel_stride, 1}, x.width, bytes);
    std::memset(edge + x.width * bytes, x.size == 1 ? filter.input.zero ^ filter.input.flip : 0,
                to_size(x.width * bytes));
    rows.from = edge;
    rows.from_stride = bytes;
    kernels_.pair(rows, x.width * bytes, filter.input);
  }

  void slide(const ConvJob& job, const PhasePlan& plan, Byte* scratch, const Strip& strip) const override {
    const PackedWeights& filter = *job.filter;
    const Window& v = job.vertical;
    const Window& h = job.horizontal;
    const ConstImage& x = strip.x;
    const Image& y = strip.y;
    const bool in_place = kernels_.reads_stored || filter.tiles_finish();
    const bool packs =
        group_ > 1 || (!kernels_.reads_stored && (kernels_.format.kr == 2 || filter.converts_input));
    const Index padded = filter.wide ? round_up(x.channels, lanes) : x.channels;
    const Index shift = kernels_.format.kr - 1;  // divides by it
    const StripWeights weights =
        reads_panels(filter) ? widen(filter, strip, plan.weights.in(scratch))
                             : StripWeights{memory.data() + strip.channel * entry_bytes_, column_bytes_};
    std::array<const Byte*, most_rows * 4> window_rows;
    SlidingRow row{.rows = window_rows.data(),
                   .pixel_stride = packs ? x.channels * entry_bytes_ : x.pixel_stride,
                   .width = x.width,
                   .origin = strip.left,
                   .weights_stride = weights.column_bytes,
                   .bias = (sums_halves() ? memory.data() + limb_bytes_ : filter.bias) +
                           kernels_.format.sum_bytes() * strip.channel,
                   .output = plan.sums.in(scratch),
                   .output_stride = in_place ? y.pixel_stride : padded * 4,
                   .outputs = y.width,
                   .channels = x.channels,
                   .scales = kernels_.format.sums_integers() ? filter.multipliers + strip.channel : nullptr,
                   .stage = stage_};
    row.stage.layers = job.output_layers;
    if (job.output_layers != nullptr && job.output_layers->slopes != nullptr)
      row.scales = job.output_layers->slopes + strip.channel;
    const SlidingKernel kernel = kernels_.tiles[h.kernel / 2 - 1][h.stride - 1][plan.tile];
    std::array<Byte*, most_rows> ring{};  // the packed rows before `packed`, oldest first
    for (Index i = 0; i < packed_rows_; ++i)
      ring[to_size(i)] = plan.ring.in(scratch) + i * group_ * plan.row_bytes;
    for (Index r = 0, packed = 0; r < y.height; ++r) {
      const Index top = strip.top + r * v.stride;
      const Index first = std::max<Index>(top >> shift, 0);
      const Index end = ((std::min(top + v.kernel, x.height) - 1) >> shift) + 1;
      for (packed = std::max(packed, first); packs && packed < end; ++packed) {
        Byte* const oldest = ring[0];
        for (std::size_t i = 0; i + 1 < most_rows; ++i) ring[i] = ring[i + 1];
        ring[to_size(packed_rows_ - 1)] = oldest;
        pack_row(filter, x, packed << shift, oldest, plan.edge.in(scratch));
        if (group_ > 1) kernels_.swap(oldest, x.width * x.channels, group_, plan.row_bytes);
      }
      row.row_count = 0;
      for (Index i = first; i < end; ++i) {
        const Byte* own = packs ? ring[to_size(packed_rows_ - packed + i)] : x.at(0, i, 0, 0);
        for (Index copy = 0; copy < group_; ++copy)
          window_rows[to_size(row.row_count++)] = own + copy * plan.row_bytes;
      }
      row.weights =
          weights.data + columns_before(top & shift, first - (top >> shift), h.kernel) * weights.column_bytes;
      if (in_place) row.output = y.at(0, r, 0, 0);
      kernel(row);
      if (in_place) continue;
      if (filter.wide) {
        SlidingRow upper = row;
        upper.weights += columns_before(kernels_.format.kr, 0, h.kernel) * weights.column_bytes;
        upper.output = plan.edge.in(scratch);
        kernel(upper);
        filter.kernel_set.join(row.output, upper.output, y.width, padded, filter.wide_bias + strip.channel,
                               filter.multipliers + strip.channel);
      }
      finish_sums(filter,
                  {.to = y.at(0, r, 0, 0),
                   .to_stride = y.pixel_stride,
                   .from = row.output,
                   .from_stride = row.output_stride,
                   .count = y.width,
                   .length = y.channels},
                  strip.channel, y, plan.edge.in(scratch));
    }
  }

  const SlidingKernels& kernels_;
  Index entry_bytes_;       ///< of one channel in a packed row, or in its weights
  Index packed_rows_ = 0;   ///< the most that a window touches
  Index column_bytes_ = 0;  ///< of the weights
  Index limb_bytes_ = 0;
  OutputStage stage_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Weights, bias and scales in the form that the tiles read.
//
// Output channels are cut into panels. Within a panel, each word of the window is followed by the same
// word of the next channel, so a tile reads its weights front to back.
//
// Values that are widened lose their zero point on the way. Where the input keeps its own, the bias makes
// up for it; where the weights keep theirs, a term for each pixel does. Those sums may wrap, since the
// result fits. 16-bit weights become two bytes, or "limbs", whose sums are joined in 64 bits.
#pragma once

#include <cmath>

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/gemm/depth_blocks.hpp"
#include "nnkern/kernels/gemm/kernel_set.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `[O, KH, KW, I]` at `data`, from weights with their axes in another order. An axis of -1 has extent 1.
inline AnyConstView filter_view(const AnyConstView& weights, const Indices& axes, const void* data) {
  Shape shape;
  Strides strides;
  for (const Index axis : axes) {
    shape.push_back(axis < 0 ? 1 : weights.shape()[axis]);
    strides.push_back(axis < 0 || weights.shape().elements() == 0 ? 0 : weights.strides()[axis]);
  }
  Quantization quantization = weights.quantization();
  quantization.axis = 0;
  return {weights.type(), data, shape, strides, quantization};
}

/// What packed weights are made from.
struct WeightsSource {
  /// `axes` is as for `filter_view`.
  static WeightsSource of(DataType type, const WeightedSetup& setup, const Indices& axes,
                          const Clamp& clamp) {
    return {.weights = filter_view(setup.weights, axes, setup.weights.data()),
            .bias = setup.bias,
            .input = StorageParams(type, setup.input),
            .output = StorageParams(type, setup.output, clamp)};
  }

  AnyConstView weights =
      {};  ///< `[O, KH, KW, C / groups]`; for depthwise tiles `[C, KH, KW, 1]`, in one group
  AnyConstView bias = {};
  StorageParams input = {};
  StorageParams output = {};

  Index depth() const { return weights.shape()[1] * weights.shape()[2] * weights.shape()[3]; }

  template <class T>
  T bias_at(Index channel) const {
    if (!bias.present()) return 0;
    const Byte* at = static_cast<const Byte*>(bias.data()) + channel * byte_stride(bias, 0);
    if constexpr (std::is_same_v<T, float>) {
      return load_float(at, element_size(bias.type()));
    } else {
      return bias.type() == Int32 ? load<std::int32_t>(at) : load<std::int64_t>(at);
    }
  }

  float multiplier(Index channel) const {
    const Quantization& q = weights.quantization();
    return factor(input.scale * (q.scales.empty() ? q.scale : q.scales[to_size(channel)]) / output.scale);
  }

  /// Of an input and a weight, in steps.
  double largest_product() const {
    const double x = std::max(input.zero, (input.flip == 32768 ? 65535 : 255) - input.zero);
    return x * (weights.type() == QSymm16 ? 65535 : weights.type() == QSymm8 ? 128 : 255);
  }

  /// Whether a sum of `headroom` times as many products may leave int32, before or after scaling.
  bool wide(double headroom = 1) const {
    if (!is_quantized(weights.type())) return false;
    const double reach = static_cast<double>(depth()) * largest_product();
    bool result = weights.type() == QSymm16;
    for (Index o = 0; o < weights.shape()[0] && !result; ++o) {
      const double sum = headroom * reach + std::abs(static_cast<double>(bias_at<Index>(o)));
      result = sum * std::max<double>(multiplier(o), 1) > 0x1p31 - 0x1p17;
    }
    return result;
  }
};

/// Of `count` bytes, each XORed with `flip`.
inline Index sum_of_bytes(const Byte* bytes, Index count, std::int32_t flip) {
  Index sum = 0;
  Index at = 0;
  while (at + lanes <= count) {
    I32 sums{};
    for (const Index end = std::min(count, at + (1 << 20)); at + lanes <= end; at += lanes) {
      sums += load_u8_as_i32(bytes + at) ^ flip;
    }
    for (int lane = 0; lane < lanes; ++lane) sum += sums[lane];
  }
  for (; at < count; ++at) sum += static_cast<int>(bytes[at]) ^ flip;
  return sum;
}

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
        compact(kernels.tiles->compact_lone != nullptr),
        raw_size_(element_size(weights_type) / limbs) {
    const Tiles& tiles = *kernel_set.tiles;
    // Narrow groups would leave lanes idle, so neighbours merge into one with zeros off the diagonal.
    const Index own = shape[0] / given_groups;
    for (Index count = 2; own > 0 && count <= given_groups && count * own <= tiles.panel / 2; ++count) {
      if (given_groups % count == 0) merged_ = count;
    }
    groups = given_groups / merged_;
    outputs = shape[0] / groups;
    inputs = tiles.depthwise ? outputs : shape[3] * merged_;
    // With dense pixels and no dilation, the taps of one window row are a single run.
    joined = adjacent_columns && !tiles.depthwise;
    taps = joined ? height : height * width;
    steps = tiles.depthwise ? ceil_div(taps, tiles.word) : taps;
    words = tiles.depthwise ? 1 : ceil_div(joined ? width * inputs : inputs, tiles.word);
    panels = ceil_div(outputs, tiles.panel);
    panel_elements = size_product({steps, words, tiles.word, tiles.panel});
    panel_bytes = size_product({panel_elements, compact ? raw_size_ : tiles.element_bytes});
    if (tiles.integer()) return;
    const Index depth = size_product({steps, words});
    block_words = block_words_for(depth);
    in_doubles = depth > deepest_part(tiles);
    ownership = {
        .outputs = own, .inputs = shape[3], .input_step = merged_ > 1 ? shape[3] : 0, .columns = width};
    has_merging_zeros = merged_ > 1;
  }

  /// The largest magnitude among packed float weights that are not compact, or NaN if there is one.
  float largest_weight() const {
    I32 largest{};
    for (Index at = 0; at < groups * panels * panel_bytes; at += vector_bytes)
      largest = larger(largest, load<I32>(weights_ + at) & INT32_MAX);
    std::int32_t bits = 0;
    for (int lane = 0; lane < lanes; ++lane) bits = std::max<std::int32_t>(bits, largest[lane]);
    return std::bit_cast<float>(bits);
  }

  /// For a packed filter whose weights may multiply padding.
  void look_for_non_finite() {
    non_finite = !kernel_set.tiles->integer() && !std::isfinite(largest_weight());
  }

  /// The size of the packed form.
  Index bytes() const { return PackedWeights(*this).place_at(nullptr); }

  /// Points the members into `memory`, which is yet to be filled. Returns how much of it they take.
  Index place_at(Byte* memory) {
    ScratchLayout parts(memory);
    weights_ = parts.take(size_product({limbs, groups, panels, panel_bytes}));
    const Index padded = size_sum(groups * outputs, nr + block);
    bias = parts.take(size_product({padded, 4}));
    if (!kernel_set.tiles->integer()) return parts.size();
    wide_bias = parts.take<std::int64_t>(padded);
    multipliers = parts.take<float>(padded);
    if (takes_bytes()) term_panel_ = parts.take(panel_bytes);
    return parts.size();
  }

  /// What `pack_panel` needs for a while.
  Index workspace_bytes() const {
    return size_product({2, aligned_size(size_product({panel_elements, raw_size_}))});
  }

  /// Allocates `memory`, and packs into it.
  Result<> pack(const WeightsSource& source, Memory& memory) {
    Result<Memory> allocated = Memory::allocate(bytes(), "weights");
    NNKERN_TRY(allocated);
    memory = std::move(*allocated);
    const Result<Memory> workspace = Memory::allocate(workspace_bytes(), "packing weights");
    NNKERN_TRY(workspace);
    place_at(memory.data());
    begin(source);
    for (Index index = 0; index < groups * panels; ++index) pack_panel(source, index, workspace->data());
    return {};
  }

  /// All but the panels, which threads may then share.
  void begin(const WeightsSource& source) {
    input = source.input;
    output = source.output;
    const Index channels = groups * outputs;
    std::memset(bias, 0, to_size(channels + nr + block) * 4);
    if (kernel_set.requantize == nullptr) {
      for (Index o = 0; o < channels; ++o) store(bias + 4 * o, source.bias_at<float>(o));
      return;
    }
    const DataType type = source.weights.type();
    for (int limb = 0; limb < limbs; ++limb) {
      const bool is_signed = limbs == 2 ? limb == 1 : type != QAsymm8;
      StorageParams& format = limb_format[to_size(limb)];
      format.flip = is_signed ? 128 : 0;
      format.zero = ((source.weights.quantization().zero_point >> (8 * limb)) & 255) ^ format.flip;
    }
    if (takes_bytes()) {
      const std::int32_t shift = kernel_set.tiles->signed_input ? 128 : 0;
      padding = input.zero - shift;
      input.flip ^= shift;
      if (input.flip == 0) kernel_set.widen_input = nullptr;
      term_weights = limb_format[0].zero != 128 ? term_panel_ : nullptr;
      if (term_weights != nullptr) std::memset(term_panel_, limb_format[0].zero ^ 128, to_size(panel_bytes));
    } else if (kernel_set.widen_input == nullptr) {
      padding = input.zero - input.flip;
    }
    wide = source.wide();
    safe_words = INT32_MAX / (input.flip == 32768 ? 32768 : 255) / (type == QSymm8 ? 128 : 255) /
                 kernel_set.tiles->word;
    // The products of one channel are at most this in all, so a bias may come this near to overflowing.
    const Index reach = size_product({source.depth(), 65535, limbs == 2 ? 65535 : 255});
    const Index limit = INT64_MAX - std::min(reach, INT64_MAX / 2) - (Index{1} << 32);
    for (Index o = 0; o < channels + nr + block; ++o) {
      multipliers[o] = o < channels ? source.multiplier(o) : channels > 0 ? multipliers[o - channels] : 0;
      wide_bias[o] = o < channels ? std::clamp(source.bias_at<Index>(o), -limit, limit) : 0;
    }
  }

  /// `index` counts the panels of all groups.
  void pack_panel(const WeightsSource& source, Index index, Byte* workspace) const {
    const Tiles& tiles = *kernel_set.tiles;
    const Index first = index / panels * outputs + index % panels * tiles.panel;
    const Index count = std::min(tiles.panel, outputs - index % panels * tiles.panel);
    const Index raw_bytes = panel_elements * raw_size_;
    const Index channel_bytes = raw_bytes / tiles.panel;
    const Index word_bytes = (tiles.depthwise ? 1 : tiles.word) * raw_size_;
    for (int limb = 0; limb < limbs && raw_bytes > 0; ++limb) {
      const StorageParams& format = limb_format[to_size(limb)];
      Byte* to = weights_ + (limb * groups * panels + index) * panel_bytes;
      Byte* by_channel = workspace;
      Byte* by_word = compact || kernel_set.widen_weights == nullptr ? to : workspace + workspace_bytes() / 2;
      std::memset(by_channel, format.zero ^ format.flip, to_size(raw_bytes));
      collect(source.weights, limb, first, count, by_channel);
      for (Index o = 0; o < count && padding != 0; ++o) {
        const Index sum = sum_of_bytes(by_channel + o * channel_bytes, channel_bytes, format.flip);
        wide_bias[first + o] -= padding * (sum - channel_bytes * format.zero) * (limb == 0 ? 1 : 256);
      }
      copy_grid({by_word, tiles.panel * word_bytes, word_bytes}, {by_channel, word_bytes, channel_bytes},
                channel_bytes / word_bytes, tiles.panel, word_bytes);
      if (by_word != to) kernel_set.widen_weights({to, 0, by_word, 0, 1, panel_elements}, format);
      if (takes_bytes() ? format.flip == 0 : compact && format.flip != 0) {
        for (Index at = 0; at < raw_bytes; at += 8)
          store(to + at, load<std::uint64_t>(to + at) ^ 0x8080808080808080U);
      }
      for (Index at = 0; tiles.depthwise && tiles.word == 2 && at < panel_bytes; at += 2 * vector_bytes) {
        const U8 a = load<U8>(to + at);
        const U8 b = load<U8>(to + at + vector_bytes);
        store(to + at, zip<2, 0>(a, b));
        store(to + at + vector_bytes, zip<2, 1>(a, b));
      }
    }
    if (kernel_set.requantize == nullptr || wide) return;
    for (Index o = first; o < first + count; ++o)
      store(bias + 4 * o, static_cast<std::int32_t>(wide_bias[o]));
  }

  /// The panel that starts at output channel `first` of a group.
  const Byte* panel(int limb, Index group, Index first) const {
    return weights_ + ((limb * groups + group) * panels + first / kernel_set.tiles->panel) * panel_bytes;
  }

  /// Which weights of a group are real, where zeros have merged several convolutions into it. Convolution p
  /// has the p-th run of `outputs` channels. It reads `inputs` channels from `p * input_step` on, in
  /// `columns` columns of the window from `p * column_step` on.
  struct Ownership {
    Index outputs = 0;
    Index inputs = 0;
    Index input_step = 0;
    Index columns = 0;
    Index column_step = 0;
  };

  KernelSet kernel_set;
  Index height = 1;
  Index width = 1;
  Index groups = 1;
  Index inputs = 0;   ///< channels of one group
  Index outputs = 0;  ///< likewise
  Index taps = 0;     ///< runs of the window
  Index steps = 0;    ///< taps, or pairs of them, as the tiles count
  Index words = 0;    ///< of each run
  Index panels = 0;   ///< of one group
  Index panel_elements = 0;
  Index panel_bytes = 0;
  Index safe_words = 0;     ///< as many as int32 can sum
  Index block_words = 0;    ///< of float sums; see depth_blocks.hpp
  bool in_doubles = false;  ///< whether those come in parts
  Ownership ownership;
  // The two ways in which float sums can get a NaN that is not theirs; see stray_nan.hpp.
  bool has_merging_zeros = false;
  bool non_finite = false;  ///< some weight is, and may meet padding
  int limbs = 1;
  bool joined = false;
  bool compact = false;
  bool wide = false;    ///< sums need 64 bits; `bias` is then zero
  StorageParams input;  ///< for `kernel_set.widen_input`
  StorageParams output;
  std::int32_t padding = 0;  ///< real zero, as the tiles read it
  std::array<StorageParams, 2> limb_format = {};
  Byte* bias = nullptr;  ///< followed by a panel of zeros
  std::int64_t* wide_bias = nullptr;
  float* multipliers = nullptr;
  const Byte* term_weights = nullptr;  ///< a panel of the zero point that the weights keep, if any

 private:
  bool takes_bytes() const { return kernel_set.tiles->element_bytes == 1; }

  /// Copies `count` output channels into rows that are laid out like the tiles' inputs.
  void collect(const AnyConstView& source, int limb, Index first, Index count, Byte* to) const {
    const Tiles& tiles = *kernel_set.tiles;
    const Index channel = panel_elements / tiles.panel * raw_size_;
    const Index run = tiles.depthwise ? raw_size_ : words * tiles.word * raw_size_;
    const Index own_inputs = source.shape()[3];
    const Index own_outputs = merged_ > 1 ? outputs / merged_ : count;
    for (Index o = 0; o < count; o += own_outputs) {
      LoopNest<2> nest;
      nest.wrap(own_inputs, {raw_size_, byte_stride(source, 3)});
      nest.wrap(width, {joined ? inputs * raw_size_ : run, byte_stride(source, 2)});
      nest.wrap(height, {joined ? run : width * run, byte_stride(source, 1)});
      nest.wrap(own_outputs, {channel, byte_stride(source, 0)});
      const Index offset = (first + o) * byte_stride(source, 0) + limb;
      copy_nest(to + o * channel + o / own_outputs * own_inputs * raw_size_,
                static_cast<const Byte*>(source.data()) + offset, nest, raw_size_);
    }
  }

  Index raw_size_ = 1;
  Index merged_ = 1;
  Byte* weights_ = nullptr;
  Byte* term_panel_ = nullptr;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

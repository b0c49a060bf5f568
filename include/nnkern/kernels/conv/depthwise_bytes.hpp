// Sliding depthwise windows of bytes on AArch64, in one pass: a tile reads the image where it lies, and
// stores requantised outputs. A tile is eight channels of a few neighbouring outputs.
//
// Bytes keep their zero point, for which the bias makes up. So padding cannot be skipped: it is read from a
// pixel that holds the zero point. That also leaves the tile without a branch.
//
// The weights of each eight channels lie together: | bias | rows 0 to 2 of tap 0 | of tap 1 | ... | further
// rows |
#pragma once

#include "nnkern/kernels/conv/depthwise.hpp"
#include "nnkern/simd/arm/byte_columns.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

/// The same columns of some output rows. Strides are in bytes.
struct ByteStrip {
  static constexpr Index tile_channels = 8;
  static constexpr Index bias_bytes = 4 * tile_channels;

  ConstImage x;
  Image y;
  Index top = 0;     ///< the row of x at which the first window starts
  Index left = 0;    ///< and its column
  Index stride = 1;  ///< from one window down to the next, in rows
  Index tiles = 0;   ///< side by side
  Index groups = 1;  ///< of the rows that a multiply takes at once, in a window
  const Byte* weights = nullptr;
  const float* scales = nullptr;
  OutputStage stage = {};
  const Byte* padding = nullptr;
  std::uint8_t flip = 0;  ///< of the input, like `zero`
  std::uint8_t zero = 0;
};

/// Where some rows of a tile's windows start, and the bytes from one column to the next. Padding does not
/// move.
template <int Rows>
struct ByteRows {
  NNKERN_INLINE ByteRows(const ByteStrip& job, Index top, Index left) {
    NNKERN_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const bool real = to_size(top + r) < to_size(job.x.height);
      start[r] = real ? job.x.data + (top + r) * job.x.row_stride + left * job.x.pixel_stride : job.padding;
      step[r] = real ? job.x.pixel_stride : 0;
    }
  }

  const Byte* start[Rows];
  Index step[Rows];
};

/// One pass of a tile over its columns, in one group of rows. While a column is multiplied, the next one is
/// made ready and a later one is loaded, for cores that run in order. This is a class because g++ would keep
/// in memory what lambdas of this depth capture.
template <class Multiply, int Taps, int Stride, int Width>
class ByteSweep {
 public:
  using Sums = I32[Width][2];

  NNKERN_INLINE ByteSweep(const ByteStrip& job, const ByteRows<Multiply::rows>& window, Index left,
                          Index channel)
      : padding_(job.padding), left_(left), width_(job.x.width) {
    if constexpr (Multiply::widens) origin_ = {splat<U8>(job.flip), splat<U8>(job.zero)};
    NNKERN_UNROLL
    for (int r = 0; r < rows; ++r) at_[r] = window.start[r] + channel, step_[r] = window.step[r];
  }

  NNKERN_INLINE void add(Sums& sums, const Byte* weights) {
    fetch<0, 0, rows>();
    if constexpr (Multiply::lookahead > 1) fetch<1, 0, rows>();
    NNKERN_UNROLL
    for (int tap = 0; tap < Taps; ++tap)
      w_[tap] = Multiply::load_weights(weights + tap * Multiply::tap_bytes);
    add_from<0>(sums, Multiply::finish(Multiply::begin(loaded_[0], origin_), origin_));
  }

 private:
  using Column = typename Multiply::Column;
  static constexpr int rows = Multiply::rows;
  static constexpr int span = (Width - 1) * Stride + Taps;

  /// The output that reads a column with that tap, or -1.
  static constexpr int output_of(int column, int tap) {
    const int from = column - tap;
    return from >= 0 && from % Stride == 0 && from / Stride < Width ? from / Stride : -1;
  }

  /// Loads the rows from `First` to `End` of a column, if there are any. Only an outer column can be padding.
  template <int At, int First, int End>
  NNKERN_INLINE void fetch() {
    if constexpr (At < span && First < std::min(End, rows)) {
      if constexpr (At < Taps / 2 || At >= span - Taps / 2) {
        loaded_[At][First] = load_low_half(to_size(left_ + At) < to_size(width_) ? at_[First] : padding_);
        at_[First] += step_[First];
      } else {
        loaded_[At][First] = load_low_half_and_step(at_[First], step_[First]);
      }
      fetch<At, First + 1, End>();
    }
  }

  /// A load follows each tap's multiplies, as long as there are rows left. Returns with all of them loaded.
  template <int At, int Tap, int Row>
  NNKERN_INLINE void multiply(Sums& sums, const Column& x) {
    if constexpr (Tap == Taps) {
      fetch<At + Multiply::lookahead, Row, rows>();
    } else if constexpr (constexpr int p = output_of(At, Tap); p < 0) {
      multiply<At, Tap + 1, Row>(sums, x);
    } else {
      constexpr int loads = Multiply::lookahead > 1 ? 1 : 0;
      Multiply::template add<Tap>(sums[p], pending_[p], x, w_[Tap]);
      fetch<At + Multiply::lookahead, Row, Row + loads>();
      multiply<At, Tap + 1, Row + loads>(sums, x);
    }
  }

  template <int At, int Tap = 0>
  NNKERN_INLINE void settle(Sums& sums) {
    if constexpr (constexpr int p = output_of(At, Tap); p >= 0)
      Multiply::template settle<Tap>(sums[p], pending_[p]);
    if constexpr (Tap + 1 < Taps) settle<At, Tap + 1>(sums);
  }

  template <int At>
  NNKERN_INLINE void add_from(Sums& sums, const Column& x) {
    if constexpr (At + 1 < span && Multiply::lookahead > 1) {
      const auto begun = Multiply::begin(loaded_[At + 1], origin_);
      fetch<At + 2, 0, 1>();
      multiply<At, 0, 1>(sums, x);
      add_from<At + 1>(sums, Multiply::finish(begun, origin_));
    } else {
      multiply<At, 0, 0>(sums, x);
      settle<At>(sums);
      if constexpr (At + 1 < span) add_from<At + 1>(sums, loaded_[At + 1]);
    }
  }

  const Byte* padding_;
  Index left_;
  Index width_;
  ByteOrigin origin_ = {};
  const Byte* at_[rows];
  Index step_[rows];
  typename Multiply::Rows loaded_[span];
  typename Multiply::Weights w_[Taps];
  typename Multiply::Pending pending_[Width];
};

/// Windows of 3 columns are one group of rows.
template <template <int> class Columns, int Taps, int Stride, int Width>
NNKERN_KERNEL void byte_sliding_tile(const ByteStrip& given) {
  using Multiply = Columns<Taps>;
  const ByteStrip job = given;
  const ConstImage& x = job.x;
  const Index groups = Taps == 3 ? 1 : job.groups;
  for (Index row = 0; row < job.y.height; ++row) {
    const Index top = job.top + row * job.stride;
    for (Index tile = 0; tile < job.tiles; ++tile) {
      const Index left = job.left + tile * Width * Stride;
      const ByteRows<Multiply::rows> first(job, top, left);
      Byte* const output = job.y.at(0, row, tile * Width, 0);
      const Byte* weights = job.weights;
      for (Index next = 0; next < x.channels; next += ByteStrip::tile_channels) {
        const Index channel = std::min(next, x.channels - ByteStrip::tile_channels);  // the last steps back
        I32 sums[Width][2];
        NNKERN_UNROLL
        for (int i = 0; i < 2 * Width; ++i) sums[i / 2][i % 2] = load<I32>(weights + i % 2 * vector_bytes);
        weights += ByteStrip::bias_bytes;
        for (Index group = 0; group < groups; ++group, weights += Taps * Multiply::tap_bytes) {
          const auto window =
              Taps == 3 ? first : ByteRows<Multiply::rows>(job, top + group * Multiply::rows, left);
          ByteSweep<Multiply, Taps, Stride, Width>(job, window, left, channel).add(sums, weights);
        }
        requantize_tile<Width>(sums, job.scales + channel, given.stage, output + channel, job.y.pixel_stride,
                               WholeVectors{});
      }
    }
  }
}

/// The tiles of one multiply and one number of taps.
struct ByteSlidingKernels {
  static constexpr int narrowest = 3;

  const char* name = "";
  Index rows = 0;
  Index widest = 0;
  Index tap_bytes = 0;
  bool widens = false;
  Index (*place)(Index row, Index channel) = nullptr;
  void (*tiles[2][5])(const ByteStrip&) = {};  ///< by stride, and by width from the narrowest on
};

template <template <int> class Columns, int Taps>
inline constexpr ByteSlidingKernels byte_sliding_kernels = [] {
  using Multiply = Columns<Taps>;
  ByteSlidingKernels kernels{.name = Multiply::name,
                             .rows = Multiply::rows,
                             .widest = Multiply::widest,
                             .tap_bytes = Multiply::tap_bytes,
                             .widens = Multiply::widens,
                             .place = Multiply::place};
  unroll<2 * (Multiply::widest - ByteSlidingKernels::narrowest + 1)>([&](auto constant) {
    constexpr int i = decltype(constant)::value;
    kernels.tiles[i % 2][i / 2] =
        byte_sliding_tile<Columns, Taps, 1 + i % 2, ByteSlidingKernels::narrowest + i / 2>;
  });
  return kernels;
}();

class ByteDepthwise final : public SlidingDepthwise {
 public:
  ByteDepthwise(const ByteSlidingKernels& kernels, const Shape& weights)
      : SlidingDepthwise(kernels.name, weights), kernels_(kernels) {}

  /// For a window that suits; null if the layer does not. Only signed inputs and weights without a zero point
  /// can be multiplied as they are.
  template <class = void>
  static std::unique_ptr<Algorithm> choose(const ConvJob& job, const WeightsSource& source,
                                           ByteMultiply multiply) {
    const PackedWeights& filter = *job.filter;
    const Shape& weights = source.weights.shape();
    const bool three = filter.width == 3;
    if (!filter.tiles().depthwise || !filter.tiles_finish() || weights[0] < ByteStrip::tile_channels ||
        (three && filter.height > 3))
      return nullptr;
    const ByteSlidingKernels* kernels =
        three ? &byte_sliding_kernels<WideningColumns, 3> : &byte_sliding_kernels<WideningColumns, 5>;
    const ByteSlidingKernels* pairs =
        three ? &byte_sliding_kernels<PairColumns, 3> : &byte_sliding_kernels<PairColumns, 5>;
    if (source.type == QAsymmS8 && filter.limb_format[0].zero == 128) {
      if (multiply == ByteMultiply::Pairs && pairs_fit(filter, source, pairs->rows)) kernels = pairs;
      if (multiply >= ByteMultiply::Dot)
        kernels = three ? &byte_sliding_kernels<DotColumns, 3> : &byte_sliding_kernels<DotColumns, 5>;
    }
    return std::make_unique<ByteDepthwise>(*kernels, weights);
  }

  Result<> pack(const ConvJob& job, const WeightsSource& source) override {
    constexpr Index eight = ByteStrip::tile_channels;
    const PackedWeights& filter = *job.filter;
    groups_ = ceil_div(filter.height, kernels_.rows);
    block_bytes_ = ByteStrip::bias_bytes + groups_ * filter.width * kernels_.tap_bytes;
    Result<Memory> allocated =
        Memory::allocate(size_product({ceil_div(channels_, eight), block_bytes_}), "weights");
    NNKERN_TRY(allocated);
    memory = std::move(*allocated);
    std::memset(memory.data(), 0, to_size(memory.size()));
    const std::int32_t kept_zero = kernels_.widens ? 0 : filter.input.zero - 128;
    for (Index i = 0; i < round_up(channels_, eight); ++i) {
      const Index channel = std::min(i - i % eight, channels_ - eight) + i % eight;
      Byte* const start = memory.data() + i / eight * block_bytes_;
      std::int32_t sum = 0;
      for (Index tap = 0; tap < filter.height * filter.width; ++tap) {
        const Index row = tap / filter.width;
        const Index column = tap % filter.width;
        const std::int32_t weight = weight_of(filter, source, channel, row, column);
        Byte* const to = start + ByteStrip::bias_bytes +
                         (row / kernels_.rows * filter.width + column) * kernels_.tap_bytes +
                         kernels_.place(row % kernels_.rows, i % eight);
        kernels_.widens ? store(to, static_cast<std::int16_t>(weight))
                        : store(to, static_cast<std::int8_t>(weight));
        sum += weight;
      }
      store(start + 4 * (i % eight),
            load<std::uint32_t>(filter.bias + 4 * channel) - static_cast<std::uint32_t>(kept_zero * sum));
    }
    // A cut between channels that is not between cache lines would fetch each line twice.
    footprint_ = {.window_bytes = filter.height, .channel_unit = alignment, .nr = eight};
    return {};
  }

  bool reads_panels(const PackedWeights& /*filter*/) const override { return false; }

 private:
  /// In steps.
  static std::int32_t weight_of(const PackedWeights& filter, const WeightsSource& source, Index channel,
                                Index row, Index column) {
    const StorageParams& format = filter.limb_format[0];
    return (load<std::uint8_t>(ConstImage(source.weights, NHWC).at(channel, row, column, 0)) ^ format.flip) -
           format.zero;
  }

  /// Whether no two weights that `PairColumns` sums in 16 bits are both -128.
  static bool pairs_fit(const PackedWeights& filter, const WeightsSource& source, Index rows) {
    for (Index channel = 0; channel < filter.outputs; ++channel) {
      for (Index top = 0; top < filter.height; top += rows) {
        const auto is_lowest = [&](Index product) {
          const Index row = top + product % rows;
          return row < filter.height && weight_of(filter, source, channel, row, product / rows) == -128;
        };
        for (Index product = 1; product < filter.width * rows; product += 2) {
          if (is_lowest(product) && is_lowest(product - 1)) return false;
        }
      }
    }
    return true;
  }

  /// Covers each row with tiles of two neighbouring widths, so that no output is computed twice.
  void slide(const ConvJob& job, const PhasePlan& plan, Byte* scratch, const Strip& strip) const override {
    const PackedWeights& filter = *job.filter;
    Byte* const padding = plan.edge.in(scratch);
    std::memset(padding, filter.input.zero ^ filter.input.flip, to_size(strip.x.channels));
    ByteStrip part{.x = strip.x,
                   .y = strip.y,
                   .top = strip.top,
                   .left = strip.left,
                   .stride = job.vertical.stride,
                   .groups = groups_,
                   .weights = memory.data() + strip.channel / ByteStrip::tile_channels * block_bytes_,
                   .scales = filter.multipliers + strip.channel,
                   .stage = filter.stage,
                   .padding = padding,
                   .flip = static_cast<std::uint8_t>(filter.input.flip),
                   .zero = static_cast<std::uint8_t>(filter.input.zero)};
    const Index tiles = ceil_div(strip.y.width, kernels_.widest);
    const Index wider = strip.y.width % tiles;
    for (const Index extra : {1, 0}) {
      const Index width = strip.y.width / tiles + extra;
      part.tiles = extra == 1 ? wider : tiles - wider;
      if (part.tiles == 0) continue;
      kernels_.tiles[job.horizontal.stride - 1][width - ByteSlidingKernels::narrowest](part);
      part.left += part.tiles * width * job.horizontal.stride;
      part.y.data += part.tiles * width * part.y.pixel_stride;
    }
  }

  const ByteSlidingKernels& kernels_;
  Index groups_ = 0;       ///< of the rows of a window
  Index block_bytes_ = 0;  ///< the bias and the weights of eight channels
};

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

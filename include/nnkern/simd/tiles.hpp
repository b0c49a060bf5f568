// What a register tile is asked to do, and how a family of tiles describes itself.
//
// A tile keeps the sums of a few pixels and one panel of output channels in registers, from the bias to the
// stored output. There is no im2col. A pixel is an offset into the input, and so is each tap of the window.
// From their sum a dot tile reads a run of inputs, and a depthwise tile reads the panel's own channels.
#pragma once

#include <algorithm>

#include "nnkern/core/output_layers.hpp"
#include "nnkern/simd/tuning.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The type of the values in a vector.
enum class Scalar : std::uint8_t { Float, Half, Int, Short, SignedByte, UnsignedByte };

constexpr bool is_integer(Scalar scalar) { return scalar != Scalar::Float && scalar != Scalar::Half; }
constexpr bool is_byte(Scalar scalar) {
  return scalar == Scalar::SignedByte || scalar == Scalar::UnsignedByte;
}
constexpr Index size_of(Scalar scalar) {
  return is_byte(scalar) ? 1 : scalar == Scalar::Half || scalar == Scalar::Short ? 2 : 4;
}

/// The form in which a family of tiles wants its operands. The packing of weights and inputs follows from it.
struct TileFormat {
  Scalar input = Scalar::Float;
  Scalar weights = Scalar::Float;  ///< as they lie in memory
  Scalar accumulator = Scalar::Float;
  int mr = 1;    ///< the pixels of the tallest tile
  Index nr = 1;  ///< the output channels of a panel
  Index kr = 1;  ///< the products that one instruction adds to a sum
  /// Whether the tiles need `TileJob::pairs_fit`, to add the products of two rows of weights in 16 bits.
  bool adds_rows_in_pairs = false;

  constexpr bool sums_integers() const { return is_integer(accumulator); }
  /// Bytes have no room to lose their zero points, so tiles that take them need corrections.
  constexpr bool takes_bytes() const { return is_byte(input); }
  constexpr Index input_bytes() const { return size_of(input); }
  constexpr Index weight_bytes() const { return size_of(weights); }
  constexpr Index sum_bytes() const { return size_of(accumulator); }
  constexpr Index sum_lanes() const { return vector_bytes / sum_bytes(); }
};

/// Whether tiles heed `TileJob::skips`. Shallow sums of floats would lose more by asking than they can gain,
/// and signed bytes seldom have a padding of zero.
constexpr bool skips_taps(const TileFormat& format, bool deep) {
  return format.accumulator == Scalar::Float ? deep
                                             : format.sums_integers() && format.input != Scalar::SignedByte;
}

/// A float from which whole numbers of either sign, up to 2^22, are as far as they are in its bits.
inline constexpr float sum_shift = 0x1.8p23F;

/// What a tile makes of its finished sums, while they are in registers.
struct OutputStage {
  /// `Float` and `Half` clamp them, `Int` stores them as they are, and `UnsignedByte` requantises them to
  /// bytes of either sign.
  Scalar type = Scalar::Float;
  bool clamps = false;  ///< if not, the type's own range is the only bound, and the clamp may be skipped
  Clamp clamp = {};
  // For bytes and halves, in the form that their tiles want: 32 bits each, which every CPU broadcasts
  // cheaply.
  std::uint32_t zero = 0;
  std::uint32_t lower = 0;
  std::uint32_t upper = 0;
  std::uint32_t flip = 0;
  float rounder = 0;
  /// If not zero, the sums are *shifted*: read as a float, each is its value plus an offset near `sum_shift`.
  /// The offset of a channel is this many floats after its scale.
  std::int32_t offsets = 0;
  /// For `Float`: what follows the clamp, or null. The tile finds its slopes in the place of scales.
  const OutputLayers* layers = nullptr;
};

/// For each pixel and each channel of `panels` panels: `output = stage(bias - row_sum + input . weights)`.
struct TileJob {
  const Byte* input = nullptr;
  const Index* pixels = nullptr;  ///< byte offsets into the input
  Index rows = 0;                 ///< how many pixels; a multiple of the tile's height
  const Index* taps = nullptr;    ///< byte offsets from a pixel
  Index tap_count = 0;            ///< for depthwise tiles, a multiple of `kr`
  Index run = 0;                  ///< the inputs at each tap: a multiple of `kr`, or for depthwise tiles 1
  /// If not zero, each tap has this many entries after it the bytes of input whose weights are stepped over
  /// before it. Only for tiles that `skips_taps` names.
  Index skips = 0;
  Index panel_input = 0;  ///< bytes from one panel's input to the next's; not for byte tiles

  const Byte* weights = nullptr;
  Index panel_bytes = 0;
  Index panels = 0;
  const Byte* bias = nullptr;  ///< an accumulator for each channel
  Index kc = 0;                ///< the products in a subtotal of floats, or 0 for one sum; see deep_sums.hpp
  std::int32_t weight_zero = 0;  ///< of compact integer weights
  bool has_row_sums = false;     ///< byte tiles only
  bool has_checksum = false;     ///< float dot tiles only
  bool resumes = false;          ///< for subtotals: their totals start from the output, and not from the bias
  Pipeline pipeline = Pipeline::OutOfOrder;
  const bool* pairs_fit = nullptr;  ///< for each panel, whether no two rows' products can leave 16 bits
  /// For each pixel a vector of equal int32: the sum of its window times the zero point of the weights.
  const Byte* row_sums = nullptr;
  Byte* checksum = nullptr;  ///< a vector to which all sums are added, to tell if any is not finite

  Byte* output = nullptr;
  Index output_stride = 0;  ///< from one pixel to the next
  /// Where tails are masked, a tile stores no more channels than this. Elsewhere it stores all that it has.
  Index kept = INT32_MAX;
  const float* scales = nullptr;  ///< for each channel, if the stage requantises or floats meet bytes
  OutputStage stage = {};
};

using TileKernel = void (*)(const TileJob&);

/// A family of tiles. All of them read one packing of the weights.
struct Tiles {
  using ByHeight = std::array<TileKernel, std::max(mr, tuning.low_mr)>;  ///< the tile of h pixels is at h - 1

  const char* name = "";
  struct {
    const char* in_winograd = "";
    const char* in_large_winograd = "";  ///< of integers, which have two sizes of square
    const char* in_merged_pixels = "";
  } names = {};  ///< of the algorithms that run dot tiles
  TileFormat format = {};
  bool depthwise = false;      ///< whether each output channel reads its own input channel alone
  bool requantizes = false;    ///< whether the output stage may be `UnsignedByte`
  ByHeight whole = {};         ///< for a panel
  ByHeight half = {};          ///< for half a panel
  TileKernel lone = nullptr;   ///< dot tiles: one pixel and `lone_panels` panels
  TileKernel twin = nullptr;   ///< float dot tiles of narrow panels: two pixels and two panels
  TileKernel broad = nullptr;  ///< float dot tiles: `tuning.broad_mr` pixels, and a panel and a half
  /// Byte tiles: writes `TileJob::row_sums` for any number of pixels, given a panel of equal weights.
  TileKernel row_sums = nullptr;
  const Tiles* with_subtotals = nullptr;  ///< float dot tiles: the same ones, for jobs that have a `kc`
  /// The same ones with split loads, if there are any, for `Pipeline::A53` and `A55`.
  std::array<const Tiles*, 2> split = {};

  constexpr int half_mr() const {
    return tuning.tall_halves && !depthwise && format.mr > 1 ? tuning.low_mr
                                                             : std::min(format.mr, tuning.low_mr);
  }

  const Tiles& for_pipeline(Pipeline pipeline) const {
    if (NNKERN_NEON != 64 || pipeline == Pipeline::OutOfOrder) return *this;
    const Tiles* const own = split[pipeline == Pipeline::A53 ? 0 : 1];
    return own != nullptr ? *own : *this;
  }
  const Tiles& for_job(const TileJob& job) const {
    const Tiles& own = for_pipeline(job.pipeline);
    return job.kc != 0 ? *own.with_subtotals : own;
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

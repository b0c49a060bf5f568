// Everything about a weighted sum that depends on the type: the tiles, how values are converted for them, and
// how their sums become outputs. The packer and the drivers see only this table.
#pragma once

#include "nnkern/kernels/gemm/channel_tile.hpp"
#include "nnkern/kernels/gemm/dot_tiles.hpp"
#include "nnkern/kernels/gemm/weights_source.hpp"
#include "nnkern/kernels/gemm/wide_sums.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `length` contiguous elements, for a `RowKernel`.
inline Rows one_row(Byte* to, const Byte* from, Index length) {
  return {.to = to, .to_stride = 0, .from = from, .from_stride = 0, .count = 1, .length = length};
}

/// Converts bytes to int16, less their zero point.
NNKERN_KERNEL inline void widen_bytes(const Rows& rows, const StorageParams& format) {
  const I16 flip = splat<I16>(format.flip);
  const I16 zero = splat<I16>(format.zero);
  const auto widen = [&](Byte* to, const Byte* from, Index)
                         NNKERN_LAMBDA { store(to, (load_u8_as_i16(from) ^ flip) - zero); };
  const Rows all = joined(rows, 2, 1);
  if (all.length < block) return sweep<block / 2, 2, 1>(all, widen);
  sweep<block, 2, 1>(all, [own = format](Byte* to, const Byte* from, Index)
                              NNKERN_LAMBDA { widen_to_i16(to, from, own.flip, own.zero); });
}

/// Converts between signed and unsigned bytes.
NNKERN_KERNEL inline void flip_bytes(const Rows& rows, const StorageParams& format) {
  const U8 flip = splat<U8>(format.flip);
  sweep<block, 1, 1>(joined(rows, 1, 1), [&](Byte* to, const Byte* from, Index)
                                             NNKERN_LAMBDA { store(to, load<U8>(from) ^ flip); });
}

/// Converts panels of signed bytes, each of `depth` rows, to floats. `scales` has one for each channel.
NNKERN_KERNEL inline void dequantize_panels(Byte* to, const Byte* from, Index panels, Index depth,
                                            const float* scales, std::int32_t zero_point) {
  const I32 zero = splat<I32>(zero_point);
  for (Index panel = 0; panel < panels; ++panel, scales += nr) {
    F32 scale[tile_vectors];
    unroll<tile_vectors>([&](int v) NNKERN_LAMBDA { scale[v] = load<F32>(scales + v * lanes); });
    for (Index row = 0; row < depth; ++row, to += 4 * nr, from += nr) {
      F32 values[tile_vectors];
      unroll<tile_vectors>([&](int v)
                               NNKERN_LAMBDA { values[v] = ScaledWeights<true>::load(from, v, zero); });
      unroll<tile_vectors>([&](int v) NNKERN_LAMBDA { store(to + v * vector_bytes, values[v] * scale[v]); });
    }
  }
}

struct KernelSet {
  /// Weights are *compact* if they are packed as narrow as they came, though `tiles` want them wider. That
  /// serves operators that are bound by reading them. A few pixels then go through `packed_tiles`, and for
  /// more, a few panels at a time are widened.
  bool compact() const { return format.weights != tiles->format.weights; }

  /// Whether floats meet compact bytes. `packed_tiles` then round otherwise than `tiles` do.
  bool dequantizes() const { return !format.sums_integers() && is_byte(format.weights); }

  /// Those that the calling thread would run.
  const Tiles& own_tiles() const { return tiles->for_pipeline(resolved(pipeline)); }
  const char* name() const { return own_tiles().name; }

  TileFormat format = {};               ///< that of `tiles`, but with the weights as they are packed
  const Tiles* tiles = nullptr;         ///< for any number of pixels
  const Tiles* packed_tiles = nullptr;  ///< those that read the weights as they are packed
  Pipeline pipeline = Pipeline::Own;

  // A kernel that the type never needs is left out, so that it is not compiled.
  RowKernel convert_input = nullptr;  ///< from the stored type to `format.input`
  RowKernel widen_weights = nullptr;  ///< from the stored type to that of `tiles`
  RowKernel encode = nullptr;         ///< from floats to the stored type
  void (*requantize)(const Rows&, Multipliers, Index, const StorageParams&) = nullptr;  ///< from int32
  decltype(&dequantize_panels) dequantize = nullptr;
  decltype(&join_limbs) join = nullptr;  ///< for 16-bit weights
};

enum class TileKind : std::uint8_t { Dot, CompactDot, Depthwise };

/// The set of these tiles, so far without its other kernels.
inline KernelSet set_of(const Tiles& tiles, const Tiles& packed_tiles) {
  KernelSet kernel_set{.format = tiles.format, .tiles = &tiles, .packed_tiles = &packed_tiles};
  kernel_set.format.weights = packed_tiles.format.weights;
  return kernel_set;
}

/// The tiles that multiply floats, or that multiply any quantised type as int16.
template <Storage S, TileKind Kind>
KernelSet widening_tiles() {
  if constexpr (Kind == TileKind::Depthwise) {
    using Taps = std::conditional_t<in_steps(S), ShortTaps, FloatTaps>;
    const Tiles& tiles = channel_tiles<Taps, std::conditional_t<in_steps(S), StoreBytesOrSums, StoreFloats>>;
    return set_of(tiles, tiles);
  } else {
    using Dot = std::conditional_t<in_steps(S), ShortDot, FloatDot>;
    using IntegerStage = std::conditional_t<always_multiplies_bytes, StoreSums, StoreBytesOrSums>;
    using Stage = std::conditional_t<in_steps(S), IntegerStage, StoreFloats>;
    using Compact = std::conditional_t<in_steps(S), ByteWeights, HalfWeights>;
    using Packed =
        std::conditional_t<Kind == TileKind::CompactDot && S != Storage::Float, Compact, PlainWeights<Dot>>;
    return set_of(dot_tiles<Dot, PlainWeights<Dot>, Stage>, dot_tiles<Dot, Packed, Stage>);
  }
}

/// What the choice of tiles depends on, besides the type.
struct KernelNeeds {
  bool wide = false;    ///< sums may leave int32, which byte tiles cannot follow
  bool halves = false;  ///< Float16 may be summed in half precision
  ByteWeightsKind byte_weights = ByteWeightsKind::Absent;
  KernelRequest request = {};
};

template <Storage S, TileKind Kind>
KernelSet choose_kernel_set(const KernelNeeds& needs) {
  KernelSet kernel_set = widening_tiles<S, Kind>();
  if constexpr (!in_steps(S) && Kind != TileKind::Depthwise) {
    if (needs.byte_weights != ByteWeightsKind::Absent) {
      kernel_set = set_of(*kernel_set.tiles, needs.byte_weights == ByteWeightsKind::Symmetric
                                                 ? dot_tiles<FloatDot, ScaledWeights<false>, StoreFloats>
                                                 : dot_tiles<FloatDot, ScaledWeights<true>, StoreFloats>);
      kernel_set.dequantize = dequantize_panels;
    }
  }
  if constexpr (S == Storage::Half) kernel_set.convert_input = kernel_set.widen_weights = decode_rows<S>;
  if constexpr (S == Storage::Quant8) kernel_set.convert_input = widen_bytes;
  if constexpr (in_steps(S)) kernel_set.widen_weights = widen_bytes;
  if constexpr (S != Storage::Float) kernel_set.encode = encode_rows<S>;
  if constexpr (S == Storage::Quant16) kernel_set.join = join_limbs;
  // 8-bit sums are stored only by Winograd's method.
  if constexpr (S == Storage::Quant16 ||
                (S == Storage::Quant8 && Kind == TileKind::Dot && !always_multiplies_bytes))
    kernel_set.requantize = requantize_rows<S>;
  if constexpr (S == Storage::Quant8 && Kind != TileKind::Depthwise) {
    with_byte_dot(needs.request.multiply, [&]<class Dot>(Dot /*dot*/) {
      if (needs.wide) return;
      const Tiles& tiles = dot_tiles<Dot, PlainWeights<Dot>, StoreBytes>;
      kernel_set = set_of(tiles, tiles);
      kernel_set.convert_input = flip_bytes;
    });
  }
#if NNKERN_NEON == 64
  if constexpr (S == Storage::Half && Kind != TileKind::Depthwise) {
    const Tiles& tiles = dot_tiles<HalfDot, PlainWeights<HalfDot>, StoreHalfSums>;
    if (needs.halves && this_cpu().has_half_arithmetic) kernel_set = set_of(tiles, tiles);
  }
#endif
  kernel_set.pipeline = needs.request.pipeline;
  return kernel_set;
}

/// Whether a type has both tiles that widen it and tiles that do not.
constexpr bool has_narrow_tiles(Storage storage) {
  return NNKERN_NEON == 64 && (storage == Storage::Half || storage == Storage::Quant8);
}

/// About how many times as fast these tiles are as those that multiply the same type as floats or int16.
inline double speed_over_widened(const KernelSet& kernel_set) {
  const TileFormat& format = kernel_set.format;
  if (format.adds_rows_in_pairs) {
    const Pipeline core = kernel_set.pipeline == Pipeline::Own ? this_cpu().pipeline : kernel_set.pipeline;
    return core == Pipeline::A53 ? 1.05 : 2;
  }
  return format.takes_bytes() ? 4 : format.accumulator == Scalar::Half ? 1.8 : 1;
}

using KernelSetChoice = KernelSet (*)(const KernelNeeds&);

}  // namespace nnkern::detail::inline NNKERN_ISA

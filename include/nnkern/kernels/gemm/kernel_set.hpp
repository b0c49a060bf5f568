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

/// Converts the rows of a panel of signed bytes to floats. `scales` has one for each of its channels.
template <int Vectors>
NNKERN_KERNEL void dequantize_panel(const Rows& given, const float* scales, std::int32_t zero_point) {
  Rows rows = given;
  const I32 zero = splat<I32>(zero_point);
  F32 scale[Vectors];
  unroll<Vectors>([&](int v) NNKERN_LAMBDA { scale[v] = load<F32>(scales + v * lanes); });
  for (Index row = 0; row < rows.count; ++row, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    F32 values[Vectors];
    unroll<Vectors>([&](int v) NNKERN_LAMBDA { values[v] = ScaledWeights<true>::load(rows.from, v, zero); });
    unroll<Vectors>([&](int v) NNKERN_LAMBDA { store(rows.to + v * vector_bytes, values[v] * scale[v]); });
  }
}

struct KernelSet {
  /// Weights are *compact* if they are packed as narrow as they came, though `tiles` want them wider. That
  /// saves memory, and serves operators that are bound by reading them. A few pixels then go through
  /// `packed_tiles`, and for more, a few panels at a time are widened.
  bool compact() const { return format.weights != tiles->format.weights; }

  /// Whether floats meet compact bytes. `packed_tiles` then round otherwise than `tiles` do.
  bool dequantizes() const { return !format.sums_integers() && is_byte(format.weights); }

  /// Those that the calling thread would run.
  const Tiles& own_tiles() const { return tiles->for_pipeline(resolved(pipeline)); }
  const char* name() const { return own_tiles().name; }

  TileFormat format = {};               ///< that of `tiles`, but with the weights as they are packed
  const Tiles* tiles = nullptr;         ///< for any number of pixels
  const Tiles* packed_tiles = nullptr;  ///< those that read the weights as they are packed, if any do
  Pipeline pipeline = Pipeline::Own;
  bool saves_memory = false;  ///< whether the packing is for `Prefer::Memory`

  // A kernel that the type never needs is left out, so that it is not compiled.
  RowKernel convert_input = nullptr;  ///< from the stored type to `format.input`
  RowKernel widen_weights = nullptr;  ///< from the stored type to that of `tiles`
  RowKernel encode = nullptr;         ///< from floats to the stored type
  void (*requantize)(const Rows&, Multipliers, Index, const StorageParams&) = nullptr;  ///< from int32
  void (*dequantize)(const Rows&, const float*, std::int32_t) = nullptr;
  decltype(&join_limbs) join = nullptr;  ///< for 16-bit weights
};

/// The weights of `CompactDot` are always compact, and those of the others on request.
enum class TileKind : std::uint8_t { Dot, CompactDot, Depthwise };

/// The set of these tiles, so far without its other kernels.
inline KernelSet set_of(const Tiles& tiles, const Tiles& packed_tiles) {
  KernelSet kernel_set{.format = tiles.format, .tiles = &tiles, .packed_tiles = &packed_tiles};
  kernel_set.format.weights = packed_tiles.format.weights;
  return kernel_set;
}

/// The tiles that multiply floats, or that multiply any quantised type as int16. Compact weights are halves
/// or bytes.
template <Storage S, TileKind Kind>
KernelSet widening_tiles(bool compact) {
  using Compact = std::conditional_t<in_steps(S), ByteWeights, HalfWeights>;
  if constexpr (Kind == TileKind::Depthwise) {
    using Taps = std::conditional_t<in_steps(S), ShortTaps, FloatTaps>;
    const Tiles& tiles = channel_tiles<Taps, std::conditional_t<in_steps(S), StoreBytesOrSums, StoreFloats>>;
    KernelSet kernel_set = set_of(tiles, tiles);
    if (compact) kernel_set.format.weights = Compact::scalar, kernel_set.packed_tiles = nullptr;
    return kernel_set;
  } else {
    using Dot = std::conditional_t<in_steps(S), ShortDot, FloatDot>;
    using IntegerStage = std::conditional_t<always_multiplies_bytes, StoreSums, StoreBytesOrSums>;
    using Stage = std::conditional_t<in_steps(S), IntegerStage, StoreFloats>;
    const Tiles& tiles = dot_tiles<Dot, PlainWeights<Dot>, Stage>;
    return set_of(tiles, compact ? dot_tiles<Dot, Compact, Stage> : tiles);
  }
}

/// What the choice of tiles depends on, besides the type.
struct KernelNeeds {
  bool wide = false;    ///< sums may leave int32, which byte tiles cannot follow
  bool halves = false;  ///< Float16 may be summed in half precision
  ByteWeightsKind byte_weights = ByteWeightsKind::Absent;
  bool half_weights = false;  ///< whether they are Float16, which matters for Float32 data
  bool compact = false;       ///< whether dot tiles are faster with compact weights
  KernelRequest request = {};
};

template <Storage S, TileKind Kind>
KernelSet choose_kernel_set(const KernelNeeds& needs) {
  const bool saves_memory = needs.request.prefer == Prefer::Memory;
  const bool compact =
      saves_memory || Kind == TileKind::CompactDot || (Kind == TileKind::Dot && needs.compact);
  KernelSet kernel_set = widening_tiles<S, Kind>(compact && (S != Storage::Float || needs.half_weights));
  if constexpr (!in_steps(S)) {
    if (needs.byte_weights != ByteWeightsKind::Absent) {
      kernel_set.format.weights = Scalar::SignedByte;
      constexpr int vectors = Kind == TileKind::Depthwise ? channel_vectors : tile_vectors;
      kernel_set.dequantize = dequantize_panel<vectors>;
      kernel_set.packed_tiles = nullptr;
      if constexpr (Kind != TileKind::Depthwise) {
        kernel_set.packed_tiles = needs.byte_weights == ByteWeightsKind::Symmetric
                                      ? &dot_tiles<FloatDot, ScaledWeights<false>, StoreFloats>
                                      : &dot_tiles<FloatDot, ScaledWeights<true>, StoreFloats>;
      }
    }
  }
  if constexpr (S == Storage::Half) kernel_set.convert_input = decode_rows<S>;
  if constexpr (!in_steps(S)) kernel_set.widen_weights = decode_rows<Storage::Half>;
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
  kernel_set.saves_memory = saves_memory;
  return kernel_set;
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

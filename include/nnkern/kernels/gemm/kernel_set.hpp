// Everything about a weighted sum that depends on the type: how values are widened for the tiles, and
// how sums become outputs. The packer and the driver see only this table.
#pragma once

#include "nnkern/kernels/gemm/microkernel.hpp"
#include "nnkern/kernels/gemm/output_stage.hpp"
#include "nnkern/kernels/gemm/wide_sums.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Bytes to int16, less their zero point.
NNKERN_KERNEL inline void widen_bytes(const Rows& rows, const StorageParams& format) {
  const I16 flip = splat<I16>(format.flip);
  const I16 zero = splat<I16>(format.zero);
  const auto widen = [&](Byte* to, const Byte* from, Index)
                         NNKERN_LAMBDA { store(to, (load_u8_as_i16(from) ^ flip) - zero); };
  const Rows all = joined(rows, 2, 1);
  if (all.length < block) return sweep<block / 2, 2, 1>(all, widen);
  sweep<block, 2, 1>(all, [own = format](Byte* to, const Byte* from, Index)
                              NNKERN_LAMBDA { ShortPolicy::widen(to, from, own.flip, own.zero); });
}

/// Between signed and unsigned bytes.
NNKERN_KERNEL inline void flip_bytes(const Rows& rows, const StorageParams& format) {
  const U8 flip = splat<U8>(format.flip);
  sweep<block, 1, 1>(joined(rows, 1, 1), [&](Byte* to, const Byte* from, Index)
                                             NNKERN_LAMBDA { store(to, load<U8>(from) ^ flip); });
}

struct KernelSet {
  const Tiles* tiles = nullptr;
  RowKernel widen_input = nullptr;    ///< null if the tiles read the stored type
  RowKernel widen_weights = nullptr;  ///< likewise
  RowKernel encode = nullptr;         ///< null if the tiles write the stored type
  void (*requantize)(const Rows&, Multipliers, Index, const StorageParams&) = nullptr;
  decltype(&join_limbs) join = nullptr;  ///< for the type that may have 16-bit weights
};

enum class TileKind : std::uint8_t {
  Dot,
  CompactDot,  ///< weights stay as narrow as they came, for layers that are bound by reading them
  Depthwise
};

/// `wide` says that sums may leave int32, which byte tiles cannot follow.
template <Storage S, TileKind Kind>
KernelSet choose_kernel_set(bool wide) {
  using Policy = std::conditional_t<in_steps(S), ShortPolicy, FloatPolicy>;
  KernelSet kernel_set;
  if constexpr (Kind == TileKind::Depthwise) {
    kernel_set.tiles = &channel_tiles<Policy>;
  } else {
    kernel_set.tiles = &dot_tiles < Policy, Kind == TileKind::CompactDot && S != Storage::Float > ;
  }
  if constexpr (S == Storage::Half) kernel_set.widen_input = kernel_set.widen_weights = decode_rows<S>;
  if constexpr (S == Storage::Quant8) kernel_set.widen_input = widen_bytes;
  if constexpr (S != Storage::Float) kernel_set.encode = encode_rows<S>;
  if constexpr (S == Storage::Quant16) kernel_set.join = join_limbs;
  if constexpr (in_steps(S)) {
    kernel_set.widen_weights = widen_bytes;
    kernel_set.requantize = requantize_rows<S>;
  }
  if constexpr (S == Storage::Quant8 && Kind != TileKind::Depthwise) {
    const Tiles* bytes = detected_byte_tiles();
    if constexpr (BytePolicy::element_bytes == 1) bytes = &dot_tiles<BytePolicy, false>;
    if (bytes != nullptr && !wide)
      return {bytes, flip_bytes, nullptr, kernel_set.encode, kernel_set.requantize};
  }
  return kernel_set;
}

using KernelSetChoice = KernelSet (*)(bool wide);

}  // namespace nnkern::detail::inline NNKERN_ISA

// Everything about a weighted sum that depends on the type: how values are widened for the tiles, and
// how sums become outputs. The packer and the driver see only this table.
#pragma once

#include "nnkern/kernels/tile.hpp"
#include "nnkern/kernels/totals.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Bytes to int16, less their zero point.
NNKERN_KERNEL inline void widen_bytes(const Rows& rows, const Format& format) {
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
NNKERN_KERNEL inline void flip_bytes(const Rows& rows, const Format& format) {
  const U8 flip = splat<U8>(format.flip);
  sweep<block, 1, 1>(joined(rows, 1, 1), [&](Byte* to, const Byte* from, Index)
                                             NNKERN_LAMBDA { store(to, load<U8>(from) ^ flip); });
}

/// One multiplier for each of `channels`, followed by a block that starts over.
struct Multipliers {
  const float* values;
  Index channels;
};

/// int32 sums to outputs. The packer has made sure that no scaled sum leaves int32.
template <Storage S>
NNKERN_KERNEL void requantize_rows(const Rows& rows, Multipliers multipliers, Index first,
                                   const Format& format) {
  const std::int32_t zero = S == Storage::Quant8 ? format.zero : format.zero - format.flip;
  using Stored = std::conditional_t<S == Storage::Quant8, U8, I16>;
  const auto lower = splat<Stored>(static_cast<std::int32_t>(format.lower) + zero);
  const auto upper = splat<Stored>(static_cast<std::int32_t>(format.upper) + zero);
  const U8 flip = splat<U8>(format.flip);
  const auto convert = [&](Byte* to, const Byte* from, const float* scale) NNKERN_LAMBDA {
    const auto bounded = [&](Stored x) NNKERN_LAMBDA { return smaller(larger(x, lower), upper); };
    if constexpr (S == Storage::Quant8) {
      store(to, bounded(scale_to_u8(from, scale, splat<I16>(zero))) ^ flip);
    } else {
      const auto steps = [&](int i) NNKERN_LAMBDA {
        return round_to_int(to_float(load<I32>(from + i * vector_bytes)) * load<F32>(scale + i * lanes));
      };
      store(to, bounded(narrow_to_i16(steps(0) + zero, steps(1) + zero)));
      store(to + vector_bytes, bounded(narrow_to_i16(steps(2) + zero, steps(3) + zero)));
    }
  };
  // Dense pixels are one list, in which the channels come round again. Few channels then fill blocks.
  const Rows all = joined(rows, size_of(S), 4);
  Rows rest = rows;
  float repeated[2 * block];
  if (rows.length < block && rows.length != multipliers.channels && rows.count > all.count) {
    for (Index i = 0; i < 2 * block; ++i)
      repeated[i] = i < rows.length ? multipliers.values[first + i] : repeated[i - rows.length];
    multipliers = {repeated, rows.length};
  }
  if (const Index period = multipliers.channels; all.count == 1 && rows.length == period) {
    const Index advance = block % period;
    Index channel = 0;
    Index at = 0;
    for (; at + block <= all.length; at += block) {
      convert(all.to + at * size_of(S), all.from + at * 4, multipliers.values + channel);
      channel += advance - (channel + advance >= period ? period : 0);
    }
    if (at == all.length) return;
    rest = {all.to + at * size_of(S), 0, all.from + at * 4, 0, 1, all.length - at};
    first = channel;
  }
  const float* scales = multipliers.values + first;
  sweep<block, size_of(S), 4>(
      rest, [&](Byte* to, const Byte* from, Index at) NNKERN_LAMBDA { convert(to, from, scales + at); });
}

struct Engine {
  const Tiles* tiles = nullptr;
  RowKernel widen_input = nullptr;    ///< null if the tiles read the stored type
  RowKernel widen_weights = nullptr;  ///< likewise
  RowKernel encode = nullptr;         ///< null if the tiles write the stored type
  void (*requantize)(const Rows&, Multipliers, Index, const Format&) = nullptr;
  decltype(&join_limbs) join = nullptr;  ///< for the type that may have 16-bit weights
};

enum class TileKind : std::uint8_t {
  Dot,
  CompactDot,  ///< weights stay as narrow as they came, for layers that are bound by reading them
  Depthwise
};

/// `wide` says that sums may leave int32, which byte tiles cannot follow.
template <Storage S, TileKind Kind>
Engine choose_engine(bool wide) {
  using Policy = std::conditional_t<in_steps(S), ShortPolicy, FloatPolicy>;
  Engine engine;
  if constexpr (Kind == TileKind::Depthwise) {
    engine.tiles = &channel_tiles<Policy>;
  } else {
    engine.tiles = &dot_tiles < Policy, Kind == TileKind::CompactDot && S != Storage::Float > ;
  }
  if constexpr (S == Storage::Half) engine.widen_input = engine.widen_weights = decode_rows<S>;
  if constexpr (S == Storage::Quant8) engine.widen_input = widen_bytes;
  if constexpr (S != Storage::Float) engine.encode = encode_rows<S>;
  if constexpr (S == Storage::Quant16) engine.join = join_limbs;
  if constexpr (in_steps(S)) {
    engine.widen_weights = widen_bytes;
    engine.requantize = requantize_rows<S>;
  }
  if constexpr (S == Storage::Quant8 && Kind != TileKind::Depthwise) {
    const Tiles* bytes = detected_byte_tiles();
    if constexpr (BytePolicy::element_bytes == 1) bytes = &dot_tiles<BytePolicy, false>;
    if (bytes != nullptr && !wide) return {bytes, flip_bytes, nullptr, engine.encode, engine.requantize};
  }
  return engine;
}

using EngineChoice = Engine (*)(bool wide);

}  // namespace nnkern::detail::inline NNKERN_ISA

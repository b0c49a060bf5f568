// What becomes of a tile's finished sums.
//
// Each of the structs here is a tile's output stage: `store` takes the sums from their registers to memory.
// Floats and 8-bit outputs are finished that way. The functions at the end are for sums that have to be
// stored first, and become outputs in a pass of their own.
#pragma once

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/simd/dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How a tile stores a pixel of which it may keep only some channels.
template <class Access>
struct Kept {
  Access sums;   ///< for the last vector of its sums
  Access bytes;  ///< for all its bytes
  bool all = true;
};

/// For a tile that is `Width` vectors wide, and keeps `channels`. Wider tiles than a panel keep all they
/// have.
template <int Width>
NNKERN_INLINE auto kept_of([[maybe_unused]] Index channels) {
  if constexpr (masks_tails && Width <= tile_vectors) {
    return Kept<MaskedVectors>{MaskedVectors((channels - (Width - 1) * lanes) * 4), MaskedVectors(channels),
                               channels >= Width * lanes};
  } else {
    return Kept<WholeVectors>{};
  }
}

/// Where a tile's outputs go.
template <class Access>
struct TileOutput {
  Byte* data;           ///< of the first pixel, and of channel 0
  Index stride;         ///< from one pixel to the next
  Index channel;        ///< the tile's first
  const float* scales;  ///< from channel 0 on
  const OutputStage& stage;
  Kept<Access> kept;
};

/// The output of a tile that starts at this pixel and this channel of the job.
template <class Access>
NNKERN_INLINE TileOutput<Access> output_of(const TileJob& job, Kept<Access> kept, Index pixel,
                                           Index channel) {
  return {.data = job.output + pixel * job.output_stride,
          .stride = job.output_stride,
          .channel = channel,
          .scales = job.scales,
          .stage = job.stage,
          .kept = kept};
}

/// Stores `f(sum)` for each sum of a tile.
template <Index SumBytes = 4, class Sum, int Height, int Width, class Access, class F>
NNKERN_INLINE void store_each(const Sum (&sums)[Height][Width], const TileOutput<Access>& output,
                              const F& f) {
  Byte* to = output.data + output.channel * SumBytes;
  NNKERN_UNROLL
  for (int r = 0; r < Height; ++r) {
    if (r > 0) to = in_register(to + output.stride);
    NNKERN_UNROLL
    for (int v = 0; v + 1 < Width; ++v) store(to + v * vector_bytes, f(sums[r][v]));
    output.kept.sums.store(to + (Width - 1) * vector_bytes, f(sums[r][Width - 1]));
  }
}

/// Replaces each sum of a tile with `f(sum, its vector's number)`.
template <int Height, int Width, class F>
NNKERN_INLINE void replace_each(F32 (&sums)[Height][Width], const F& f) {
  NNKERN_UNROLL
  for (int v = 0; v < Width; ++v) {
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r) sums[r][v] = f(sums[r][v], v);
  }
}

/// A bound takes a multiply's turn, so an infinite upper one is worth a branch.
template <int Height, int Width>
NNKERN_INLINE void clamp_each(F32 (&sums)[Height][Width], const Clamp& clamp) {
  const F32 lower(clamp.lower);
  replace_each(sums, [&](F32 sum, int) NNKERN_LAMBDA { return at_least(sum, lower); });
  if (clamp.upper == infinity) return;
  const F32 upper(clamp.upper);
  replace_each(sums, [&](F32 sum, int) NNKERN_LAMBDA { return at_most(sum, upper); });
}

/// Applies `OutputStage::layers`, by the formulas of the element-wise kernels.
template <int Height, int Width, class Access>
NNKERN_INLINE void apply_layers(F32 (&sums)[Height][Width], const TileOutput<Access>& output) {
  using Kind = OutputLayer::Kind;
  // Were these known, compilers would keep them in registers for the whole tile, and spill its sums.
  static constexpr float constants[] = {0, 3, 6, 1.0F / 6};
  const OutputLayers& all = *output.stage.layers;
  for (const OutputLayer& layer : all.layers) {
    if (layer.kind == Kind::Add) {
      const Byte* from = in_register(displaced(output.data + output.channel * 4, all.to_addend));
      NNKERN_UNROLL
      for (int r = 0; r < Height; ++r) {
        if (r > 0) from = in_register(from + output.stride);
        NNKERN_UNROLL
        for (int v = 0; v + 1 < Width; ++v) sums[r][v] = sums[r][v] + load<F32>(from + v * vector_bytes);
        F32& last = sums[r][Width - 1];
        last = last + output.kept.sums.template load<F32>(from + (Width - 1) * vector_bytes);
      }
    } else if (layer.kind == Kind::Clamp) {
      clamp_each(sums, layer.clamp);
    } else if (layer.kind == Kind::Prelu) {
      const float* const slopes = in_order(output.scales) + output.channel;
      const F32 zero(in_order(&constants[0])[0]);
      replace_each(sums, [&](F32 x, int v) NNKERN_LAMBDA {
        return in_order(select(less(x, zero), load<F32>(slopes + v * lanes) * x, x));
      });
    } else {
      const float* const own = in_order(&constants[0]);
      replace_each(sums, [&](F32 x, int) NNKERN_LAMBDA {
        return in_order(x * (clamped(x + F32(own[1]), F32(own[0]), F32(own[2])) * F32(own[3])));
      });
    }
  }
}

/// For `Scalar::Float`.
struct StoreFloats {
  static constexpr bool requantizes = false;

  template <int Height, int Width, class Access>
  NNKERN_INLINE static void store(F32 (&sums)[Height][Width], const TileOutput<Access>& output) {
    if (output.stage.clamps) clamp_each(sums, output.stage.clamp);
    if (output.stage.layers != nullptr) [[unlikely]]
      apply_layers(sums, output);
    const auto same = [](F32 sum) NNKERN_LAMBDA { return sum; };
    // A mask costs shallow sums several per cent, and Winograd's are shallow.
    if (!std::is_same_v<Access, MaskedVectors> || !output.kept.all) return store_each(sums, output, same);
    const TileOutput<WholeVectors> whole{.data = output.data,
                                         .stride = output.stride,
                                         .channel = output.channel,
                                         .scales = nullptr,
                                         .stage = output.stage,
                                         .kept = {}};
    store_each(sums, whole, same);
  }
};

/// As `StoreFloats`, in half precision. Only the sliding depthwise tiles have it.
struct StoreHalves {
  template <int Height, class Access>
  NNKERN_INLINE static void store(const F32 (&sums)[Height][1], const TileOutput<Access>& output) {
    const F32 lower(output.stage.clamp.lower);
    const F32 upper(output.stage.clamp.upper);
    Byte* to = output.data + output.channel * 2;
    unroll<Height>([&](int r) NNKERN_LAMBDA {
      if (r > 0) to = in_register(to + output.stride);
      Access::store_f16(to, clamped(sums[r][0], lower, upper));
    });
  }
};

#if NNKERN_NEON == 64
/// For `Scalar::Half`, from sums that are halves already.
struct StoreHalfSums {
  static constexpr bool requantizes = false;

  template <int Height, int Width, class Access>
  NNKERN_INLINE static void store(const F16 (&sums)[Height][Width], const TileOutput<Access>& output) {
    if (!output.stage.clamps) return store_each<2>(sums, output, [](F16 sum) NNKERN_LAMBDA { return sum; });
    const auto lower = cast<F16>(U32{} + output.stage.lower);
    const auto upper = cast<F16>(U32{} + output.stage.upper);
    F16 raised[Height][Width];
    NNKERN_UNROLL
    for (int r = 0; r < Height; ++r)
      each_in_order(raised[r], [&](int v) NNKERN_LAMBDA { return larger_halves(sums[r][v], lower); });
    store_each<2>(raised, output, [&](F16 sum) NNKERN_LAMBDA { return smaller_halves(sum, upper); });
  }
};
#endif

/// Rounding is monotonic, so the bounds may be rounded to halves first.
inline OutputStage half_stage(const Clamp& clamp) {
  const auto twice = [](float bound) { return std::bit_cast<std::uint16_t>(Half(bound)) * 0x00010001U; };
  return {.type = Scalar::Half,
          .clamps = clamp != Clamp{},
          .lower = twice(clamp.lower),
          .upper = twice(clamp.upper)};
}

/// For `Scalar::Int`.
struct StoreSums {
  static constexpr bool requantizes = false;

  template <int Height, int Width, class Access>
  NNKERN_INLINE static void store(const I32 (&sums)[Height][Width], const TileOutput<Access>& output) {
    store_each(sums, output, [](I32 sum) NNKERN_LAMBDA { return sum; });
  }
};

/// For `Scalar::UnsignedByte`.
struct StoreBytes {
  static constexpr bool requantizes = true;

  /// A `Height` other than 0 leaves out the rows from there on.
  template <int Height = 0, int Rows, int Width, class Access>
  NNKERN_INLINE static void store(const I32 (&sums)[Rows][Width], const TileOutput<Access>& output) {
    constexpr int stored = Height > 0 ? Height : Rows;
    requantize_tile<stored>(sums, output.scales + output.channel, output.stage, output.data + output.channel,
                            output.stride, output.kept.bytes);
  }
};

/// For either. One branch a tile is cheaper than a second copy of every tile.
struct StoreBytesOrSums {
  static constexpr bool requantizes = true;

  template <int Height, int Width, class Access>
  NNKERN_INLINE static void store(const I32 (&sums)[Height][Width], const TileOutput<Access>& output) {
    if (output.stage.type == Scalar::UnsignedByte) return StoreBytes::store(sums, output);
    StoreSums::store(sums, output);
  }
};

/// One multiplier for each of `channels`, followed by at least a block of them that starts over.
struct Multipliers {
  const float* values;
  Index channels;
};

/// Turns stored int32 sums into outputs, with the bits of `requantize_tile`. The packer has made sure that no
/// scaled sum leaves int32.
template <Storage S>
NNKERN_KERNEL void requantize_rows(const Rows& rows, Multipliers multipliers, Index first,
                                   const StorageParams& format) {
  const std::int32_t zero = S == Storage::Quant8 ? format.zero : format.zero - format.flip;
  using Stored = std::conditional_t<S == Storage::Quant8, U8, I16>;
  const auto lower = splat<Stored>(static_cast<std::int32_t>(format.lower) + zero);
  const auto upper = splat<Stored>(static_cast<std::int32_t>(format.upper) + zero);
  const U8 flip = splat<U8>(format.flip);
  const auto convert = [&](Byte* to, const Byte* from, const float* scale) NNKERN_LAMBDA {
    const auto bounded = [&](Stored x) NNKERN_LAMBDA { return smaller(larger(x, lower), upper); };
    const auto steps = [&](int i) NNKERN_LAMBDA {
      return round_to_int(
          no_contract(to_float(load<I32>(from + i * vector_bytes)) * load<F32>(scale + i * lanes)));
    };
    if constexpr (S == Storage::Quant8) {
      store(to, bounded(narrow_to_u8(steps(0), steps(1), steps(2), steps(3), splat<I16>(zero))) ^ flip);
    } else {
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

}  // namespace nnkern::detail::inline NNKERN_ISA

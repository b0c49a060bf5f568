// The arithmetic of pooling, for each type.
//
// An accumulator has a `Value` for `unit` outputs, `read` to get one from an input, `combine` to join
// two or three, and `write`. Sums of 8-bit steps are exact, so their order changes no bit.
#pragma once

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// What a pooling kernel computes: each element of `rows` combines `tap_rows` times `taps` inputs.
struct PoolStencil {
  struct Taps {
    Index count = 1;
    Index stride = 0;
  };

  Rows rows = {};  ///< the outputs and their first inputs; an unmasked row is at least a unit long
  Taps taps = {};
  Taps tap_rows = {};  ///< used by the only pass alone
  float scale = 1;     ///< multiplies the sums of the last or only pass
  const float* factors =
      nullptr;            ///< multiply those of the last pass too: one for each column, or a short block
  Index factor_step = 0;  ///< 1, or 0 if that block repeats
};

using PoolKernel = void (*)(const PoolStencil&, const StorageParams& input, const StorageParams& output);

enum class Combine : std::uint8_t { Max, Sum, Squares };

/// Which pass of pool_passes.hpp a kernel is.
enum class Pass : std::uint8_t {
  First,
  Last,
  LastOfPairs,  ///< keeps every other result
  Only
};

constexpr bool reads_input(Pass pass) { return pass == Pass::First || pass == Pass::Only; }

/// The array whose element i is `f(i)`, for an N of 1, 2 or 4.
template <std::size_t N, class F>
NNKERN_INLINE auto tabulate(const F& f) {
  if constexpr (N == 1) {
    return std::array{f(0)};
  } else if constexpr (N == 2) {
    return std::array{f(0), f(1)};
  } else {
    return std::array{f(0), f(1), f(2), f(3)};
  }
}

/// Pools in floats, which are also the values between the passes.
template <Storage S, Combine Op, Pass P>
class FloatAccumulator {
  static constexpr Storage in = reads_input(P) ? S : Storage::Float;
  static constexpr Storage out = P == Pass::First ? Storage::Float : S;
  // Floats are stored a vector at a time, which lets shallow pixels take the only pass.
  static constexpr int vectors = P == Pass::Only && !in_steps(S) ? 1 : short_block_vectors;

 public:
  using Value = std::array<F32, vectors>;
  static constexpr Index unit = vectors * lanes;
  static constexpr Index from_size = size_of(in) * (P == Pass::LastOfPairs ? 2 : 1);
  static constexpr Index to_size = size_of(out);
  static constexpr bool unrolls = Op != Combine::Squares;
  static constexpr bool selects = Op == Combine::Max;

  NNKERN_INLINE FloatAccumulator(const PoolStencil& stencil, const StorageParams& input,
                                 const StorageParams& output)
      : read_(input),
        write_(output),
        scale_(stencil.scale),
        ratio_(Op == Combine::Squares ? factor(output.scale) : 1),
        lower_(output.lower),
        upper_(output.upper),
        clamps_(output.lower != -infinity || output.upper != infinity),
        factors_(stencil.factors),
        factor_step_(stencil.factor_step) {}

  NNKERN_INLINE Value read(const Byte* from) const {
    return tabulate<vectors>([&](std::size_t i) NNKERN_LAMBDA {
      if constexpr (P == Pass::LastOfPairs) {
        const Byte* pair = from + 2 * i * vector_bytes;
        return from_bits(cast<I32>(unzip<4, 0>(load<U8>(pair), load<U8>(pair + vector_bytes))));
      } else {
        const F32 x = read_(from, static_cast<Index>(i));
        return Op == Combine::Squares && reads_input(P) ? times<S>(x, x) : x;
      }
    });
  }

  template <class... Values>
  NNKERN_INLINE static Value combine(const Values&... values) {
    return tabulate<vectors>([&](std::size_t i) NNKERN_LAMBDA {
      return Op == Combine::Max ? maximum(values[i]...) : (... + values[i]);
    });
  }

  NNKERN_INLINE void write(Byte* to, const Value& value, Index at) const {
    const Value results = tabulate<vectors>([&](std::size_t i) NNKERN_LAMBDA {
      F32 x = value[i];
      if constexpr (P == Pass::LastOfPairs) x = from_bits(cast<I32>(after_unzip(cast<U8>(to_bits(x)))));
      if constexpr (Op == Combine::Max || P == Pass::First) {
        return x;
      } else {
        x = x * (P == Pass::Only ? scale_
                                 : no_contract(scale_ * load<F32>(factors_ + at * factor_step_ + i * lanes)));
        return Op == Combine::Squares ? scaled<S>(square_root(x), ratio_) : x;
      }
    });
    if constexpr (in_steps(out)) {
      write_(to, make_short_block([&](std::size_t i) NNKERN_LAMBDA { return results[i]; }));
    } else {
      const auto put = [&](const auto& limit) NNKERN_LAMBDA {
        unroll<vectors>([&](std::size_t i) NNKERN_LAMBDA {
          Byte* const at_i = to + static_cast<Index>(i) * lanes * to_size;
          out == Storage::Float ? store(at_i, limit(results[i])) : store_halves(at_i, limit(results[i]));
        });
      };
      if (P != Pass::First && clamps_) [[unlikely]] {
        put([&](F32 x) NNKERN_LAMBDA { return clamped(x, lower_, upper_); });
      } else {
        put([](F32 x) NNKERN_LAMBDA { return x; });
      }
    }
  }

 private:
  Reader<in> read_;
  Writer<out> write_;
  F32 scale_;
  F32 ratio_;
  F32 lower_;
  F32 upper_;
  bool clamps_;
  const float* factors_;
  Index factor_step_;
};

/// Sums up to 257 bytes in 16 bits, and then goes on as floats do.
template <Pass P>
class ByteAccumulator {
  static constexpr std::size_t halves = short_block_vectors / 2;  ///< vectors of 16-bit sums

 public:
  using Value = std::array<U16, halves>;
  static constexpr Index unit = short_block;
  static constexpr Index from_size = 1;
  static constexpr Index to_size = P == Pass::First ? 4 : 1;
  static constexpr bool unrolls = true;
  static constexpr bool selects = false;

  NNKERN_INLINE ByteAccumulator(const PoolStencil& stencil, const StorageParams& input,
                                const StorageParams& output)
      : floats_(stencil, input, output),
        flip_(splat<U16>(input.flip)),
        zeros_(
            splat<I32>(static_cast<std::int32_t>(stencil.taps.count * stencil.tap_rows.count) * input.zero)) {
  }

  NNKERN_INLINE Value read(const Byte* from) const {
    return tabulate<halves>(
        [&](std::size_t i) NNKERN_LAMBDA { return cast<U16>(load_u8_as_i16(from + i * 2 * lanes)) ^ flip_; });
  }

  template <class... Values>
  NNKERN_INLINE static Value combine(const Values&... values) {
    return tabulate<halves>([&](std::size_t i) NNKERN_LAMBDA { return (... + values[i]); });
  }

  NNKERN_INLINE void write(Byte* to, const Value& sums, Index at) const {
    const auto steps = [&](std::size_t i) NNKERN_LAMBDA {
      return to_float(widened_half(sums[i / 2], i % 2 == 0 ? 0 : 1) - zeros_);
    };
    floats_.write(to, tabulate<2 * halves>(steps), at);
  }

 private:
  FloatAccumulator<Storage::Quant8, Combine::Sum, P> floats_;
  U16 flip_;
  I32 zeros_;
};

/// Finds the largest of stored integers, `Bytes` at a time. Between the passes, bytes are unsigned.
template <Storage S, Pass P, Index Bytes = std::min(vector_bytes, size_of(S) * short_block)>
class IntegerAccumulator {
  static constexpr bool in_bytes = S == Storage::Quant8;
  using T = std::conditional_t<in_bytes, std::uint8_t, std::int16_t>;
  using V = Vector<T, Bytes>;
  /// The inputs for `Bytes` of outputs, and the width of the vectors that hold them.
  static constexpr Index read_bytes = P == Pass::LastOfPairs ? 2 * Bytes : Bytes;
  static constexpr Index width = std::min(read_bytes, vector_bytes);

 public:
  using Value = std::array<Vector<T, width>, read_bytes / width>;
  static constexpr Index to_size = size_of(S);
  static constexpr Index from_size = to_size * (P == Pass::LastOfPairs ? 2 : 1);
  static constexpr Index unit = Bytes / to_size;
  static constexpr bool unrolls = true;
  static constexpr bool selects = true;

  NNKERN_INLINE IntegerAccumulator(const PoolStencil& /*stencil*/, const StorageParams& /*input*/,
                                   const StorageParams& output)
      : flip_(splat<V>(in_bytes ? output.flip : 0)),
        lower_(splat<V>(static_cast<std::int32_t>(output.lower) + zero_of(output))),
        upper_(splat<V>(static_cast<std::int32_t>(output.upper) + zero_of(output))) {}

  NNKERN_INLINE Value read(const Byte* from) const {
    if constexpr (P == Pass::LastOfPairs) {
      return tabulate<read_bytes / width>(
          [&](Index i) NNKERN_LAMBDA { return load<Vector<T, width>>(from + i * width); });
    } else {
      return {in_bytes && reads_input(P) ? load<V>(from) ^ flip_ : load<V>(from)};
    }
  }

  template <class... Values>
  NNKERN_INLINE static Value combine(Value best, const Values&... values) {
    unroll<std::tuple_size_v<Value>>([&](std::size_t i)
                                         NNKERN_LAMBDA { ((best[i] = larger(best[i], values[i])), ...); });
    return best;
  }

  NNKERN_INLINE void write(Byte* to, const Value& value, Index /*at*/) const {
    V best;
    if constexpr (P != Pass::LastOfPairs) {
      best = value[0];
    } else if constexpr (width == Bytes) {
      best = evens<to_size>(value[0], value[1]);
    } else {
      best = __builtin_convertvector(cast<Vector<Unsigned<2 * to_size>, width>>(value[0]), V);
    }
    store(to, P == Pass::First ? best : smaller(larger(best, lower_), upper_) ^ flip_);
  }

 private:
  static std::int32_t zero_of(const StorageParams& format) {
    return in_bytes ? format.zero : format.zero - format.flip;
  }

  V flip_;
  V lower_;
  V upper_;
};

/// An accumulator of the only pass, for rows that are shorter than its unit. It loads and stores under a
/// mask. Each output has `Inputs` neighbouring inputs of its own.
template <class Accumulator, Index Inputs = 1>
class MaskedAccumulator : public Accumulator {
  using Stored = ByteVector<Accumulator::unit * Accumulator::to_size>;

 public:
  using Value = typename Accumulator::Value;

  NNKERN_INLINE MaskedAccumulator(const PoolStencil& stencil, const StorageParams& input,
                                  const StorageParams& output)
      : Accumulator(stencil, input, output),
        inputs_(Inputs * stencil.rows.length * Accumulator::to_size),
        outputs_(stencil.rows.length * Accumulator::to_size) {}

  NNKERN_INLINE Value read(const Byte* from) const {
    const auto stored = inputs_.load<Stored>(from);
    return Accumulator::read(reinterpret_cast<const Byte*>(&stored));
  }

  NNKERN_INLINE void write(Byte* to, const Value& value, Index at) const {
    Stored stored;
    Accumulator::write(reinterpret_cast<Byte*>(&stored), value, at);
    outputs_.store(to, stored);
  }

 private:
  FirstBytes inputs_;
  FirstBytes outputs_;
};

template <Storage S, Combine Op, Pass P>
using AccumulatorFor =
    std::conditional_t<Op == Combine::Max && in_steps(S), IntegerAccumulator<S, P>,
                       std::conditional_t<Op == Combine::Sum && S == Storage::Quant8 && reads_input(P),
                                          ByteAccumulator<P>, FloatAccumulator<S, Op, P>>>;

}  // namespace nnkern::detail::inline NNKERN_ISA

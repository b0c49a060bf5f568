// The one-dimensional stencil of pooling: each output combines inputs that lie a fixed distance apart.
#pragma once

#include "nnkern/kernels/codec.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct Fold {
  Rows rows = {};  ///< at least a block long
  Index taps = 1;
  Index tap_stride = 0;
  const float* factors = nullptr;  ///< of sums: one for each column, or one block that repeats
  Index factor_step = 0;           ///< 1 or 0
};

using FoldKernel = void (*)(const Fold&, const Format&);

/// Calls `finish(to, value, column)` for each block, with the result of `first(from)` and then
/// `next(value, from)` over its taps. The commonest windows are unrolled.
template <Index ToSize, Index FromSize, class First, class Next, class Finish>
NNKERN_INLINE void fold_blocks(const Fold& fold, const First& first, const Next& next, const Finish& finish) {
  const auto run = [&](auto taps) NNKERN_LAMBDA {
    const Index stride = fold.tap_stride;
    Rows rows = fold.rows;
    for (; rows.count > 0; --rows.count, rows.to += rows.to_stride, rows.from += rows.from_stride) {
      cover(rows.length, block, [&](Index at) NNKERN_LAMBDA {
        const Byte* from = rows.from + at * FromSize;
        auto value = first(from);
        if constexpr (std::is_integral_v<decltype(taps)>) {
          for (Index tap = 1; tap < taps; ++tap) value = next(value, from + tap * stride);
        } else {
          unroll<decltype(taps)::value - 1>(
              [&](int tap) NNKERN_LAMBDA { value = next(value, from + (tap + 1) * stride); });
        }
        finish(rows.to + at * ToSize, value, at);
      });
    }
  };
  if (fold.taps == 2) return run(std::integral_constant<int, 2>{});
  if (fold.taps == 3) return run(std::integral_constant<int, 3>{});
  run(fold.taps);
}

enum class Combine : std::uint8_t { Max, Sum, Squares, RootOfSum };

/// Through floats. The format belongs to the output if this is the `Last` pass, and otherwise to the input.
template <Storage S, Combine Op, bool Last>
NNKERN_KERNEL void fold_floats(const Fold& fold, const Format& format) {
  constexpr Storage in = Last ? Storage::Float : S;
  constexpr Storage out = Last ? S : Storage::Float;
  const Reader<in> read(format);
  const Writer<out, Last ? Guard::Clamp : Guard::Range> write(format);
  const float* const factors = fold.factors;
  const Index step = fold.factor_step;
  const auto first = [&](const Byte* from) NNKERN_LAMBDA {
    return make_block([&](int i) NNKERN_LAMBDA {
      return Op == Combine::Squares ? times<S>(read(from, i), read(from, i)) : read(from, i);
    });
  };
  const auto next = [&](const Block& sofar, const Byte* from) NNKERN_LAMBDA {
    const Block x = first(from);
    return make_block(
        [&](int i) NNKERN_LAMBDA { return Op == Combine::Max ? maximum(sofar[i], x[i]) : sofar[i] + x[i]; });
  };
  const F32 ratio(factor(format.scale));
  fold_blocks<size_of(out), size_of(in)>(
      fold, first, next, [&](Byte* to, const Block& value, Index at) NNKERN_LAMBDA {
        write(to, make_block([&](int i) NNKERN_LAMBDA {
                if constexpr (Op == Combine::Max) return value[i];
                const F32 mean = value[i] * load<F32>(factors + at * step + i * lanes);
                return Op == Combine::RootOfSum ? scaled<S>(square_root(mean), ratio) : mean;
              }));
      });
}

/// The largest of stored integers. Between the passes, bytes are unsigned.
template <Storage S, bool Last>
NNKERN_KERNEL void fold_integers(const Fold& fold, const Format& format) {
  using V = std::conditional_t<S == Storage::Quant8, U8, I16>;
  using Values = std::array<V, size_of(S)>;
  const std::int32_t zero = S == Storage::Quant8 ? format.zero : format.zero - format.flip;
  const V flip = splat<V>(S == Storage::Quant8 ? format.flip : 0);
  const V lower = splat<V>(static_cast<std::int32_t>(format.lower) + zero);
  const V upper = splat<V>(static_cast<std::int32_t>(format.upper) + zero);
  const auto read = [&](const Byte* from) NNKERN_LAMBDA {
    Values values;
    unroll<size_of(S)>([&](std::size_t i) NNKERN_LAMBDA {
      values[i] = Last || S != Storage::Quant8 ? load<V>(from + i * vector_bytes) : load<V>(from) ^ flip;
    });
    return values;
  };
  const auto next = [&](Values sofar, const Byte* from) NNKERN_LAMBDA {
    const Values values = read(from);
    unroll<size_of(S)>([&](std::size_t i) NNKERN_LAMBDA { sofar[i] = larger(sofar[i], values[i]); });
    return sofar;
  };
  fold_blocks<size_of(S), size_of(S)>(
      fold, read, next, [&](Byte* to, const Values& values, Index) NNKERN_LAMBDA {
        unroll<size_of(S)>([&](std::size_t i) NNKERN_LAMBDA {
          store(to + i * vector_bytes, Last ? smaller(larger(values[i], lower), upper) ^ flip : values[i]);
        });
      });
}

/// Keeps the even elements of rows in scratch, in place. Rows have a vector of room after them.
template <Index Size>
NNKERN_KERNEL void keep_evens(Byte* rows, Index stride, Index count, Index kept) {
  for (; count > 0; --count, rows += stride) {
    for (Index at = 0; at < kept * Size; at += vector_bytes) {
      store(rows + at, evens<Size>(load<U8>(rows + 2 * at), load<U8>(rows + 2 * at + vector_bytes)));
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The stencils of pooling: each output combines inputs that lie fixed distances apart.
#pragma once

#include "nnkern/kernels/spatial/pool_accumulators.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Combines `get(0)` to `get(count - 1)`. `N` is 0, or the count.
template <class Accumulator, int N, class Get>
NNKERN_INLINE typename Accumulator::Value combine_taps(Index count, const Get& get) {
  if constexpr (N == 0) {
    auto value = get(0);
    Index tap = 1;
    if constexpr (Accumulator::selects) {
      for (; tap + 1 < count; tap += 2) value = Accumulator::combine(value, get(tap), get(tap + 1));
    }
    for (; tap < count; ++tap) value = Accumulator::combine(value, get(tap));
    return value;
  } else if constexpr (N == 2) {
    return Accumulator::combine(get(0), get(1));
  } else {
    return Accumulator::combine(get(0), get(1), get(2));
  }
}

template <class Accumulator>
inline constexpr bool is_masked = false;
template <class Accumulator, Index Inputs>
inline constexpr bool is_masked<MaskedAccumulator<Accumulator, Inputs>> = true;

/// A masked row is a single step.
template <class Accumulator>
NNKERN_INLINE Index covered_length(const Rows& rows) {
  return is_masked<Accumulator> ? Accumulator::unit : rows.length;
}

/// Pools each window by itself. Windows are `Flat`, or have rows. `N` is the number of taps each way, or 0
/// for any.
template <class Accumulator, bool Flat, int N>
NNKERN_KERNEL void pool_stencil(const PoolStencil& stencil, const StorageParams& input,
                                const StorageParams& output) {
  const Accumulator accumulator(stencil, input, output);
  const PoolStencil::Taps taps = stencil.taps;
  const PoolStencil::Taps tap_rows = stencil.tap_rows;
  const auto along = [&](const Byte* from) NNKERN_LAMBDA {
    return combine_taps<Accumulator, N>(
        taps.count, [&](Index tap) NNKERN_LAMBDA { return accumulator.read(from + tap * taps.stride); });
  };
  for (Rows rows = stencil.rows; rows.count > 0;
       --rows.count, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    cover(covered_length<Accumulator>(rows), Accumulator::unit, [&](Index at) NNKERN_LAMBDA {
      const Byte* const from = in_register(rows.from + at * Accumulator::from_size);
      if constexpr (Flat) {
        accumulator.write(rows.to + at * Accumulator::to_size, along(from), at);
      } else {
        prefetch_output<Accumulator::unit * Accumulator::to_size>(rows.to + at * Accumulator::to_size);
        const auto get = [&](Index tap) NNKERN_LAMBDA { return along(from + tap * tap_rows.stride); };
        accumulator.write(rows.to + at * Accumulator::to_size,
                          combine_taps<Accumulator, N>(tap_rows.count, get), at);
      }
    });
  }
}

/// The neighbouring outputs that `pool_sliding` computes in one step.
inline constexpr Index sliding_outputs = 4;

/// Neighbouring windows of three columns share what is found for each column. They have three rows, or in
/// a maximum two, of which one is then read twice.
template <class Accumulator, int Stride>
NNKERN_KERNEL void pool_sliding(const PoolStencil& stencil, const StorageParams& input,
                                const StorageParams& output) {
  const Accumulator accumulator(stencil, input, output);
  const Rows rows = stencil.rows;
  const Index step = stencil.taps.stride;
  const Index second = stencil.tap_rows.stride;
  const Index third = (stencil.tap_rows.count - 1) * second;
  cover(rows.count, sliding_outputs, [&](Index pixel) NNKERN_LAMBDA {
    const Byte* const first_from = in_register(rows.from + pixel * Stride * step);
    Byte* const first_to = in_register(rows.to + pixel * rows.to_stride);
    cover(covered_length<Accumulator>(rows), Accumulator::unit, [&](Index at) NNKERN_LAMBDA {
      const Byte* from = first_from + at * Accumulator::from_size;
      Byte* to = first_to + at * Accumulator::to_size;
      const auto column = [&]() NNKERN_LAMBDA {
        const auto value = Accumulator::combine(accumulator.read(from), accumulator.read(from + second),
                                                accumulator.read(from + third));
        from = in_register(from + step);
        return value;
      };
      auto left = column();
      auto middle = Stride == 1 ? column() : left;
      unroll<sliding_outputs>([&](int /*output*/) NNKERN_LAMBDA {
        if constexpr (Stride == 2) middle = column();
        const auto right = column();
        accumulator.write(to, Accumulator::combine(left, middle, right), at);
        to = in_register(to + rows.to_stride);
        left = Stride == 1 ? middle : right;
        middle = right;
      });
    });
  });
}

/// Pools windows of two by two, two apart, in a plane. Rows have at least half a unit of outputs, or if
/// they are masked, at most that.
template <class Accumulator>
NNKERN_KERNEL void pool_two_by_two(const PoolStencil& stencil, const StorageParams& input,
                                   const StorageParams& output) {
  using Value = typename Accumulator::Value;
  using V = typename Value::value_type;
  constexpr Index half = Accumulator::unit / 2;
  constexpr Index size = Accumulator::to_size;
  constexpr std::size_t n = std::tuple_size_v<Value>;
  constexpr Index element = Index{sizeof(Value)} / Accumulator::unit;
  const Accumulator accumulator(stencil, input, output);
  const Index down = stencil.tap_rows.stride;
  // The two halves of a step lie `gap` outputs apart.
  const auto step = [&](Byte* to, const Byte* from, Index gap) NNKERN_LAMBDA {
    const Byte* const next = from + 2 * gap * size;
    const Value both[] = {Accumulator::combine(accumulator.read(from), accumulator.read(from + down)),
                          Accumulator::combine(accumulator.read(next), accumulator.read(next + down))};
    Value lefts;
    Value rights;
    unroll<n>([&](std::size_t i) NNKERN_LAMBDA {
      const auto a = as_bytes(both[2 * i / n][2 * i % n]);
      const auto b = as_bytes(both[(2 * i + 1) / n][(2 * i + 1) % n]);
      lefts[i] = from_bytes<V>(unzip<element, 0>(a, b));
      rights[i] = from_bytes<V>(unzip<element, 1>(a, b));
    });
    Value windows = Accumulator::combine(lefts, rights);
    unroll<n>([&](std::size_t i)
                  NNKERN_LAMBDA { windows[i] = from_bytes<V>(after_unzip(as_bytes(windows[i]))); });
    accumulator.write(to, windows, 0);
  };
  for (Rows rows = stencil.rows; rows.count > 0;
       --rows.count, rows.to += rows.to_stride, rows.from += rows.from_stride) {
    if constexpr (is_masked<Accumulator>) {
      step(rows.to, rows.from, 0);
      continue;
    }
    if (rows.length >= Accumulator::unit) {
      cover(rows.length, Accumulator::unit, [&](Index at) NNKERN_LAMBDA {
        step(rows.to + at * size, in_register(rows.from + 2 * at * size), half);
      });
      continue;
    }
    Byte halves[2 * half * size];
    step(halves, rows.from, rows.length - half);
    std::memcpy(rows.to, halves, half * size);
    std::memcpy(rows.to + (rows.length - half) * size, halves + half * size, half * size);
  }
}

/// Chooses the kernel for a stencil. The commonest windows have unrolled ones.
template <class Accumulator, bool Flat>
void pool_with(const PoolStencil& stencil, const StorageParams& input, const StorageParams& output) {
  const Index taps = stencil.taps.count;
  const Index tap_rows = stencil.tap_rows.count;
  if constexpr (Accumulator::unrolls) {
    if (taps == 2 && (Flat || tap_rows == 2))
      return pool_stencil<Accumulator, Flat, 2>(stencil, input, output);
    if constexpr (Flat) {
      if (taps == 3) return pool_stencil<Accumulator, Flat, 3>(stencil, input, output);
    } else if (taps == 3 && (tap_rows == 3 || (tap_rows == 2 && Accumulator::selects)) &&
               stencil.rows.count >= sliding_outputs) {
      if (stencil.rows.from_stride == stencil.taps.stride)
        return pool_sliding<Accumulator, 1>(stencil, input, output);
      if (stencil.rows.from_stride == 2 * stencil.taps.stride)
        return pool_sliding<Accumulator, 2>(stencil, input, output);
    }
  }
  pool_stencil<Accumulator, Flat, 0>(stencil, input, output);
}

template <Storage S, Combine Op, Pass P>
constexpr PoolKernel pool_kernel() {
  return pool_with<AccumulatorFor<S, Op, P>, P != Pass::Only>;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

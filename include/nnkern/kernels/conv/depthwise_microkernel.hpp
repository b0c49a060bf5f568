// One output row of a depthwise convolution. A tile is a few neighbouring outputs, which share each input
// that is loaded. Padding is never written out: its rows and columns are skipped.
#pragma once

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/gemm/microkernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct SlidingRow {
  const Byte* const* rows = nullptr;  ///< of words; each points at its first column
  Index row_count = 0;
  Index pixel_stride = 0;
  Index width = 0;                ///< of those rows
  Index origin = 0;               ///< the column at which the first window starts
  const Byte* weights = nullptr;  ///< by row, column and channel
  Index weights_stride = 0;       ///< from one column to the next
  const Byte* bias = nullptr;
  Byte* sums = nullptr;
  Index sums_stride = 0;
  Index outputs = 0;   ///< at least a tile
  Index channels = 0;  ///< at least a step's
  Clamp clamp = {};
};

using SlidingKernel = void (*)(const SlidingRow&);

/// Padding may be up to half the window wide. With `Halves`, inputs and sums are stored as those.
template <class Policy, int Taps, int Stride, int Width, bool Halves>
NNKERN_KERNEL void sliding_tile(const SlidingRow& given) {
  using Sum = typename Policy::Sum;
  constexpr Index sum_bytes = sizeof(Sum);
  constexpr int span = (Width - 1) * Stride + Taps;
  // A column that cannot be padding may be loaded before the one on its left is multiplied.
  constexpr auto early = [](int column) {
    return loads_ahead && column > Taps / 2 && column < span - Taps / 2;
  };
  const auto words = [](const Byte* from) NNKERN_LAMBDA {
    return Policy::load_words(sizeof(typename Policy::Words) > sum_bytes ? in_register(from) : from);
  };
  const auto inputs = [&](const Byte* from) NNKERN_LAMBDA {
    if constexpr (Halves) return widened_halves(from, typename Policy::Words{});
    return words(from);
  };
  constexpr Index shrink = Halves ? 2 : 1;
  const SlidingRow job = given;
  cover(job.outputs, Width, [&](Index output) NNKERN_LAMBDA {
    const Index first = job.origin + output * Stride;
    const Index before = -first;
    const Index after = first + span - job.width;
    cover(job.channels, Policy::vectors * sum_bytes / 4, [&](Index channel) NNKERN_LAMBDA {
      Sum sums[Width][Policy::vectors];
      unroll<Policy::vectors>([&](int v) NNKERN_LAMBDA {
        const Sum bias = load<Sum>(job.bias + channel * 4 + v * sum_bytes);
        unroll<Width>([&](int p) NNKERN_LAMBDA { sums[p][v] = bias; });
      });
      const Byte* weights = job.weights + channel * Policy::word_bytes;
      const Index start = first * job.pixel_stride + channel * (Policy::word_bytes / shrink);
      for (const Byte* const* rows = job.rows; rows != job.rows + job.row_count; ++rows) {
        const Byte* const row = *rows;
        typename Policy::Words w[Taps];
        NNKERN_UNROLL
        for (int k = 0; k < Taps; ++k, weights += job.weights_stride) w[k] = words(weights);
        Index at = start;
        typename Policy::Words next;
        unroll<span>([&](auto constant) NNKERN_LAMBDA {
          constexpr int column = decltype(constant)::value;
          if ((column >= Taps / 2 || column >= before) && (span - column > Taps / 2 || span - column > after))
              [[likely]] {
            const auto input = early(column) ? next : inputs(row + at);
            if constexpr (early(column + 1))
              next = in_order(inputs(row + in_register(at + job.pixel_stride)));
            unroll<Taps>([&](auto tap) NNKERN_LAMBDA {
              constexpr int from = column - decltype(tap)::value;
              if constexpr (from >= 0 && from % Stride == 0 && from / Stride < Width) {
                Policy::step(sums[from / Stride], input, w[tap]);
                NNKERN_UNROLL
                for (Sum& sum : sums[from / Stride]) sum = in_order(sum);
              }
            });
          }
          at = in_register(at + job.pixel_stride);
        });
      }
      const Clamp clamp = given.clamp;  // read here, so that it takes no registers from the loop
      Byte* to = job.sums + output * job.sums_stride + channel * (4 / shrink);
      unroll<Width>([&](int p) NNKERN_LAMBDA {
        to = in_register(p > 0 ? to + job.sums_stride : to);
        unroll<Policy::vectors>([&](int v) NNKERN_LAMBDA {
          if constexpr (Halves) return store_halves(to + v * sum_bytes / 2, finished(sums[p][v], clamp));
          store(to + v * sum_bytes, finished(sums[p][v], clamp));
        });
      });
    });
  });
}

/// Two rows of quantised values to one of words. `below` is the distance from the first to the second.
template <Storage S>
NNKERN_KERNEL void pair_rows(const Rows& given, Index below, const StorageParams& format) {
  const Rows rows = joined(given, 4, size_of(S));
  const U8 flip = splat<U8>(format.flip);
  const I16 zero = splat<I16>(format.zero);
  const auto pair = [&](Byte* to, U8 upper, U8 lower) NNKERN_LAMBDA {
    if constexpr (S == Storage::Quant8) {
      const U8 a = before_zip<4>(upper ^ flip);
      const U8 b = before_zip<4>(lower ^ flip);
      const U8 halves[] = {zip<1, 0>(a, b), zip<1, 1>(a, b)};
      unroll<2>([&](int i) NNKERN_LAMBDA {
        store(to + 2 * i * vector_bytes, cast<I16>(zip<1, 0>(halves[i], U8{})) - zero);
        store(to + (2 * i + 1) * vector_bytes, cast<I16>(zip<1, 1>(halves[i], U8{})) - zero);
      });
    } else {
      store(to, zip<2, 0>(before_zip<8>(upper), before_zip<8>(lower)));
      store(to + vector_bytes, zip<2, 1>(before_zip<8>(upper), before_zip<8>(lower)));
    }
  };
  constexpr Index unit = vector_bytes / size_of(S);
  for (Index r = 0; r < rows.count; ++r) {
    const Byte* from = rows.from + r * rows.from_stride;
    Byte* to = rows.to + r * rows.to_stride;
    if (rows.length < unit) [[unlikely]] {
      // The words spill into the next pixel's, or into the room after the row.
      Byte padded[2][vector_bytes] = {};
      copy_bytes(padded[0], from, rows.length * size_of(S));
      copy_bytes(padded[1], from + below, rows.length * size_of(S));
      pair(to, load<U8>(padded[0]), load<U8>(padded[1]));
      continue;
    }
    cover(rows.length, unit, [&](Index at) NNKERN_LAMBDA {
      pair(to + at * 4, load<U8>(from + at * size_of(S)), load<U8>(from + below + at * size_of(S)));
    });
  }
}

/// Writes `copies - 1` more rows after one of `count` floats. In copy j, value i is value `i ^ j` of that
/// row.
NNKERN_KERNEL inline void swap_in_groups(Byte* row, Index count, Index copies, Index stride) {
  for (Byte* at = row; at < row + count * 4; at += vector_bytes) {
    const U8 x = load<U8>(at);
    store(at + stride, shuffle<4, swap_source<4, 1>>(x, x));
    if (copies == 2) continue;
    store(at + 2 * stride, shuffle<4, swap_source<4, 2>>(x, x));
    store(at + 3 * stride, shuffle<4, swap_source<4, 3>>(x, x));
  }
}

/// The kernels for one type.
struct SlidingKernels {
  const char* name = "";
  SlidingKernel tiles[2][2][sliding_widths.size()] = {};  ///< by taps (3, 5), stride and width
  Index channels = 0;                                     ///< of a step
  Index rows_per_word = 1;
  Index word_bytes = 0;
  bool direct = false;  ///< whether the tiles read and write the stored type
  void (*pair)(const Rows&, Index, const StorageParams&) = nullptr;
  decltype(&swap_in_groups) swap = nullptr;
};

/// `Groups` is for floats only.
template <Storage S, bool Wide, bool Groups>
inline constexpr SlidingKernels sliding_kernels = [] {
  using Narrow = std::conditional_t<in_steps(S), ShortChannels, FloatChannels>;
  using Policy = std::conditional_t<Wide, Widest<Narrow>, Narrow>;
  constexpr bool halves = S == Storage::Half && converts_halves && !Groups;
  SlidingKernels kernels{Policy::name,
                         {},
                         Policy::vectors * sizeof(typename Policy::Sum) / 4,
                         Policy::rows_per_word,
                         Policy::word_bytes,
                         halves || S == Storage::Float};
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((kernels.tiles[I % 2][I / 2 % 2][I / 4] =
          sliding_tile<Policy, 3 + I % 2 * 2, 1 + I / 2 % 2, sliding_widths[I / 4], halves>),
     ...);
  }
  (std::make_index_sequence<4 * sliding_widths.size()>{});
  if constexpr (Policy::rows_per_word == 2) kernels.pair = pair_rows<S>;
  if constexpr (Groups) kernels.swap = swap_in_groups;
  return kernels;
}();

}  // namespace nnkern::detail::inline NNKERN_ISA

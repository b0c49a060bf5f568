// One output row of a depthwise convolution. A tile is a few neighbouring outputs, which share each input
// that is loaded. Padding is never written out: its rows and columns are skipped.
//
// The tiles read *packed rows*, in which each channel of each pixel has its values from `kr` neighbouring
// rows of the image. Where kr is 1 and no conversion is needed, those are the image's own rows.
#pragma once

#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/gemm/output_stage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct SlidingRow {
  const Byte* const* rows = nullptr;  ///< the packed rows that the windows touch, each at its first column
  Index row_count = 0;
  Index pixel_stride = 0;
  Index width = 0;                ///< of those rows
  Index origin = 0;               ///< the column at which the first window starts
  const Byte* weights = nullptr;  ///< by packed row, column and channel
  Index weights_stride = 0;       ///< from one column to the next
  const Byte* bias = nullptr;
  Byte* output = nullptr;
  Index output_stride = 0;
  Index outputs = 0;   ///< at least a tile's pixels
  Index channels = 0;  ///< at least a tile's channels
  const float* scales = nullptr;
  OutputStage stage = {};
};

using SlidingKernel = void (*)(const SlidingRow&);

/// Padding may be up to half the window wide. Inputs are stored in half precision if the outputs are.
///
/// `Access` adapts a tile to fewer channels than it has. Floats take `HalfVectors`. Integers take
/// `MaskedVectors` for their stores alone: their rows and weights are the algorithm's own, and have room for
/// a whole load.
template <class Multiply, class Stage, class Access, int Taps, int Stride, int Width>
NNKERN_KERNEL void sliding_tile(const SlidingRow& given) {
  using Sum = typename Multiply::Sum;
  using Values = typename Multiply::Values;
  constexpr TileFormat format = Multiply::format;
  constexpr bool halves = std::is_same_v<Stage, StoreHalves>;
  constexpr bool masked = std::is_same_v<Access, MaskedVectors>;
  using Loads = std::conditional_t<masked, WholeVectors, Access>;
  constexpr int vectors = format.nr / format.sum_lanes();
  constexpr Index tile_channels = std::is_same_v<Access, HalfVectors> ? format.nr / 2 : format.nr;
  constexpr Index weight_bytes = format.kr * format.weight_bytes();  // of one channel
  constexpr Index input_bytes = halves ? 2 : format.kr * format.input_bytes();
  constexpr int span = (Width - 1) * Stride + Taps;
  // A column that cannot be padding may be loaded before the one on its left is multiplied.
  constexpr auto early = [](int column) {
    return tuning.loads_ahead && column > Taps / 2 && column < span - Taps / 2;
  };
  const auto values = [](const Byte* from) NNKERN_LAMBDA {
    return Multiply::template load_values<Loads>(sizeof(Values) > vector_bytes ? in_register(from) : from);
  };
  const auto inputs = [&](const Byte* from) NNKERN_LAMBDA {
    if constexpr (halves) return Values{Loads::load_f16(from)};
    if constexpr (!halves) return values(from);
  };
  const SlidingRow job = given;
  // x86 adds an offset to an address for nothing, whereas moving a pointer can take a multiply's turn.
  constexpr int reach = NNKERN_X86 ? 5 : 1;
  Index offsets[reach + 1] = {};
  unroll<reach>([&](int i) NNKERN_LAMBDA { offsets[i + 1] = in_register((i + 1) * job.pixel_stride); });
  const Kept<Access> kept = [&]() NNKERN_LAMBDA {
    if constexpr (masked) return kept_of<1>(job.channels);
    if constexpr (!masked) return Kept<Access>{};
  }();
  cover(job.outputs, Width, [&](Index output) NNKERN_LAMBDA {
    const Index first = job.origin + output * Stride;
    const Index before = -first;
    const Index after = first + span - job.width;
    cover(masked ? tile_channels : job.channels, tile_channels, [&](Index channel) NNKERN_LAMBDA {
      Sum sums[Width][vectors];
      unroll<vectors>([&](int v) NNKERN_LAMBDA {
        const Sum bias =
            Loads::template load<Sum>(job.bias + channel * format.sum_bytes() + v * vector_bytes);
        unroll<Width>([&](int p) NNKERN_LAMBDA { sums[p][v] = bias; });
      });
      const Byte* weights = job.weights + channel * weight_bytes;
      const Index start = first * job.pixel_stride + channel * input_bytes;
      for (const Byte* const* rows = job.rows; rows != job.rows + job.row_count; ++rows) {
        Values w[Taps];
        NNKERN_UNROLL
        for (int k = 0; k < Taps; ++k, weights += job.weights_stride) w[k] = values(weights);
        // One moving pointer. Compilers would rather keep an offset for each column, and spill those.
        const Byte* at = *rows + start;
        Values next;
        unroll<span>([&](auto constant) NNKERN_LAMBDA {
          constexpr int column = decltype(constant)::value;
          if ((column >= Taps / 2 || column >= before) && (span - column > Taps / 2 || span - column > after))
              [[likely]] {
            // Left free, g++ would load the input again for each tap.
            const auto input = early(column) ? next : in_order(inputs(at + offsets[column % reach]));
            if constexpr (early(column + 1)) next = in_order(inputs(in_register(at + job.pixel_stride)));
            unroll<Taps>([&](auto tap) NNKERN_LAMBDA {
              constexpr int from = column - decltype(tap)::value;
              if constexpr (from >= 0 && from % Stride == 0 && from / Stride < Width) {
                Multiply::add(sums[from / Stride], input, w[tap]);
                NNKERN_UNROLL
                for (Sum& sum : sums[from / Stride]) sum = in_order(sum);
              }
            });
          }
          if constexpr ((column + 1) % reach == 0) at = in_register(at + offsets[reach]);
        });
      }
      // The stage is read from `given` here, so that it takes no registers from the loop.
      Stage::store(sums, TileOutput<Access>{.data = job.output + output * job.output_stride,
                                            .stride = job.output_stride,
                                            .channel = channel,
                                            .scales = given.scales,
                                            .stage = given.stage,
                                            .kept = kept});
    });
  });
}

/// Reorders units of `Size` bytes so that zipping them `16 / Size` ways, lane128 by lane128, leaves them in
/// order.
template <Index Size>
NNKERN_INLINE U8 before_zip(U8 x) {
  return shuffle<Size, transposed_source<16 / Size, lanes128>>(x, x);
}

/// Makes a packed row of two rows of quantised values. `below` is the distance from the first to the second.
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
      // The pairs spill into the next pixel's, or into the room after the row.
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
  TileFormat format = {};     ///< `nr` is the fewest channels that the tiles take
  bool reads_stored = false;  ///< whether the image's own rows serve as packed ones, and outputs need no pass
  bool swaps_channels = false;  ///< whether they serve groups of 2 or 4 channels too
  SlidingKernel tiles[2][2][tuning.sliding_widths.size()] = {};      ///< by taps (3, 5), stride and width
  void (*pair)(const Rows&, Index, const StorageParams&) = nullptr;  ///< where `kr` is 2
  decltype(pair) pair_weights = nullptr;                             ///< the same for int16
  decltype(&swap_in_groups) swap = nullptr;
};

template <class Multiply, class Stage, class Access>
constexpr SlidingKernels sliding_kernels_of() {
  SlidingKernels kernels{.name = Multiply::name, .format = Multiply::format};
  if (!std::is_same_v<Access, WholeVectors>) kernels.format.nr /= 2;
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    ((kernels.tiles[I % 2][I / 2 % 2][I / 4] =
          sliding_tile<Multiply, Stage, Access, 3 + I % 2 * 2, 1 + I / 2 % 2, tuning.sliding_widths[I / 4]>),
     ...);
  }
  (std::make_index_sequence<4 * tuning.sliding_widths.size()>{});
  return kernels;
}

/// `Groups` is for floats only.
template <Storage S, class Access, bool Groups>
inline constexpr SlidingKernels sliding_kernels = [] {
  constexpr bool halves = S == Storage::Half && tuning.converts_halves && !Groups;
  using Multiply = std::conditional_t<in_steps(S), ShortRows, FloatRows>;
  using Stage =
      std::conditional_t<in_steps(S), StoreBytesOrSums, std::conditional_t<halves, StoreHalves, StoreFloats>>;
  SlidingKernels kernels = sliding_kernels_of<Multiply, Stage, Access>();
  kernels.reads_stored = halves || S == Storage::Float;
  kernels.swaps_channels = Groups;
  if constexpr (Multiply::format.kr == 2)
    kernels.pair = pair_rows<S>, kernels.pair_weights = pair_rows<Storage::Quant16>;
  if constexpr (Groups) kernels.swap = swap_in_groups;
  return kernels;
}();

#if NNKERN_NEON == 64
/// Those that sum in half precision. A window has at most 35 taps, so they need no subtotals.
template <int Vectors>
inline constexpr SlidingKernels half_sliding_kernels = [] {
  SlidingKernels kernels = sliding_kernels_of<HalfRows<Vectors>, StoreHalfSums, WholeVectors>();
  kernels.reads_stored = true;
  return kernels;
}();
#endif

}  // namespace nnkern::detail::inline NNKERN_ISA

// The families of dot tiles: one kernel for each height, for whole and half panels, and for each pipeline.
#pragma once

#include "nnkern/kernels/gemm/microkernel.hpp"
#include "nnkern/simd/byte_tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `Tiles::row_sums`, by tiles of one vector.
template <class Dot>
void row_sums_by_tiles(const TileJob& job) {
  constexpr int height = std::min(Dot::format.mr, tuning.low_mr);
  TileJob part = job;
  part.rows = job.rows - job.rows % height;
  dot_tile<Dot, PlainWeights<Dot>, StoreSums, height, 1>(part);
  part.pixels += part.rows;
  part.output += part.rows * job.output_stride;
  part.rows = job.rows % height;
  dot_tile<Dot, PlainWeights<Dot>, StoreSums, 1, 1>(part);
}

/// The name of a dot's tiles for one pipeline, as an algorithm runs them.
template <class Dot, Pipeline Core, ConvAlgorithm Algorithm, bool Large = false>
inline constexpr auto tiles_name = [] {
  std::array<char, 40> name{};
  auto end = name.begin();
  const auto add = [&](std::string_view part) { end = std::ranges::copy(part, end).out; };
  if (Algorithm != ConvAlgorithm::Direct)
    add(Large                                  ? "winograd 4x4 by "
        : Algorithm == ConvAlgorithm::Winograd ? "winograd by "
                                               : "merged pixels by ");
  add(Dot::name);
  if (Core != Pipeline::OutOfOrder) add(Core == Pipeline::A53 ? ", A53" : ", A55");
  return name;
}();

/// The pipeline whose loads a tile takes. Those of few multiplies that seldom run are not worth a second
/// form.
constexpr Pipeline loads_for(Pipeline core, const TileFormat& format, int height, bool half) {
  return 2 * height < format.mr && (half || height > 1 || format.adds_rows_in_pairs) ? Pipeline::OutOfOrder
                                                                                     : core;
}

/// The family of these three parts. Decoding costs more than it saves once several pixels share each weight,
/// so any decoder but the plain one gets tiles of one pixel alone.
template <class Dot, class Decoder, class Stage, bool Subtotals = false, Pipeline Core = Pipeline::OutOfOrder>
inline constexpr Tiles dot_tiles = [] {
  constexpr TileFormat format = Dot::format;
  constexpr bool plain = std::is_same_v<Decoder, PlainWeights<Dot>>;
  constexpr bool shallow = !format.sums_integers() && !Subtotals;
  constexpr int height = !plain ? 1 : shallow ? std::min(format.mr, tuning.low_mr) : format.mr;
  constexpr int vectors = nr / format.sum_lanes();
  Tiles tiles{.name = tiles_name<Dot, Core, ConvAlgorithm::Direct>.data(),
              .names = {tiles_name<Dot, Core, ConvAlgorithm::Winograd>.data(),
                        tiles_name<Dot, Core, ConvAlgorithm::Winograd, format.sums_integers()>.data(),
                        tiles_name<Dot, Core, ConvAlgorithm::MergedPixels>.data()},
              .format = format,
              .requantizes = Stage::requantizes};
  tiles.format.weights = Decoder::scalar;
  tiles.format.mr = height;
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.whole = {
        dot_tile<Dot, Decoder, Stage, H + 1, vectors, Subtotals, loads_for(Core, format, H + 1, false)>...};
  }
  (std::make_integer_sequence<int, height>{});
  [&]<int... H>(std::integer_sequence<int, H...>) {
    tiles.half = {dot_tile<Dot, Decoder, Stage, H + 1, vectors / 2, Subtotals,
                           loads_for(Core, format, H + 1, true)>...};
  }
  (std::make_integer_sequence<int, Tiles{.format = {.mr = height}}.half_mr()>{});
  tiles.lone = dot_tile<Dot, Decoder, Stage, 1, vectors * lone_panels, Subtotals>;
#if NNKERN_NEON == 64
  // Split loads are slow enough for one panel's sums to hide the multiply's latency.
  if constexpr (loads_for(Core, format, 1, false) != Pipeline::OutOfOrder) tiles.lone = tiles.whole[0];
  if constexpr (format.takes_bytes()) tiles.row_sums = byte_row_sums<>;
  if constexpr (plain && !Subtotals && Core == Pipeline::OutOfOrder && requires { Dot::split_for; }) {
    unroll<Dot::split_for.size()>([&](auto i) {
      constexpr Pipeline core = Dot::split_for[decltype(i)::value];
      tiles.split[core == Pipeline::A53 ? 0 : 1] = &dot_tiles<Dot, Decoder, Stage, false, core>;
    });
  }
#else
  if constexpr (format.takes_bytes()) tiles.row_sums = row_sums_by_tiles<Dot>;
#endif
  if constexpr (!format.sums_integers()) {
    if constexpr (plain && tuning.broad_mr > 0)
      tiles.broad = dot_tile<Dot, Decoder, Stage, tuning.broad_mr, vectors * 3 / 2, Subtotals>;
    if constexpr (plain && vectors == 2)
      tiles.twin = dot_tile<Dot, Decoder, Stage, 2, 2 * vectors, Subtotals>;
    if constexpr (!Subtotals) tiles.with_subtotals = &dot_tiles<Dot, Decoder, Stage, true, Core>;
  }
  return tiles;
}();

}  // namespace nnkern::detail::inline NNKERN_ISA

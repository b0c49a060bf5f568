// The sizes that suit the weighted sums on each instruction set, one row for each.
#pragma once

#include <array>

#include "nnkern/core/kernel_request.hpp"
#include "nnkern/simd/vector.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct Tuning {
  /// A dot tile keeps `tile_vectors` vectors of sums for each of `mr` pixels. With a row of weights and the
  /// inputs, that fills the registers.
  int mr = 4;
  int tile_vectors = 2;
  /// The most pixels of a tile that gains nothing from being taller: one of half a panel, which is bound by
  /// its loads, or one of floats that are too shallow for subtotals, whose weights are in the first-level
  /// cache.
  int low_mr = 8;
  /// Whether dot tiles of half a panel have that many pixels even if whole ones have fewer. With a single
  /// vector for each pixel, that is a tenth faster.
  bool tall_halves = NNKERN_X86 == 3;
  /// The pixels of a float tile that is a panel and a half wide, or 0 for none. It serves where half a panel
  /// by itself would have too few sums to keep the multipliers busy.
  int broad_mr = 0;
  /// The inputs that a float tile takes in one turn of its loop, where it keeps subtotals. A subtotal then
  /// has so few turns that the CPU foresees its end. On Zen 3 that saves 2 to 8%, more than the subtotals
  /// cost.
  int subtotal_unroll = 1;
  /// How far ahead tiles ask for their weights, since x86's own prefetchers stop at each page. That saves
  /// about 5% where the weights outgrow the second-level cache. A whole page ahead would share a cache set
  /// with the weights in use. An Arm core that runs in order stops at every miss, and takes 100 to 200 cycles
  /// for this many bytes.
  Index prefetch_bytes = 0;
  /// The neighbouring outputs that a sliding depthwise tile may have, widest first.
  std::array<int, NNKERN_NEON == 64 ? 5
                  : NNKERN_X86 == 3 ? 4
                                    : 3>
      sliding_widths =
#if NNKERN_X86 == 3
          {8, 7, 6, 5};
#else
          {8, 7, 5};
#endif
  /// Whether a sliding tile has the registers to load an input early, as cores that run in order need.
  bool loads_ahead = false;
  /// Whether a sliding tile may as well convert half-precision values each time that it reads one. On Arm the
  /// conversion would take the multipliers' turns.
  bool converts_halves = false;
  /// Whether the output stage gains from sums that are shifted; see `OutputStage::offsets`.
  bool shifts_sums = false;
  /// Whether a large cache usually lies beyond the second level. On Arm boards, memory does.
  bool has_third_level = !NNKERN_NEON;
  /// The transformed inputs of one of Winograd's tasks, which stay in the second-level cache.
  Index winograd_task_bytes = Index{128} * 1024;
};

// Each row's comment counts the vector registers of a dot tile: sums + weights + inputs, of those there are.
// clang-format off
inline constexpr Tuning tuning =
#if NNKERN_X86 && NNKERN_VECTOR_BYTES == 64  // 20 + 2 + 1 of 32; more pixels would spill their pointers
    {.mr = 10, .prefetch_bytes = 3072, .converts_halves = true};
#elif NNKERN_X86 == 3 && defined(__FMA__) && defined(__F16C__)  // 12 + 2 + 2 of 16
    {.mr = 6, .broad_mr = 4, .subtotal_unroll = 4, .prefetch_bytes = 3072, .converts_halves = true};
#elif NNKERN_X86 == 3 && defined(__FMA__)
    {.mr = 6, .broad_mr = 4, .subtotal_unroll = 4, .prefetch_bytes = 3072};
#elif NNKERN_X86 == 3
    {.mr = 6, .prefetch_bytes = 3072};
#elif NNKERN_X86  // 10 + 2 + 2 of 16, and room for the products
    {.mr = 5};
#elif NNKERN_NEON == 64  // 20 + 4 + 5 of 32
    {.mr = 5, .tile_vectors = 4, .prefetch_bytes = 512, .sliding_widths = {8, 7, 6, 5, 3}, .loads_ahead = true,
     .shifts_sums = true};
#elif NNKERN_NEON  // 8 + 4 + 2 of 16
    {.mr = 4, .sliding_widths = {5, 4, 3}};
#else
    {};
#endif
// clang-format on

/// What differs between the CPUs of one instruction set. cpu.hpp finds it out.
struct Cpu {
  ByteMultiply multiply = ByteMultiply::Widened;  ///< the best that it has
  bool has_half_arithmetic = false;
  Pipeline pipeline = Pipeline::OutOfOrder;  ///< `Own` if its cores differ in that
  Index l1_bytes = Index{32} * 1024;         ///< of the first-level data cache
  Index l2_bytes = Index{256} * 1024;        ///< one core's share of the second level
};

inline constexpr int mr = tuning.mr;
inline constexpr int tile_vectors = tuning.tile_vectors;

/// The output channels in a panel of the dot tiles.
inline constexpr Index nr = tile_vectors * lanes;

/// A lone pixel has too few sums to hide the multiply's latency, so it takes this many panels at once.
inline constexpr int lone_panels = 8 / tile_vectors;

/// The channels in a panel of the general depthwise tiles. More would be wasted on narrow images.
inline constexpr Index channel_nr = lanes < 16 ? 2 * lanes : lanes;
inline constexpr int channel_vectors = channel_nr / lanes;

}  // namespace nnkern::detail::inline NNKERN_ISA

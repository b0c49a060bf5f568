// What an element-wise kernel is given, and the loop that it is written with. It sees only whole, contiguous
// blocks of elements; driver.hpp makes every tensor look like that.
#pragma once

#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail {

/// The output and up to four inputs.
inline constexpr std::size_t map_operands = 5;

/// Rows of blocks. Distances are in bytes.
struct MapRun {
  Byte* to;
  const Byte* from[map_operands - 1];
  Index step[map_operands - 1];  ///< from one block to the next; 0 repeats a block
  Index blocks;                  ///< in a row
  Index rows = 1;
  Index to_stride = 0;  ///< from one row to the next
  Index stride[map_operands - 1] = {};
};

}  // namespace nnkern::detail

namespace nnkern::detail::inline NNKERN_ISA {

/// Each kernel has a struct of `Constants`, which are worked out when it is bound.
template <class Constants>
using MapKernel = void (*)(const MapRun&, const Constants&);

/// Calls `f(address of the output's block, and of each input's)`. An output has `Size` bytes.
template <int Inputs, Index Size, class F>
NNKERN_INLINE void for_each_block(const MapRun& run, const F& f) {
  constexpr Index to_step = block * Size;
  const Index row_bytes = run.blocks * to_step;
  const Index to_gap = run.to_stride - row_bytes;
  const Byte* from[Inputs];
  Index step[Inputs];
  Index gap[Inputs];  // from the end of a row to the start of the next
  unroll<Inputs>([&](int k) NNKERN_LAMBDA {
    from[k] = run.from[k];
    step[k] = run.step[k];
    gap[k] = run.stride[k] - run.blocks * step[k];
  });
  Byte* to = run.to;
  for (Index rows = run.rows; rows > 0; --rows, to += to_gap) {
    for (Byte* const end = to + row_bytes; to != end; to += to_step) {
      prefetch_output<to_step>(to);
      f(to, from);
      unroll<Inputs>([&](int k) NNKERN_LAMBDA { from[k] += step[k]; });
    }
    unroll<Inputs>([&](int k) NNKERN_LAMBDA { from[k] += gap[k]; });
  }
}

/// Stores `f(vector number, address of each input's block...)` through `write`.
template <int Inputs, class W, class F>
NNKERN_INLINE void map_blocks(const MapRun& run, const W& write, const F& f) {
  for_each_block<Inputs, W::size>(run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    write(to, make_block([&](int i) NNKERN_LAMBDA { return f(i, from); }));
  });
}

/// Stores `f(block of bytes)`, for one input.
template <class F>
NNKERN_INLINE void map_bytes(const MapRun& run, const F& f) {
  for_each_block<1, 1>(
      run, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA { store(to, f(load<U8>(from[0]))); });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// A *chain* is some consecutive steps that run together, a *band* of rows at a time: each step computes just
// the rows that the next ones need, so what passes between them stays in the cache. A value that never leaves
// the chain has room for only so many rows, in a *line buffer*.
//
// Windows overlap, so a band needs some rows that the band before it has made. Those are *carried*: moved to
// the top of their buffer. Each thread has buffers of its own and takes neighbouring bands, without waiting
// for any other. Only where it starts does it compute again what another has.
//
//   band    step 0 makes    step 1, a 3x3 window, reads    and makes
//    0      rows 0 to 4     rows 0 to 4                    rows 0 to 3
//    1      rows 5 to 8     rows 3 to 8, two carried       rows 4 to 7
//    1      rows 3 to 8     the same, on a new thread      rows 4 to 7
//
// This file has the outcome. chain_choice.hpp finds the chains, chain_rows.hpp works out their rows,
// chain_binding.hpp binds them, and chain_run.hpp runs them.
#pragma once

#include <vector>

#include "nnkern/ops/bound_region.hpp"

namespace nnkern::detail::graph {

/// The rows from `begin` to just before `end`.
struct RowRange {
  Index count() const { return end - begin; }

  Index begin = 0;
  Index end = 0;
};

/// How a step goes through the rows of one operand.
struct RowAccess {
  static constexpr std::size_t outside = SIZE_MAX;

  /// The rows that these rows of the step's output read.
  RowRange read_by(const RowRange& outputs) const {
    return {std::clamp<Index>(outputs.begin * source.stride - source.before, 0, height),
            std::min((outputs.end - 1) * source.stride - source.before + source.span, height)};
  }

  AxisSource source = {};
  Index height = 0;  ///< 0 if every band reads all of it, or it is absent
  Index row_bytes = 0;
  Index image_bytes = 0;         ///< from one image of the batch to the next
  bool by_rows = false;          ///< whether a line buffer could hold it
  std::size_t buffer = outside;  ///< which of its chain's line buffers does
};

struct StepRows {
  int axis = 0;    ///< along which the output's rows are counted
  Index unit = 1;  ///< bands start at multiples of this
  RowAccess y = {};
  std::vector<RowAccess> x = {};
};

struct LineBuffer {
  std::size_t whole = 0;  ///< the plan's buffer that it stands for
  Index height = 0;       ///< of that one
  Index row_bytes = 0;
  Index offset = 0;  ///< among a thread's line buffers
};

/// What a thread does for one band of an image.
struct Band {
  std::vector<RowRange> made = {};        ///< by each step; it may make none
  std::vector<RowRange> held = {};        ///< by each line buffer, once the steps have run
  std::vector<std::size_t> regions = {};  ///< which of `Chain::regions` serves each step
};

struct Chain {
  /// Whether so many threads share the bands evenly enough. If not, the steps run whole, one after the other.
  bool suits(int threads) const {
    const Index tasks = images * bands;
    return 3 * ((tasks + threads - 1) / threads) * threads <= 4 * tasks;
  }

  std::size_t first = 0;  ///< among the program's steps
  std::vector<StepRows> steps = {};
  std::vector<LineBuffer> buffers = {};
  Index images = 1;
  Index bands = 0;                  ///< of each image
  std::vector<Band> starting = {};  ///< each band, for a thread that has no rows to carry
  std::vector<Band> carrying = {};  ///< and for one that has just done the band before
  std::vector<BoundRegion> regions = {};
  Index buffer_bytes = 0;   ///< of one thread's line buffers
  std::size_t buffer = 0;   ///< the part of the arena that holds the first thread's
  Index scratch_bytes = 0;  ///< for one thread's kernels
  Index whole_bytes = 0;    ///< of the values within the chain, if its steps run whole
};

}  // namespace nnkern::detail::graph

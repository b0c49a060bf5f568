// Cuts a tensor into lines, the elements that differ only along some axes, and shares them among threads.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/base/loop_nest.hpp"
#include "nnkern/kernels/base/parallel.hpp"
#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Float sums run for this many blocks and then go into doubles. That bounds their error, and keeps those
/// of 8-bit steps and their squares exact, so that the order of summing cannot change a bit.
inline constexpr Index piece_blocks = 64;
inline constexpr Index most_batch = 8;

struct Lines {
  using Axis = LoopNest<2>::Axis;

  /// Bit d of `axes` says that lines run along axis d of x, which is not empty. `y_strides` has an entry for
  /// each axis of x, in bytes. Unless `ordered`, a line's elements may come in any order. `across`
  /// keeps each line in one lane, whatever that costs.
  Lines(const AnyConstView& input, unsigned axes, const Strides& y_strides, bool ordered = true,
        bool across = false)
      : size(element_size(input.type())) {
    for (int axis = input.rank() - 1; axis >= 0; --axis) {
      (((axes >> axis) & 1U) != 0 ? runs : outer)
          .wrap(input.shape()[axis], {byte_stride(input, axis), y_strides[axis]});
    }
    outer.simplify();
    ordered ? runs.join() : runs.simplify();
    length = runs.count();
    run = runs.take(0);
    int beside = outer.find(0, size);
    constexpr Index few = short_block / 4;  // fewer lines than this would leave most of a block idle
    if (outer.axis(beside).extent < few) {
      for (int at = 0; at < outer.rank(); ++at) {
        if (outer.axis(at).extent > outer.axis(beside).extent) beside = at;
      }
    }
    const Index width = outer.axis(beside).extent;
    along = run.stride[0] == size ? run.extent >= std::min(2 * short_block, 2 * width)
                                  : width < std::min(few, run.extent);
    along = along && !across;
    lines = outer.take(along ? 0 : beside);
    groups = along ? lines.extent : ceil_div(lines.extent, block);
    // Elements of 8 bytes take twice the room where they are staged, and also before that.
    piece_length = (size > 4 ? piece_blocks / 2 - 1 : piece_blocks) * (along ? block : 1);
    run_pieces = ceil_div(run.extent, piece_length);
    pieces = runs.count() * run_pieces;
    if (along && pieces == 1 && run.stride[0] == size && length >= block)
      batch = std::min(piece_length / round_up(length, block), most_batch);
  }

  /// For an output of x's shape.
  Lines(const AnyConstView& input, unsigned axes, const AnyView& output)
      : Lines(input, axes, byte_strides(output, 0, input.rank())) {}

  /// Those of `view`, spread over `rank` axes with zeros for the `missing` ones.
  static Strides byte_strides(const AnyConstView& view, unsigned missing, int rank) {
    Strides strides;
    for (int axis = 0, own = 0; axis < rank; ++axis) {
      const bool is_missing = ((missing >> axis) & 1U) != 0;
      strides.push_back(is_missing ? 0 : byte_stride(view, own));
      if (!is_missing || view.rank() == rank) ++own;
    }
    return strides;
  }

  const Byte* x = nullptr;  ///< set for each run
  Byte* y = nullptr;
  Index size;         ///< of an element of x
  LoopNest<2> outer;  ///< operand 0 is x
  Axis lines{};       ///< the axis along which lines are taken
  LoopNest<2> runs;
  Axis run{};  ///< the innermost axis of a line
  Index length = 0;
  bool along = false;
  Index groups = 0;  ///< of lines that are worked on together, on the axis `lines`
  Index piece_length = 0;
  Index run_pieces = 0;
  Index pieces = 0;
  Index batch = 1;             ///< groups that need no staging and together fit into a piece
  Index merged_positions = 1;  ///< see bands.hpp
};

/// The constants of a kernel on lines. Each uses those that it needs.
struct LineArguments {
  StorageParams y = {};
  StorageParams x = {};
  double scale = 1;              ///< multiplies a line's sum or extreme, or the exponents of a softmax
  double root_scale = 1;         ///< multiplies the root of a sum of squares
  double epsilon = 0;            ///< of a norm, in squared steps of x
  const float* gamma = nullptr;  ///< of a layer norm, like `beta`; null for neither
  const float* beta = nullptr;
  bool last = false;  ///< whether `arg_max` and `arg_min` pick the last of equals
};

/// Works on the groups from `begin` to `end`.
using LineKernel = void (*)(const Lines&, Index begin, Index end, const LineArguments&);

/// A kernel with the lines that it works on.
class BoundLines {
 public:
  /// `cost` is the kernel's cycles for a short block.
  BoundLines(const Lines& lines, LineKernel kernel, const LineArguments& constants, Index cost)
      : arguments(constants),
        kernel_(kernel),
        groups_(lines.outer.count() * lines.groups),
        work_(size_product({lines.outer.count(), blocks_of(lines), block / short_block * cost})),
        lines_(lines) {}

  void run(const Frame& frame) const { run(frame.y, frame.x[0], arguments, frame.threads); }

  void run(Byte* y, const Byte* x, const LineArguments& constants, const Threads& threads) const {
    Lines lines = lines_;
    lines.x = x;
    lines.y = y;
    run_ranges(threads, workers_for(threads.count, work_), groups_,
               [&](Index begin, Index end, int /*worker*/) { kernel_(lines, begin, end, constants); });
  }

  LineArguments arguments;
  const char* algorithm = nullptr;  ///< for `Bound::kernel`

 private:
  /// The blocks in all lines of one position of `outer`, roughly.
  static Index blocks_of(const Lines& lines) {
    const Index count = lines.lines.extent;
    return lines.along ? count * (lines.length / block + 2) : ceil_div(count, block) * lines.length;
  }

  LineKernel kernel_;
  Index groups_;
  Index work_;
  Lines lines_;
};

/// The arguments that every kernel needs, and `epsilon` in its units.
inline LineArguments line_arguments(const Call& call, double epsilon = 0) {
  LineArguments arguments{.y = StorageParams(call.y), .x = StorageParams(call.x[0])};
  arguments.epsilon = epsilon / (arguments.x.scale * arguments.x.scale);
  return arguments;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

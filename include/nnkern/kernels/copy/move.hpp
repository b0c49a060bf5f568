// The copies of the movement operators. Their rows may be short, so one kernel is chosen for the whole copy,
// and runs three loops by itself. Operators that only stage their data need no more than strided_copy.hpp.
#pragma once

#include <optional>

#include "nnkern/kernels/copy/bound_copy.hpp"
#include "nnkern/kernels/copy/move_microkernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Does what `StridedCopy` does.
class Move {
 public:
  Move(LoopNest<2> nest, Index size) {
    nest.simplify();
    bytes_ = nest.count() * size;
    bool fills = true;
    for (int at = 0; at < nest.rank(); ++at) fills = fills && nest.axis(at).stride[1] == 0;
    const auto inner = nest.axis(0);
    const bool is_run = inner.stride[0] == size && (fills || inner.stride[1] == size);
    const Index run = is_run ? inner.extent * size : size;
    LoopNest<2> rest = nest;
    if (is_run) rest.take(0);
    // A short run is one wider element, which lets the axes around it be interleaved or transposed.
    const bool is_element = !fills && (run == 1 || run == 2 || run == 4 || run == 8);
    if (is_element && (try_interleaving(rest, run, 0) || try_interleaving(rest, run, 1))) return;
    if (run >= 8192 || (is_element && rest.axis(0).stride[0] == run)) {
      general_.emplace(nest, size);
    } else {
      use(fills ? move_runs<true> : move_runs<false>, {run / size, {size, fills ? 0 : size}}, size, rest);
    }
  }

  /// With a kernel of the caller's choice for the `columns`, which are no part of `rest`.
  Move(BoxKernel kernel, const LoopNest<2>::Axis& columns, Index size, const LoopNest<2>& rest)
      : bytes_(rest.count() * columns.extent * size) {
    use(kernel, columns, size, rest);
  }

  void run(Byte* to, const Byte* from, const Threads& threads) const {
    if (general_) return general_->run(to, from, threads);
    const int workers = threads.count > 1 ? workers_for(threads.count, bytes_ / 12) : 1;
    if (workers > 1) return share(to, from, workers, threads);
    for (Index index = 0, boxes = outer_.count(); index < boxes; ++index) {
      const auto at = outer_.offsets(index);
      kernel_(to + at[0], from + at[1], box_);
    }
  }

 private:
  /// The innermost loops of `rest` become the rows and grids of the box.
  void use(BoxKernel kernel, const LoopNest<2>::Axis& columns, Index size, const LoopNest<2>& rest) {
    kernel_ = kernel;
    outer_ = rest;
    outer_.join();
    box_.columns = columns;
    box_.rows = outer_.take(0);
    box_.grids = outer_.take(0);
    box_.size = size;
  }

  /// Succeeds if operand `packed` has pixels of a few values, and the other has those in planes.
  bool try_interleaving(LoopNest<2> nest, Index size, std::size_t packed) {
    const auto values = nest.take(nest.find(packed, size));
    const auto pixels = nest.take(nest.find(1 - packed, size));
    if (pixels.stride[packed] != values.extent * size || pixels.extent * size < 8) return false;
    const BoxKernel kernel = packed == 1 ? interleaving_kernel<Interleaving::ToPlanes>(size, values.extent)
                                         : interleaving_kernel<Interleaving::ToPixels>(size, values.extent);
    if (kernel == nullptr) return false;
    use(kernel, pixels, size, nest);
    box_.plane_stride = values.stride[1 - packed];
    return true;
  }

  /// Threads share the outer loops and the longest of the box, which stays long enough for its kernel.
  void share(Byte* to, const Byte* from, int workers, const Threads& threads) const {
    auto MoveBox::*cut =
        box_.grids.extent >= std::min<Index>(box_.rows.extent, 32) ? &MoveBox::grids : &MoveBox::rows;
    if ((box_.*cut).extent < 32 && box_.columns.extent >= 4096) cut = &MoveBox::columns;
    const LoopNest<2>::Axis whole = box_.*cut;
    const Index most = cut == &MoveBox::columns ? whole.extent / 256 : whole.extent;
    const Index parts = std::min(most, ceil_div(Index{8} * workers, outer_.count()));
    run_ranges(threads, workers, outer_.count() * parts, [&](Index begin, Index end, int /*worker*/) {
      MoveBox own = box_;
      for (Index index = begin; index < end; ++index) {
        Index first = 0;
        if (parts > 1) {
          first = index % parts * whole.extent / parts;
          (own.*cut).extent = (index % parts + 1) * whole.extent / parts - first;
        }
        const auto at = outer_.offsets(parts > 1 ? index / parts : index);
        kernel_(to + at[0] + first * whole.stride[0], from + at[1] + first * whole.stride[1], own);
      }
    });
  }

  BoxKernel kernel_ = nullptr;
  Index bytes_ = 0;
  MoveBox box_ = {};
  LoopNest<2> outer_;
  std::optional<StridedCopy> general_;  ///< for long runs and transposes, in place of the above
};

}  // namespace nnkern::detail::inline NNKERN_ISA

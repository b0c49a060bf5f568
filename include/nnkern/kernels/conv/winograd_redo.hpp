// The outputs of a task that Winograd's method cannot be trusted with, and the direct way to compute them
// again.
#pragma once

#include "nnkern/kernels/conv/direct_worker.hpp"
#include "nnkern/kernels/conv/winograd_plan.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class RedoList {
 public:
  RedoList(const WinogradScheme& scheme, const ConvJob& job, const WinogradPlan& plan, Byte* scratch)
      : scheme_(scheme),
        job_(job),
        squares_(plan.squares),
        table_(plan.redo.in(scratch)),
        scratch_(plan.direct.in(scratch)) {}

  /// Most lists stay empty, so the table is not touched before the first entry.
  bool empty() const { return empty_; }
  void clear() { empty_ = true; }

  /// `square` counts within the task.
  void add(Index square, Index group, Redo redo) {
    const Index groups = job_.filter->groups;
    if (std::exchange(empty_, false)) std::fill_n(table_, squares_ * groups, Redo::Nothing);
    table_[square * groups + group] = redo;
  }

  /// Overwrites the listed outputs of a strip, in these channels. The list is not empty.
  void compute(const Strip& strip, Interval channels) const {
    const PackedWeights& filter = *job_.filter;
    const Index outputs = scheme_.outputs;
    const ConvJob phase = phase_of(job_, strip.row_phase, strip.column_phase);
    const DirectPlan direct_plan = WinogradPlan::direct_plan(scheme_, phase);
    DirectWorker direct(phase, direct_plan, scratch_);
    const auto unpadded = [](const Window& window, Interval all, Index size) {
      const Interval part = inside(window.origin(all.begin), 1, all.count(), size - window.kernel + 1);
      return Interval{all.begin + part.begin, all.begin + part.end};
    };
    const Interval rows{strip.row, strip.row + strip.rows};
    for (Index square = 0; square * outputs < strip.columns; ++square) {
      const Interval columns{strip.column + square * outputs,
                             strip.column + std::min((square + 1) * outputs, strip.columns)};
      for (Index group = channels.begin / filter.outputs; group * filter.outputs < channels.end; ++group) {
        const Index before = group * filter.outputs;
        const Interval own{std::max<Index>(channels.begin - before, 0),
                           std::min(channels.end - before, filter.outputs)};
        const auto part = [&](Interval down, Interval across) {
          if (down.count() > 0 && across.count() > 0)
            direct.run(region_of(strip.batch, down, across, own), group);
        };
        const Redo redo = table_[(strip.first + square) * filter.groups + group];
        if (redo == Redo::All) part(rows, columns);
        if (redo != Redo::Border) continue;
        const Interval inner_rows = unpadded(phase.vertical, rows, phase.x.height);
        const Interval inner_columns = unpadded(phase.horizontal, columns, phase.x.width);
        part({rows.begin, inner_rows.begin}, columns);
        part(inner_rows, {columns.begin, inner_columns.begin});
        part(inner_rows, {inner_columns.end, columns.end});
        part({inner_rows.end, rows.end}, columns);
      }
    }
  }

 private:
  const WinogradScheme& scheme_;
  const ConvJob& job_;
  Index squares_;
  Redo* table_;
  Byte* scratch_;
  bool empty_ = true;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

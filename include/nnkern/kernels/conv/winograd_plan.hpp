// How a convolution by Winograd's method is cut into tasks, and what scratch each worker needs.
#pragma once

#include "nnkern/kernels/conv/direct_plan.hpp"
#include "nnkern/kernels/conv/winograd_transforms.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Which outputs of a square, in one group of channels, are computed directly after all.
enum class Redo : std::uint8_t {
  Nothing,
  Border,  ///< those whose windows reach into the padding
  All
};

/// Squares that lie side by side, and where they start in their phase of the output.
struct Strip {
  Index first;  ///< in the task
  Index count;
  Index batch;
  Index row_phase;
  Index column_phase;
  Index row;
  Index column;
  Index rows;  ///< of the outputs that exist; 0 in a phase that is shorter than the others
  Index columns;
};

/// Numbers the squares of all the phases of all images, row by row.
struct SquareGrid {
  SquareGrid(const WinogradScheme& scheme, const ConvJob& job)
      : row_phases(std::min(job.vertical.dilation, job.y.height)),
        column_phases(std::min(job.horizontal.dilation, job.y.width)),
        down(ceil_div(ceil_div(job.y.height, row_phases), scheme.outputs)),
        across(ceil_div(ceil_div(job.y.width, column_phases), scheme.outputs)),
        total(job.y.batch * row_phases * column_phases * down * across) {}

  Index row_phases;
  Index column_phases;
  Index down;  ///< squares of one phase
  Index across;
  Index total;
};

/// Cuts the squares and the output channels into tasks.
struct WinogradPlan : SquareGrid {
  WinogradPlan(const WinogradScheme& scheme, const ConvJob& job, int threads)
      : SquareGrid(scheme, job), points(scheme.side * scheme.side) {
    const PackedWeights& filter = *job.filter;
    const TileFormat& format = filter.format();
    pixel_bytes = filter.groups * filter.inputs * format.input_bytes();
    chunk = std::min(filter.outputs, chunk_channels);
    chunk_groups = std::clamp<Index>(chunk_channels / filter.outputs, 1, filter.groups);
    group_chunks = ceil_div(filter.outputs, chunk);
    chunks = ceil_div(filter.groups, chunk_groups) * group_chunks;
    sums_bytes = (round_up(chunk * chunk_groups, nr / 2) + (chunk % (nr / 2) != 0 ? nr / 2 : 0)) * 4;

    cut = TaskCut(threads,
                  size_product({total, points, filter.groups, filter.inputs + 12, filter.outputs}) / 16);
    const int workers = cut.workers();
    // Each task reads all its weights, so it needs enough squares to pay for that.
    const Index most = std::clamp<Index>(tuning.winograd_task_bytes / (points * pixel_bytes), 4 * mr, 8 * mr);
    Index parts = round_up(ceil_div(total, most), total >= 4 * mr * workers ? workers : 1);
    if (workers > 1)
      parts = std::max(parts, std::min(Index{4} * workers, total / (2 * mr)) / workers * workers);
    squares = ceil_div(total, parts);
    if (parts > 4 * workers || (workers == 1 && parts > 1)) squares = round_up(squares, mr);
    square_parts = ceil_div(total, squares);
    channel_parts = workers > 1 ? std::min(chunks, ceil_div(Index{4} * workers, square_parts)) : 1;
    cut.set_tasks(square_parts * channel_parts);
    // Points lie a cache line more than a round number apart, or they would all share a few cache sets.
    inputs_stride = round_up(size_product({squares, pixel_bytes}), 2 * alignment) + alignment;
    sums_stride = round_up(squares * sums_bytes, 2 * alignment) + alignment;
    const Index longest = std::min(squares, across) * scheme.outputs;
    const Index staged_bytes = size_product({scheme.side, longest + scheme.side, pixel_bytes});
    const Index results_bytes = scheme.outputs * longest * sums_bytes;
    offsets = cut.reserve<Index>(squares);
    inputs = cut.reserve(size_product({points, inputs_stride}));
    sums = cut.reserve(points * sums_stride);
    staged = cut.reserve(staged_bytes);
    raw = cut.reserve(staged_bytes);
    results = cut.reserve(results_bytes);
    outputs = cut.reserve(results_bytes);
    if (format.sums_integers()) return;
    own_groups = filter.groups * filter.inputs / filter.ownership.inputs;
    margins = cut.reserve<float>(4 * squares * own_groups);
    redo = cut.reserve<Redo>(squares * own_groups);
    const ConvJob plain{.filter = &filter, .vertical = {filter.height}, .horizontal = {filter.width}};
    direct = cut.reserve(direct_plan(scheme, plain).cut.worker_bytes());
  }

  /// For computing one square of one phase directly.
  static DirectPlan direct_plan(const WinogradScheme& scheme, const ConvJob& phase) {
    return {phase.sized(1, scheme.outputs, scheme.outputs), 1};
  }

  Index scratch_bytes() const { return cut.scratch_bytes(); }
  bool suits(const Threads& threads) const { return cut.suits(threads); }

  static constexpr Index chunk_channels = 64;

  Index points;
  Index pixel_bytes = 0;
  Index chunk = 0;         ///< output channels of one group that are multiplied together
  Index chunk_groups = 0;  ///< and how many groups, if those are narrow
  Index group_chunks = 0;
  Index chunks = 0;
  Index sums_bytes = 0;  ///< of one square at one point
  Index squares = 0;     ///< in a task
  Index square_parts = 0;
  Index channel_parts = 0;
  Index inputs_stride = 0;
  Index sums_stride = 0;
  Index own_groups = 0;  ///< of floats, before narrow ones are merged
  TaskCut cut;

  ScratchPart<Index> offsets;  ///< of each square within a point's inputs
  ScratchPart<> inputs;        ///< transformed: by point, square and channel
  ScratchPart<> sums;          ///< likewise
  ScratchPart<> staged;
  ScratchPart<> raw;           ///< the input on its way to being staged
  ScratchPart<> results;       ///< sums that are transformed back
  ScratchPart<> outputs;       ///< on their way to channels that are not contiguous
  ScratchPart<float> margins;  ///< see `SquareMeasure`
  ScratchPart<Redo> redo;      ///< by square and group
  ScratchPart<> direct;        ///< for the outputs that are redone
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Depthwise convolutions whose channels do not fill a vector, or that give several outputs for each input.
//
// A task stages its input without gaps, and with each channel repeated for each of its outputs. A row is then
// one flat list, in which every output finds a tap at the same distance from itself, whatever its channel. So
// the general depthwise tiles can take any stretch of the list as the channels of one pixel, given weights
// that come round as the channels do. With three channels and panels of four:
//
//   input     r0 g0 b0 r1 | g1 b1 r2 g2 | b2 r3 g3 b3 | r4 ...     the next tap is three places further on
//   weights   r  g  b  r  | g  b  r  g  | b  r  g  b               a *stretch* of four pixels
//
// A horizontal stride would break that, so the outputs in between are computed too, and dropped. So are those
// beyond the end of a row.
#pragma once

#include <numeric>

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/direct_worker.hpp"
#include "nnkern/kernels/conv/repeated_outputs.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class FlatRows final : public Algorithm {
 public:
  /// `choose` gives the depthwise tiles.
  FlatRows(KernelSetChoice choose, Index inputs)
      : Algorithm("depthwise, flat rows"), choose_(choose), inputs_(inputs) {}

  /// The input channels of a layer that it can run and that gains from it, or else 0.
  static Index suitable_inputs(const ConvJob& job, const WeightsSource& source) {
    const PackedWeights& filter = *job.filter;
    const Shape& weights = source.weights.shape();
    const auto is_close = [](const Window& w) { return w.stride <= 4 && w.span(1) <= 4 * w.kernel + 32; };
    const bool in_parts = !filter.format().sums_integers() && source.depth() >= most_roundings;
    if (weights[3] != 1 || filter.wide || filter.non_finite || in_parts || !is_close(job.vertical) ||
        !is_close(job.horizontal))
      return 0;
    const Index inputs = filter.groups * filter.inputs;
    if (weights[0] > inputs) return weights[0] / inputs < (inputs > 1 ? 8 : lanes / 2) ? inputs : 0;
    // Tiles of floats can take half a panel.
    const bool fills_half = !filter.format().sums_integers() && inputs == channel_nr / 2;
    return inputs < channel_nr && !fills_half ? inputs : 0;
  }

  [[gnu::cold]] Result<> pack(const ConvJob& /*job*/, const WeightsSource& source) override {
    outputs_ = source.weights.shape()[0];
    stretch_ = outputs_ > 4 * channel_nr ? 1 : channel_nr / std::gcd(outputs_, channel_nr);
    WeightsSource repeated = source;
    const Result<Memory> copies = repeat_outputs(repeated, {.copies = stretch_});
    NNKERN_TRY(copies);
    filter_ = PackedWeights(choose_({}), source.weights.type(), repeated.weights.shape(), 1, false);
    return filter_.pack(repeated, memory);
  }

  bool reads_panels(const PackedWeights& /*filter*/) const override { return false; }

  bool pays(const ConvJob& job) const override { return job.y.height * job.y.width >= 16; }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    return plan(job, threads).scratch_bytes();
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    BoundAlgorithm<FlatRows>::bind(*this, job, threads, emit);
  }

  /// A task is a rectangle of one image, whose input and sums stay in the first-level cache.
  struct Plan {
    Index scratch_bytes() const { return cut.scratch_bytes(); }
    bool suits(const Threads& threads) const { return cut.suits(threads); }

    Index rows = 0;
    Index columns = 0;
    StagedAxis down;
    StagedAxis across;
    TaskCut cut;
    ScratchPart<Index> stretches;
    ScratchPart<Index> taps;
    ScratchPart<> staged;
    ScratchPart<> spare;  ///< the input on its way to being staged, and then the sums
    ScratchPart<> outputs;
  };

  Plan plan(const ConvJob& job, int threads) const {
    const Image& y = job.y;
    const auto even_part = [](Index extent, Index most) { return ceil_div(extent, ceil_div(extent, most)); };
    const Index steps = job.horizontal.stride * job.vertical.stride;
    const Index pixels = std::max(this_cpu().l1_bytes / 8 / outputs_ / steps, least_pixels);
    Plan plan;
    plan.columns = even_part(y.width, pixels / std::min<Index>(y.height, 4));
    plan.rows = even_part(y.height, pixels / plan.columns);
    plan.down.window = job.vertical;
    plan.across.window = job.horizontal;
    plan.cut = TaskCut(threads, size_product({y.batch, y.height, y.width, outputs_, filter_.taps + 4}) / 12);
    plan.cut.set_tasks(y.batch * ceil_div(y.height, plan.rows) * ceil_div(y.width, plan.columns));
    // Either way of covering the rows, by itself or joined, ends less than a stretch beyond each of them.
    const Index width = job.horizontal.span(plan.columns) + stretch_;
    const Index bytes = (job.vertical.span(plan.rows) * width * outputs_ + channel_nr) * 4;
    plan.stretches = plan.cut.reserve<Index>(plan.rows * ceil_div(width, stretch_));
    plan.taps = plan.cut.reserve<Index>(filter_.taps + 1);
    plan.staged = plan.cut.reserve(bytes);
    plan.spare = plan.cut.reserve(bytes);
    if (!filter_.tiles_finish() || outputs_ > inputs_) plan.outputs = plan.cut.reserve(bytes);
    return plan;
  }

  void run(const ConvJob& job, const Plan& plan, const Frame& frame) const {
    plan.cut.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      for (Index task = 0; queue.claim(task);) {
        const auto next = [&](Index size, Index extent) {
          const Index parts = ceil_div(extent, size);
          const Index begin = std::exchange(task, task / parts) % parts * size;
          return Interval{begin, std::min(begin + size, extent)};
        };
        const Interval columns = next(plan.columns, job.y.width);
        const Interval rows = next(plan.rows, job.y.height);
        const ImageRegion region = region_of(task, rows, columns, {0, outputs_});
        stage(job.x, plan, scratch, task, rows, columns);
        compute(job.y.part(region), plan, scratch);
        if (frame.epilogue != nullptr) (*frame.epilogue)(region);
      }
    });
  }

 private:
  void stage(const ConstImage& x, const Plan& plan, Byte* scratch, Index n, Interval rows,
             Interval columns) const {
    const Index size = filter_.format().input_bytes();
    const Index multiplier = outputs_ / inputs_;
    Byte* const single = (multiplier > 1 ? plan.outputs : plan.staged).in(scratch);
    InputPacker(filter_, plan.down, plan.across)(x, n, rows, columns, {0, inputs_}, single, inputs_ * size,
                                                 plan.spare.in(scratch));
    if (multiplier == 1) return;
    copy_grid({plan.staged.in(scratch), multiplier * size, size}, {single, size, 0},
              plan.down.length(rows.count()) * plan.across.length(columns.count()) * inputs_, multiplier,
              size);
  }

  /// Computes `y`, which is a task's rectangle, from its staged input.
  void compute(const Image& y, const Plan& plan, Byte* scratch) const {
    const Window& v = plan.down.window;
    const Window& h = plan.across.window;
    const Index pixel = outputs_ * filter_.format().input_bytes();
    const Index width = h.span(y.width);
    // Stretches of one pixel can step over the outputs that a stride drops.
    const Index step = stretch_ == 1 ? h.stride : 1;
    const Index computed = (y.width - 1) * h.stride / step + 1;
    // Short rows leave less unused if a stretch goes on into the next.
    const bool joins = v.stride == 1 && width < round_up(computed, stretch_);
    const Index pitch = joins ? width : round_up(computed, stretch_);
    const Index lines = joins ? 1 : y.height;
    const Index each_line = ceil_div((y.height - lines) * pitch + computed, stretch_);
    tabulate(plan.stretches.in(scratch), lines, v.stride * width * pixel, each_line, step * stretch_ * pixel);
    Index* const taps = plan.taps.in(scratch);
    tabulate(taps, v.kernel, v.dilation * width * pixel, h.kernel, h.dilation * pixel);
    taps[filter_.taps] = 0;  // the partner of an odd last tap, whose weights are zero

    TileJob job = filter_.tile_job(0, 0);
    job.input = plan.staged.in(scratch);
    job.pixels = plan.stretches.in(scratch);
    job.rows = lines * each_line;
    job.taps = taps;
    job.output = plan.spare.in(scratch);
    job.output_stride = filter_.outputs * size_of(job.stage.type);
    multiply(filter_.tiles(), job, filter_.outputs);

    ConstImage done = y.dense_at<const Byte>(job.output);
    if (!filter_.tiles_finish()) {
      const Image list = y.dense_at(plan.outputs.in(scratch));
      finish_sums(filter_,
                  {.to = list.data,
                   .to_stride = filter_.outputs * y.size,
                   .from = job.output,
                   .from_stride = job.output_stride,
                   .count = job.rows,
                   .length = filter_.outputs},
                  0, list, nullptr);
      done.data = list.data;
    }
    done.row_stride = pitch * done.pixel_stride;
    done.pixel_stride *= h.stride / step;
    copy_image(done, y);
  }

  KernelSetChoice choose_;
  Index inputs_;
  Index outputs_ = 0;
  Index stretch_ = 1;  ///< the pixels after which the weights have come round with a panel
  PackedWeights filter_;
};

/// `FlatRows` if it is allowed and suits the layer, or null.
template <Storage S>
std::unique_ptr<Algorithm> choose_flat_rows(const ConvJob& job, const WeightsSource& source,
                                            const KernelRequest& request) {
  const Index inputs = FlatRows::suitable_inputs(job, source);
  if (inputs == 0 || !allows(request.algorithm, ConvAlgorithm::FlatRows)) return nullptr;
  return std::make_unique<FlatRows>(choose_kernel_set<S, TileKind::Depthwise>, inputs);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

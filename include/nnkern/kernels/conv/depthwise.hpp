// Depthwise convolutions with 3 or 5 columns at stride 1 or 2. A task walks down a strip of the image.
// Each input row is packed once, into a ring that stays in the first-level cache, or is read where it is.
// Groups of 2 or 4 channels are the same with more rows: in copy j of a row, channel c holds channel c ^ j.
// A dilated convolution is a plain one on each of its phases.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/depthwise_microkernel.hpp"
#include "nnkern/kernels/conv/finish.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Cuts `extent` into `parts` that are multiples of `unit`. The last takes what is left over.
struct EvenCut {
  Interval operator[](Index part) const {
    const Index units = extent / unit;
    return {part * units / parts * unit, part + 1 == parts ? extent : (part + 1) * units / parts * unit};
  }
  Index largest() const {
    return parts == 1 ? extent : ceil_div(extent / unit, parts) * unit + extent % unit;
  }

  /// Cuts into parts of about `size`.
  static EvenCut of(Index extent, Index unit, Index size) {
    return {extent, unit,
            std::clamp<Index>(ceil_div(extent, std::max(size, unit)), 1, std::max<Index>(extent / unit, 1))};
  }

  Index extent = 0;
  Index unit = 1;
  Index parts = 1;
};

class SlidingDepthwise final : public Algorithm {
 public:
  SlidingDepthwise(const SlidingKernels& kernels, const Shape& weights)
      : Algorithm(kernels.name),
        kernels_(kernels),
        channels_(weights[0]),
        group_(weights[3]),
        entry_bytes_(kernels.format.kr * kernels.format.input_bytes()) {}

  static bool can_run(const ConvJob& job, const Shape& weights, const Padding& padding,
                      const SlidingKernels& kernels) {
    const PackedWeights& filter = *job.filter;
    const bool narrow = kernels.swaps_channels && (weights[3] == 2 || weights[3] == 4) &&
                        weights[0] == filter.groups * filter.inputs;
    const Window& h = job.horizontal;
    const Window& v = job.vertical;
    const auto strides = [](const Window& w) { return w.stride <= (w.dilation == 1 ? 2 : 1); };
    const Index most_above = v.dilation == 1 ? v.kernel - 1 : (v.kernel - 1) / 2 * v.dilation;
    return (filter.tiles().depthwise || narrow) && (h.kernel == 3 || h.kernel == 5) &&
           v.kernel <= most_rows && strides(h) && strides(v) &&
           std::max(padding.left, padding.right) <= h.kernel / 2 * h.dilation &&
           std::max(padding.top, padding.bottom) <= most_above && weights[0] >= kernels.format.nr &&
           (!filter.wide || filter.limbs == 2) && filter.padding == 0;
  }

  /// A window's first row may be either row of a packed one, so each limb has a set of weights for each.
  Result<> pack(const ConvJob& job, const WeightsSource& source) override {
    const PackedWeights& filter = *job.filter;
    const Index kr = kernels_.format.kr;
    packed_rows_ = ceil_div(filter.height + kr - 1, kr);
    column_bytes_ = channels_ * entry_bytes_;
    limb_bytes_ = size_product({kr, packed_rows_, group_, filter.width, column_bytes_});
    Result<Memory> allocated =
        Memory::allocate(size_sum(size_product({filter.limbs, limb_bytes_}), vector_bytes), "weights");
    NNKERN_TRY(allocated);
    memory = std::move(*allocated);
    std::memset(memory.data(), 0, to_size(memory.size()));
    const ConstImage w(source.weights, NHWC);
    const Index size = kernels_.format.weight_bytes();
    for (Index tap = 0; tap < filter.limbs * kr * filter.height * filter.width; ++tap) {
      const Index column = tap % filter.width;
      const Index row = tap / filter.width % filter.height;
      const Index set = tap / filter.width / filter.height;
      const Index shift = set % kr;
      const StorageParams& format = filter.limb_format[to_size(set / kr)];
      Byte* to = weights_at(set, (row + shift) / kr, filter.width) + column * column_bytes_ +
                 (row + shift) % kr * size;
      for (Index i = 0, c = 0, copy = 0; i < group_ * channels_; ++i, ++c, to += entry_bytes_) {
        if (c == channels_) c = 0, ++copy, to += (filter.width - 1) * column_bytes_;
        const Byte* from = w.at(c, row, column, (c ^ copy) & (group_ - 1)) + set / kr;
        if (kernels_.format.sums_integers()) {
          store(to, static_cast<std::int16_t>((load<std::uint8_t>(from) ^ format.flip) - format.zero));
        } else {
          store(to, load_float(from, w.size));
        }
      }
    }
    return {};
  }

  bool fits(const ConvJob& job) const override {
    return job.y.width / job.horizontal.dilation >= tuning.sliding_widths.back() &&
           job.y.height >= job.vertical.dilation;
  }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    return std::max(plan(job, threads, false).scratch_bytes(), plan(job, threads, true).scratch_bytes());
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    BoundAlgorithm<SlidingDepthwise>::bind(*this, job, threads, emit);
  }

  /// How one phase is cut into tasks.
  struct PhasePlan {
    PhasePlan() = default;
    PhasePlan(const SlidingDepthwise& method, const ConvJob& job, int threads, bool transposes) {
      const Image& y = job.y;
      const PackedWeights& filter = *job.filter;
      const auto waste = [&](int width) {
        return y.width < width ? INT64_MAX : round_up(y.width, width) * (width + 4) / width;
      };
      for (std::size_t i = 1; i < tuning.sliding_widths.size(); ++i) {
        if (waste(tuning.sliding_widths[i]) < waste(tuning.sliding_widths[tile])) tile = i;
      }
      const Index width = tuning.sliding_widths[tile];
      // The rows in the ring, their weights and a row of sums share the first-level cache.
      const Index column_bytes =
          method.packed_rows_ * method.group_ * job.horizontal.stride * method.entry_bytes_ + 4;
      // Packing rows and finishing sums work on a block of channels at a time. Some tiles need neither.
      const Index unit = method.kernels_.reads_stored ? std::min<Index>(block, 32) : block;
      channels =
          EvenCut::of(method.channels_, unit, near_bytes / (column_bytes * std::min(y.width, 2 * width)));
      columns = EvenCut::of(y.width, width, near_bytes / (column_bytes * channels.largest()));
      if (transposes) {
        // Transposing is fastest on few planes and long runs, and whole rows join into one.
        const bool large = y.height * y.width > 1024 && !filter.format().sums_integers();
        const Index few = large ? 16 : std::max<Index>(short_block, 16);
        channels = EvenCut::of(method.channels_, few, few);
        columns = EvenCut::of(y.width, width, 512);
      }
      const Index work = size_product({y.batch, y.height, y.width, method.channels_,
                                       filter.height * filter.width * method.group_ + 6}) /
                         (method.kernels_.format.nr > 8 ? 32 : 20);
      cut = TaskCut(threads, work);
      const int workers = cut.workers();
      // Workers share the rows, as they do in the operators before and after.
      const Index strips = y.batch * channels.parts * columns.parts;
      const Index bands =
          round_up(ceil_div(tasks_for(workers, work), strips), y.batch < workers ? workers : 1);
      Index band = workers > 1 ? std::max<Index>(ceil_div(y.height, bands), 3) : y.height;
      const Index row_elements = job.horizontal.span(columns.largest()) * round_up(channels.largest(), lanes);
      if (transposes) band = std::min(band, std::max<Index>(32768 / row_elements / job.vertical.stride, 8));
      rows = EvenCut::of(y.height, 1, band);
      row_bytes = aligned_size(row_elements * 4 + 4 * vector_bytes);
      cut.set_tasks(strips * rows.parts);
      const auto reserve = [&](Index count) { return cut.reserve(size_product({count, row_bytes})); };
      ring = reserve(method.packed_rows_ * method.group_);
      sums = reserve(1);
      edge = reserve(2);
      inputs = reserve(transposes ? job.vertical.span(rows.largest()) : 0);
      outputs = reserve(transposes ? rows.largest() : 0);
    }

    std::size_t tile = 0;
    EvenCut channels;
    EvenCut columns;
    EvenCut rows;
    Index row_bytes = 0;
    TaskCut cut;
    ScratchPart<> ring;
    ScratchPart<> sums;
    ScratchPart<> edge;    ///< two rows, of which one is padding; between its uses, spare room
    ScratchPart<> inputs;  ///< transposed
    ScratchPart<> outputs;
  };

  /// Phases have one of two heights, and one of two widths.
  struct Plan {
    Index scratch_bytes() const {
      Index bytes = 0;
      for (const PhasePlan& phase : phases) bytes = std::max(bytes, phase.cut.scratch_bytes());
      return bytes;
    }
    bool suits(const Threads& threads) const {
      return std::ranges::all_of(phases, [&](const PhasePlan& phase) { return phase.cut.suits(threads); });
    }

    /// Counts from the smallest: 2 for a row more, and 1 for a column more.
    std::array<PhasePlan, 4> phases;
  };

  Plan plan(const ConvJob& job, int threads) const {
    return plan(job, threads, job.x.channel_stride != job.y.size || job.y.channel_stride != job.y.size);
  }

  void run(const ConvJob& job, const Plan& plan, const Frame& frame) const {
    const Index down = job.vertical.dilation;
    const Index across = job.horizontal.dilation;
    if (down == 1 && across == 1) return run_phase(job, plan.phases[0], frame, frame.epilogue);
    for (Index row = 0; row < down; ++row) {
      for (Index column = 0; column < across; ++column) {
        const Index larger = (row < job.y.height % down ? 2 : 0) + (column < job.y.width % across ? 1 : 0);
        run_phase(phase_of(job, row, column), plan.phases[to_size(larger)], frame, nullptr);
      }
    }
    ReportAll(job.y).run(frame);
  }

 private:
  static constexpr Index most_rows = 7;
  static constexpr Index near_bytes = 24576;  ///< what may be counted on of a first-level cache of 32 KB

  Plan plan(const ConvJob& job, int threads, bool transposes) const {
    const Index down = job.vertical.dilation;
    const Index across = job.horizontal.dilation;
    Plan plan;
    for (Index rows = 0; rows <= std::min<Index>(job.y.height % down, 1); ++rows) {
      for (Index columns = 0; columns <= std::min<Index>(job.y.width % across, 1); ++columns) {
        ConvJob phase = job.sized(job.y.batch, job.y.height / down + rows, job.y.width / across + columns);
        phase.vertical.dilation = phase.horizontal.dilation = 1;
        plan.phases[to_size(2 * rows + columns)] = PhasePlan(*this, phase, threads, transposes);
      }
    }
    return plan;
  }

  void run_phase(const ConvJob& job, const PhasePlan& plan, const Frame& frame,
                 const Epilogue* epilogue) const {
    plan.cut.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      for (Index task = 0; queue.claim(task);) {
        const auto next = [&](const EvenCut& cut) {
          return cut[std::exchange(task, task / cut.parts) % cut.parts];
        };
        const Interval channels = next(plan.channels);
        const Interval columns = next(plan.columns);
        const Interval rows = next(plan.rows);
        const ImageRegion region = region_of(task, rows, columns, channels);
        compute(job, plan, scratch, region);
        if (epilogue != nullptr) (*epilogue)(region);
      }
    });
  }

  Byte* weights_at(Index set, Index packed_row, Index columns) const {
    return memory.data() + (set * packed_rows_ + packed_row) * group_ * columns * column_bytes_;
  }

  /// Packs row `row` of the region's input. Where `kr` is 2 that takes the row below too, or else padding.
  void pack_row(const PackedWeights& filter, const ConstImage& x, Index row, Byte* to, Byte* edge) const {
    Rows rows{.to = to,
              .to_stride = x.channels * entry_bytes_,
              .from = x.at(0, row, 0, 0),
              .from_stride = x.pixel_stride,
              .count = x.width,
              .length = x.channels};
    if (kernels_.format.kr == 1) {
      if (filter.converts_input) return filter.kernel_set.convert_input(rows, filter.input);
      return copy_grid({to, rows.to_stride, x.size}, {rows.from, rows.from_stride, x.size}, x.width,
                       x.channels, x.size);
    }
    if (row + 1 < x.height) return kernels_.pair(rows, x.row_stride, filter.input);
    const Index bytes = x.channels * x.size;
    copy_rows({edge, bytes, 1}, {rows.from, x.pixel_stride, 1}, x.width, bytes);
    std::memset(edge + x.width * bytes, x.size == 1 ? filter.input.zero ^ filter.input.flip : 0,
                to_size(x.width * bytes));
    rows.from = edge;
    rows.from_stride = bytes;
    kernels_.pair(rows, x.width * bytes, filter.input);
  }

  void compute(const ConvJob& job, const PhasePlan& plan, Byte* scratch, const ImageRegion& region) const {
    const PackedWeights& filter = *job.filter;
    const Window& v = job.vertical;
    const Window& h = job.horizontal;
    const Interval rows = inside(v.origin(region.row), 1, v.span(region.rows), job.x.height);
    const Interval columns = inside(h.origin(region.column), 1, h.span(region.columns), job.x.width);
    ConstImage x = job.x.part({.batch = region.batch,
                               .row = v.origin(region.row) + rows.begin,
                               .rows = rows.count(),
                               .column = h.origin(region.column) + columns.begin,
                               .columns = columns.count(),
                               .channel = region.channel,
                               .channels = region.channels});
    if (x.channel_stride != x.size) {
      copy_image(x, x.dense_at(plan.inputs.in(scratch)));
      x = x.dense_at<const Byte>(plan.inputs.in(scratch));
    }
    const Image target = job.y.part(region);
    const Image y = target.channel_stride == target.size ? target : target.dense_at(plan.outputs.in(scratch));

    const bool in_place = kernels_.reads_stored || filter.tiles_finish();
    const bool packs =
        group_ > 1 || (!kernels_.reads_stored && (kernels_.format.kr == 2 || filter.converts_input));
    const Index padded = filter.wide ? round_up(x.channels, lanes) : x.channels;
    const Index shift = kernels_.format.kr - 1;  // divides by it
    std::array<const Byte*, most_rows * 4> window_rows;
    SlidingRow row{.rows = window_rows.data(),
                   .pixel_stride = packs ? x.channels * entry_bytes_ : x.pixel_stride,
                   .width = x.width,
                   .origin = -columns.begin,
                   .weights_stride = column_bytes_,
                   .bias = filter.bias + 4 * region.channel,
                   .output = plan.sums.in(scratch),
                   .output_stride = in_place ? y.pixel_stride : padded * 4,
                   .outputs = y.width,
                   .channels = x.channels,
                   .scales = kernels_.format.sums_integers() ? filter.multipliers + region.channel : nullptr,
                   .stage = filter.stage};
    const SlidingKernel kernel = kernels_.tiles[h.kernel / 2 - 1][h.stride - 1][plan.tile];
    std::array<Byte*, most_rows> ring{};  // the packed rows before `packed`, oldest first
    for (Index i = 0; i < packed_rows_; ++i)
      ring[to_size(i)] = plan.ring.in(scratch) + i * group_ * plan.row_bytes;
    for (Index r = 0, packed = 0; r < y.height; ++r) {
      const Index top = r * v.stride - rows.begin;
      const Index first = std::max<Index>(top >> shift, 0);
      const Index end = ((std::min(top + v.kernel, x.height) - 1) >> shift) + 1;
      for (packed = std::max(packed, first); packs && packed < end; ++packed) {
        Byte* const oldest = ring[0];
        for (std::size_t i = 0; i + 1 < most_rows; ++i) ring[i] = ring[i + 1];
        ring[to_size(packed_rows_ - 1)] = oldest;
        pack_row(filter, x, packed << shift, oldest, plan.edge.in(scratch));
        if (group_ > 1) kernels_.swap(oldest, x.width * x.channels, group_, plan.row_bytes);
      }
      row.row_count = 0;
      for (Index i = first; i < end; ++i) {
        const Byte* own = packs ? ring[to_size(packed_rows_ - packed + i)] : x.at(0, i, 0, 0);
        for (Index copy = 0; copy < group_; ++copy)
          window_rows[to_size(row.row_count++)] = own + copy * plan.row_bytes;
      }
      row.weights = weights_at(top & shift, first - (top >> shift), h.kernel) + region.channel * entry_bytes_;
      if (in_place) row.output = y.at(0, r, 0, 0);
      kernel(row);
      if (in_place) continue;
      if (filter.wide) {
        SlidingRow upper = row;
        upper.weights += limb_bytes_;
        upper.output = plan.edge.in(scratch);
        kernel(upper);
        filter.kernel_set.join(row.output, upper.output, y.width, padded, filter.wide_bias + region.channel,
                               filter.multipliers + region.channel);
      }
      finish_sums(filter,
                  {.to = y.at(0, r, 0, 0),
                   .to_stride = y.pixel_stride,
                   .from = row.output,
                   .from_stride = row.output_stride,
                   .count = y.width,
                   .length = y.channels},
                  region.channel, y, plan.edge.in(scratch));
    }
    if (y.data != target.data) copy_image(y, target);
  }

  const SlidingKernels& kernels_;
  Index channels_;
  Index group_;             ///< the channels of a group
  Index entry_bytes_;       ///< of one channel in a packed row, or in its weights
  Index packed_rows_ = 0;   ///< the most that a window touches
  Index column_bytes_ = 0;  ///< of the weights
  Index limb_bytes_ = 0;
};

/// The sliding algorithm with the widest tiles that the channels fill, or null.
template <Storage S, bool Groups>
std::unique_ptr<Algorithm> choose_sliding(const ConvJob& job, const WeightsSource& source,
                                          const Padding& padding, ConvAlgorithm wanted) {
  if (!allows(wanted, ConvAlgorithm::Sliding)) return nullptr;
  const Shape& weights = source.weights.shape();
  using Narrowest = std::conditional_t<!masks_tails, WholeVectors,
                                       std::conditional_t<in_steps(S), MaskedVectors, HalfVectors>>;
  for (const SlidingKernels* kernels :
       {&sliding_kernels<S, WholeVectors, Groups>, &sliding_kernels<S, Narrowest, Groups>}) {
    if (SlidingDepthwise::can_run(job, weights, padding, *kernels))
      return std::make_unique<SlidingDepthwise>(*kernels, weights);
  }
  return nullptr;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Convolutions of stride 1 by Winograd's method: transform some squares of the input, multiply them by the
// transformed weights at each point with the ordinary dot tiles, and transform the sums back.
// A dilated convolution is a plain one on each of the images that take every d-th row and column.
//
// Integers come out exact. Floats need three measures, so that the method shows in nothing but the last bits:
// - A square whose inputs differ too much in size is computed again, directly (winograd_guard.hpp).
// - Where a square hangs over the end of the image, its spare inputs repeat their neighbours. Zeros would put
//   an edge into it.
// - A square that is flat but for its padding is transformed as if it were flat throughout, which gives the
//   same bits as the squares inside a flat image. Its outputs that read padding are then computed directly.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/winograd_redo.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class Winograd final : public Algorithm {
 public:
  using Plan = WinogradPlan;

  explicit Winograd(const WinogradScheme& scheme) : Algorithm(""), scheme_(scheme) {}

  /// Whether the sizes allow it, for a square window of `taps`.
  static bool suits_window(const ConvJob& job, Index taps) {
    const PackedWeights& filter = *job.filter;
    return filter.height == taps && filter.width == taps && job.vertical.stride == 1 &&
           job.horizontal.stride == 1 && filter.outputs >= 8;
  }

  /// Whether the weights do too.
  static bool can_run(const ConvJob& job, Index taps) {
    const PackedWeights& filter = *job.filter;
    const TileFormat& format = filter.format();
    if (!suits_window(job, taps)) return false;
    if (format.sums_integers()) {
      // Transformed inputs outgrow bytes.
      return format.input == Scalar::Short && filter.inputs % format.kr == 0 && filter.inputs >= 4 &&
             filter.groups * filter.inputs * format.input_bytes() >= least_transformed_bytes;
    }
    return !filter.sums_halves() && filter.inputs <= most_float_inputs && can_guard(filter);
  }

  Result<> pack(const ConvJob& job, const WeightsSource& /*source*/) override {
    const PackedWeights& filter = *job.filter;
    const auto& names = filter.kernel_set.own_tiles().names;
    name = scheme_.outputs == 4 ? names.in_large_winograd : names.in_winograd;
    panel_bytes_ = filter.panel_bytes / (filter.height * filter.width);
    point_bytes_ = size_product({filter.groups, filter.panels, panel_bytes_});
    const Index bytes = size_product({scheme_.side, scheme_.side, point_bytes_});
    Result<Memory> allocated =
        Memory::allocate(size_sum(bytes, 4 * filter.groups * filter.inputs), "weights");
    NNKERN_TRY(allocated);
    memory = std::move(*allocated);
    if (!filter.format().sums_integers()) {
      importance_ = reinterpret_cast<float*>(memory.data() + bytes);
      find_importance(filter, importance_);
      kc_ = kc_for(filter.inputs, roundings);
    }
    for (Index panel = 0; panel < filter.groups * filter.panels; ++panel) {
      scheme_.transform_weights(memory.data() + panel * panel_bytes_, point_bytes_,
                                filter.panel(0, 0, panel * nr), panel_bytes_);
    }
    return {};
  }

  /// The direct algorithm's time over this one's, with the same tiles. It needs the filter's sizes alone.
  static double gain(const WinogradScheme& scheme, const ConvJob& job) {
    const auto [direct, own] = times(scheme, job);
    return direct * share_left_by_zones(job) / own;
  }

  /// Whether a scheme is enough faster than one with fewer points to be worth its larger weights.
  static bool beats(const WinogradScheme& larger, const WinogradScheme& smaller, const ConvJob& job) {
    return 1.1 * times(larger, job).second < times(smaller, job).second;
  }

  bool pays(const ConvJob& job) const override { return gain(scheme_, job) > 1; }

  Index row_unit() const override { return scheme_.outputs; }

  /// Floats do, for the squares that are computed again.
  bool reads_panels(const PackedWeights& filter) const override { return !filter.format().sums_integers(); }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    return plan(job, threads).scratch_bytes();
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    BoundAlgorithm<Winograd>::bind(*this, job, threads, emit);
  }

  Plan plan(const ConvJob& job, int threads) const { return {scheme_, job, threads}; }

  void run(const ConvJob& job, const Plan& plan, const Frame& frame) const {
    const bool dilated = job.vertical.dilation > 1 || job.horizontal.dilation > 1;
    plan.cut.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      Worker worker{.method = *this,
                    .job = job,
                    .plan = plan,
                    .scratch = scratch,
                    .epilogue = dilated ? nullptr : frame.epilogue};
      for (Index square = 0; square < plan.squares; ++square)
        plan.offsets.in(scratch)[square] = square * plan.pixel_bytes;
      for (Index task = 0; queue.claim(task);) worker.run(task);
    });
    if (dilated) ReportAll(job.y).run(frame);
  }

 private:
  /// The additions that a float product may pass through. The output transform magnifies the sums' errors, so
  /// these are few.
  static constexpr Index roundings = 72;
  static constexpr Index most_float_inputs = 4096;  ///< 64 subtotals of 64

  /// The direct algorithm's time, and this one's.
  ///
  /// In multiplies: transforming a value costs about `side * 5 / 3`. Fetching a weight costs 16 from memory,
  /// which all cores share, and 4 from the caches. With Arm's narrower vectors it is 2 from a core's own
  /// share of the second level, and 8 from the rest. The direct way stages and finishes each group apart, at
  /// about 30 for a value.
  static std::pair<double, double> times(const WinogradScheme& scheme, const ConvJob& job) {
    const PackedWeights& filter = *job.filter;
    const WinogradPlan plan(scheme, job, 1);
    const auto real = [](Index count) { return static_cast<double>(count); };
    const double products = real(filter.inputs) * real(filter.outputs);
    const double channels = real(filter.inputs + filter.outputs);
    const auto fetch = [&](Index taps) {
      const double weights = real(taps * filter.groups) * products;
      if (tuning.has_third_level) return weights > 0x1p20 ? 16.0 : 4.0;
      const double shares = weights * real(filter.format().weight_bytes()) / real(this_cpu().l2_bytes);
      return shares > 8 ? 16.0 : shares > 1 ? 8.0 : 2.0;
    };
    // Each task reads all the transformed weights, which are up to four times as many. A third level of cache
    // hides all but the first time.
    const double passes = tuning.has_third_level ? 1 : real(plan.square_parts);
    const Index taps = filter.height * filter.width;
    const double direct = (real(job.y.batch * job.y.height * job.y.width) +
                           fetch(tuning.has_third_level ? plan.points : taps)) *
                          (real(taps) * products + (filter.groups > 1 ? 30 : 0) * channels);
    return {direct, real(plan.points) * ((real(plan.total) + passes * fetch(plan.points)) * products +
                                         real(plan.total * scheme.side) * 5 / 3 * channels)};
  }

  /// Neighbouring squares of a strip whose inputs lie in one grid.
  struct Squares {
    ConstGrid inputs = {};
    Index first = 0;  ///< in the task
    Index count = 0;
    Index rows = 0;  ///< of the outputs that are wanted
    Index columns = 0;
  };

  struct Worker {
    void run(Index task) {
      const Index begin = task / plan.channel_parts * plan.squares;
      const Interval squares{begin, std::min(begin + plan.squares, plan.total)};
      if (std::exchange(transformed, begin) != begin) {
        redo.clear();
        for_each_strip(squares, [&](const Strip& strip) { read(strip); });
      }
      const Index part = task % plan.channel_parts;
      for (Index chunk = part * plan.chunks / plan.channel_parts;
           chunk < (part + 1) * plan.chunks / plan.channel_parts; ++chunk) {
        const Interval channels = multiply_chunk(chunk, squares.count());
        for_each_strip(squares, [&](const Strip& strip) { write(strip, channels); });
      }
    }

    void for_each_strip(Interval squares, FunctionRef<void(const Strip&)> f) const {
      for (Index at = squares.begin; at < squares.end;) {
        const Index line = at / plan.across;
        const Index image = line / plan.down;
        const Index count = std::min((line + 1) * plan.across, squares.end) - at;
        const Index outputs = method.scheme_.outputs;
        const Index row_phase = image / plan.column_phases % plan.row_phases;
        const Index column_phase = image % plan.column_phases;
        const Index row = line % plan.down * outputs;
        const Index column = at % plan.across * outputs;
        f({.first = at - squares.begin,
           .count = count,
           .batch = image / plan.column_phases / plan.row_phases,
           .row_phase = row_phase,
           .column_phase = column_phase,
           .row = row,
           .column = column,
           .rows = std::min(outputs, ceil_div(job.y.height - row_phase, plan.row_phases) - row),
           .columns =
               std::min(count * outputs, ceil_div(job.y.width - column_phase, plan.column_phases) - column)});
        at += count;
      }
    }

    void read(const Strip& strip) {
      const WinogradScheme& scheme = method.scheme_;
      const PackedWeights& filter = *job.filter;
      ConstImage x = job.x;
      const StagedAxis down(enter_phase(job.vertical, strip.row_phase, x.data, x.height, x.row_stride), 1);
      const StagedAxis across(
          enter_phase(job.horizontal, strip.column_phase, x.data, x.width, x.pixel_stride), 1);
      const Interval rows{strip.row, strip.row + scheme.outputs};
      const Index top = down.window.origin(strip.row);
      const Index left = across.window.origin(strip.column);
      // The squares before `inner.begin` and from `inner.end` on have to be staged.
      Interval inner = inside(left, scheme.outputs, strip.count, x.width - scheme.side + 1);
      if (filter.converts_input || x.channel_stride != x.size || down.padded(rows, x.height) ||
          inner.count() == 0)
        inner = {0, 0};
      const auto take = [&](Index first, Index end, bool staged) {
        if (first == end) return;
        const Index start = first * scheme.outputs;
        const Index width = (end - first) * scheme.outputs;
        Squares squares{.first = strip.first + first,
                        .count = end - first,
                        .rows = strip.rows,
                        .columns = std::min(strip.columns - start, width)};
        if (staged) {
          const InputPacker pack_input(filter, down, across);
          pack_input(x, strip.batch, rows, {strip.column + start, strip.column + start + width},
                     {0, x.channels}, plan.staged.in(scratch), plan.pixel_bytes, plan.raw.in(scratch));
          squares.inputs = {plan.staged.in(scratch), across.length(width) * plan.pixel_bytes,
                            plan.pixel_bytes};
        } else {
          squares.inputs = {x.at(strip.batch, top, left + start, 0), x.row_stride, x.pixel_stride};
        }
        if (filter.format().sums_integers()) return transform(squares);
        const Index reach = filter.width - 1;
        const Interval real_rows = inside(top, 1, squares.rows + reach, x.height);
        const Interval real_columns = inside(left + start, 1, squares.columns + reach, x.width);
        if (staged) fill_spare_inputs(squares, real_rows, real_columns);
        transform(squares);
        judge(squares, real_rows, real_columns);
      };
      take(0, inner.begin, true);
      take(inner.begin, inner.end, false);
      take(inner.end, strip.count, true);
    }

    void transform(const Squares& squares) const {
      const Grid points{plan.inputs.in(scratch) + squares.first * plan.pixel_bytes, plan.inputs_stride,
                        plan.pixel_bytes};
      method.scheme_.transform_inputs(
          {.image = squares.inputs, .points = points, .squares = squares.count, .bytes = plan.pixel_bytes},
          {.importance = method.importance_,
           .groups = plan.own_groups,
           .rows = squares.rows,
           .columns = squares.columns,
           .margins = plan.margins.in(scratch) + 4 * squares.first * plan.own_groups});
    }

    /// Gives the staged inputs that no output needs the values of the last that one does, unless those are
    /// padding.
    void fill_spare_inputs(const Squares& squares, Interval real_rows, Interval real_columns) const {
      const Index side = method.scheme_.side;
      const Index reach = side - method.scheme_.outputs;
      const Index stride = squares.inputs.row_stride;
      const Grid staged{plan.staged.in(scratch), stride, plan.pixel_bytes};
      if (const Index used = squares.columns + reach; real_columns.end == used) {
        for (Index j = used; j * plan.pixel_bytes < stride; ++j)
          copy_rows({staged.at(0, j), stride, 1}, {staged.at(0, used - 1), stride, 1}, side,
                    plan.pixel_bytes);
      }
      if (const Index used = squares.rows + reach; real_rows.end == used && used < side)
        copy_rows({staged.at(used, 0), stride, 1}, {staged.at(used - 1, 0), 0, 1}, side - used, stride);
    }

    /// Notes what has to be redone in each of these squares of floats. Their inputs that the wanted outputs
    /// read are padding, but for the rows and columns that are called real.
    void judge(const Squares& squares, Interval real_rows, Interval real_columns) {
      const PackedWeights& filter = *job.filter;
      const Index outputs = method.scheme_.outputs;
      const Index reach = filter.width - 1;
      for (Index i = 0, start = 0; start < squares.columns && squares.rows > 0; ++i, start += outputs) {
        Squares one{
            .inputs = {squares.inputs.at(0, start), squares.inputs.row_stride, squares.inputs.column_stride},
            .first = squares.first + i,
            .count = 1,
            .rows = squares.rows,
            .columns = std::min(outputs, squares.columns - start)};
        const Interval real{std::max<Index>(real_columns.begin - start, 0),
                            std::min(real_columns.end - start, one.columns + reach)};
        const bool padded = real_rows.count() < one.rows + reach || real.count() < one.columns + reach;
        const bool flat = padded && real_rows.count() > 0 && real.count() > 0 &&
                          is_flat(one.inputs, real_rows, real, plan.pixel_bytes);
        if (flat) {
          one.inputs = {one.inputs.at(real_rows.begin, real.begin), 0, 0};
          transform(one);
          for (Index group = 0; group < filter.groups; ++group) redo.add(one.first, group, Redo::Border);
        }
        const float* margins = plan.margins.in(scratch) + 4 * one.first * plan.own_groups;
        const Index channels = filter.ownership.inputs;
        for (Index c = 0; c * 4 < plan.pixel_bytes; c += channels, margins += 4) {
          if (witnesses_are_strong(margins)) [[likely]]
            continue;
          const ConstGrid inputs{one.inputs.data + c * 4, one.inputs.row_stride, one.inputs.column_stride};
          if (!is_of_like_size(inputs, method.importance_ + c, channels, filter.width, one.rows, one.columns))
            redo.add(one.first, c / filter.inputs, Redo::All);
        }
      }
    }

    /// Returns the output channels that the sums are for.
    Interval multiply_chunk(Index chunk, Index squares) const {
      static constexpr Index only_tap = 0;
      const PackedWeights& filter = *job.filter;
      const Tiles& tiles = filter.tiles();
      const Index group = chunk / plan.group_chunks * plan.chunk_groups;
      const Index groups = std::min(plan.chunk_groups, filter.groups - group);
      const Index first = chunk % plan.group_chunks * plan.chunk;
      const Index count = std::min(plan.chunk, filter.outputs - first);
      TileJob product{
          .input = plan.inputs.in(scratch) + group * filter.inputs * tiles.format.input_bytes(),
          .pixels = plan.offsets.in(scratch),
          .rows = squares,
          .taps = &only_tap,
          .tap_count = 1,
          .run = filter.inputs,
          .weights = method.memory.data() + (group * filter.panels + first / nr) * method.panel_bytes_,
          .panel_bytes = method.panel_bytes_,
          .bias = no_bias.data(),
          .kc = method.kc_,
          .pipeline = pipeline,
          .output = plan.sums.in(scratch),
          .output_stride = plan.sums_bytes,
          .stage = {.type = tiles.format.accumulator}};
      // Groups of exactly a panel, or half of one, go through the tiles together.
      const bool together = groups > 1 && (count == nr || count == nr / 2);
      const Index group_bytes = filter.inputs * tiles.format.input_bytes();
      if (together) product.panel_input = group_bytes;
      // Every point and group takes the same tiles, which a small convolution cannot afford to choose anew
      // for each.
      std::array<TileKernel, most_tile_calls> kernels;
      std::array<TileJob, most_tile_calls> parts;
      std::size_t calls = 0;
      const auto note = [&](const TileCall& call) {
        kernels[calls] = call.kernel;
        parts[calls] = product;
        call.narrow(parts[calls++], tiles);
      };
      together ? cover_pixels(tiles.for_job(product), count < nr, {0, squares}, {0, groups}, note)
               : cover_with_tiles(tiles.for_job(product), squares, count, note);
      Index at_point = 0;
      Index at_group = 0;
      for (Index point = 0; point < plan.points; ++point) {
        for (Index g = 0; g < (together ? 1 : groups); ++g) {
          const Index points = point - std::exchange(at_point, point);
          const Index further = g - std::exchange(at_group, g);
          for (std::size_t call = 0; call < calls; ++call) {
            TileJob& part = parts[call];
            part.input += points * plan.inputs_stride + further * group_bytes;
            part.weights += points * method.point_bytes_ + further * filter.panels * method.panel_bytes_;
            part.output += points * plan.sums_stride + further * count * 4;
            kernels[call](part);
          }
        }
      }
      return {group * filter.outputs + first, group * filter.outputs + first + groups * count};
    }

    void write(const Strip& strip, Interval channels) const {
      const WinogradScheme& scheme = method.scheme_;
      const PackedWeights& filter = *job.filter;
      const Image& y = job.y;
      const Index rows = strip.rows;
      const Index width = strip.count * scheme.outputs;
      const Index columns = strip.columns;
      if (rows <= 0 || columns <= 0) return;
      const Grid to{y.at(strip.batch, strip.row_phase + strip.row * plan.row_phases,
                         strip.column_phase + strip.column * plan.column_phases, channels.begin),
                    y.row_stride * plan.row_phases, y.pixel_stride * plan.column_phases};
      const Index bytes = std::max(channels.count() * 4, least_transformed_bytes);
      const bool direct = filter.type == Float32 && y.channel_stride == y.size &&
                          channels.count() * 4 >= least_transformed_bytes && rows == scheme.outputs &&
                          columns == width;
      const Grid results = direct ? to : Grid{plan.results.in(scratch), width * bytes, bytes};
      const ConstGrid points{plan.sums.in(scratch) + strip.first * plan.sums_bytes, plan.sums_stride,
                             plan.sums_bytes};
      scheme.transform_outputs({.image = results, .points = points, .squares = strip.count, .bytes = bytes},
                               filter.bias + 4 * channels.begin, {filter.output.lower, filter.output.upper});
      for (Index row = 0; row < rows && !direct; ++row) {
        finish_sums(filter,
                    {.to = to.at(row, 0),
                     .to_stride = to.column_stride,
                     .from = results.at(row, 0),
                     .from_stride = bytes,
                     .count = columns,
                     .length = channels.count()},
                    channels.begin, y, plan.outputs.in(scratch));
      }
      if (!redo.empty()) redo.compute(strip, channels);
      if (epilogue != nullptr)
        (*epilogue)(region_of(strip.batch, {strip.row, strip.row + rows},
                              {strip.column, strip.column + columns}, channels));
    }

    const Winograd& method;
    const ConvJob& job;
    const WinogradPlan& plan;
    Byte* scratch;
    const Epilogue* epilogue;
    Pipeline pipeline = resolved(job.filter->kernel_set.pipeline);
    Index transformed = -1;                             ///< the first of the squares in `plan.inputs`
    RedoList redo{method.scheme_, job, plan, scratch};  ///< of those squares
  };

  const WinogradScheme& scheme_;
  Index panel_bytes_ = 0;
  Index point_bytes_ = 0;
  float* importance_ = nullptr;  ///< of each input channel, if they hold floats
  Index kc_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

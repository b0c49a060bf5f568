// Convolutions of stride 1 by Winograd's method: transform some squares of the input, multiply them by the
// transformed weights at each point with the ordinary dot tiles, and transform the sums back.
// A dilated convolution is a plain one on each of the images that take every d-th row and column.
#pragma once

#include "nnkern/kernels/method.hpp"
#include "nnkern/kernels/winograd_transforms.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Numbers the squares of all images, and cuts them and the output channels into tasks.
struct WinogradPlan {
  WinogradPlan(const WinogradScheme& scheme, const ConvJob& job, const ImageSize& size, int threads)
      : row_phases(std::min(job.vertical.dilation, size.height)),
        column_phases(std::min(job.horizontal.dilation, size.width)),
        down(ceil_div(ceil_div(size.height, row_phases), scheme.outputs)),
        across(ceil_div(ceil_div(size.width, column_phases), scheme.outputs)),
        total(size.batch * row_phases * column_phases * down * across),
        points(scheme.side * scheme.side) {
    const Filter& filter = *job.filter;
    const Tiles& tiles = *filter.engine.tiles;
    pixel_bytes = filter.groups * filter.inputs * tiles.element_bytes;
    chunk = std::min(filter.outputs, chunk_channels);
    chunk_groups = std::clamp<Index>(chunk_channels / filter.outputs, 1, filter.groups);
    group_chunks = ceil_div(filter.outputs, chunk);
    chunks = ceil_div(filter.groups, chunk_groups) * group_chunks;
    sums_bytes = (round_up(chunk * chunk_groups, nr / 2) + (chunk % (nr / 2) != 0 ? nr / 2 : 0)) * 4;

    workers = workers_for(
        threads, size_product({total, points, filter.groups, filter.inputs + 12, filter.outputs}) / 16);
    // Each task reads all its weights, so it needs enough squares to pay for that.
    const Index most =
        std::clamp<Index>(task_bytes / (points * pixel_bytes), 4 * tiles.height, 8 * tiles.height);
    Index parts = round_up(ceil_div(total, most), total >= 4 * tiles.height * workers ? workers : 1);
    if (workers > 1)
      parts = std::max(parts, std::min(Index{4} * workers, total / (2 * tiles.height)) / workers * workers);
    squares = ceil_div(total, parts);
    if (parts > 4 * workers || (workers == 1 && parts > 1)) squares = round_up(squares, tiles.height);
    square_parts = ceil_div(total, squares);
    channel_parts = workers > 1 ? std::min(chunks, ceil_div(Index{4} * workers, square_parts)) : 1;
    workers = static_cast<int>(std::min<Index>(workers, square_parts * channel_parts));
    // Points lie a cache line more than a round number apart, or they would all share a few cache sets.
    inputs_stride = round_up(size_product({squares, pixel_bytes}), 2 * alignment) + alignment;
    sums_stride = round_up(squares * sums_bytes, 2 * alignment) + alignment;
    const Index longest = std::min(squares, across) * scheme.outputs;
    staged_bytes = size_product({scheme.side, longest + scheme.side, pixel_bytes});
    results_bytes = scheme.outputs * longest * sums_bytes;
  }

  struct Scratch {
    Index* pixels;
    Byte* inputs;
    Byte* sums;
    Byte* staged;
    Byte* raw;
    Byte* results;
    Byte* outputs;
  };

  Scratch carve(Carver& carver) const {
    return {carver.take<Index>(squares),       carver.take(size_product({points, inputs_stride})),
            carver.take(points * sums_stride), carver.take(staged_bytes),
            carver.take(staged_bytes),         carver.take(results_bytes),
            carver.take(results_bytes)};
  }

  Index worker_bytes() const {
    Carver carver;
    carve(carver);
    return carver.size();
  }

  static constexpr Index chunk_channels = 64;
  static constexpr Index task_bytes = Index{128} * 1024;  ///< of transformed inputs

  Index row_phases;
  Index column_phases;
  Index down;  ///< squares of one phase
  Index across;
  Index total;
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
  int workers = 1;
  Index inputs_stride = 0;
  Index sums_stride = 0;
  Index staged_bytes = 0;
  Index results_bytes = 0;
};

class Winograd final : public ConvMethod {
 public:
  explicit Winograd(const WinogradScheme& scheme) : scheme_(scheme) {}

  /// Whether the filter's form allows it, for a square window of `taps`.
  static bool can_run(const ConvJob& job, Index taps) {
    const Filter& filter = *job.filter;
    const Tiles& tiles = *filter.engine.tiles;
    return filter.height == taps && filter.width == taps && job.vertical.stride == 1 &&
           job.horizontal.stride == 1 && tiles.element_bytes > 1 && filter.inputs % tiles.word == 0 &&
           filter.inputs >= 4 && filter.groups * filter.inputs * tiles.element_bytes >= vector_bytes &&
           filter.outputs >= 8;
  }

  Result<> pack(const ConvJob& job, const FilterSource& /*source*/) override {
    const Filter& filter = *job.filter;
    panel_bytes_ = filter.panel_bytes / (filter.height * filter.width);
    point_bytes_ = size_product({filter.groups, filter.panels, panel_bytes_});
    Result<Memory> memory =
        Memory::allocate(size_product({scheme_.side, scheme_.side, point_bytes_}), "weights");
    NNKERN_TRY(memory);
    weights_ = std::move(*memory);
    for (Index panel = 0; panel < filter.groups * filter.panels; ++panel) {
      scheme_.transform_weights(weights_.data() + panel * panel_bytes_, point_bytes_,
                                filter.panel(0, 0, panel * nr), panel_bytes_);
    }
    return {};
  }

  /// In multiplies: transforming a value costs about `side * 5 / 3`, and fetching a weight as much as using
  /// it 4 times, or 16 from beyond the caches. The direct way stages and finishes each group apart, at about
  /// 30 for a value.
  [[gnu::noinline]] bool suits(const ConvJob& job, const ImageSize& size) const override {
    const Filter& filter = *job.filter;
    const WinogradPlan plan(scheme_, job, size, 1);
    const auto real = [](Index count) { return static_cast<double>(count); };
    const double products = real(filter.inputs) * real(filter.outputs);
    const Index fetch = real(plan.points * filter.groups) * products > 0x1p20 ? 16 : 4;
    const double direct = real(size.batch * size.height * size.width + fetch) *
                          (real(filter.height * filter.width) * products +
                           (filter.groups > 1 ? 30 : 0) * real(filter.inputs + filter.outputs));
    return real(plan.points) *
               (real(plan.total + fetch) * products +
                real(plan.total) * real(scheme_.side) * 5 / 3 * real(filter.inputs + filter.outputs)) <
           direct;
  }

  Index scratch_bytes(const ConvJob& job, const ImageSize& size, int threads) const override {
    const WinogradPlan plan(scheme_, job, size, threads);
    return size_product({plan.workers, plan.worker_bytes()});
  }

  void run(const ConvJob& job, Byte* scratch, const ContextRef& context,
           const Epilogue* epilogue) const override {
    const WinogradPlan plan(scheme_, job, {job.y.batch, job.y.height, job.y.width}, context.threads());
    const bool dilated = job.vertical.dilation > 1 || job.horizontal.dilation > 1;
    run_workers(context, plan.workers, plan.square_parts * plan.channel_parts,
                [&](TaskQueue& queue, int worker) {
                  Carver carver(scratch + worker * plan.worker_bytes());
                  Worker share{*this, job, plan, plan.carve(carver), dilated ? nullptr : epilogue};
                  for (Index square = 0; square < plan.squares; ++square)
                    share.scratch.pixels[square] = square * plan.pixel_bytes;
                  for (Index task = 0; queue.claim(task);) share.run(task);
                });
    if (dilated) report_all(epilogue, job.y, context);
  }

  const char* name() const override { return scheme_.name; }

 private:
  /// Squares that lie side by side, and where they start in their phase of the output.
  struct Strip {
    Index first;  ///< in the task
    Index count;
    Index batch;
    Index row_phase;
    Index column_phase;
    Index row;
    Index column;
  };

  struct Worker {
    void run(Index task) {
      const Index begin = task / plan.channel_parts * plan.squares;
      const Interval squares{begin, std::min(begin + plan.squares, plan.total)};
      if (std::exchange(transformed, begin) != begin)
        for_each_strip(squares, [&](const Strip& strip) { read(strip); });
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
        f({at - squares.begin, count, image / plan.column_phases / plan.row_phases,
           image / plan.column_phases % plan.row_phases, image % plan.column_phases,
           line % plan.down * method.scheme_.outputs, at % plan.across * method.scheme_.outputs});
        at += count;
      }
    }

    void read(const Strip& strip) const {
      const WinogradScheme& scheme = method.scheme_;
      const Filter& filter = *job.filter;
      ConstImage x = job.x;
      const StagedAxis down(enter_phase(job.vertical, strip.row_phase, x.data, x.height, x.row_stride), 1);
      const StagedAxis across(
          enter_phase(job.horizontal, strip.column_phase, x.data, x.width, x.pixel_stride), 1);
      const Interval rows{strip.row, strip.row + scheme.outputs};
      const bool readable =
          filter.engine.widen_input == nullptr && x.channel_stride == x.size && !down.padded(rows, x.height);
      const auto columns_of = [&](Index first, Index end) {
        return Interval{strip.column + first * scheme.outputs, strip.column + end * scheme.outputs};
      };
      const auto is_direct = [&](Index square) {
        return readable && !across.padded(columns_of(square, square + 1), x.width);
      };
      // Only the squares that need it are staged.
      for (Index first = 0, end = 0; first < strip.count; first = end) {
        const bool direct = is_direct(first);
        end = readable ? first + 1 : strip.count;
        while (end < strip.count && is_direct(end) == direct) ++end;
        const Interval columns = columns_of(first, end);
        ConstGrid image{scratch.staged, across.length(columns.count()) * plan.pixel_bytes, plan.pixel_bytes};
        if (direct) {
          image = {x.at(strip.batch, down.window.origin(rows.begin), across.window.origin(columns.begin), 0),
                   x.row_stride, x.pixel_stride};
        } else {
          const Stager stager{down, across, filter.engine.widen_input, filter.input,
                              filter.engine.tiles->element_bytes};
          stager(x, strip.batch, rows, columns, {0, x.channels}, scratch.staged, plan.pixel_bytes,
                 scratch.raw);
        }
        const Grid points{scratch.inputs + (strip.first + first) * plan.pixel_bytes, plan.inputs_stride,
                          plan.pixel_bytes};
        scheme.transform_inputs({image, points, end - first, plan.pixel_bytes});
      }
    }

    /// Returns the output channels that the sums are for.
    Interval multiply_chunk(Index chunk, Index squares) const {
      static constexpr std::array<Byte, WinogradPlan::chunk_channels * 4> no_bias{};
      static constexpr Index only_tap = 0;
      const Filter& filter = *job.filter;
      const Tiles& tiles = *filter.engine.tiles;
      const Index group = chunk / plan.group_chunks * plan.chunk_groups;
      const Index groups = std::min(plan.chunk_groups, filter.groups - group);
      const Index first = chunk % plan.group_chunks * plan.chunk;
      const Index count = std::min(plan.chunk, filter.outputs - first);
      TileJob product{
          nullptr, scratch.pixels,      squares, &only_tap,      1,       filter.inputs / tiles.word,
          nullptr, method.panel_bytes_, 0,       no_bias.data(), nullptr, plan.sums_bytes};
      // Groups of exactly a panel, or half of one, go through the tiles together.
      const bool together = groups > 1 && (count == nr || count == nr / 2);
      if (together) product.panel_input = filter.inputs * tiles.element_bytes;
      for (Index point = 0; point < plan.points; ++point) {
        for (Index g = 0; g < (together ? 1 : groups); ++g) {
          product.input =
              scratch.inputs + point * plan.inputs_stride + (group + g) * filter.inputs * tiles.element_bytes;
          product.weights = method.weights_.data() + point * method.point_bytes_ +
                            ((group + g) * filter.panels + first / nr) * method.panel_bytes_;
          product.sums = scratch.sums + point * plan.sums_stride + g * count * 4;
          together ? run_tiles(tiles, count < nr, product, {0, squares}, {0, groups})
                   : multiply(tiles, product, count, false);
        }
      }
      return {group * filter.outputs + first, group * filter.outputs + first + groups * count};
    }

    void write(const Strip& strip, Interval channels) const {
      const WinogradScheme& scheme = method.scheme_;
      const Filter& filter = *job.filter;
      const Image& y = job.y;
      const Index rows =
          std::min(scheme.outputs, ceil_div(y.height - strip.row_phase, plan.row_phases) - strip.row);
      const Index width = strip.count * scheme.outputs;
      const Index columns =
          std::min(width, ceil_div(y.width - strip.column_phase, plan.column_phases) - strip.column);
      if (rows <= 0 || columns <= 0) return;
      const Grid to{y.at(strip.batch, strip.row_phase + strip.row * plan.row_phases,
                         strip.column_phase + strip.column * plan.column_phases, channels.begin),
                    y.row_stride * plan.row_phases, y.pixel_stride * plan.column_phases};
      const Index bytes = std::max(channels.count() * 4, vector_bytes);
      const bool direct = filter.engine.encode == nullptr && y.channel_stride == y.size &&
                          channels.count() >= lanes && rows == scheme.outputs && columns == width;
      const Grid results = direct ? to : Grid{scratch.results, width * bytes, bytes};
      const ConstGrid points{scratch.sums + strip.first * plan.sums_bytes, plan.sums_stride, plan.sums_bytes};
      scheme.transform_outputs({results, points, strip.count, bytes}, filter.bias + 4 * channels.begin,
                               {filter.output.lower, filter.output.upper});
      for (Index row = 0; row < rows && !direct; ++row) {
        finish_sums(filter,
                    {to.at(row, 0), to.column_stride, results.at(row, 0), bytes, columns, channels.count()},
                    channels.begin, y, scratch.outputs);
      }
      if (epilogue != nullptr)
        (*epilogue)({strip.batch, strip.row, rows, strip.column, columns, channels.begin, channels.count()});
    }

    const Winograd& method;
    const ConvJob& job;
    const WinogradPlan& plan;
    WinogradPlan::Scratch scratch;
    const Epilogue* epilogue;
    Index transformed = -1;  ///< the first of the squares in `scratch.inputs`
  };

  const WinogradScheme& scheme_;
  Memory weights_;
  Index panel_bytes_ = 0;
  Index point_bytes_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

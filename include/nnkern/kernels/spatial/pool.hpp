// Chooses the kernels of a pooling, and shares the outputs among threads.
#pragma once

#include <optional>

#include "nnkern/kernels/copy/bound_copy.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/reduce/reduce.hpp"
#include "nnkern/kernels/spatial/pool_layout.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The only window of a global pool, whose reduction is bound ahead.
struct PoolOneWindow {
  void run(const Frame& frame) const {
    lines.run(frame.y + y_offset, frame.x[0] + x_offset, lines.arguments, frame.threads);
  }

  BoundLines lines;
  Index x_offset;
  Index y_offset;
};

/// Pools in one of the four ways below.
struct BoundPool {
  void run(const Frame& frame) const {
    PoolJob own = job;
    own.x.data = frame.x[0];
    own.y.data = frame.y + y_offset;
    way(own, *this, workers_for(frame.threads.count, work), frame);
  }

  void (*way)(const PoolJob&, const BoundPool&, int workers, const Frame&) = nullptr;
  PoolJob job;
  std::optional<PoolPlan> plan = {};       ///< for two passes
  std::optional<ScanPlan> scan_plan = {};  ///< for scans, like `scan`
  ScanKernel scan = nullptr;
  Index work = 0;
  Index y_offset = 0;
};

inline void pool_in_scans(const PoolJob& job, const BoundPool& pool, int workers, const Frame& frame) {
  const ScanPlan& plan = *pool.scan_plan;
  const Image& y = job.y;
  const Index strips = ceil_div(y.width, plan.columns);
  const Index bands = ceil_div(y.height, plan.rows);
  const Index slabs = ceil_div(y.channels, plan.depth);
  const auto part = [](Index index, Index size, Index all) {
    return Interval{index * size, std::min((index + 1) * size, all)};
  };
  run_ranges(
      frame.threads, workers, y.batch * bands * strips * slabs, [&](Index begin, Index end, int worker) {
        ScanWorker share(job, pool.scan, plan, frame.scratch + worker * plan.bytes());
        for (; begin < end; ++begin) {
          const Index tile = begin / slabs;
          share.run(tile / strips / bands, part(tile / strips % bands, plan.rows, y.height),
                    part(tile % strips, plan.columns, y.width), part(begin % slabs, plan.depth, y.channels));
        }
      });
}

inline void pool_in_two_passes(const PoolJob& job, const BoundPool& pool, int workers, const Frame& frame) {
  const PoolPlan& plan = *pool.plan;
  const Image& y = job.y;
  const Index bands = ceil_div(y.height, plan.rows);
  const Index slab = plan.depth * plan.plane_count;
  const Index slabs = ceil_div(y.channels, slab);
  run_ranges(frame.threads, workers, y.batch * slabs * bands, [&](Index begin, Index end, int worker) {
    PoolWorker share(job, plan, frame.scratch + worker * plan.bytes());
    for (; begin < end; ++begin) {
      const Index row = begin % bands * plan.rows;
      const Index channel = begin / bands % slabs * slab;
      for (Index column = 0; column < y.width; column += plan.columns) {
        share.run(begin / bands / slabs, {row, std::min(row + plan.rows, y.height)},
                  {column, std::min(column + plan.columns, y.width)},
                  {channel, std::min(channel + slab, y.channels)});
      }
    }
  });
}

inline void pool_in_one_pass(const PoolJob& job, const BoundPool& /*pool*/, int workers, const Frame& frame) {
  const Index height = job.y.height;
  run_ranges(frame.threads, workers, job.y.batch * height, [&](Index begin, Index end, int /*worker*/) {
    for (Index n = begin / height; n * height < end; ++n)
      pool_directly(job, n, {std::max<Index>(begin - n * height, 0), std::min(end - n * height, height)});
  });
}

/// For planes whose windows are whole squares of four cells, side by side.
template <class Accumulator>
void halve_planes(const PoolJob& job, const BoundPool& /*pool*/, int workers, const Frame& frame) {
  const ConstImage& x = job.x;
  const Image& y = job.y;
  const float scale = job.row_factor(0) * job.column_factor(0);
  run_ranges(frame.threads, workers, y.batch * y.channels * y.height,
             [&](Index begin, Index end, int /*worker*/) {
               for (Index plane = begin / y.height; plane * y.height < end; ++plane) {
                 const Index row = std::max<Index>(begin - plane * y.height, 0);
                 const Index n = plane / y.channels;
                 const Index channel = plane % y.channels;
                 const Rows part{.to = y.at(n, row, 0, channel),
                                 .to_stride = y.row_stride,
                                 .from = x.at(n, 2 * row, 0, channel),
                                 .from_stride = 2 * x.row_stride,
                                 .count = std::min(end - plane * y.height, y.height) - row,
                                 .length = y.width};
                 pool_two_by_two<Accumulator>(
                     {.rows = part, .taps = {2, x.size}, .tap_rows = {2, x.row_stride}, .scale = scale},
                     job.input, job.output);
               }
             });
}

template <class Accumulator>
bool can_halve_planes(const PoolJob& job) {
  const auto halves = [](const PoolAxis& axis, Index outputs) {
    return axis.window.kernel == 2 && axis.window.stride == 2 && axis.window.before == 0 &&
           2 * outputs <= axis.size;
  };
  return halves(job.down, job.y.height) && halves(job.across, job.y.width) &&
         job.x.pixel_stride == job.x.size && job.y.pixel_stride == job.y.size &&
         job.y.width >= Accumulator::unit / (masks_tails ? 4 : 2);
}

/// Finds the largest integers with the widest vectors that fit into a pixel. Null if the pixel is too small.
template <Storage S, Index Width = vector_bytes>
PoolKernel direct_max_kernel(Index pixel_bytes) {
  if (pixel_bytes >= Width) return pool_with<IntegerAccumulator<S, Pass::Only, Width>, false>;
  if constexpr (Width >= move_bytes) return direct_max_kernel<S, Width / 2>(pixel_bytes);
  return nullptr;
}

/// The kernel of the only pass, if that is faster than two.
template <Storage S, Combine Op>
PoolKernel direct_pool_kernel(const PoolJob& job) {
  if (!(has_small_windows(job.down, job.across) || has_separate_windows(job.down, job.across)) ||
      job.x.channel_stride != job.x.size || job.y.channel_stride != job.y.size)
    return nullptr;
  const Index depth = job.x.channels;
  if constexpr (Op == Combine::Max && in_steps(S)) {
    return direct_max_kernel<S>(depth * size_of(S));
  } else {
    if constexpr (masks_tails && !in_steps(S)) {
      if (depth >= lanes / 2 && depth < lanes)
        return pool_with<MaskedAccumulator<AccumulatorFor<S, Op, Pass::Only>>, false>;
    }
    return depth >= (in_steps(S) ? short_block : lanes) ? pool_kernel<S, Op, Pass::Only>() : nullptr;
  }
}

/// Chooses the way and its kernels. Returns whether it takes a single pass.
template <Storage S, Combine Op>
bool choose_pool_kernels(BoundPool& pool, const PoolLayout& layout) {
  PoolJob& job = pool.job;
  job.divides = Op != Combine::Max;
  if constexpr (Op != Combine::Squares) {
    using Accumulator = AccumulatorFor<S, Op, Pass::Only>;
    pool.way = halve_planes<Accumulator>;
    if constexpr (masks_tails) {
      if (job.y.width < Accumulator::unit / 2) pool.way = halve_planes<MaskedAccumulator<Accumulator, 2>>;
    }
    if (can_halve_planes<Accumulator>(job)) return true;
    pool.way = pool_in_one_pass;
    if constexpr (S != Storage::Quant16 || Op == Combine::Max) {
      if (!layout.by_scans) job.first = direct_pool_kernel<S, Op>(job);
    }
    if (job.first != nullptr) return true;
  }
  job.first = pool_kernel<S, Op, Pass::First>();
  job.last = pool_kernel<S, Op, Pass::Last>();
  if (layout.by_scans) {
    pool.way = pool_in_scans;
    pool.scan_plan = layout.scan_plan();
    pool.scan = scan_kernel<S, Op>();
    job.converts_input = S != Storage::Float || Op == Combine::Squares;
  } else {
    pool.way = pool_in_two_passes;
    pool.plan = layout.plan();
    job.last_of_pairs = pool_kernel<S, Op, Pass::LastOfPairs>();
  }
  if (Op == Combine::Max) {
    job.neutral = S == Storage::Quant8    ? 0
                  : S == Storage::Quant16 ? INT16_MIN
                                          : std::bit_cast<std::int32_t>(-infinity);
  }
  return false;
}

using PoolChooser = bool (*)(BoundPool&, const PoolLayout&);

/// Binds a pooling of several windows. x and y are in NHWC order, and y has only the outputs of `layout`.
inline void bind_pool_windows(PoolChooser choose, const PoolLayout& layout, const Pool2dParams& params,
                              const Call& call, const AnyConstView& x, const AnyView& y, Index y_offset,
                              Index scratch_bytes, Emit emit) {
  // Returns what `choose` does. The addresses of the images are set for each run.
  const auto set_up = [&](BoundPool& pool, const PoolLayout& own, const AnyConstView& from,
                          const AnyView& to) {
    PoolJob& job = pool.job;
    job.down = own.down;
    job.across = own.across;
    job.x = {from, NHWC};
    job.y = {to, NHWC};
    job.middle_size = own.middle_size;
    if (own.swaps_axes) job.x.swap_axes(), job.y.swap_axes();
    pool.work = own.work;
    job.input = StorageParams(x);
    job.output = StorageParams(y, params.clamp);
    const double ratio = job.input.scale / job.output.scale;
    if (params.function == PoolFunction::L2) job.output.scale = ratio;
    if (params.function == PoolFunction::Average) (own.swaps_axes ? job.row_ratio : job.column_ratio) = ratio;
    // The largest stored value is found as it is, and converted afterwards.
    if (params.function == PoolFunction::Max && x.quantization() != y.quantization()) job.output = job.input;
    return choose(pool, own);
  };
  BoundPool pool{.job = {}, .y_offset = y_offset};
  const bool one_pass = set_up(pool, layout, x, y);
  const ConstImage& image = pool.job.x;
  const bool is_grouped =
      image.channel_stride == image.size && (image.batch == 1 || image.channels >= short_block);
  if (!layout.may_group || one_pass || is_grouped)
    return emit(Bound(pool, scratch_bytes, pool.scan != nullptr ? "scans" : "stencils"));
  const GroupedPoolLayout grouped(params, call);
  BoundPool inner{.job = {}};
  set_up(inner, grouped.inner, phantom(x.type(), grouped.groups.shape(grouped.in)),
         phantom(x.type(), {1, layout.rows.count(), layout.columns.count(), grouped.groups.depth()}));
  emit(Bound(BoundPlaneGroups<BoundPool>{.groups = grouped.groups,
                                         .inner = inner,
                                         .inner_bytes = grouped.inner.bytes(1),
                                         .x = {x, NHWC},
                                         .y = {y, NHWC},
                                         .y_offset = y_offset},
             scratch_bytes, "plane groups"));
}

template <Storage S>
void bind_pool(const Pool2dParams& params, const Call& call, Emit emit) {
  using enum Combine;
  const PoolLayout layout(call.layout, call.y.type(), call.x[0].shape(), call.y.shape(), params);
  const Index scratch_bytes =
      layout.may_group ? pool2d_scratch_bytes(params, call) : layout.bytes(call.threads);
  const AnyConstView x = as_nhwc(call.x[0], call.layout);
  AnyView y = as_nhwc(call.y, call.layout);
  if (layout.rows.count() != y.shape()[1] || layout.columns.count() != y.shape()[2]) {
    // Windows that hold no input cell give zero.
    emit_fill<StridedCopy>(call, std::clamp(0.0F, params.clamp.lower, params.clamp.upper), y, emit,
                           scratch_bytes);
    y = y.slice(1, layout.rows.begin, layout.rows.end).slice(2, layout.columns.begin, layout.columns.end);
    if (y.shape().elements() == 0) return;
  }
  const Index y_offset = offset_in(call.y, y);
  const bool is_max = params.function == PoolFunction::Max;
  const bool is_l2 = params.function == PoolFunction::L2;

  if (layout.one_window) {
    AnyConstView cells = x;
    for (const int at : {1, 2}) {
      const PoolAxis& axis = at == 1 ? layout.down : layout.across;
      const Interval real = axis.cells(0);
      const Index origin = axis.window.origin(0);
      if (real.count() < axis.size) cells = cells.slice(at, origin + real.begin, origin + real.end);
    }
    LineArguments arguments{.y = StorageParams(y, params.clamp), .x = StorageParams(x)};
    arguments.root_scale = arguments.x.scale / arguments.y.scale;
    const auto count = static_cast<double>(layout.down.divisor(0) * layout.across.divisor(0));
    arguments.scale = is_max ? arguments.root_scale : (is_l2 ? 1 : arguments.root_scale) / count;
    const auto reduce = is_max  ? reduction<S, Reduction::Max>
                        : is_l2 ? reduction<S, Reduction::Squares>
                                : reduction<S, Reduction::Sum>;
    Lines lines = reduced_lines(cells, 0b110, y);
    return emit(Bound(PoolOneWindow{reduce(lines, arguments), offset_in(x, cells), y_offset}));
  }

  const PoolChooser choose = is_max  ? choose_pool_kernels<S, Max>
                             : is_l2 ? choose_pool_kernels<S, Squares>
                                     : choose_pool_kernels<S, Sum>;
  bind_pool_windows(choose, layout, params, call, x, y, y_offset, scratch_bytes, emit);
  if constexpr (in_steps(S)) {
    if (!is_max || x.quantization() == y.quantization()) return;
    const AnyConstView pooled(y.type(), y.data(), y.shape(), y.strides(), x.quantization());
    emit(
        Bound(PartConversion{PartConversion::in_place, y_offset, conversion<S, S>(pooled, y, params.clamp)}));
  }
}

template <DataType D>
void bind_pool2d(const Pool2dParams& params, const Call& call, Emit emit) {
  bind_pool<storage_of(D)>(params, call, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Chooses how to pool, and shares the outputs among threads.
#pragma once

#include "nnkern/kernels/copy/bound_copy.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/reduce/reduce.hpp"
#include "nnkern/kernels/spatial/pool_passes.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The outputs whose windows hold an input cell, and how they are computed.
struct PoolLayout {
  PoolLayout(Layout layout, DataType type, const Shape& x, const Shape& y, const Pool2dParams& params) {
    const ImageExtents in = image_extents(layout, x);
    const ImageExtents out = image_extents(layout, y);
    const auto axis = [&](Interval& real, Index size, Index outputs, Index window, Index stride, Index before,
                          Index after) {
      real.begin = std::min(ceil_div(before - window + 1, stride), outputs);
      real.end = std::clamp(ceil_div(size + before, stride), real.begin, outputs);
      const Window trimmed{window, stride, 1, before - real.begin * stride};
      return PoolAxis{trimmed.for_outputs(real.count()), size,
                      params.count_padding ? Interval{-before, size + after} : Interval{0, size}};
    };
    down = axis(rows, in.h, out.h, params.window.height, params.stride.height, params.padding.top,
                params.padding.bottom);
    across = axis(columns, in.w, out.w, params.window.width, params.stride.width, params.padding.left,
                  params.padding.right);
    // Long sums need the doubles of a reduction, which is also the faster way for a single window.
    by_reduction =
        rows.count() * columns.count() <= 1 || std::max(params.window.height, params.window.width) > 128;
    planes = layout == NCHW && (4 * in.w >= 3 * short_block || 4 * in.c < short_block);
    depth = layout == NCHW && !planes ? std::min(in.c, 2 * short_block) : in.c;
    middle_size = params.function == PoolFunction::Max && is_quantized(type) ? element_size(type) : 4;
    work = size_product({in.n, in.c, rows.count(), in.w, params.window.height + params.window.width}) / 12;
  }

  PoolPlan plan() const { return {down, across, rows.count(), columns.count(), depth, planes, middle_size}; }
  Index bytes(int threads) const {
    return by_reduction ? 0 : size_product({workers_for(threads, work), plan().bytes()});
  }

  Interval rows = {};
  Interval columns = {};
  PoolAxis down;
  PoolAxis across;
  bool by_reduction;
  bool planes;
  Index depth;
  Index middle_size;  ///< of a value between the passes
  Index work;
};

/// Pools each window as a reduction of its own.
struct PoolByReduction {
  /// The reduction of one window, and the bytes from the start of x to that window.
  std::pair<BoundLines, Index> window(Index row, Index column) const {
    const auto cells_of = [](const AnyConstView& view, int at, const PoolAxis& axis, Index output) {
      const Index origin = axis.window.origin(output);
      return view.slice(at, origin + axis.cells(output).begin, origin + axis.cells(output).end);
    };
    const AnyConstView cells = cells_of(cells_of(x, 1, down, row), 2, across, column);
    const auto count = static_cast<double>(down.divisor(row) * across.divisor(column));
    LineArguments own = arguments;
    own.root_scale = arguments.x.scale / arguments.y.scale;
    own.scale = function == PoolFunction::Max ? own.root_scale
                                              : (function == PoolFunction::L2 ? 1 : own.root_scale) / count;
    return {reduce(reduced_lines(cells, 0b110, y.slice(1, 0, 1).slice(2, 0, 1)), own), offset_in(x, cells)};
  }

  void run(const Frame& frame) const {
    for (Index row = 0; row < y.shape()[1]; ++row) {
      for (Index column = 0; column < y.shape()[2]; ++column) {
        const auto [lines, offset] = window(row, column);
        lines.run(frame.y + y_offset + row * byte_stride(y, 1) + column * byte_stride(y, 2),
                  frame.x[0] + offset, lines.arguments, frame.threads);
      }
    }
  }

  BoundLines (*reduce)(Lines, const LineArguments&);
  PoolFunction function;
  LineArguments arguments;
  PoolAxis down;
  PoolAxis across;
  AnyConstView x;  ///< as NHWC, like y; only their shapes and strides are used
  AnyView y;
  Index y_offset;
};

/// The only window of a global pool, whose reduction is bound ahead.
struct PoolOneWindow {
  void run(const Frame& frame) const {
    lines.run(frame.y + y_offset, frame.x[0] + x_offset, lines.arguments, frame.threads);
  }

  BoundLines lines;
  Index x_offset;
  Index y_offset;
};

/// Pools with stencils, in one of the three ways below.
struct BoundPool {
  void run(const Frame& frame) const {
    PoolJob own = job;
    own.x.data = frame.x[0];
    own.y.data = frame.y + y_offset;
    way(own, plan, workers_for(frame.threads.count, work), frame);
  }

  void (*way)(const PoolJob&, const PoolPlan&, int workers, const Frame&);
  PoolJob job;
  PoolPlan plan;
  Index work;
  Index y_offset;
};

inline void pool_in_two_passes(const PoolJob& job, const PoolPlan& plan, int workers, const Frame& frame) {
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

inline void pool_in_one_pass(const PoolJob& job, const PoolPlan& /*plan*/, int workers, const Frame& frame) {
  const Index height = job.y.height;
  run_ranges(frame.threads, workers, job.y.batch * height, [&](Index begin, Index end, int /*worker*/) {
    for (Index n = begin / height; n * height < end; ++n)
      pool_directly(job, n, {std::max<Index>(begin - n * height, 0), std::min(end - n * height, height)});
  });
}

/// For planes whose windows are whole squares of four cells, side by side.
template <class Accumulator>
void halve_planes(const PoolJob& job, const PoolPlan& /*plan*/, int workers, const Frame& frame) {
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
  const Window& v = job.down.window;
  const Window& h = job.across.window;
  // Each cell is read once for every window that holds it, so windows are small or lie apart.
  const bool small = v.kernel <= 3 && h.kernel <= 3;
  const bool apart = h.kernel <= h.stride && v.kernel * h.kernel <= 256;
  if (!(small || apart) || job.x.channel_stride != job.x.size || job.y.channel_stride != job.y.size)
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

/// Chooses the way and its kernels.
template <Storage S, Combine Op>
void choose_pool_kernels(BoundPool& pool) {
  PoolJob& job = pool.job;
  job.divides = Op != Combine::Max;
  if constexpr (Op != Combine::Squares) {
    using Accumulator = AccumulatorFor<S, Op, Pass::Only>;
    pool.way = halve_planes<Accumulator>;
    if constexpr (masks_tails) {
      if (job.y.width < Accumulator::unit / 2) pool.way = halve_planes<MaskedAccumulator<Accumulator, 2>>;
    }
    if (can_halve_planes<Accumulator>(job)) return;
    pool.way = pool_in_one_pass;
    if constexpr (S != Storage::Quant16 || Op == Combine::Max) job.first = direct_pool_kernel<S, Op>(job);
    if (job.first != nullptr) return;
  }
  pool.way = pool_in_two_passes;
  job.first = pool_kernel<S, Op, Pass::First>();
  job.last = pool_kernel<S, Op, Pass::Last>();
  job.last_of_pairs = pool_kernel<S, Op, Pass::LastOfPairs>();
  if (Op == Combine::Max) {
    job.neutral = S == Storage::Quant8    ? 0
                  : S == Storage::Quant16 ? INT16_MIN
                                          : std::bit_cast<std::int32_t>(-infinity);
  }
}

inline Index pool2d_scratch_bytes(const Pool2dParams& params, const Call& call) {
  return PoolLayout(call.layout, call.y.type(), call.x[0].shape(), call.y.shape(), params)
      .bytes(call.threads);
}

template <Storage S>
void bind_pool(const Pool2dParams& params, const Call& call, Emit emit) {
  using enum Combine;
  const PoolLayout layout(call.layout, call.y.type(), call.x[0].shape(), call.y.shape(), params);
  const Index scratch_bytes = layout.bytes(call.threads);
  const AnyConstView x = as_nhwc(call.x[0], call.layout);
  const AnyView all = as_nhwc(call.y, call.layout);
  const AnyView y =
      all.slice(1, layout.rows.begin, layout.rows.end).slice(2, layout.columns.begin, layout.columns.end);
  // Windows that hold no input cell give zero.
  if (y.shape() != all.shape())
    emit_fill<StridedCopy>(call, std::clamp(0.0F, params.clamp.lower, params.clamp.upper), all, emit,
                           scratch_bytes);
  if (y.shape().elements() == 0) return;
  const Index y_offset = offset_in(all, y);
  const bool is_max = params.function == PoolFunction::Max;
  const bool is_l2 = params.function == PoolFunction::L2;

  if (layout.by_reduction) {
    const PoolByReduction windows{.reduce = is_max  ? reduction<S, Reduction::Max>
                                            : is_l2 ? reduction<S, Reduction::Squares>
                                                    : reduction<S, Reduction::Sum>,
                                  .function = params.function,
                                  .arguments = {.y = StorageParams(y, params.clamp), .x = StorageParams(x)},
                                  .down = layout.down,
                                  .across = layout.across,
                                  .x = x,
                                  .y = y,
                                  .y_offset = y_offset};
    if (layout.rows.count() * layout.columns.count() > 1) return emit(Bound(windows));
    const auto [lines, x_offset] = windows.window(0, 0);
    return emit(Bound(PoolOneWindow{lines, x_offset, y_offset}));
  }

  BoundPool pool{.way = nullptr,
                 .job = {.down = layout.down,
                         .across = layout.across,
                         .x = {x, NHWC},
                         .y = {y, NHWC},
                         .input = StorageParams(x),
                         .output = StorageParams(y, params.clamp),
                         .middle_size = layout.middle_size},
                 .plan = layout.plan(),
                 .work = layout.work,
                 .y_offset = y_offset};
  PoolJob& job = pool.job;
  // The largest stored value is found as it is, and converted afterwards.
  const bool requantizes = is_max && in_steps(S) && x.quantization() != y.quantization();
  if (requantizes) job.output = job.input;
  if (!is_max) (is_l2 ? job.output.scale : job.ratio) = job.input.scale / job.output.scale;
  (is_max  ? choose_pool_kernels<S, Max>
   : is_l2 ? choose_pool_kernels<S, Squares>
           : choose_pool_kernels<S, Sum>)(pool);
  emit(Bound(pool, scratch_bytes));
  if constexpr (in_steps(S)) {
    if (!requantizes) return;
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

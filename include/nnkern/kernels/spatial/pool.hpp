// Chooses how to pool, and shares the outputs among threads.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/reduce/reduce.hpp"
#include "nnkern/kernels/spatial/pool_passes.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The outputs whose windows hold an input cell, and how they are computed.
struct PoolLayout {
  PoolLayout(Layout layout, DataType type, const Shape& x, const Shape& y, const Pool2dParams& params,
             int threads) {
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
    planes = layout == NCHW && (in.w >= 3 * lanes || in.c < lanes);
    depth = layout == NCHW && !planes ? std::min(in.c, 2 * block) : in.c;
    middle_size = params.function == PoolFunction::Max && is_quantized(type) ? element_size(type) : 4;
    workers = workers_for(
        threads,
        size_product({in.n, in.c, rows.count(), in.w, params.window.height + params.window.width}) / 12);
  }

  PoolPlan plan() const { return {down, across, rows.count(), columns.count(), depth, planes, middle_size}; }
  Index bytes() const { return by_reduction ? 0 : size_product({workers, plan().bytes()}); }

  Interval rows = {};
  Interval columns = {};
  PoolAxis down;
  PoolAxis across;
  bool by_reduction;
  bool planes;
  Index depth;
  Index middle_size;  ///< of a value between the passes
  int workers;
};

/// Both views are NHWC.
inline void pool_by_reduction(void (*reduce)(Lines, const LineArguments&, const ContextRef&),
                              const AnyConstView& x, const AnyView& y, const PoolLayout& layout,
                              const Pool2dParams& params, const ContextRef& context) {
  LineArguments arguments{StorageParams(y, params.clamp), StorageParams(x)};
  const double ratio = arguments.x.scale / arguments.y.scale;
  const auto window = [](const AnyConstView& view, int at, const PoolAxis& axis, Index output) {
    const Index origin = axis.window.origin(output);
    return view.slice(at, origin + axis.cells(output).begin, origin + axis.cells(output).end);
  };
  for (Index row = 0; row < layout.rows.count(); ++row) {
    for (Index column = 0; column < layout.columns.count(); ++column) {
      const auto cells = static_cast<double>(layout.down.divisor(row) * layout.across.divisor(column));
      arguments.k = {params.function == PoolFunction::Max
                         ? ratio
                         : (params.function == PoolFunction::L2 ? 1 : ratio) / cells,
                     ratio};
      reduce(reduced_lines(window(window(x, 1, layout.down, row), 2, layout.across, column), 0b110,
                           y.slice(1, row, row + 1).slice(2, column, column + 1)),
             arguments, context);
    }
  }
}

inline void pool_in_passes(const PoolJob& job, const PoolLayout& layout, Byte* scratch,
                           const ContextRef& context) {
  const PoolPlan plan = layout.plan();
  const Image& y = job.y;
  const Index bands = ceil_div(y.height, plan.rows);
  const Index slab = plan.depth * plan.plane_count;
  const Index slabs = ceil_div(y.channels, slab);
  run_ranges(context, layout.workers, y.batch * slabs * bands, [&](Index begin, Index end, int worker) {
    PoolWorker share(job, plan, scratch + worker * plan.bytes());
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
    if (depth * size_of(S) >= vector_bytes) return pool_kernel<S, Op, Pass::Only>();
    return depth * size_of(S) >= vector_bytes / 2
               ? pool_with<IntegerAccumulator<S, Pass::Only, vector_bytes / 2>, false>
               : nullptr;
  } else {
    return depth >= (in_steps(S) ? block : lanes) ? pool_kernel<S, Op, Pass::Only>() : nullptr;
  }
}

/// Halves planes in one pass. False unless the windows are whole squares of four cells, side by side.
template <class Accumulator>
bool pool_squares(const PoolJob& job, int workers, const ContextRef& context) {
  const ConstImage& x = job.x;
  const Image& y = job.y;
  const auto halves = [](const PoolAxis& axis, Index outputs) {
    return axis.window.kernel == 2 && axis.window.stride == 2 && axis.window.before == 0 &&
           2 * outputs <= axis.size;
  };
  if (!halves(job.down, y.height) || !halves(job.across, y.width) || x.pixel_stride != x.size ||
      y.pixel_stride != y.size || y.width < Accumulator::unit / 2) {
    return false;
  }
  const Index rows = y.batch * y.channels * y.height;
  const float scale = job.row_factor(0) * job.column_factor(0);
  run_ranges(context, workers, rows, [&](Index begin, Index end, int /*worker*/) {
    for (Index plane = begin / y.height; plane * y.height < end; ++plane) {
      const Index row = std::max<Index>(begin - plane * y.height, 0);
      const Index count = std::min(end - plane * y.height, y.height) - row;
      const Index n = plane / y.channels;
      const Index channel = plane % y.channels;
      const Rows part{y.at(n, row, 0, channel), y.row_stride, x.at(n, 2 * row, 0, channel),
                      2 * x.row_stride,         count,        y.width};
      pool_two_by_two<Accumulator>({part, {2, x.size}, {2, x.row_stride}, scale}, job.input, job.output);
    }
  });
  return true;
}

template <Storage S, Combine Op>
void pool_windows(PoolJob job, const PoolLayout& layout, Byte* scratch, const ContextRef& context) {
  job.divides = Op != Combine::Max;
  if constexpr (Op != Combine::Squares) {
    if (pool_squares<AccumulatorFor<S, Op, Pass::Only>>(job, layout.workers, context)) return;
    if constexpr (S != Storage::Quant16 || Op == Combine::Max) job.first = direct_pool_kernel<S, Op>(job);
  }
  if (job.first != nullptr) {
    const Index height = job.y.height;
    return run_ranges(
        context, layout.workers, job.y.batch * height, [&](Index begin, Index end, int /*worker*/) {
          for (Index n = begin / height; n * height < end; ++n)
            pool_directly(job, n,
                          {std::max<Index>(begin - n * height, 0), std::min(end - n * height, height)});
        });
  }
  job.first = pool_kernel<S, Op, Pass::First>();
  job.last = pool_kernel<S, Op, Pass::Last>();
  job.last_of_pairs = pool_kernel<S, Op, Pass::LastOfPairs>();
  job.middle_size = layout.middle_size;
  if (Op == Combine::Max) {
    job.neutral = S == Storage::Quant8    ? 0
                  : S == Storage::Quant16 ? INT16_MIN
                                          : std::bit_cast<std::int32_t>(-infinity);
  }
  pool_in_passes(job, layout, scratch, context);
}

template <Storage S>
Result<> run_pool2d(Layout given, const AnyConstView& input, const AnyView& output,
                    const Pool2dParams& params, const ContextRef& context) {
  using enum Combine;
  NNKERN_TRY(check_pool2d(given, input, output, params));
  if (output.shape().elements() == 0) return {};
  const PoolLayout layout(given, input.type(), input.shape(), output.shape(), params, context.threads());
  const Result<Byte*> scratch = context.scratch(layout.bytes());
  NNKERN_TRY(scratch);
  const AnyConstView x = as_nhwc(input, given);
  const AnyView all = as_nhwc(output, given);
  const AnyView y =
      all.slice(1, layout.rows.begin, layout.rows.end).slice(2, layout.columns.begin, layout.columns.end);
  if (y.shape() != all.shape())
    fill_view(all, std::clamp(0.0F, params.clamp.lower, params.clamp.upper), context);
  const bool is_max = params.function == PoolFunction::Max;
  const bool is_l2 = params.function == PoolFunction::L2;
  if (layout.by_reduction) {
    const auto reduce = is_max  ? reduce_lines<S, Reduction::Max>
                        : is_l2 ? reduce_lines<S, Reduction::Squares>
                                : reduce_lines<S, Reduction::Sum>;
    pool_by_reduction(reduce, x, y, layout, params, context);
    return {};
  }
  PoolJob job{layout.down, layout.across,    {x, NHWC},
              {y, NHWC},   StorageParams(x), StorageParams(y, params.clamp)};
  const bool requantizes = is_max && in_steps(S) && x.quantization() != y.quantization();
  if (requantizes) job.output = job.input;
  if (!is_max) (is_l2 ? job.output.scale : job.ratio) = job.input.scale / job.output.scale;
  (is_max  ? pool_windows<S, Max>
   : is_l2 ? pool_windows<S, Squares>
           : pool_windows<S, Sum>)(job, layout, *scratch, context);
  if constexpr (in_steps(S)) {
    if (requantizes)
      rescale<S, S>({y.type(), y.data(), y.shape(), y.strides(), x.quantization()}, y, context, params.clamp);
  }
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

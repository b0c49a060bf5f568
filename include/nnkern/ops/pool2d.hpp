// pool2d.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/pool.hpp"
#include "nnkern/kernels/reduce.hpp"
#include "nnkern/kernels/rescale.hpp"
#include "nnkern/spec/pool2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The outputs whose windows hold an input cell, and how they are computed.
struct PoolLayout {
  PoolLayout(Layout layout, const Shape& x, const Shape& y, const Pool2dParams& params, int threads) {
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
    depth = layout == NCHW ? std::min(in.c, 2 * block) : in.c;
    workers = workers_for(
        threads,
        size_product({in.n, in.c, rows.count(), in.w, params.window.height + params.window.width}) / 12);
  }

  PoolPlan plan() const { return {down, across, rows.count(), columns.count(), depth, planes}; }
  Index bytes() const { return by_reduction ? 0 : size_product({workers, plan().bytes()}); }

  Interval rows = {};
  Interval columns = {};
  PoolAxis down;
  PoolAxis across;
  bool by_reduction;
  bool planes;
  Index depth;
  int workers;
};

/// Both views are NHWC.
inline void pool_by_reduction(LineKernel kernel, const AnyConstView& x, const AnyView& y,
                              const PoolLayout& layout, const Pool2dParams& params,
                              const ContextRef& context) {
  LineArguments arguments{Format(y, params.clamp), Format(x)};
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
      run_lines(reduced_lines(window(window(x, 1, layout.down, row), 2, layout.across, column), 0b110,
                              y.slice(1, row, row + 1).slice(2, column, column + 1)),
                kernel, arguments, context, 4);
    }
  }
}

inline void pool_in_passes(const PoolJob& job, const PoolLayout& layout, Byte* scratch,
                           const ContextRef& context) {
  const PoolPlan plan = layout.plan();
  const Image& y = job.y;
  const Index bands = ceil_div(y.height, plan.rows);
  const Index slabs = ceil_div(y.channels, plan.depth);
  run_ranges(context, layout.workers, y.batch * slabs * bands, [&](Index begin, Index end, int worker) {
    PoolWorker share(job, plan, scratch + worker * plan.bytes());
    for (; begin < end; ++begin) {
      const Index row = begin % bands * plan.rows;
      const Index channel = begin / bands % slabs * plan.depth;
      for (Index column = 0; column < y.width; column += plan.columns) {
        share.run(begin / bands / slabs, {row, std::min(row + plan.rows, y.height)},
                  {column, std::min(column + plan.columns, y.width)},
                  {channel, std::min(channel + plan.depth, y.channels)});
      }
    }
  });
}

template <Storage S>
Result<> run_pool2d(Layout given, const AnyConstView& input, const AnyView& output,
                    const Pool2dParams& params, const ContextRef& context) {
  using enum Combine;
  NNKERN_TRY(check_pool2d(given, input, output, params));
  if (output.shape().elements() == 0) return {};
  const PoolLayout layout(given, input.shape(), output.shape(), params, context.threads());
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
    const LineKernel kernel = is_max  ? extreme_lines<S, true>
                              : is_l2 ? sum_lines<S, true>
                                      : sum_lines<S, false>;
    pool_by_reduction(kernel, x, y, layout, params, context);
    return {};
  }
  PoolJob job{layout.down, layout.across, {x, NHWC}, {y, NHWC},
              nullptr,     nullptr,       Format(x), Format(y, params.clamp)};
  const bool requantizes = is_max && x.quantization() != y.quantization();
  if (!is_max) {
    job.first = is_l2 ? fold_floats<S, Squares, false> : fold_floats<S, Sum, false>;
    job.last = is_l2 ? fold_floats<S, RootOfSum, true> : fold_floats<S, Sum, true>;
    job.divides = true;
    (is_l2 ? job.output.scale : job.ratio) = job.input.scale / job.output.scale;
  } else if constexpr (in_steps(S)) {
    job.first = fold_integers<S, false>;
    job.last = fold_integers<S, true>;
    job.middle_size = size_of(S);
    job.neutral = S == Storage::Quant8 ? 0 : INT16_MIN;
    if (requantizes) job.output = job.input;
  } else {
    job.first = fold_floats<S, Max, false>;
    job.last = fold_floats<S, Max, true>;
    job.neutral = std::bit_cast<std::int32_t>(-infinity);
  }
  pool_in_passes(job, layout, *scratch, context);
  if constexpr (in_steps(S)) {
    if (requantizes)
      rescale<S, S>({y.type(), y.data(), y.shape(), y.strides(), x.quantization()}, y, context, params.clamp);
  }
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

namespace nnkern::inline NNKERN_ISA {

/// The maximum, mean or root mean square of each window's input cells. A window with none gives real 0.
template <Layout L, DataType D>
Result<> pool2d(const ConstView<D>& x, const View<D>& y, const Pool2dParams& params,
                detail::ContextRef context = {}) {
  return detail::run_pool2d<detail::storage_of(D)>(L, x, y, params, context);
}

template <Layout L>
Result<Index> pool2d_scratch_size(DataType type, const Shape& x, const Pool2dParams& params,
                                  int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("pool2d", "x", type));
  const Result<Shape> y = nnkern::pool2d_shape<L>(x, params);
  NNKERN_TRY(y);
  return y->elements() == 0
             ? 0
             : ContextRef::scratch_request(PoolLayout(L, x, *y, params, std::max(threads, 1)).bytes());
}

}  // namespace nnkern::inline NNKERN_ISA

// Pools windows of moderate size. Small windows of deep pixels take one pass. Others take two: down the rows
// into scratch, then along them.
//
// A row is one list of pixels times `depth` values: the channels, or 1 where each channel is a plane.
// Deep pixels fill vectors by themselves. Shallow ones are pooled at every position of the list, and
// the stride then picks its outputs. Sums run in the same order either way, so layout changes no bit.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/spatial/pool_microkernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the windows. Each holds an input cell.
struct PoolAxis {
  Window window = {};
  Index size = 0;         ///< cells of the input along this axis
  Interval counted = {};  ///< the cells that count in a mean

  Interval cells(Index output) const { return inside(window.origin(output), 1, window.kernel, size); }
  Index divisor(Index output) const {
    return std::min(window.origin(output) + window.kernel, counted.end) -
           std::max(window.origin(output), counted.begin);
  }

  /// Where the outputs end that are treated like `output`, at most at `end`.
  Index run_end(Index output, Index end) const {
    if (cells(output).count() < window.kernel) return output + 1;
    return std::min(end, (size + window.before - window.kernel) / window.stride + 1);
  }
};

/// How the outputs are cut into tasks. `size` is that of a value between the passes.
struct PoolPlan {
  PoolPlan(const PoolAxis& down, const PoolAxis& across, Index height, Index width, Index channels,
           bool planes, Index size)
      : depth(planes ? 1 : channels) {
    const Index capacity = 16384 / size;  // of the first pass's results, for the first-level cache
    const Window& h = across.window;
    const Index most = std::max<Index>((capacity / depth - h.kernel) / h.stride, h.kernel / h.stride) + 1;
    columns = ceil_div(width, ceil_div(width, most));
    const Index shortest = std::max<Index>(h.before, 0) * depth + short_block;
    pitch = round_up(std::max(h.span(columns) * depth, shortest) * size, vector_bytes);
    rows = std::clamp<Index>(capacity * size / pitch, 1,
                             std::min(height, 64 * down.window.kernel / down.window.stride / size + 16));
    if (down.window.stride > 4 * down.window.kernel) rows = 1;
    plane_count =
        planes && rows == height ? std::clamp<Index>(capacity * size / pitch / rows, 1, channels) : 1;
    staged_rows = down.window.span(rows);
    factor_bytes = round_up(pitch / size * 4, vector_bytes);
  }

  /// Room for lists to be read past their ends.
  static constexpr Index slack = 16 * short_block;

  Index middle_bytes() const { return size_product({plane_count, rows, pitch}); }

  /// The scratch of one worker.
  Index bytes() const {
    return size_sum(size_product({plane_count, staged_rows + 2 * rows, pitch}), factor_bytes + 2 * slack);
  }

  Index depth;
  Index columns;
  Index pitch;  ///< in bytes, of every row in scratch
  Index rows;
  Index plane_count;  ///< planes that are small enough to share a task
  Index staged_rows;
  Index factor_bytes;
};

/// The windows, the tensors and the kernels of one pooling.
struct PoolJob {
  PoolAxis down = {};
  PoolAxis across = {};
  ConstImage x = {};
  Image y = {};
  StorageParams input = {};
  StorageParams output = {};
  PoolKernel first = nullptr;  ///< the kernel of the first pass, or of the only one
  PoolKernel last = nullptr;
  PoolKernel last_of_pairs = nullptr;
  Index middle_size = 4;     ///< bytes in a value between the passes
  std::int32_t neutral = 0;  ///< the value between the passes that padding has
  bool divides = false;
  bool converts_input = true;  ///< whether the values between the passes differ from the stored ones
  double row_ratio = 1;        ///< multiplies a mean, like `column_ratio`
  double column_ratio = 1;

  /// A sum is multiplied by the product of these two.
  float row_factor(Index row) const {
    return divides ? factor(row_ratio / static_cast<double>(down.divisor(row))) : 1;
  }
  float column_factor(Index column) const {
    return divides ? factor(column_ratio / static_cast<double>(across.divisor(column))) : 1;
  }

  /// Lists the factor of each of `columns` at least `depth` times. The columns lie `step` entries apart.
  void list_column_factors(float* list, Interval columns, Index step, Index depth) const {
    for (Index column = columns.begin, end = 0; column < columns.end; column = end) {
      end = across.run_end(column, columns.end);
      std::fill_n(list + (column - columns.begin) * step, (end - column - 1) * step + depth,
                  column_factor(column));
    }
  }
};

/// Pools some rows of image `n` in one pass. The channels of x and y are contiguous.
inline void pool_directly(const PoolJob& job, Index n, Interval rows) {
  const ConstImage& x = job.x;
  const Image& y = job.y;
  const Window& h = job.across.window;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Interval high = job.down.cells(row);
    const Index top = job.down.window.origin(row) + high.begin;
    for (Index column = 0, end = 0; column < y.width; column = end) {
      end = job.across.run_end(column, y.width);
      const Interval wide = job.across.cells(column);
      const Byte* from = x.at(n, top, h.origin(column) + wide.begin, 0);
      job.first({.rows = {.to = y.at(n, row, column, 0),
                          .to_stride = y.pixel_stride,
                          .from = from,
                          .from_stride = h.stride * x.pixel_stride,
                          .count = end - column,
                          .length = y.channels},
                 .taps = {wide.count(), x.pixel_stride},
                 .tap_rows = {high.count(), x.row_stride},
                 .scale = job.row_factor(row) * job.column_factor(column)},
                job.input, job.output);
    }
  }
}

/// Runs the two passes of one task after another, in one thread's scratch.
class PoolWorker {
 public:
  PoolWorker(const PoolJob& job, const PoolPlan& plan, Byte* memory)
      : job_(job),
        plan_(plan),
        factors_(reinterpret_cast<float*>(memory)),
        memory_(memory + plan.factor_bytes),
        outputs_(memory_ + plan.middle_bytes() + PoolPlan::slack),
        staged_(outputs_ + plan.middle_bytes()) {
    std::memset(memory, 0, to_size(outputs_ - memory));  // lists are read past their ends
  }

  /// Pools a box of image `n`. The channels are those of a pixel, or several planes.
  void run(Index n, Interval rows, Interval columns, Interval channels) {
    const Index depth = std::min(plan_.depth, channels.count());
    plane_count_ = channels.count() / depth;
    const bool moved = std::exchange(first_column_, columns.begin) != columns.begin;
    fresh_ = std::exchange(depth_, depth) != depth || moved;
    first_pass(n, rows, columns, channels.begin);
    const Image& y = job_.y;
    Byte* const to = y.at(n, rows.begin, columns.begin, channels.begin);
    const bool in_lists = depth < short_block;
    const bool in_pairs = depth == 1 && job_.across.window.stride == 2;
    const Index stride = in_lists && !in_pairs ? job_.across.window.stride : 1;  // from result to output
    const Index pixel = depth * y.size;
    const bool direct =
        (depth == 1 || y.channel_stride == y.size) &&
        (!in_lists || (stride == 1 && y.pixel_stride == pixel && columns.count() * depth >= short_block));
    const Grid grid = direct ? Grid{to, y.row_stride, y.pixel_stride}
                             : Grid{outputs_, in_lists ? plan_.pitch : columns.count() * pixel, pixel};
    const Index plane_stride = direct ? y.channel_stride : plan_.rows * plan_.pitch;
    if (in_lists && job_.divides && fresh_) {
      job_.list_column_factors(factors_, columns, stride * depth, depth);
    }
    for (Index row = rows.begin, end = 0; row < rows.end; row = end) {
      end = job_.divides ? job_.down.run_end(row, rows.end) : rows.end;
      const Index r = row - rows.begin;
      const PoolStencil stencil{
          .rows = {.to = grid.at(r, 0),
                   .to_stride = grid.row_stride,
                   .from = middle_ + r * plan_.pitch,
                   .from_stride = plan_.pitch,
                   .count = end - row,
                   .length = std::max(((columns.count() - 1) * stride + 1) * depth, short_block)},
          .taps = {job_.across.window.kernel, depth * job_.middle_size},
          .scale = job_.row_factor(row),
          .factors = factors_,
          .factor_step = 1};
      if (in_lists) {
        repeat(in_pairs ? job_.last_of_pairs : job_.last, stencil, plane_count_, plane_stride,
               plan_.rows * plan_.pitch);
      } else {
        pool_pixels(stencil, grid.column_stride, columns);
      }
    }
    if (direct) return;
    LoopNest<2> nest;
    nest.wrap(depth, {y.channel_stride, y.size});
    nest.wrap(columns.count(), {y.pixel_stride, pixel * stride});
    nest.wrap(rows.count(), {y.row_stride, grid.row_stride});
    nest.wrap(plane_count_, {y.channel_stride, plane_stride});
    copy_nest(to, outputs_, nest, y.size);
  }

 private:
  /// Combines the rows of each window into `middle_`, and pads those at both ends.
  void first_pass(Index n, Interval rows, Interval columns, Index channel) {
    const ConstImage& x = job_.x;
    const Window& v = job_.down.window;
    const Index origin = job_.across.window.origin(columns.begin);
    const Index span = job_.across.window.span(columns.count());
    const Interval real = inside(origin, 1, span, x.width);
    const Index top = std::max<Index>(v.origin(rows.begin), 0);
    const Index length = real.count() * depth_;
    const Byte* from = x.at(n, top, origin + real.begin, channel);
    Index row_stride = x.row_stride;
    Index plane_stride = x.channel_stride;
    if (length < short_block || x.pixel_stride != depth_ * x.size ||
        (depth_ > 1 && x.channel_stride != x.size)) {
      const Index height = std::min(v.origin(rows.end - 1) + v.kernel, x.height) - top;
      row_stride = length * x.size;
      plane_stride = height * row_stride;
      LoopNest<2> nest;
      nest.wrap(depth_, {x.size, x.channel_stride});
      nest.wrap(real.count(), {depth_ * x.size, x.pixel_stride});
      nest.wrap(height, {row_stride, x.row_stride});
      nest.wrap(plane_count_, {plane_stride, x.channel_stride});
      std::memset(staged_ + plane_count_ * plane_stride, 0, short_block * 4);
      copy_nest(staged_, from, nest, x.size);
      from = staged_;
    }
    const Index size = job_.middle_size;
    const Index before = real.begin * depth_ * size;
    middle_ = memory_ + (-before & (vector_bytes - 1));  // the stores are aligned
    const Grid middle{middle_, plan_.pitch, size};
    for (Index row = rows.begin, end = 0; row < rows.end; row = end) {
      end = job_.down.run_end(row, rows.end);
      const Interval cells = job_.down.cells(row);
      const Rows part{.to = middle.at(row - rows.begin, 0) + before,
                      .to_stride = middle.row_stride,
                      .from = from + (v.origin(row) + cells.begin - top) * row_stride,
                      .from_stride = v.stride * row_stride,
                      .count = end - row,
                      .length = std::max(length, short_block)};
      repeat(job_.first, {.rows = part, .taps = {cells.count(), row_stride}}, plane_count_,
             plan_.rows * plan_.pitch, plane_stride);
    }
    // The padding stays for the next task, unless a short row has spilled into it.
    const Index all = plan_.plane_count * plan_.rows;
    if (fresh_) fill_grid(middle, &job_.neutral, all, real.begin * depth_, size);
    if (fresh_ || length < short_block) {
      fill_grid({middle.at(0, real.end * depth_), middle.row_stride, size}, &job_.neutral, all,
                (span - real.end) * depth_, size);
    }
  }

  /// Runs `kernel` on `count` stencils that lie the given strides apart.
  void repeat(PoolKernel kernel, PoolStencil stencil, Index count, Index to_stride, Index from_stride) const {
    if (stencil.rows.count == 1) {  // as at the edges of planes
      stencil.rows.to_stride = to_stride;
      stencil.rows.from_stride = from_stride;
      stencil.rows.count = std::exchange(count, 1);
    }
    for (; count > 0; --count, stencil.rows.to += to_stride, stencil.rows.from += from_stride)
      kernel(stencil, job_.input, job_.output);
  }

  /// The last pass for deep pixels. `rows` describes whole rows of the task, which are cut into runs of
  /// pixels.
  void pool_pixels(const PoolStencil& rows, Index pixel_stride, Interval columns) const {
    const Index step = job_.across.window.stride * rows.taps.stride;
    alignas(vector_bytes) std::array<float, short_block> factors;
    for (Index column = columns.begin, end = 0; column < columns.end; column = end) {
      end = job_.divides ? job_.across.run_end(column, columns.end) : columns.end;
      factors.fill(job_.column_factor(column));
      const Index c = column - columns.begin;
      const Rows pixels{.to = rows.rows.to + c * pixel_stride,
                        .to_stride = pixel_stride,
                        .from = rows.rows.from + c * step,
                        .from_stride = step,
                        .count = end - column,
                        .length = depth_};
      repeat(job_.last, {.rows = pixels, .taps = rows.taps, .scale = rows.scale, .factors = factors.data()},
             rows.rows.count, rows.rows.to_stride, rows.rows.from_stride);
    }
  }

  const PoolJob& job_;
  const PoolPlan& plan_;
  float* factors_;
  Byte* memory_;
  Byte* outputs_;
  Byte* staged_;
  Byte* middle_ = nullptr;
  Index depth_ = 0;
  Index plane_count_ = 0;
  Index first_column_ = -1;
  bool fresh_ = true;  ///< the columns or the depth differ from the last task's
};

}  // namespace nnkern::detail::inline NNKERN_ISA

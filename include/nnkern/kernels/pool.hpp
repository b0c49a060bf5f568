// Pooling in two passes: down the rows into scratch, then along them.
//
// A row is one list of pixels times `depth` values: the channels, or 1 where each channel is a plane.
// Deep pixels fill vectors by themselves. Shallow ones are pooled at every position of the list, and
// the stride then picks its outputs. Sums run in the same order either way, so layout changes no bit.
#pragma once

#include "nnkern/kernels/fold.hpp"
#include "nnkern/kernels/window.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of the windows. Each holds an input cell.
struct PoolAxis {
  Window window = {};
  Index size = 0;         ///< of the input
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

/// How the outputs are cut into tasks.
struct PoolPlan {
  PoolPlan(const PoolAxis& down, const PoolAxis& across, Index height, Index width, Index channels,
           bool planes)
      : depth(planes ? 1 : channels) {
    constexpr Index capacity = 4096;  // of the first pass's results, for the first-level cache
    const Window& h = across.window;
    const Index most = std::max<Index>((capacity / depth - h.kernel) / h.stride, h.kernel / h.stride) + 1;
    columns = ceil_div(width, ceil_div(width, most));
    pitch = round_up(h.span(columns) * depth, block) + 2 * block;
    rows = std::clamp<Index>(capacity / pitch, 1,
                             std::min(height, 16 * down.window.kernel / down.window.stride + 16));
    if (down.window.stride > 4 * down.window.kernel) rows = 1;
    staged_rows = down.window.span(rows);
  }

  /// Of one worker. Every part has rows of `pitch` elements of up to 4 bytes.
  Index bytes() const { return size_product({staged_rows + 2 * rows + 1, pitch, 4}); }

  Index depth;
  Index columns;
  Index pitch;
  Index rows;
  Index staged_rows;
};

struct PoolJob {
  PoolAxis down = {};
  PoolAxis across = {};
  ConstImage x = {};
  Image y = {};
  FoldKernel first = nullptr;
  FoldKernel last = nullptr;
  Format input = {};
  Format output = {};
  Index middle_size = 4;     ///< of a value between the passes
  std::int32_t neutral = 0;  ///< such a value, for padding
  bool divides = false;
  double ratio = 1;  ///< multiplies a mean
};

class PoolWorker {
 public:
  PoolWorker(const PoolJob& job, const PoolPlan& plan, Byte* memory)
      : job_(job),
        plan_(plan),
        factors_(reinterpret_cast<float*>(memory)),
        middle_(memory + plan.pitch * 4),
        outputs_(middle_ + plan.rows * plan.pitch * 4),
        staged_(outputs_ + plan.rows * plan.pitch * 4) {
    std::memset(memory, 0, to_size((plan.rows + 1) * plan.pitch * 4));  // lists are read past their ends
  }

  void run(Index n, Interval rows, Interval columns, Interval channels) {
    depth_ = channels.count();
    first_pass(n, rows, columns, channels.begin);
    const Image& y = job_.y;
    Byte* const to = y.at(n, rows.begin, columns.begin, channels.begin);
    const Index stride = job_.across.window.stride;
    const bool in_lists = depth_ < block;
    const bool channels_fit = depth_ == 1 || y.channel_stride == y.size;
    const Index pixel = depth_ * y.size;
    const bool direct =
        channels_fit &&
        (!in_lists || (stride == 1 && y.pixel_stride == pixel && columns.count() * depth_ >= block));
    Grid grid = direct ? Grid{to, y.row_stride, y.pixel_stride}
                       : Grid{outputs_, in_lists ? plan_.pitch * y.size : columns.count() * pixel, pixel};
    in_lists ? pool_lists(grid, rows.count(), columns) : pool_pixels(grid, rows.count(), columns);
    if (direct) return;
    if (in_lists && stride == 2 && pixel <= 8 && std::has_single_bit(to_size(pixel))) {
      const auto keep = pixel == 1   ? keep_evens<1>
                        : pixel == 2 ? keep_evens<2>
                        : pixel == 4 ? keep_evens<4>
                                     : keep_evens<8>;
      keep(grid.data, grid.row_stride, rows.count(), columns.count());
    } else if (in_lists) {
      grid.column_stride *= stride;
    }
    Nest<2> nest;
    nest.wrap(depth_, {y.channel_stride, y.size});
    nest.wrap(columns.count(), {y.pixel_stride, grid.column_stride});
    nest.wrap(rows.count(), {y.row_stride, grid.row_stride});
    copy_nest(to, outputs_, nest, y.size);
  }

 private:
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
    if (length < block || x.pixel_stride != depth_ * x.size || (depth_ > 1 && x.channel_stride != x.size)) {
      const Index height = std::min(v.origin(rows.end - 1) + v.kernel, x.height) - top;
      row_stride = length * x.size;
      Nest<2> nest;
      nest.wrap(depth_, {x.size, x.channel_stride});
      nest.wrap(real.count(), {depth_ * x.size, x.pixel_stride});
      nest.wrap(height, {row_stride, x.row_stride});
      std::memset(staged_ + height * row_stride, 0, block * 4);
      copy_nest(staged_, from, nest, x.size);
      from = staged_;
    }
    const Index size = job_.middle_size;
    const Grid middle{middle_, plan_.pitch * size, size};
    for (Index row = rows.begin, end = 0; row < rows.end; row = end) {
      end = job_.down.run_end(row, rows.end);
      const Interval cells = job_.down.cells(row);
      const Rows part{middle.at(row - rows.begin, real.begin * depth_),
                      middle.row_stride,
                      from + (v.origin(row) + cells.begin - top) * row_stride,
                      v.stride * row_stride,
                      end - row,
                      std::max(length, block)};
      job_.first({part, cells.count(), row_stride, repeated(1, job_.down.divisor(row))}, job_.input);
    }
    fill_grid(middle, &job_.neutral, rows.count(), real.begin * depth_, size);
    fill_grid({middle.at(0, real.end * depth_), middle.row_stride, size}, &job_.neutral, rows.count(),
              (span - real.end) * depth_, size);
  }

  void pool_pixels(const Grid& to, Index rows, Interval columns) {
    const Window& h = job_.across.window;
    const Index pixel = depth_ * job_.middle_size;
    for (Index column = columns.begin, end = 0; column < columns.end; column = end) {
      end = job_.divides ? job_.across.run_end(column, columns.end) : columns.end;
      const float* factors = repeated(job_.ratio, job_.across.divisor(column));
      for (Index row = 0; row < rows; ++row) {
        const Byte* from =
            middle_ + row * plan_.pitch * job_.middle_size + (column - columns.begin) * h.stride * pixel;
        job_.last({{to.at(row, column - columns.begin), to.column_stride, from, h.stride * pixel,
                    end - column, depth_},
                   h.kernel,
                   pixel,
                   factors},
                  job_.output);
      }
    }
  }

  void pool_lists(const Grid& to, Index rows, Interval columns) {
    const Window& h = job_.across.window;
    if (job_.divides && std::exchange(listed_, {columns.begin, depth_}) != std::pair(columns.begin, depth_)) {
      for (Index column = columns.begin; column < columns.end; ++column) {
        std::fill_n(factors_ + (column - columns.begin) * h.stride * depth_, depth_,
                    factor(job_.ratio / static_cast<double>(job_.across.divisor(column))));
      }
    }
    const Index length = std::max(((columns.count() - 1) * h.stride + 1) * depth_, block);
    job_.last({{to.data, to.row_stride, middle_, plan_.pitch * job_.middle_size, rows, length},
               h.kernel,
               depth_ * job_.middle_size,
               factors_,
               1},
              job_.output);
  }

  const float* repeated(double ratio, Index divisor) {
    if (job_.divides) repeated_.fill(factor(ratio / static_cast<double>(divisor)));
    return repeated_.data();
  }

  const PoolJob& job_;
  const PoolPlan& plan_;
  float* factors_;
  Byte* middle_;
  Byte* outputs_;
  Byte* staged_;
  Index depth_ = 0;
  std::pair<Index, Index> listed_{-1, 0};  ///< the first column and the depth that `factors_` is for
  alignas(vector_bytes) std::array<float, block> repeated_{};
};

}  // namespace nnkern::detail::inline NNKERN_ISA

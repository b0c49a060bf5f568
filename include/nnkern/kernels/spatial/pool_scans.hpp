// Pools large windows at a cost that does not depend on their size, by the method of van Herk, Gil and
// Werman: first down the rows, then along them.
//
// The windows along an axis are taken in groups that all reach across one *split*. A scan backwards from the
// split gives the part of each window that lies before it, and a scan forwards the rest:
//
//                           split
//     window 0    [ a  b  c  d ]|
//     window 1       [ b  c  d  | e ]
//     window 2          [ c  d  | e  f ]
//     window 3             [ d  | e  f  g ]
//
// So each input is read at most twice. Nothing is ever subtracted, so that a NaN, an infinity or a huge value
// reaches only its own windows. Sums run in doubles, which are exact for steps and do not drift.
#pragma once

#include "nnkern/kernels/spatial/pool_passes.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The bytes of each position that a scan takes at once.
inline constexpr Index scan_bytes = std::min<Index>(2 * vector_bytes, 64);

/// Pools along one axis. Each position is a contiguous row of `bytes`. If that is less than `scan_bytes`,
/// that much is read and written all the same.
struct PoolScan {
  Byte* to;
  const Byte* from;
  Index from_stride;  ///< the outputs have no gaps
  Index bytes;
  Window window;  ///< each holds an input
  Index inputs;
  Index outputs;
  Byte* parts;  ///< room for `2 * scan_bytes` for each output
};

using ScanKernel = void (*)(const PoolScan&);

/// Sums floats in doubles.
struct SumScanner {
  using Value = std::array<F64, 2>;
  NNKERN_INLINE static Value neutral() { return {}; }
  NNKERN_INLINE static Value read(const Byte* from) {
    const F32 x = load<F32>(from);
    return {half_as_doubles(x, 0), half_as_doubles(x, 1)};
  }
  NNKERN_INLINE static Value combine(const Value& a, const Value& b) { return {a[0] + b[0], a[1] + b[1]}; }
  NNKERN_INLINE static void write(Byte* to, const Value& x) { store(to, narrow_to_floats(x[0], x[1])); }
};

/// Finds the largest in vectors of type `V`: floats, unsigned bytes or int16.
template <class V>
struct MaxScanner {
  using Value = std::array<V, 1>;
  NNKERN_INLINE static Value neutral() {
    if constexpr (std::is_same_v<V, F32>) {
      return {F32(-infinity)};
    } else {
      return {splat<V>(std::is_same_v<V, U8> ? 0 : INT16_MIN)};
    }
  }
  NNKERN_INLINE static Value read(const Byte* from) { return {load<V>(from)}; }
  NNKERN_INLINE static Value combine(const Value& a, const Value& b) {
    if constexpr (std::is_same_v<V, F32>) {
      return {maximum(a[0], b[0])};
    } else {
      return {larger(a[0], b[0])};
    }
  }
  NNKERN_INLINE static void write(Byte* to, const Value& x) { store(to, x[0]); }
};

template <class Scanner>
NNKERN_KERNEL void pool_by_scans(const PoolScan& scan) {
  using Value = typename Scanner::Value;
  using V = typename Value::value_type;
  constexpr int vectors = scan_bytes / vector_bytes;
  constexpr std::size_t pieces = std::tuple_size_v<Value>;
  constexpr Index part_bytes = vectors * Index{sizeof(Value)};
  const PoolScan s = scan;
  const Window w = s.window;
  Value running[vectors];
  const auto restart = [&]() NNKERN_LAMBDA {
    unroll<vectors>([&](int i) NNKERN_LAMBDA { running[i] = Scanner::neutral(); });
  };
  const auto take = [&](const Byte* from) NNKERN_LAMBDA {
    unroll<vectors>([&](int i) NNKERN_LAMBDA {
      running[i] = Scanner::combine(running[i], Scanner::read(from + i * vector_bytes));
    });
  };
  for (Index first = 0, end = 0; first < s.outputs; first = end) {
    const Index split = std::min(w.origin(first) + w.kernel, s.inputs);
    end = std::min(s.outputs, ceil_div(split + w.before, w.stride));
    cover(std::max(s.bytes, scan_bytes), scan_bytes, [&](Index offset) NNKERN_LAMBDA {
      const Byte* const from = s.from + offset;
      Byte* part = s.parts + (end - first) * part_bytes;
      restart();
      for (Index at = split, origin = w.origin(end - 1); part != s.parts; origin -= w.stride) {
        for (const Index stop = std::max<Index>(origin, 0); at > stop;) take(from + --at * s.from_stride);
        part -= part_bytes;
        unroll<vectors * pieces>([&](std::size_t i) NNKERN_LAMBDA {
          store(part + i * vector_bytes, running[i / pieces][i % pieces]);
        });
      }
      restart();
      Byte* to = s.to + first * s.bytes + offset;
      for (Index at = split, reach = w.origin(first) + w.kernel, left = end - first; left > 0;
           --left, reach += w.stride, part += part_bytes, to += s.bytes) {
        for (const Index stop = std::min(reach, s.inputs); at < stop;) take(from + at++ * s.from_stride);
        unroll<vectors>([&](std::size_t i) NNKERN_LAMBDA {
          const Value before = tabulate<pieces>(
              [&](std::size_t k) NNKERN_LAMBDA { return load<V>(part + (i * pieces + k) * vector_bytes); });
          Scanner::write(to + i * vector_bytes, Scanner::combine(before, running[i]));
        });
      }
    });
  }
}

template <Storage S, Combine Op>
constexpr ScanKernel scan_kernel() {
  if constexpr (Op != Combine::Max) {
    return pool_by_scans<SumScanner>;
  } else {
    return pool_by_scans<
        MaxScanner<std::conditional_t<!in_steps(S), F32, std::conditional_t<S == Storage::Quant8, U8, I16>>>>;
  }
}

/// How the outputs are cut into tiles. `size` is that of a value between the passes.
struct ScanPlan {
  ScanPlan(const PoolAxis& down, const PoolAxis& across, Index height, Index width, Index channels,
           Index size)
      : depth(std::min(channels, 64 / size)) {
    const Index capacity = 65536 / size;  // of each buffer, unless the windows need more
    const auto inputs = [](const PoolAxis& axis, Index outputs) {
      return std::min(axis.window.span(outputs), axis.size);
    };
    // Neighbouring tiles read the same inputs where they meet, so a tile is at least three windows long.
    const auto cut = [](const Window& w, Index outputs, Index room) {
      const Index most = w.stride > 4 * w.kernel ? 1 : ceil_div(std::max(3 * w.kernel, room), w.stride);
      return ceil_div(outputs, std::max<Index>(outputs / most, 1));
    };
    rows = cut(down.window, height, 32);
    columns = cut(across.window, width, capacity / depth / inputs(down, rows));
    rows = cut(down.window, height, std::max<Index>(capacity / depth / inputs(across, columns), 32));
    const Index area =
        std::max(size_product({std::max(inputs(down, rows), rows), inputs(across, columns)}), rows * columns);
    depth = std::clamp<Index>(64 * capacity / area, 1, depth);
    buffer_bytes = aligned_size(size_sum(size_product({area, depth, size}), 4 * short_block));
    factor_bytes = aligned_size((columns * depth + short_block) * 4);
  }

  /// The scratch of one worker.
  Index bytes() const {
    return size_sum(size_product({2, buffer_bytes}),
                    factor_bytes + aligned_size(std::max(rows, columns) * 2 * scan_bytes));
  }

  Index depth;
  Index rows;
  Index columns;
  Index buffer_bytes;
  Index factor_bytes;
};

/// Pools one tile after another, in one thread's scratch. The values go back and forth between two buffers.
/// The kernels of the two passes, with a single tap, convert them on the way in and out.
class ScanWorker {
 public:
  ScanWorker(const PoolJob& job, ScanKernel kernel, const ScanPlan& plan, Byte* memory)
      : job_(job),
        kernel_(kernel),
        buffers_{memory, memory + plan.buffer_bytes},
        factors_(reinterpret_cast<float*>(memory + 2 * plan.buffer_bytes)),
        parts_(memory + 2 * plan.buffer_bytes + plan.factor_bytes) {}

  /// Pools a box of image `n`.
  void run(Index n, Interval rows, Interval columns, Interval channels) {
    const Interval high = inputs_of(job_.down, rows);
    const Interval wide = inputs_of(job_.across, columns);
    const Index pixel = channels.count() * job_.middle_size;
    const Index row_bytes = wide.count() * pixel;
    const bool scans_down = !is_idle(job_.down);
    const Index stride = fetch(n, high, wide, channels, scans_down);
    if (scans_down) {
      const Byte* const from = values_;
      scan(job_.down, rows, next_buffer(), from, stride, row_bytes);
    }
    if (!is_idle(job_.across)) {
      // Shallow pixels are transposed, so that the values of all rows lie side by side.
      const bool turns = pixel < scan_bytes && rows.count() > 1;
      if (turns) transpose(rows.count(), wide.count() * channels.count());
      const Index bytes = turns ? rows.count() * pixel : pixel;
      const Byte* const from = values_;
      Byte* const to = next_buffer();
      for (Index row = 0; row < (turns ? 1 : rows.count()); ++row)
        scan(job_.across, columns, to + row * columns.count() * pixel, from + row * row_bytes, bytes, bytes);
      if (turns) transpose(columns.count() * channels.count(), rows.count());
    }
    finish(n, rows, columns, channels);
  }

 private:
  static bool is_idle(const PoolAxis& axis) { return axis.window.kernel == 1 && axis.window.stride == 1; }

  static Interval inputs_of(const PoolAxis& axis, Interval outputs) {
    return {std::max<Index>(axis.window.origin(outputs.begin), 0),
            std::min(axis.window.origin(outputs.end - 1) + axis.window.kernel, axis.size)};
  }

  template <class T>
  static bool has_dense_rows(const ImageOf<T>& image, Index depth) {
    return image.pixel_stride == depth * image.size && (depth == 1 || image.channel_stride == image.size);
  }

  /// The buffer that does not hold the values. They are about to move there.
  Byte* next_buffer() {
    Byte* const buffer = buffers_[values_ == buffers_[0] ? 1 : 0];
    values_ = buffer;
    return buffer;
  }

  /// Brings the inputs into the type between the passes, and returns the bytes from one row to the next. Only
  /// if `may_stay` can those rows have gaps.
  Index fetch(Index n, Interval high, Interval wide, Interval channels, bool may_stay) {
    const ConstImage& x = job_.x;
    const Index depth = channels.count();
    const Index length = wide.count() * depth;
    values_ = x.at(n, high.begin, wide.begin, channels.begin);
    Rows rows{.to = nullptr,
              .to_stride = length * job_.middle_size,
              .from = values_,
              .from_stride = x.row_stride,
              .count = high.count(),
              .length = length};
    if (length < short_block || !has_dense_rows(x, depth)) {
      LoopNest<2> nest;
      nest.wrap(depth, {x.size, x.channel_stride});
      nest.wrap(wide.count(), {depth * x.size, x.pixel_stride});
      nest.wrap(high.count(), {length * x.size, x.row_stride});
      Byte* const staged = next_buffer();
      copy_nest(staged, rows.from, nest, x.size);
      std::memset(staged + high.count() * length * x.size, 0, 4 * short_block);
      if (!job_.converts_input) return rows.to_stride;
      rows.from = staged;
      rows.length = std::max(std::exchange(rows.count, 1) * length, short_block);
    } else if (may_stay && !job_.converts_input) {
      return x.row_stride;
    }
    rows.to = next_buffer();
    job_.first({.rows = rows}, job_.input, job_.output);
    return rows.to_stride;
  }

  void scan(const PoolAxis& axis, Interval outputs, Byte* to, const Byte* from, Index stride,
            Index bytes) const {
    const Interval inputs = inputs_of(axis, outputs);
    Window window = axis.window;
    window.before = inputs.begin - window.origin(outputs.begin);
    kernel_({.to = to,
             .from = from,
             .from_stride = stride,
             .bytes = bytes,
             .window = window,
             .inputs = inputs.count(),
             .outputs = outputs.count(),
             .parts = parts_});
  }

  void transpose(Index rows, Index columns) {
    const Index size = job_.middle_size;
    const ConstGrid from{values_, columns * size, size};
    copy_grid({next_buffer(), size, rows * size}, from, rows, columns, size);
  }

  /// Scales the values, and stores them in y.
  void finish(Index n, Interval rows, Interval columns, Interval channels) {
    const Image& y = job_.y;
    const Index depth = channels.count();
    const Index length = columns.count() * depth;
    Byte* const corner = y.at(n, rows.begin, columns.begin, channels.begin);
    const bool direct = length >= short_block && has_dense_rows(y, depth);
    const Byte* const from = values_;
    const Grid to = direct ? Grid{corner, y.row_stride, 0} : Grid{next_buffer(), length * y.size, 0};
    if (job_.divides) {
      job_.list_column_factors(factors_, columns, depth, depth);
      std::fill_n(factors_ + length, short_block, 0.0F);
    }
    for (Index row = rows.begin, end = 0; row < rows.end; row = end) {
      end = job_.divides ? job_.down.run_end(row, rows.end) : rows.end;
      const Rows part{.to = to.at(row - rows.begin, 0),
                      .to_stride = to.row_stride,
                      .from = from + (row - rows.begin) * length * job_.middle_size,
                      .from_stride = length * job_.middle_size,
                      .count = end - row,
                      .length = std::max(length, short_block)};
      job_.last({.rows = part, .scale = job_.row_factor(row), .factors = factors_, .factor_step = 1},
                job_.input, job_.output);
    }
    if (direct) return;
    LoopNest<2> nest;
    nest.wrap(depth, {y.channel_stride, y.size});
    nest.wrap(columns.count(), {y.pixel_stride, depth * y.size});
    nest.wrap(rows.count(), {y.row_stride, to.row_stride});
    copy_nest(corner, to.data, nest, y.size);
  }

  const PoolJob& job_;
  ScanKernel kernel_;
  std::array<Byte*, 2> buffers_;
  float* factors_;
  Byte* parts_;
  const Byte* values_ = nullptr;  ///< where the last step left them
};

}  // namespace nnkern::detail::inline NNKERN_ISA

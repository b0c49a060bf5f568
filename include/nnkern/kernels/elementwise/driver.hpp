// Walks the operands of an element-wise operator, and hands its kernel whole, contiguous blocks.
//
// The axes are first sorted and joined, which leaves columns, rows and outer loops. Most jobs are then one
// *list*: a single run of columns. Otherwise the rows and columns are cut into tiles. An operand that is not
// contiguous within a tile, because it is broadcast, transposed or has gaps, is copied to a buffer on the
// stack. A list that is no multiple of a block ends with a block that steps back, or is padded if it is too
// short.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/elementwise/map_kernel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The output (operand 0) and the inputs that broadcast to it, as strides in bytes along its axes.
struct MapOperands {
  using Offsets = LoopNest<map_operands>::Offsets;

  MapOperands(const AnyView& y, std::initializer_list<const AnyConstView*> inputs) : shape(y.shape()) {
    add(y);
    for (const AnyConstView* input : inputs) add(*input);
  }
  explicit MapOperands(const Call& call) : MapOperands(call.y, {}) {
    for (const AnyConstView& input : call.x) add(input);
  }

  Shape shape;
  std::size_t count = 0;
  Offsets size = {};  ///< of an element
  std::array<Offsets, max_rank> strides = {};

 private:
  void add(const AnyConstView& view) {
    size[count] = element_size(view.type());
    for (int own = 0, axis = shape.size() - view.rank(); own < view.rank(); ++own, ++axis) {
      if (view.shape()[own] != 1) strides[to_size(axis)][count] = view.strides()[own] * size[count];
    }
    ++count;
  }
};

class MapLoop {
 public:
  /// The addresses of one run, and its kernel. It may leave out the last inputs.
  struct Job {
    Byte* y;
    std::span<const Byte* const> x;
    FunctionRef<void(const MapRun&)> kernel;
  };

  /// For a box of `extents`, which is not empty. `cost` is the kernel's cycles for a short block.
  MapLoop(const MapOperands& operands, const Shape& extents, Index cost)
      : operands_(operands.count), size_(operands.size) {
    if (std::find(size_.begin(), size_.end(), 8) != size_.end()) capacity_ /= 2;
    for (int axis = extents.size() - 1; axis >= 0; --axis)
      outer_.wrap(extents[axis], operands.strides[to_size(axis)]);
    work_ = outer_.count() / short_block * cost;
    outer_.simplify();
    columns_ = outer_.take(0);
    // An input that lies the other way round is transposed tile by tile.
    int other = outer_.rank();
    for (std::size_t k = 1; k < operands_ && other == outer_.rank(); ++k) {
      if (columns_.stride[k] != 0) other = outer_.find(k, size_[k]);
    }
    crossed_ = other < outer_.rank();
    rows_ = outer_.take(crossed_ ? other : 0);
    if (columns_.extent == 1) columns_.stride = size_;
    is_list_ = rows_.extent == 1;
    for (std::size_t k = 0; k < operands_; ++k)
      is_list_ = is_list_ && (columns_.stride[k] == size_[k] || (k > 0 && columns_.stride[k] == 0));
    if (!is_list_) tiling_ = choose_tiles(1);
  }

  void run(const Job& job, const Threads& threads) const {
    const int workers = threads.count > 1 ? workers_for(threads.count, work_) : 1;
    if (is_list_ && workers == 1) return run_list(job);
    run_tiles(job, workers, threads);
  }

 private:
  using Offsets = MapOperands::Offsets;
  static constexpr Index tile_bytes = 4096;        ///< that a staged operand may take
  static constexpr Index block_bytes = block * 8;  ///< in the widest type

  struct Tiling {
    Index rows = 1;
    Index columns = 1;
    Index period = 0;  ///< rows in a list, if the kernel itself walks from one list to the next
  };

  /// Copies of the operands that are not contiguous. A broadcast operand is copied once and used again.
  struct Staging {
    Staging() {}  // NOLINT(modernize-use-equals-default): leaves the buffers uninitialised
    alignas(alignment) Byte buffer[map_operands][tile_bytes];
    alignas(alignment) Byte ends[tile_bytes];
    const Byte* source[map_operands] = {};
    Index rows[map_operands] = {};
    Index columns[map_operands] = {};
  };

  Tiling choose_tiles(int workers) const {
    const Index columns = columns_.extent;
    // So many rows are a whole number of blocks.
    const Index whole = block / std::min(block, columns & -columns);
    bool direct = columns_.stride[0] == size_[0];
    bool joins = whole * columns <= capacity_ && rows_.extent > whole;
    bool scalars = false;  // one for each row
    for (std::size_t k = 0; k < operands_; ++k) {
      direct = direct && (columns_.stride[k] == size_[k] || columns_.stride[k] == 0);
      joins = joins &&
              (rows_.stride[k] == 0 || (columns_.stride[k] != 0 && rows_.stride[k] == columns * size_[k]));
      scalars = scalars || (columns_.stride[k] == 0 && rows_.stride[k] != 0);
    }
    Tiling tiles;
    if (direct && (joins || columns >= block)) {
      tiles.period = joins ? whole : 1;
      tiles.columns = workers > 1 ? 16 * capacity_ : columns;
      tiles.rows = workers > 1 ? round_up(ceil_div(tiles.columns, columns), tiles.period) : rows_.extent;
      if (scalars || tiles.period != whole) tiles.rows = std::min(tiles.rows, capacity_ / block);
      return tiles;
    }
    // Other rows are staged several at a time, as one list that is a whole number of blocks if it can be.
    tiles.columns = std::min(columns, crossed_ ? capacity_ / std::min<Index>(rows_.extent, 32) : capacity_);
    tiles.rows = capacity_ / tiles.columns;
    if (tiles.columns == columns && tiles.rows > whole) tiles.rows -= tiles.rows % whole;
    return tiles;
  }

  /// Fills a block with copies of one element.
  static void repeat(Byte* to, const Byte* element, Index size) {
    if (size == 8) {
      const auto copies = Vector<std::uint64_t>{} + load<std::uint64_t>(element);
      for (Index at = 0; at < block_bytes; at += vector_bytes) store(to + at, copies);
      return;
    }
    const std::uint32_t word = size == 4   ? load<std::uint32_t>(element)
                               : size == 2 ? load<std::uint16_t>(element) * 0x00010001U
                                           : load<std::uint8_t>(element) * 0x01010101U;
    unroll<block_vectors>([&](int i) NNKERN_LAMBDA {
      store(to + i * vector_bytes, splat<I32>(static_cast<std::int32_t>(word)));
    });
  }

  /// Each operand is one contiguous run, or one element for all outputs.
  void run_list(const Job& job) const {
    alignas(alignment) Byte repeated[map_operands - 1][block_bytes];
    MapRun run;
    run.to = job.y;
    for (std::size_t k = 0; k < job.x.size(); ++k) {
      run.from[k] = job.x[k];
      run.step[k] = block * columns_.stride[k + 1];
      if (run.step[k] == 0) repeat(repeated[k], std::exchange(run.from[k], repeated[k]), size_[k + 1]);
    }
    alignas(alignment) Byte end[block_bytes];
    columns_.extent < block ? run_short(job, run, columns_.extent) : run_long(job, run, columns_.extent, end);
  }

  void run_tiles(const Job& job, int workers, const Threads& threads) const {
    const Tiling tiles = workers > 1 ? choose_tiles(workers) : tiling_;
    const Index across = tiles.columns >= columns_.extent ? 1 : ceil_div(columns_.extent, tiles.columns);
    const Index down = tiles.rows >= rows_.extent ? 1 : ceil_div(rows_.extent, tiles.rows);
    run_ranges(threads, workers, outer_.count() * down * across, [&](Index begin, Index end, int /*worker*/) {
      Staging staging;
      Index column = begin > 0 ? begin % across : 0;
      Index row = begin > 0 ? begin / across % down : 0;
      Index grid = begin > 0 ? begin / across / down : 0;
      for (Offsets at = outer_.offsets(grid); begin < end; ++begin) {
        run_tile(job, staging, tiles, at, row * tiles.rows, column * tiles.columns);
        if (++column < across) continue;
        column = 0;
        if (++row < down) continue;
        row = 0;
        if (begin + 1 < end) at = outer_.offsets(++grid);
      }
    });
  }

  void run_tile(const Job& job, Staging& staging, const Tiling& tiles, const Offsets& at, Index row,
                Index column) const {
    const Index columns = std::min(tiles.columns, columns_.extent - column);
    for (const Index end = std::min(row + tiles.rows, rows_.extent); row < end;) {
      const Index rows = tiles.period > 0 ? std::min(tiles.period, end - row) : end - row;
      const Index lists = rows == end - row || (columns < block && rows == 1) ? 1 : (end - row) / rows;
      Offsets first = at;
      for (std::size_t k = 0; k < operands_; ++k)
        first[k] += row * rows_.stride[k] + column * columns_.stride[k];
      run_lists(job, staging, first, lists, rows, columns);
      row += lists * rows;
    }
  }

  /// Each list is `rows` rows. If there are several lists, only broadcast inputs need staging.
  void run_lists(const Job& job, Staging& staging, const Offsets& at, Index lists, Index rows,
                 Index columns) const {
    const auto flat = [&](std::size_t k) {
      return columns_.stride[k] == size_[k] && (rows == 1 || rows_.stride[k] == columns * size_[k]);
    };
    MapRun run;
    run.rows = lists;
    for (std::size_t k = 1; k <= job.x.size(); ++k) {
      const Byte* from = job.x[k - 1] + at[k];
      const bool scalar = columns_.stride[k] == 0 && (rows == 1 || rows_.stride[k] == 0);
      const Index staged_rows = !scalar ? rows : rows_.stride[k] == 0 ? 1 : lists;
      const Index staged_columns = scalar ? block : columns;
      run.step[k - 1] = scalar ? 0 : block * size_[k];
      run.stride[k - 1] = scalar && staged_rows > 1 ? block * size_[k] : rows * rows_.stride[k];
      run.from[k - 1] = flat(k) ? from : staging.buffer[k];
      if (flat(k) || (staging.source[k] == from && staging.rows[k] >= staged_rows &&
                      staging.columns[k] == staged_columns)) {
        continue;
      }
      copy_grid({staging.buffer[k], staged_columns * size_[k], size_[k]},
                {from, rows_.stride[k], columns_.stride[k]}, staged_rows, staged_columns, size_[k]);
      staging.source[k] = from;
      staging.rows[k] = staged_rows;
      staging.columns[k] = staged_columns;
    }
    run.to = flat(0) ? job.y + at[0] : staging.buffer[0];
    run.to_stride = rows * rows_.stride[0];
    const Index count = rows * columns;
    count < block ? run_short(job, run, count) : run_long(job, run, count, staging.ends);
    if (flat(0)) return;
    copy_grid({job.y + at[0], rows_.stride[0], columns_.stride[0]},
              {staging.buffer[0], columns * size_[0], size_[0]}, rows, columns, size_[0]);
  }

  /// A last block steps back over other elements. In place it goes first, while those are still there, and
  /// waits in `ends`, which has room for a block of each list.
  void run_long(const Job& job, MapRun& run, Index count, Byte* ends) const {
    run.blocks = count / block;
    if (count % block == 0) return job.kernel(run);
    const bool in_place = std::find(job.x.begin(), job.x.end(), job.y) != job.x.end();
    MapRun last = run;
    last.blocks = 1;
    for (std::size_t k = 0; k < job.x.size(); ++k) last.from[k] += run.step[k] / block * (count - block);
    const Grid to{run.to + (count - block) * size_[0], run.to_stride, size_[0]};
    const Index bytes = block * size_[0];
    last.to = in_place ? ends : to.data;
    if (in_place) last.to_stride = bytes;
    if (in_place) job.kernel(last);
    job.kernel(run);
    in_place ? copy_rows(to, {ends, bytes, size_[0]}, run.rows, bytes) : job.kernel(last);
  }

  /// One list of less than a block.
  void run_short(const Job& job, MapRun& run, Index count) const {
    alignas(alignment) Byte padded[map_operands][block_bytes];
    for (std::size_t k = 1; k <= job.x.size(); ++k) {
      if (run.step[k - 1] == 0) continue;
      unroll<block_vectors>([&](int i) NNKERN_LAMBDA { store(padded[k] + i * vector_bytes, U8{}); });
      if (size_[k] == 8) std::memset(padded[k] + block_bytes / 2, 0, block_bytes / 2);
      copy_bytes(padded[k], std::exchange(run.from[k - 1], padded[k]), count * size_[k]);
    }
    Byte* const to = std::exchange(run.to, padded[0]);
    run.blocks = 1;
    job.kernel(run);
    copy_bytes(to, padded[0], count * size_[0]);
  }

  bool is_list_ = false;
  bool crossed_ = false;
  std::size_t operands_;
  Index capacity_ = tile_bytes / 4;  ///< elements of a staged tile
  Index work_ = 0;
  Offsets size_;
  LoopNest<map_operands>::Axis columns_;
  LoopNest<map_operands>::Axis rows_;
  Tiling tiling_;
  LoopNest<map_operands> outer_;
};

/// An element-wise operator of up to four inputs, once it is bound.
template <class Constants>
class BoundMap {
 public:
  /// `cost` is the kernel's cycles for a short block. If `swapped`, its first input is the operator's second.
  BoundMap(const MapOperands& operands, MapKernel<Constants> kernel, const Constants& constants,
           Index cost = 12, bool swapped = false)
      : kernel_(kernel),
        swapped_(swapped),
        inputs_(operands.count - 1),
        constants_(constants),
        loop_(operands, operands.shape, cost),
        operands_(operands) {}

  void run(const Frame& frame) const { run(loop_, frame, {}, frame.threads); }

  void run_region(const Frame& frame, const Region& region) const {
    if (region.extents == operands_.shape) return run({.y = frame.y, .x = frame.x});
    MapOperands::Offsets at{};
    for (int axis = 0; axis < region.begin.size(); ++axis) {
      for (std::size_t k = 0; k <= inputs_; ++k)
        at[k] += region.begin[axis] * operands_.strides[to_size(axis)][k];
    }
    run(MapLoop(operands_, region.extents, 0), frame, at, {});
  }

  BlockKernel block_kernel() const {
    const auto run_blocks = [](const void* state, const MapRun& blocks) {
      const auto& self = *static_cast<const BoundMap*>(state);
      self.kernel_(blocks, self.constants_);
    };
    return {run_blocks, this, swapped_};
  }

 private:
  NNKERN_INLINE void run(const MapLoop& loop, const Frame& frame, const MapOperands::Offsets& at,
                         const Threads& threads) const {
    const Byte* x[map_operands - 1] = {frame.x[swapped_ ? 1 : 0] + at[1]};
    if (inputs_ > 1) x[1] = frame.x[swapped_ ? 0 : 1] + at[2];
    if (inputs_ > 2) x[2] = frame.x[2] + at[3];
    if (inputs_ > 3) x[3] = frame.x[3] + at[4];
    loop.run({frame.y + at[0], {x, inputs_}, [&](const MapRun& blocks) { kernel_(blocks, constants_); }},
             threads);
  }

  MapKernel<Constants> kernel_;
  bool swapped_;
  std::size_t inputs_;
  Constants constants_;
  MapLoop loop_;
  MapOperands operands_;
};

/// Binds a kernel of the operator's first input.
template <class Constants>
void emit_unary(const Call& call, MapKernel<Constants> kernel, const Constants& constants, Index cost,
                Emit emit) {
  emit(Bound(BoundMap(MapOperands(call.y, {call.x.data()}), kernel, constants, cost)));
}

/// Binds a kernel of the operator's two inputs, which it takes the other way round if `swapped`.
template <class Constants>
void emit_binary(const Call& call, MapKernel<Constants> kernel, const Constants& constants, bool swapped,
                 Emit emit) {
  const MapOperands operands(call.y, {&call.x[swapped ? 1 : 0], &call.x[swapped ? 0 : 1]});
  emit(Bound(BoundMap(operands, kernel, constants, 12, swapped)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

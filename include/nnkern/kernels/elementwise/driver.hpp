// Element-wise work. A kernel is one loop over whole, contiguous blocks; this driver makes every rank,
// stride, broadcast and tail look like that.
#pragma once

#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The output and up to four inputs.
inline constexpr std::size_t map_operands = 5;

struct MapRun {
  Byte* to;
  const Byte* from[map_operands - 1];
  Index step[map_operands - 1];  ///< bytes from one block to the next; 0 repeats a block
  Index blocks;                  ///< in a row
  Index rows = 1;
  Index to_stride = 0;  ///< bytes from one row to the next
  Index stride[map_operands - 1] = {};
};

/// What kernels are told. Each gives `k` and `n` its own meaning.
struct MapArguments {
  StorageParams y = {};
  StorageParams a = {};
  StorageParams b = {};
  std::array<float, 4> k = {};
  std::array<std::int32_t, 5> n = {};
  const std::uint8_t* table = nullptr;
};

using MapKernel = void (*)(const MapRun&, const MapArguments&);

/// Calls `f(address of the output's block, and of each input's)`.
template <int Inputs, class F>
NNKERN_INLINE void for_each_block(const MapRun& run, Index to_step, const F& f) {
  Index step[Inputs];
  unroll<Inputs>([&](int k) NNKERN_LAMBDA { step[k] = run.step[k]; });
  for (Index row = 0; row < run.rows; ++row) {
    const Byte* from[Inputs];
    unroll<Inputs>([&](int k) NNKERN_LAMBDA { from[k] = run.from[k] + row * run.stride[k]; });
    Byte* to = run.to + row * run.to_stride;
    for (Byte* const end = to + run.blocks * to_step; to != end; to += to_step) {
      f(to, from);
      unroll<Inputs>([&](int k) NNKERN_LAMBDA { from[k] += step[k]; });
    }
  }
}

/// Stores `f(vector number, address of each input's block...)` through `write`.
template <int Inputs, class W, class F>
NNKERN_INLINE void map_blocks(const MapRun& run, const W& write, const F& f) {
  for_each_block<Inputs>(run, block * W::size, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA {
    write(to, make_block([&](int i) NNKERN_LAMBDA { return f(i, from); }));
  });
}

/// Stores `f(block of bytes)`, for one input.
template <class F>
NNKERN_INLINE void map_bytes(const MapRun& run, const F& f) {
  for_each_block<1>(
      run, block, [&](Byte* to, const Byte* const* from) NNKERN_LAMBDA { store(to, f(load<U8>(from[0]))); });
}

/// What a typed view holds, for as long as that lives.
inline const AnyConstView& untyped(const AnyConstView& view) { return view; }

class Map {
 public:
  /// Inputs broadcast to the output's shape. `cost` is the kernel's cycles for a block.
  Map(const AnyView& y, std::initializer_list<const AnyConstView*> inputs, MapKernel kernel,
      const MapArguments& arguments, Index cost)
      : kernel_(kernel), arguments_(arguments), cost_(cost), to_(static_cast<Byte*>(y.data())) {
    std::array<const AnyConstView*, map_operands> views{&y};
    for (const AnyConstView* input : inputs) views[operands_++] = input;
    for (std::size_t k = 0; k < operands_; ++k) {
      data_[k] = static_cast<const Byte*>(views[k]->data());
      size_[k] = element_size(views[k]->type());
      in_place_ = in_place_ || (k > 0 && data_[k] == to_);
    }
    for (int axis = y.rank() - 1; axis >= 0; --axis) {
      Offsets stride{};
      for (std::size_t k = 0; k < operands_; ++k) {
        const int own = axis - (y.rank() - views[k]->rank());
        if (own >= 0 && views[k]->shape()[own] != 1) stride[k] = byte_stride(*views[k], own);
      }
      outer_.wrap(y.shape()[axis], stride);
    }
  }

  void run(const ContextRef& context) {
    const Index elements = outer_.count();

    outer_.simplify();
    columns_ = outer_.take(0);
    // An input that lies the other way round is transposed tile by tile.
    int other = outer_.rank();
    for (std::size_t k = 1; k < operands_ && other == outer_.rank(); ++k) {
      if (columns_.stride[k] != 0) other = outer_.find(k, size_[k]);
    }
    const bool crossed = other < outer_.rank();
    rows_ = outer_.take(crossed ? other : 0);
    const int workers = workers_for(context.threads(), elements / block * cost_);
    choose_tile(crossed, workers);
    const Index across = ceil_div(columns_.extent, tile_columns_);
    const Index down = ceil_div(rows_.extent, tile_rows_);
    run_ranges(context, workers, outer_.count() * down * across, [&](Index begin, Index end, int /*worker*/) {
      Stage stage;
      Index column = begin % across;
      Index row = begin / across % down;
      Index grid = begin / across / down;
      for (Offsets at = outer_.offsets(grid); begin < end; ++begin) {
        tile(stage, at, row * tile_rows_, column * tile_columns_);
        if (++column < across) continue;
        column = 0;
        if (++row < down) continue;
        row = 0;
        if (begin + 1 < end) at = outer_.offsets(++grid);
      }
    });
  }

 private:
  using Offsets = LoopNest<map_operands>::Offsets;
  static constexpr Index capacity = 1024;  ///< elements of a staged tile

  /// Copies of the operands that are not contiguous. A broadcast operand is copied once and used again.
  struct Stage {
    Stage() {}  // NOLINT(modernize-use-equals-default): leaves the buffers uninitialised
    alignas(alignment) Byte buffer[map_operands][capacity * 4];
    alignas(alignment) Byte ends[capacity * 4];
    const Byte* source[map_operands] = {};
    Index rows[map_operands] = {};
    Index columns[map_operands] = {};
  };

  void choose_tile(bool crossed, int workers) {
    const Index columns = columns_.extent;
    // So many rows are a whole number of blocks.
    const Index whole = block / std::min(block, columns & -columns);
    bool direct = columns_.stride[0] == size_[0];
    bool joins = whole * columns <= capacity && rows_.extent > whole;
    bool scalars = false;  // one for each row
    for (std::size_t k = 0; k < operands_; ++k) {
      direct = direct && (columns_.stride[k] == size_[k] || columns_.stride[k] == 0);
      joins = joins &&
              (rows_.stride[k] == 0 || (columns_.stride[k] != 0 && rows_.stride[k] == columns * size_[k]));
      scalars = scalars || (columns_.stride[k] == 0 && rows_.stride[k] != 0);
    }
    if (direct && (joins || columns >= block)) {
      period_ = joins ? whole : 1;
      tile_columns_ = workers > 1 ? 16 * capacity : columns;
      tile_rows_ = workers > 1 ? round_up(ceil_div(tile_columns_, columns), period_) : rows_.extent;
      if (scalars || period_ != whole) tile_rows_ = std::min(tile_rows_, capacity / block);
      return;
    }
    // Other rows are staged several at a time, as one list that is a whole number of blocks if it can be.
    tile_columns_ = std::min(columns, crossed ? capacity / std::min<Index>(rows_.extent, 32) : capacity);
    tile_rows_ = capacity / tile_columns_;
    if (tile_columns_ == columns && tile_rows_ > whole) tile_rows_ -= tile_rows_ % whole;
  }

  void tile(Stage& stage, const Offsets& at, Index row, Index column) const {
    const Index columns = std::min(tile_columns_, columns_.extent - column);
    for (const Index end = std::min(row + tile_rows_, rows_.extent); row < end;) {
      const Index rows = period_ > 0 ? std::min(period_, end - row) : end - row;
      const Index lists = columns < block && rows == 1 ? 1 : (end - row) / rows;
      Offsets first = at;
      for (std::size_t k = 0; k < operands_; ++k)
        first[k] += row * rows_.stride[k] + column * columns_.stride[k];
      run_lists(stage, first, lists, rows, columns);
      row += lists * rows;
    }
  }

  /// Each list is `rows` rows. If there are several lists, only broadcast inputs need staging.
  void run_lists(Stage& stage, const Offsets& at, Index lists, Index rows, Index columns) const {
    const auto flat = [&](std::size_t k) {
      return columns_.stride[k] == size_[k] && (rows == 1 || rows_.stride[k] == columns * size_[k]);
    };
    MapRun run;
    run.rows = lists;
    for (std::size_t k = 1; k < operands_; ++k) {
      const Byte* from = data_[k] + at[k];
      const bool scalar = columns_.stride[k] == 0 && (rows == 1 || rows_.stride[k] == 0);
      const Index staged_rows = !scalar ? rows : rows_.stride[k] == 0 ? 1 : lists;
      const Index staged_columns = scalar ? block : columns;
      run.step[k - 1] = scalar ? 0 : block * size_[k];
      run.stride[k - 1] = scalar && staged_rows > 1 ? block * size_[k] : rows * rows_.stride[k];
      run.from[k - 1] = flat(k) ? from : stage.buffer[k];
      if (flat(k) ||
          (stage.source[k] == from && stage.rows[k] >= staged_rows && stage.columns[k] == staged_columns)) {
        continue;
      }
      copy_grid({stage.buffer[k], staged_columns * size_[k], size_[k]},
                {from, rows_.stride[k], columns_.stride[k]}, staged_rows, staged_columns, size_[k]);
      stage.source[k] = from;
      stage.rows[k] = staged_rows;
      stage.columns[k] = staged_columns;
    }
    run.to = flat(0) ? to_ + at[0] : stage.buffer[0];
    run.to_stride = rows * rows_.stride[0];
    rows* columns < block ? run_short(run, rows * columns) : run_long(stage, run, rows * columns);
    if (flat(0)) return;
    copy_grid({to_ + at[0], rows_.stride[0], columns_.stride[0]},
              {stage.buffer[0], columns * size_[0], size_[0]}, rows, columns, size_[0]);
  }

  /// A last block steps back over other elements. In place it goes first, while those are still there.
  void run_long(Stage& stage, MapRun run, Index count) const {
    run.blocks = count / block;
    if (count % block == 0) return kernel_(run, arguments_);
    MapRun last = run;
    last.blocks = 1;
    for (std::size_t k = 1; k < operands_; ++k) last.from[k - 1] += run.step[k - 1] / block * (count - block);
    const Grid to{run.to + (count - block) * size_[0], run.to_stride, size_[0]};
    const Index bytes = block * size_[0];
    last.to = in_place_ ? stage.ends : to.data;
    if (in_place_) last.to_stride = bytes;
    if (in_place_) kernel_(last, arguments_);
    kernel_(run, arguments_);
    in_place_ ? copy_rows(to, {stage.ends, bytes, size_[0]}, run.rows, bytes) : kernel_(last, arguments_);
  }

  /// One list of less than a block.
  void run_short(MapRun run, Index count) const {
    alignas(alignment) Byte padded[map_operands][block * 4];
    for (std::size_t k = 1; k < operands_; ++k) {
      if (run.step[k - 1] == 0) continue;
      std::memset(padded[k], 0, sizeof padded[k]);
      copy_bytes(padded[k], std::exchange(run.from[k - 1], padded[k]), count * size_[k]);
    }
    Byte* const to = std::exchange(run.to, padded[0]);
    run.blocks = 1;
    kernel_(run, arguments_);
    copy_bytes(to, padded[0], count * size_[0]);
  }

  MapKernel kernel_;
  const MapArguments& arguments_;
  Index cost_;
  Byte* to_;
  std::size_t operands_ = 1;
  std::array<const Byte*, map_operands> data_{};
  Offsets size_{};
  bool in_place_ = false;
  LoopNest<map_operands> outer_;
  LoopNest<map_operands>::Axis rows_{};
  LoopNest<map_operands>::Axis columns_{};
  Index period_ = 0;  ///< rows in a list, if the kernel itself walks from one list to the next
  Index tile_rows_ = 1;
  Index tile_columns_ = 1;
};

[[gnu::noinline]] inline void map(const AnyView& y, std::initializer_list<const AnyConstView*> inputs,
                                  MapKernel kernel, const MapArguments& arguments, const ContextRef& context,
                                  Index cost = 12) {
  if (y.shape().elements() > 0) Map(y, inputs, kernel, arguments, cost).run(context);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// An operator that is bound once and kept, to be run many times.
#pragma once

#include <vector>

#include "nnkern/ops/operation.hpp"
#include "nnkern/ops/run_at_once.hpp"

namespace nnkern::detail {

class BoundOperator {
 public:
  /// For a checked call. Only the shapes and strides of its views count. It keeps no reference to them, but
  /// does refer to `call.prepared` and to any per-channel scales.
  static Result<BoundOperator> bind(const Operation& operation, Call call) {
    BoundOperator kept;
    call.kept = true;
    NNKERN_TRY(operation.bind(call, [&](const Bound& bound) {
      Part& part = kept.parts_.emplace_back(
          Part{.bound = bound, .state = std::vector<Cell>((bound.size - 1) / sizeof(Cell) + 1)});
      part.bound.state = std::memcpy(part.state.data(), bound.state, bound.size);
      kept.scratch_bytes_ = std::max(kept.scratch_bytes_, bound.scratch_bytes);
      if (bound.kernel != nullptr) kept.kernel_ = bound.kernel;
    }));
    return kept;
  }

  BoundOperator() = default;
  BoundOperator(BoundOperator&&) = default;
  BoundOperator& operator=(BoundOperator&&) = default;

  /// For an operator whose inputs after the first will never change: works out what depends on those alone.
  Result<> keep_tables(const Frame& frame) {
    for (Part& part : parts_) {
      if (part.bound.fill_table == nullptr) continue;
      Result<Memory> table = Memory::allocate(part.bound.scratch_bytes, "a table");
      NNKERN_TRY(table);
      part.table = std::move(*table);
      std::exchange(part.bound.fill_table, nullptr)(part.bound.state, frame, part.table.data());
    }
    return {};
  }

  /// Whether `check_indices` can fail.
  bool has_indices() const { return !parts_.empty() && parts_.front().bound.check_indices != nullptr; }

  /// Comes before `run`. It reads only `frame.x[1]`.
  Result<> check_indices(const Frame& frame) const {
    if (!has_indices()) return {};
    const Bound& bound = parts_.front().bound;
    return bound.check_indices(bound.state, frame);
  }

  /// `frame` has `Operation::scratch_bytes` for its threads.
  void run(Frame& frame) const {
    for (const Part& part : parts_) {
      frame.table = part.table.data();
      run_with_table(part.bound, frame);
    }
  }

  /// For element-wise operators, which need no binding for it: computes a region of y on the calling thread.
  void run_region(const Frame& frame, const Region& region) const {
    const Bound& bound = parts_.front().bound;
    bound.run_region(bound.state, frame, region);
  }

  /// For the strides and the threads that were bound.
  Index scratch_bytes() const { return scratch_bytes_; }

  /// The kernel of an element-wise operator. Its `run` is null if there is more to the operator than that.
  BlockKernel block_kernel() const {
    if (parts_.size() != 1 || parts_[0].bound.block_kernel == nullptr) return {};
    return parts_[0].bound.block_kernel(parts_[0].bound.state);
  }

  /// The algorithm of a weighted operator, and null for any other.
  const char* kernel() const { return kernel_; }

 private:
  struct alignas(Bound::state_alignment) Cell {
    Byte bytes[Bound::state_alignment];
  };

  struct Part {
    Bound bound;  ///< refers to `state`
    Memory table = {};
    std::vector<Cell> state;
  };

  std::vector<Part> parts_;
  const char* kernel_ = nullptr;
  Index scratch_bytes_ = 0;
};

}  // namespace nnkern::detail

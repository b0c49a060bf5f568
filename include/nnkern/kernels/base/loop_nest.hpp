// A loop nest over several strided operands. Here rank and layout end: kernels see only its inner loops.
#pragma once

#include <array>

#include "nnkern/core/any_view.hpp"
#include "nnkern/simd/target.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The distance in bytes along an axis of `view`.
inline Index byte_stride(const AnyConstView& view, Index axis) {
  return view.strides()[axis] * element_size(view.type());
}

template <std::size_t Operands>
class LoopNest {
 public:
  using Offsets = std::array<Index, Operands>;  ///< in bytes

  struct Axis {
    Index extent;
    Offsets stride;
  };

  /// Room for a tensor with two of its axes split into blocks.
  static constexpr int capacity = max_rank + 2;

  LoopNest() {}  // NOLINT(modernize-use-equals-default): the unused axes stay uninitialised

  /// Adds a loop around those that are there.
  void wrap(Index extent, const Offsets& stride) {
    if (extent != 1) axes_[to_size(rank_++)] = {extent, stride};
  }

  int rank() const { return rank_; }

  /// Axis 0 is the innermost. Past the rank, axes have extent 1.
  Axis axis(int at) const { return at < rank_ ? axes_[to_size(at)] : Axis{1, {}}; }

  Axis take(int at) {
    const Axis taken = axis(at);
    if (at >= rank_) return taken;
    for (--rank_; at < rank_; ++at) axes_[to_size(at)] = axes_[to_size(at + 1)];
    return taken;
  }

  /// The axis along which `operand` moves by `stride`, or `rank()`.
  int find(std::size_t operand, Index stride) const {
    int at = 0;
    while (at < rank_ && axes_[to_size(at)].stride[operand] != stride) ++at;
    return at;
  }

  /// Orders the loops as operand 0 lies in memory, and joins those that every operand walks as one.
  void simplify() {
    for (std::size_t i = 1; i < to_size(rank_); ++i) {
      for (std::size_t j = i; j > 0 && std::abs(axes_[j].stride[0]) < std::abs(axes_[j - 1].stride[0]); --j) {
        std::swap(axes_[j], axes_[j - 1]);
      }
    }
    join();
  }

  /// Joins loops, and keeps the order in which elements are visited.
  void join() {
    for (int at = rank_ - 1; at > 0; --at) {
      Axis& inner = axes_[to_size(at - 1)];
      bool joins = true;
      for (std::size_t k = 0; k < Operands; ++k) {
        joins = joins && axes_[to_size(at)].stride[k] == inner.stride[k] * inner.extent;
      }
      if (joins) inner.extent *= take(at).extent;
    }
  }

  Index count() const {
    Index product = 1;
    for (int at = 0; at < rank_; ++at) product *= axes_[to_size(at)].extent;
    return product;
  }

  /// Where iteration `index` is.
  Offsets offsets(Index index) const {
    Offsets sum{};
    for (int at = 0; index != 0; ++at) {
      const Axis& loop = axes_[to_size(at)];
      const Index outer = index < loop.extent ? 0 : index / loop.extent;
      for (std::size_t k = 0; k < Operands; ++k) sum[k] += (index - outer * loop.extent) * loop.stride[k];
      index = outer;
    }
    return sum;
  }

 private:
  std::array<Axis, capacity> axes_;
  int rank_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

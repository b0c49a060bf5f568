// Whether views share memory. Every view here is valid.
#pragma once

#include "nnkern/core/any_view.hpp"

namespace nnkern::detail {

/// Decides whether steps of given sizes, each taken a bounded number of times, can add up to a distance.
/// Two elements coincide exactly when their index differences do that. Trying the largest step first
/// leaves a choice of at most three per axis for slices of a dense tensor. The general problem is hard,
/// so a search that runs long, like sizes near overflow, counts as reaching.
class StepSearch {
 public:
  /// `size` is positive and `fewest <= most`.
  void add(Index size, Index fewest, Index most) {
    std::size_t at = count_++;
    for (; at > 0 && steps_[at - 1].size < size; --at) steps_[at] = steps_[at - 1];
    steps_[at] = {size, fewest, most};
  }

  bool reaches(Index distance) {
    Reach all;
    for (std::size_t i = 0; i < count_; ++i) {
      all.lowest += steps_[i].size * steps_[i].fewest;
      all.highest += steps_[i].size * steps_[i].most;
    }
    return all.lowest < -INT64_MAX / 4 || all.highest > INT64_MAX / 4 || search(0, distance, all);
  }

 private:
  struct Step {
    Index size = 0;
    Index fewest = 0;
    Index most = 0;
  };

  // NOLINTNEXTLINE(misc-no-recursion): once per axis
  bool search(std::size_t at, Index distance, Reach left) {
    if (distance < left.lowest || distance > left.highest) return false;
    if (at == count_) return true;
    const Step& step = steps_[at];
    left = {left.lowest - step.size * step.fewest, left.highest - step.size * step.most};
    const Index last = std::min(step.most, (distance - left.lowest) / step.size);
    for (Index n = std::max(step.fewest, (distance - left.highest) / step.size); n <= last; ++n) {
      if (--budget_ < 0 || search(at + 1, distance - n * step.size, left)) return true;
    }
    return false;
  }

  std::array<Step, max_rank> steps_{};
  std::size_t count_ = 0;
  int budget_ = 1 << 16;
};

/// An axis along which a non-empty view comes back to one of its own elements, or -1.
inline int self_overlapping_axis(const AnyConstView& view) {
  const Shape& shape = view.shape();
  const Strides& strides = view.strides();
  Index inner = 0;
  bool nested = true;  // each axis steps over all later ones
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] == 0) return axis;
    nested = nested && std::abs(strides[axis]) > inner;
    inner += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  for (int first = 0; !nested && first < shape.size(); ++first) {
    if (shape[first] == 1) continue;
    StepSearch search;
    for (int axis = first; axis < shape.size(); ++axis) {
      const Index most = shape[axis] - 1;
      if (most > 0) search.add(std::abs(strides[axis]), axis == first ? 1 : -most, most);
    }
    if (search.reaches(0)) return first;
  }
  return -1;
}

/// The addresses from a view's lowest byte to just past its highest. Empty for an empty view.
struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

inline AddressRange address_range(const AnyConstView& view) {
  if (std::find(view.shape().begin(), view.shape().end(), 0) != view.shape().end()) return {};
  const Reach reach = reach_of(view.shape(), view.strides());
  const Index size = element_size(view.type());
  const auto first = reinterpret_cast<std::uintptr_t>(view.data());
  return {first + static_cast<std::uintptr_t>(reach.lowest * size),
          first + static_cast<std::uintptr_t>((reach.highest + 1) * size)};
}

/// Whether each element of `y` lies exactly on the element of `x` that broadcasts to it.
inline bool same_elements(const AnyConstView& x, const AnyConstView& y) {
  if (x.data() != y.data() || element_size(x.type()) != element_size(y.type())) return false;
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int from = axis - y.rank() + x.rank();
    if (y.shape()[axis] == 1) continue;
    if (from < 0 || x.shape()[from] != y.shape()[axis] || x.strides()[from] != y.strides()[axis])
      return false;
  }
  return true;
}

/// For views whose address ranges meet: whether they have equal strides and no element in common.
inline bool disjoint_slices(const AnyConstView& a, const AnyConstView& b) {
  const Index size = element_size(a.type());
  if (a.rank() != b.rank() || size != element_size(b.type())) return false;
  StepSearch search;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Index in_a = a.shape()[axis] - 1;
    const Index in_b = b.shape()[axis] - 1;
    if (in_a == 0 && in_b == 0) continue;
    if (in_a > 0 && in_b > 0 && a.strides()[axis] != b.strides()[axis]) return false;
    const Index step = std::abs((in_a > 0 ? a : b).strides()[axis]);
    if (step > 0) search.add(step, -in_b, in_a);
  }
  return !search.reaches(static_cast<std::intptr_t>(address_range(b).begin - address_range(a).begin) / size);
}

}  // namespace nnkern::detail

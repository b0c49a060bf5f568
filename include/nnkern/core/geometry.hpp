// The arithmetic of shapes and strides behind views.
#pragma once

#include <cstddef>
#include <cstdint>

#include "nnkern/core/result.hpp"

namespace nnkern::detail {

/// Why a view is invalid: an error message in four parts, small enough to travel with the view.
struct Fault {
  const char* before = nullptr;
  Index first = 0;
  const char* between = nullptr;  ///< null if `first` and `second` are types
  Index second = 0;

  explicit operator bool() const { return before != nullptr; }

  Error error() const {
    if (between != nullptr) return invalid(before, first, between, second);
    return invalid(before, static_cast<DataType>(first), ", not ", static_cast<DataType>(second));
  }
};

/// Catches `{640, 1}` where it would otherwise be read as a scale and a zero point.
struct BareList {
  template <std::integral First, std::integral... Rest>
  BareList(First /*first*/, Rest... /*rest*/) {}
};

/// The lowest and highest element offsets that a non-empty view reaches.
struct Reach {
  Index lowest = 0;
  Index highest = 0;
};

inline Reach reach_of(const Shape& shape, const Strides& strides) {
  Reach reach;
  for (int axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? reach.lowest : reach.highest) += (shape[axis] - 1) * strides[axis];
  }
  return reach;
}

inline Fault check_shape(const Shape& shape) {
  if (shape.rank() > max_rank) return {"rank ", shape.rank(), " is above the limit of ", max_rank};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0) return {"axis ", axis, " has the negative extent ", shape[axis]};
  }
  if (shape.elements() < 0) return {"the product of ", shape.rank(), " extents exceeds ", INT64_MAX};
  return {};
}

/// After this, byte offsets within the view cannot overflow.
inline Fault check_geometry(DataType type, const void* data, const Shape& shape, const Strides& strides) {
  if (const Fault fault = check_shape(shape)) return fault;
  if (strides.rank() != shape.rank())
    return {"there are ", strides.rank(), " strides for rank ", shape.rank()};
  const Index elements = shape.elements();
  if (elements == 0) return {};
  const Index size = element_size(type);
  const Index limit = PTRDIFF_MAX / size;
  if (elements > limit) return {"", elements, " elements are more than the addressable ", limit};
  Index room = limit;
  for (int axis = 0; axis < shape.size(); ++axis) {
    Index span = 0;
    if (strides[axis] < -limit || strides[axis] > limit ||
        __builtin_mul_overflow(shape[axis] - 1, std::abs(strides[axis]), &span) || span >= room) {
      return {"stride ", strides[axis], " leaves the address space on axis ", axis};
    }
    room -= span;
  }
  if (data == nullptr) return {"a null pointer holds ", 0, " elements, but the shape needs ", elements};
  const auto skew = static_cast<Index>(reinterpret_cast<std::uintptr_t>(data) % to_size(size));
  if (skew != 0) return {"the data is misaligned by ", skew, " bytes for elements of size ", size};
  return {};
}

inline bool is_dense(const Shape& shape, const Strides& strides) {
  if (shape.elements() <= 0) return true;
  Index step = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != step) return false;
    step *= shape[axis];
  }
  return true;
}

inline Fault check_slice(Index extent, Index begin, Index end, Index step) {
  if (step == 0 || step == INT64_MIN) return {"slice step ", step, " cannot walk an extent of ", extent};
  const Index lowest = step > 0 ? 0 : -1;
  const Index highest = extent + lowest;
  if (begin < lowest || begin > highest) return {"slice begin ", begin, " is outside the extent ", extent};
  if (end < lowest || end > highest) return {"slice end ", end, " is outside the extent ", extent};
  if (step > 0 ? end < begin : end > begin) return {"slice steps from ", begin, " away from its end ", end};
  return {};
}

/// Replaces one extent of -1 so that `shape` has `elements` elements, and checks that it has.
inline Fault infer_extent(Shape& shape, Index elements) {
  const Index open = std::find(shape.begin(), shape.end(), -1) - shape.begin();
  if (open < shape.size()) shape[open] = 1;
  if (const Fault fault = check_shape(shape)) return fault;
  const Index known = shape.elements();
  if (open < shape.size()) {
    if (known == 0 || elements % known != 0)
      return {"cannot reshape ", elements, " elements into parts of ", known};
    shape[open] = elements / known;
  } else if (known != elements) {
    return {"cannot reshape ", elements, " elements into ", known};
  }
  return {};
}

/// Finds strides with which `to` walks the elements of `from` in the same order.
inline Fault restride(const Shape& from, const Strides& strides, const Shape& to, Strides& result) {
  result = dense_strides(to);
  if (from.elements() == 0) return {};
  int source = from.size();
  Index left = 1;  // of the evenly spaced run of elements that is being dealt out
  Index step = 1;
  for (int axis = to.size() - 1; axis >= 0; --axis) {
    while (left % to[axis] != 0) {
      if (from[--source] == 1) continue;
      if (left == 1) step = strides[source];
      if (strides[source] != step * left) {
        return {"reshape needs a copy: it merges an axis of stride ", strides[source], ", not ", step * left};
      }
      left *= from[source];
    }
    result[axis] = step;
    left /= to[axis];
    if (left > 1) step *= to[axis];
  }
  return {};
}

/// Where `axis` of `from` stands, whole, after a reshape to `to`; -1 if nowhere.
inline int surviving_axis(const Shape& from, int axis, const Shape& to) {
  Index outer = 1;
  for (int i = 0; i < axis; ++i) outer *= from[i];
  Index passed = 1;
  for (int i = 0; i < to.size(); passed *= to[i++]) {
    if (passed == outer && to[i] == from[axis]) return i;
  }
  return -1;
}

}  // namespace nnkern::detail

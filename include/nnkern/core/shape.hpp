// Short lists with an entry per axis: shapes, strides and parameters.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <iterator>

#include "nnkern/core/data_type.hpp"

namespace nnkern {

inline constexpr int max_rank = 6;

namespace detail {

template <class R>
concept IntegerRange = std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<const R&>()))>>;

/// Up to `max_rank` integers. A longer list keeps its first entries and remembers its length, so that
/// the call that receives it can refuse it.
template <class Self>
class AxisList {
 public:
  constexpr AxisList() = default;

  constexpr int size() const { return std::min(length_, max_rank); }
  constexpr bool empty() const { return length_ == 0; }
  constexpr Index& operator[](Index axis) { return values_[to_size(axis)]; }
  constexpr Index operator[](Index axis) const { return values_[to_size(axis)]; }
  constexpr const Index* begin() const { return values_.data(); }
  constexpr const Index* end() const { return values_.data() + size(); }

  constexpr void push_back(Index value) {
    if (length_ < max_rank) values_[to_size(length_)] = value;
    ++length_;
  }

  /// The number of entries given, which exceeds `size()` if there were too many.
  constexpr int rank() const { return length_; }

  friend constexpr bool operator==(const Self& a, const Self& b) {
    Index differences = a.length_ ^ b.length_;  // std::array would call memcmp
    for (std::size_t i = 0; i < max_rank; ++i) differences |= a.values_[i] ^ b.values_[i];
    return differences == 0;
  }

 protected:
  template <class R>
  constexpr void append(const R& values) {
    for (const auto value : values) push_back(static_cast<Index>(value));
  }

 private:
  std::array<Index, max_rank> values_{};
  int length_ = 0;
};

}  // namespace detail

/// The extents of a tensor, outermost first. `Shape{}` is a scalar.
class Shape : public detail::AxisList<Shape> {
 public:
  constexpr Shape() = default;
  template <std::integral... I>
  constexpr Shape(I... extents) {
    (push_back(static_cast<Index>(extents)), ...);
  }
  template <detail::IntegerRange R>
  constexpr explicit Shape(const R& extents) {
    append(extents);
  }

  /// The product of the extents, or -1 if one is negative or the product of the others overflows.
  constexpr Index elements() const {
    Index product = 1;
    bool zero = false;
    for (const Index extent : *this) {
      zero = zero || extent == 0;
      if (extent < 0 || __builtin_mul_overflow(product, std::max<Index>(extent, 1), &product)) return -1;
    }
    return zero ? 0 : product;
  }
};

/// The distance between neighbours along each axis, in elements. May be negative, or zero on inputs.
class Strides : public detail::AxisList<Strides> {
 public:
  constexpr Strides() = default;
  template <std::integral... I>
  constexpr explicit Strides(I... steps) {
    (push_back(static_cast<Index>(steps)), ...);
  }
  template <detail::IntegerRange R>
  constexpr explicit Strides(const R& steps) {
    append(steps);
  }
};

/// A parameter that lists axes, or has one entry for each axis.
class Indices : public detail::AxisList<Indices> {
 public:
  constexpr Indices() = default;
  template <std::integral... I>
  constexpr Indices(I... values) {
    (push_back(static_cast<Index>(values)), ...);
  }
  template <detail::IntegerRange R>
  constexpr explicit Indices(const R& values) {
    append(values);
  }
};

namespace detail {

/// Row-major strides. They mean nothing if `shape.elements()` is negative.
constexpr Strides dense_strides(const Shape& shape) {
  Strides strides(shape);
  std::uint64_t step = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<Index>(step);
    step *= static_cast<std::uint64_t>(std::max<Index>(shape[axis], 1));
  }
  return strides;
}

}  // namespace detail
}  // namespace nnkern

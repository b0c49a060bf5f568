// The tensors that tests make and compare: dense, owned, and of a type known at run time.
#pragma once

#include <string>
#include <vector>

#include "nnkern/core/view.hpp"

namespace nnkern::test {

/// A default-constructed sample stands for an absent input. Indices are row-major positions.
class Sample {
 public:
  Sample() = default;

  /// All bytes start as zero. Per-channel scales are copied.
  Sample(DataType type, const Shape& shape, const Quantization& quantization = {});

  /// A dense copy.
  explicit Sample(const AnyConstView& view);

  // Out of line, because every test would otherwise compile them.
  Sample(const Sample& other);
  Sample(Sample&& other) noexcept;
  Sample& operator=(const Sample& other);
  Sample& operator=(Sample&& other) noexcept;
  ~Sample();

  bool present() const { return present_; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return size_; }
  Quantization quantization() const;
  AnyConstView view() const;
  AnyView view();
  std::string_view bytes() const;

  /// Every element as it is stored: its integer, if quantised.
  std::vector<double> stored() const;

  /// `value` must fit the type, but is rounded into a float type.
  void store(Index at, double value);
  void fill(double value);

  /// The largest finite real magnitude.
  double largest() const;

  /// Which of the per-channel scales applies to an element; 0 if there is one scale.
  Index channel_of(Index at) const;

  /// Axis i of the copy is axis `order[i]` of this sample.
  Sample permuted(const Indices& order) const;

  /// The same stored values with another quantisation, which may be a wrong one.
  Sample with_quantization(const Quantization& quantization) const;

  /// A copy that repeats index 0 of `axis`, so that a view of it may have stride 0 there.
  Sample repeated(int axis) const;
  int repeated_axis() const { return repeated_axis_; }

 private:
  std::vector<std::int64_t> words_;  // aligned for every type
  std::vector<float> scales_;
  Quantization quantization_;
  Shape shape_;
  Index size_ = 0;
  int repeated_axis_ = -1;
  DataType type_ = Float32;
  bool present_ = false;
};

struct Weights {
  Sample values = {};
  Sample bias = {};
};

/// Copies between two views of one shape and element size.
void copy(const AnyConstView& from, const AnyView& to);

/// The type, shape, strides and quantisation, for a failure message.
std::string describe(const AnyConstView& view);

/// Joins text, numbers, types and lists.
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::invalid(parts...).message();
}

}  // namespace nnkern::test

// Views whose element type is a run-time value. The typed views of view.hpp convert to them.
#pragma once

#include <limits>
#include <optional>
#include <span>

#include "nnkern/core/geometry.hpp"

namespace nnkern {

struct Quantization;

/// A `Quantization`, or nothing if left as `{}`. Unlike `std::optional`, it can be written `{.scale = ...}`.
struct OptionalQuantization {
  std::optional<float> scale = {};
  std::int32_t zero_point = 0;
  std::span<const float> scales = {};
  int axis = 0;

  explicit operator bool() const { return scale || zero_point != 0 || !scales.empty(); }
  Quantization value_or(const Quantization& otherwise) const;
};

/// `real = scale * (stored - zero_point)`. Types that are not quantised ignore it.
struct Quantization {
  float scale = 1;
  std::int32_t zero_point = 0;
  /// QSymm8 only: one scale for each index of `axis`, in place of `scale`. Not copied.
  std::span<const float> scales = {};
  int axis = 0;

  operator OptionalQuantization() const { return {scale, zero_point, scales, axis}; }

  friend bool operator==(const Quantization& a, const Quantization& b) {
    if (a.zero_point != b.zero_point) return false;
    if (a.scales.empty() && b.scales.empty()) return a.scale == b.scale;
    return a.axis == b.axis && std::equal(a.scales.begin(), a.scales.end(), b.scales.begin(), b.scales.end());
  }
};

inline Quantization OptionalQuantization::value_or(const Quantization& otherwise) const {
  return *this ? Quantization{scale.value_or(1), zero_point, scales, axis} : otherwise;
}

template <DataType D>
class ConstView;
template <DataType D>
class View;

/// A read-only view of any type. A default-constructed one stands for an absent input.
class AnyConstView {
 public:
  AnyConstView() = default;

  /// `data` points at the first element, and is aligned for `type`.
  AnyConstView(DataType type, const void* data, const Shape& shape, const Quantization& quantization = {})
      : AnyConstView(type, data, shape, detail::dense_strides(shape), quantization) {}
  AnyConstView(DataType type, const void* data, const Shape& shape, const Strides& strides,
               const Quantization& quantization = {})
      : data_(static_cast<const std::byte*>(data)),
        shape_(shape),
        strides_(strides),
        quantization_(is_quantized(type) ? quantization : Quantization{}),
        fault_(detail::check_geometry(type, data, shape, strides)),
        type_(type),
        present_(true) {
    if (quantization_.axis < 0) quantization_.axis += rank();
    if (fault_) *this = failed(fault_);
  }
  AnyConstView(DataType, const void*, const Shape&, detail::BareList) = delete;  // write Strides{...}

  DataType type() const { return type_; }
  const void* data() const { return data_; }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  const Quantization& quantization() const { return quantization_; }
  int rank() const { return shape_.size(); }

  /// False for an absent input.
  bool present() const { return present_; }

  /// Whether the elements lie in row-major order without gaps.
  bool contiguous() const { return detail::is_dense(shape_, strides_); }

  /// An invalid view has no data, and every operator refuses it with the cause that `check` gives.
  bool valid() const { return present_ && !fault_; }
  Result<> check() const {
    if (!present_) return detail::invalid("the view is absent");
    if (fault_) return fault_.error();
    return {};
  }

  /// Indices `begin`, `begin + step`, ... before `end` of one axis. Only the axis may count from the end:
  /// nothing is clipped, and a backward slice through index 0 has `end` = -1.
  AnyConstView slice(int axis, Index begin, Index end, Index step = 1) const {
    if (!valid()) return *this;
    const int at = axis < 0 ? axis + rank() : axis;
    if (at < 0 || at >= rank()) return failed({"slice axis ", axis, " is out of range for rank ", rank()});
    const Index extent = shape_[at];
    if (const detail::Fault fault = detail::check_slice(extent, begin, end, step)) return failed(fault);
    const Index count = step > 0 ? detail::ceil_div(end - begin, step) : detail::ceil_div(begin - end, -step);
    AnyConstView view = *this;
    if (per_channel(at) && count > 0) {
      if (step != 1 && count > 1) return failed({"per-channel scales need slice step ", 1, ", got ", step});
      view.quantization_.scales =
          quantization_.scales.subspan(detail::to_size(begin), detail::to_size(count));
    }
    view.shape_[at] = count;
    if (view.shape_.elements() == 0) return view;
    view.data_ += begin * strides_[at] * element_size(type_);
    if (count > 1) view.strides_[at] *= step;
    return view;
  }

  /// Axis i of the result is axis `order[i]` of this view.
  AnyConstView permute(const Indices& order) const {
    if (!valid()) return *this;
    if (order.rank() != rank()) return failed({"permute order has ", order.rank(), " axes, not ", rank()});
    AnyConstView view = *this;
    unsigned seen = 0;
    for (int i = 0; i < rank(); ++i) {
      const Index from = order[i] < 0 ? order[i] + rank() : order[i];
      if (from < 0 || from >= rank() || ((seen >> from) & 1U) != 0) {
        return failed({"permute axis ", order[i], " is repeated or out of range for rank ", rank()});
      }
      seen |= 1U << from;
      view.shape_[i] = shape_[from];
      view.strides_[i] = strides_[from];
      if (from == quantization_.axis) view.quantization_.axis = i;
    }
    return view;
  }

  /// The same elements in the same order; one extent may be -1. Invalid if that would take a copy.
  AnyConstView reshape(const Shape& shape) const {
    if (!valid()) return *this;
    AnyConstView view = *this;
    view.shape_ = shape;
    if (const detail::Fault fault = detail::infer_extent(view.shape_, shape_.elements()))
      return failed(fault);
    if (const detail::Fault fault = detail::restride(shape_, strides_, view.shape_, view.strides_)) {
      return failed(fault);
    }
    if (const int axis = quantization_.axis; axis >= 0 && axis < rank() && per_channel(axis)) {
      view.quantization_.axis = detail::surviving_axis(shape_, axis, view.shape_);
      if (view.quantization_.axis < 0) {
        return failed({"reshape breaks up axis ", axis, ", which has per-channel scales: ", shape_[axis]});
      }
    }
    return view;
  }

  /// The typed view, which is invalid unless `type()` is `D`. Defined in view.hpp.
  template <DataType D>
  ConstView<D> as() const;

 private:
  template <DataType>
  friend class ConstView;
  template <DataType>
  friend class View;

  bool per_channel(int axis) const {
    return quantization_.axis == axis && !quantization_.scales.empty() &&
           std::ssize(quantization_.scales) == shape_[axis];
  }

  AnyConstView failed(const detail::Fault& fault) const {
    AnyConstView view = *this;
    view.fault_ = fault;
    view.data_ = nullptr;
    return view;
  }

  const std::byte* data_ = nullptr;
  Shape shape_;
  Strides strides_;
  Quantization quantization_;
  detail::Fault fault_;
  DataType type_ = Float32;
  bool present_ = false;
};

/// A writable view of any type.
class AnyView : public AnyConstView {
 public:
  AnyView() = default;
  AnyView(DataType type, void* data, const Shape& shape, const Quantization& quantization = {})
      : AnyView(AnyConstView(type, data, shape, quantization), data) {}
  AnyView(DataType type, void* data, const Shape& shape, const Strides& strides,
          const Quantization& quantization = {})
      : AnyView(AnyConstView(type, data, shape, strides, quantization), data) {}
  AnyView(DataType, void*, const Shape&, detail::BareList) = delete;  // write Strides{...}

  /// Null if another view was assigned to the read-only base, so that constant memory is never written.
  void* data() const { return writable_ == AnyConstView::data() ? writable_ : nullptr; }

  AnyView slice(int axis, Index begin, Index end, Index step = 1) const {
    return derived(AnyConstView::slice(axis, begin, end, step));
  }
  AnyView permute(const Indices& order) const { return derived(AnyConstView::permute(order)); }
  AnyView reshape(const Shape& shape) const { return derived(AnyConstView::reshape(shape)); }

  template <DataType D>
  View<D> as() const;

 private:
  template <DataType>
  friend class View;

  AnyView(const AnyConstView& view, void* writable) : AnyConstView(view), writable_(writable) {}

  AnyView derived(const AnyConstView& view) const {
    return {view, data() != nullptr ? const_cast<void*>(view.data()) : nullptr};
  }

  void* writable_ = nullptr;
};

}  // namespace nnkern

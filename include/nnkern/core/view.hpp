// Typed views of the caller's memory: a pointer, a shape, strides and a quantisation.
#pragma once

#include <span>

#include "nnkern/core/any_view.hpp"

namespace nnkern {
namespace detail {

/// What a view is made from: a pointer, or a container or span, whose size is then known.
/// A temporary container is refused, because the view would outlive it.
template <class T>
struct Source {
  template <class P>
  requires(!std::is_array_v<std::remove_reference_t<P>> && std::is_convertible_v<P, T*>)
      Source(P&& pointer)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : data(pointer) {}

  template <class R>
  requires(std::ranges::borrowed_range<R>&& std::is_constructible_v<std::span<T>, R>)
      Source(R&& range)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : data(std::data(range)), size(static_cast<Index>(std::size(range))) {}

  T* data;
  Index size = -1;
};

}  // namespace detail

/// A read-only view. The first element is at the start of the buffer, so a view with negative strides
/// is made from a pointer or by `slice`. See `AnyConstView` for the members that both have.
template <DataType D>
class ConstView {
 public:
  using value_type = Element<D>;

  ConstView() = default;
  ConstView(detail::Source<const value_type> buffer, const Shape& shape,
            const Quantization& quantization = {})
      : ConstView(buffer, shape, detail::dense_strides(shape), quantization) {}
  ConstView(detail::Source<const value_type> buffer, const Shape& shape, const Strides& strides,
            const Quantization& quantization = {})
      : view_(D, buffer.data, shape, strides, quantization) {
    if (buffer.size < 0 || !valid() || shape.elements() == 0) return;
    const detail::Reach reach = detail::reach_of(shape, strides);
    if (reach.lowest < 0) {
      view_ = view_.failed({"the buffer starts at element ", 0, ", but the strides reach ", reach.lowest});
    } else if (reach.highest >= buffer.size) {
      view_ = view_.failed(
          {"the buffer holds ", buffer.size, " elements, but the view needs ", reach.highest + 1});
    }
  }
  ConstView(detail::Source<const value_type>, const Shape&, detail::BareList) = delete;  // write Strides{...}

  operator const AnyConstView&() const { return view_; }

  static constexpr DataType type() { return D; }
  const value_type* data() const { return static_cast<const value_type*>(view_.data()); }
  const Shape& shape() const { return view_.shape(); }
  const Strides& strides() const { return view_.strides(); }
  const Quantization& quantization() const { return view_.quantization(); }
  int rank() const { return view_.rank(); }
  bool contiguous() const { return view_.contiguous(); }
  bool valid() const { return view_.valid(); }
  Result<> check() const { return view_.check(); }

  /// One element, by an index for each axis. Not checked.
  template <std::integral... I>
  const value_type& operator()(I... index) const {
    return data()[offset(index...)];
  }

  ConstView slice(int axis, Index begin, Index end, Index step = 1) const {
    return ConstView(view_.slice(axis, begin, end, step));
  }
  ConstView permute(const Indices& order) const { return ConstView(view_.permute(order)); }
  ConstView reshape(const Shape& shape) const { return ConstView(view_.reshape(shape)); }

 private:
  friend class AnyConstView;
  friend class View<D>;

  explicit ConstView(const AnyConstView& view) : view_(view) {
    if (valid() && view.type() != D) {
      view_ =
          view.failed({"the view holds ", static_cast<Index>(view.type()), nullptr, static_cast<Index>(D)});
    }
  }

  template <class... I>
  Index offset(I... index) const {
    [[maybe_unused]] int axis = 0;
    Index sum = 0;
    ((sum += static_cast<Index>(index) * strides()[axis++]), ...);
    return sum;
  }

  AnyConstView view_;
};

/// A writable view. It is also a `ConstView`, so one layer's output is the next one's input.
template <DataType D>
class View : public ConstView<D> {
 public:
  using value_type = Element<D>;

  View() = default;
  View(detail::Source<value_type> buffer, const Shape& shape, const Quantization& quantization = {})
      : View(buffer, shape, detail::dense_strides(shape), quantization) {}
  View(detail::Source<value_type> buffer, const Shape& shape, const Strides& strides,
       const Quantization& quantization = {})
      : ConstView<D>(read_only(buffer), shape, strides, quantization), writable_(buffer.data) {}
  View(detail::Source<value_type>, const Shape&, detail::BareList) = delete;  // write Strides{...}

  operator AnyView() const { return any(); }

  /// Null if another view was assigned to the read-only base, so that constant memory is never written.
  value_type* data() const { return writable_ == ConstView<D>::data() ? writable_ : nullptr; }

  template <std::integral... I>
  value_type& operator()(I... index) const {
    return data()[this->offset(index...)];
  }

  View slice(int axis, Index begin, Index end, Index step = 1) const {
    return View(any().slice(axis, begin, end, step));
  }
  View permute(const Indices& order) const { return View(any().permute(order)); }
  View reshape(const Shape& shape) const { return View(any().reshape(shape)); }

 private:
  friend class AnyView;

  explicit View(const AnyView& view) : ConstView<D>(view), writable_(static_cast<value_type*>(view.data())) {}

  AnyView any() const { return {this->view_, writable_}; }

  static detail::Source<const value_type> read_only(detail::Source<value_type> buffer) {
    detail::Source<const value_type> source(buffer.data);
    source.size = buffer.size;
    return source;
  }

  value_type* writable_ = nullptr;
};

template <DataType D>
ConstView<D> AnyConstView::as() const {
  return ConstView<D>(*this);
}

template <DataType D>
View<D> AnyView::as() const {
  return View<D>(*this);
}

}  // namespace nnkern

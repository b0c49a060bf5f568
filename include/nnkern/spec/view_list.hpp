// The parameter types of `concat`'s inputs and `split`'s outputs.
#pragma once

#include <initializer_list>
#include <iterator>

#include "nnkern/core/view.hpp"

namespace nnkern::detail {

/// Refers to a braced list, or to a contiguous range of typed or untyped views, for the length of a call.
template <class Any>
class ViewList {
 public:
  ViewList(std::initializer_list<Any> views) : ViewList(views.begin(), views.size()) {}

  template <class R>
  requires std::is_convertible_v<decltype(*std::data(std::declval<const R&>())), Any> ViewList(const R& views)
      : ViewList(std::data(views), std::size(views)) {}

  Index size() const { return size_; }
  Any operator[](Index i) const { return get_(views_, i); }

  /// Calls `f` with a view, which is not copied unless it has to be converted.
  template <class F>
  decltype(auto) with(Index i, const F& f) const {
    return plain_ != nullptr ? f(plain_(views_, i)) : f(get_(views_, i));
  }

 private:
  template <class V>
  ViewList(const V* views, std::size_t size)
      : views_(views),
        size_(static_cast<Index>(size)),
        get_([](const void* all, Index i) -> Any { return static_cast<const V*>(all)[i]; }) {
    if constexpr (std::is_base_of_v<Any, V>)
      plain_ = [](const void* all, Index i) -> const Any& { return static_cast<const V*>(all)[i]; };
  }

  const void* views_;
  Index size_;
  Any (*get_)(const void*, Index);
  const Any& (*plain_)(const void*, Index) = nullptr;
};

using InputList = ViewList<AnyConstView>;
using OutputList = ViewList<AnyView>;

}  // namespace nnkern::detail

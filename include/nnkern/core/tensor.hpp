// A tensor that owns its elements.
#pragma once

#include <cstring>

#include "nnkern/core/memory.hpp"
#include "nnkern/core/view.hpp"

namespace nnkern {

/// Row-major, aligned and move-only. Operators take its `view()`.
template <DataType D>
class Tensor {
 public:
  using value_type = Element<D>;

  Tensor() = default;

  /// All bytes start as zero. Per-channel scales are copied.
  static Result<Tensor> create(const Shape& shape, const Quantization& quantization = {}) {
    if (const detail::Fault fault = detail::check_shape(shape)) {
      return detail::invalid("Tensor: ", fault.error().message());
    }
    const Index scale_bytes = detail::aligned_size(static_cast<Index>(quantization.scales.size_bytes()));
    const Index bytes =
        detail::size_sum(scale_bytes, detail::size_product({shape.elements(), element_size(D)}));
    Result<detail::Memory> memory = detail::Memory::allocate(bytes, "a tensor");
    if (!memory) return memory.error();
    std::memset(memory->data(), 0, detail::to_size(bytes));
    std::copy(quantization.scales.begin(), quantization.scales.end(), memory->as<float>());
    Quantization owned = quantization;
    owned.scales = {memory->as<float>(), quantization.scales.size()};
    Tensor tensor;
    tensor.view_ = View<D>(reinterpret_cast<value_type*>(memory->data() + scale_bytes), shape, owned);
    tensor.memory_ = std::move(*memory);
    return tensor;
  }

  Tensor(Tensor&& other) noexcept
      : memory_(std::move(other.memory_)), view_(std::exchange(other.view_, {})) {}
  Tensor& operator=(Tensor&& other) noexcept {
    memory_ = std::move(other.memory_);
    view_ = std::exchange(other.view_, {});
    return *this;
  }

  View<D> view() & { return view_; }
  ConstView<D> view() const& { return view_; }
  void view() && = delete;

  const Shape& shape() const { return view_.shape(); }
  const Quantization& quantization() const { return view_.quantization(); }

  std::size_t size() const { return view_.valid() ? detail::to_size(shape().elements()) : 0; }
  value_type* data() { return view_.data(); }
  const value_type* data() const { return view_.data(); }
  value_type* begin() { return data(); }
  const value_type* begin() const { return data(); }
  value_type* end() { return data() + size(); }
  const value_type* end() const { return data() + size(); }

 private:
  detail::Memory memory_;
  View<D> view_;
};

}  // namespace nnkern

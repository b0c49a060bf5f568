#include "sample.hpp"

#include <cmath>
#include <cstring>

namespace nnkern::test {
namespace {

using detail::to_size;

template <std::size_t Size>
void copy_from_axis(int axis, const std::byte* source, const AnyConstView& from, std::byte* target,
                    const AnyConstView& to) {
  if (axis == from.rank()) return static_cast<void>(std::memcpy(target, source, Size));
  const Index count = from.shape()[axis];
  const Index source_step = from.strides()[axis] * Index{Size};
  const Index target_step = to.strides()[axis] * Index{Size};
  if (axis + 1 == from.rank()) {
    for (Index i = 0; i < count; ++i) std::memcpy(target + i * target_step, source + i * source_step, Size);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    copy_from_axis<Size>(axis + 1, source + i * source_step, from, target + i * target_step, to);
  }
}

}  // namespace

void copy(const AnyConstView& from, const AnyView& to) {
  const Index count = from.shape().elements();
  if (count == 0) return;
  const auto* source = static_cast<const std::byte*>(from.data());
  auto* target = static_cast<std::byte*>(to.data());
  const Index size = element_size(from.type());
  if (from.contiguous() && to.contiguous()) {
    std::memcpy(target, source, to_size(count * size));
    return;
  }
  switch (size) {
    case 1: return copy_from_axis<1>(0, source, from, target, to);
    case 2: return copy_from_axis<2>(0, source, from, target, to);
    case 4: return copy_from_axis<4>(0, source, from, target, to);
    default: return copy_from_axis<8>(0, source, from, target, to);
  }
}

std::string describe(const AnyConstView& view) {
  if (!view.present()) return "absent";
  std::string geometry = text(view.type(), " ", view.shape(), " strides ", view.strides());
  const Quantization& q = view.quantization();
  if (!is_quantized(view.type())) return geometry;
  if (!q.scales.empty()) return geometry + text(" scales on axis ", q.axis);
  return geometry + text(" scale ", q.scale, " zero point ", q.zero_point);
}

Sample::Sample(DataType type, const Shape& shape, const Quantization& quantization)
    : words_(to_size(shape.elements() * element_size(type) / 8 + 1)),
      scales_(quantization.scales.begin(), quantization.scales.end()),
      quantization_(is_quantized(type) ? quantization : Quantization{}),
      shape_(shape),
      size_(shape.elements()),
      type_(type),
      present_(true) {}

Sample::Sample(const AnyConstView& view) : Sample(view.type(), view.shape(), view.quantization()) {
  copy(view, this->view());
}

Sample::Sample(const Sample&) = default;
Sample::Sample(Sample&&) noexcept = default;
Sample& Sample::operator=(const Sample&) = default;
Sample& Sample::operator=(Sample&&) noexcept = default;
Sample::~Sample() = default;

Quantization Sample::quantization() const {
  Quantization quantization = quantization_;
  quantization.scales = scales_;
  return quantization;
}

AnyConstView Sample::view() const {
  return present_ ? AnyConstView(type_, words_.data(), shape_, quantization()) : AnyConstView();
}

AnyView Sample::view() {
  return present_ ? AnyView(type_, words_.data(), shape_, quantization()) : AnyView();
}

std::string_view Sample::bytes() const {
  return {reinterpret_cast<const char*>(words_.data()), to_size(size_ * element_size(type_))};
}

std::vector<double> Sample::stored() const {
  std::vector<double> values(to_size(size_));
  detail::with_any_type(type_, [&]<DataType D>(detail::TypeTag<D>) {
    const char* source = bytes().data();
    for (double& value : values) {
      Element<D> element;
      std::memcpy(&element, source, sizeof element);
      value = static_cast<double>(element);
      source += sizeof element;
    }
  });
  return values;
}

void Sample::store(Index at, double value) {
  detail::with_any_type(type_, [&]<DataType D>(detail::TypeTag<D>) {
    const auto element =
        static_cast<Element<D>>(static_cast<std::conditional_t<is_float(D), float, double>>(value));
    std::memcpy(reinterpret_cast<char*>(words_.data()) + to_size(at) * sizeof element, &element,
                sizeof element);
  });
}

void Sample::fill(double value) {
  if (size_ == 0) return;
  store(0, value);
  copy(AnyConstView(type_, words_.data(), {size_ - 1}, Strides{0}),
       view().reshape({size_}).slice(0, 1, size_));
}

double Sample::largest() const {
  double result = 0;
  for (const double value : stored()) {
    if (std::isfinite(value)) result = std::max(result, std::abs(value - quantization_.zero_point));
  }
  return result * (scales_.empty() ? quantization_.scale : *std::max_element(scales_.begin(), scales_.end()));
}

Index Sample::channel_of(Index at) const {
  if (scales_.empty()) return 0;
  return at / detail::dense_strides(shape_)[quantization_.axis] % shape_[quantization_.axis];
}

Sample Sample::permuted(const Indices& order) const { return Sample(view().permute(order)); }

Sample Sample::with_quantization(const Quantization& quantization) const {
  return Sample(AnyConstView(type_, words_.data(), shape_, quantization));
}

Sample Sample::repeated(int axis) const {
  Strides strides = detail::dense_strides(shape_);
  strides[axis] = 0;
  Sample result(AnyConstView(type_, words_.data(), shape_, strides, quantization()));
  result.repeated_axis_ = axis;
  return result;
}

}  // namespace nnkern::test

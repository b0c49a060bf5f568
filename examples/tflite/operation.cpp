#include "operation.hpp"

#include <cfloat>

namespace nnkern::tflite {

const Slot& Operation::slot(std::size_t i) const {
  if (!has_input(i)) malformed(fmt::format("input {} is missing", i));
  return *inputs_[i];
}

Value Operation::input(std::size_t i) const {
  const Slot& source = slot(i);
  Value value = source.tensor.data != nullptr ? graph.borrowed_constant(source.tensor.view()) : source.value;
  if (!value.valid()) malformed(fmt::format("input {}: {}", i, value.check().error()));
  return value;
}

Value Operation::real(std::size_t i) const {
  Value value = input(i);
  if (!is_value_type(value.type())) unsupported(fmt::format("on {}", value.type()));
  return value;
}

Value Operation::image(std::size_t i) const {
  Value value = real(i);
  if (value.shape().size() != 4)
    malformed(fmt::format("input {} has shape {}, expected rank 4", i, value.shape()));
  return value;
}

Value Operation::pruned(std::size_t i) const {
  static constexpr std::int8_t zero = 0;
  const TensorEntry& tensor = slot(i).tensor;
  if (!tensor.zero_scale || tensor.data == nullptr || element_size(tensor.type) != 1) return {};
  const Strides none(std::vector<Index>(static_cast<std::size_t>(tensor.shape.size())));
  return graph.constant({QSymm8, &zero, tensor.shape, none, {FLT_MIN}});
}

std::vector<Index> Operation::integers(std::size_t i, const char* what, std::size_t most) const {
  const TensorEntry& tensor = slot(i).tensor;
  const auto count = static_cast<std::size_t>(tensor.shape.elements());
  if (tensor.data == nullptr) unsupported(fmt::format("whose {} is not constant", what));
  if ((tensor.type != Int32 && tensor.type != Int64) || count > most) {
    malformed(
        fmt::format("the {} is {} {}, expected at most {} integers", what, tensor.type, tensor.shape, most));
  }
  std::vector<Index> values(count);
  for (std::size_t at = 0; at < count; ++at) {
    values[at] = tensor.type == Int32
                     ? static_cast<const std::int32_t*>(tensor.data)[at]
                     : std::clamp<Index>(static_cast<const Index*>(tensor.data)[at], INT32_MIN, INT32_MAX);
  }
  return values;
}

std::vector<Index> Operation::exactly(std::size_t count, std::size_t i, const char* what) const {
  std::vector<Index> values = integers(i, what, count);
  if (values.size() != count)
    malformed(fmt::format("the {} has {} entries, expected {}", what, values.size(), count));
  return values;
}

Value Operation::integer_constant(const std::vector<Index>& values, const Shape& shape) const {
  if (output().type == Int64) return graph.constant({Int64, values.data(), shape});
  const std::vector<std::int32_t> narrow(values.begin(), values.end());
  return graph.constant({Int32, narrow.data(), shape});
}

int Operation::axis_within(Index axis, int rank) const {
  if (axis < -rank || axis >= rank) malformed(fmt::format("axis {} is out of range for rank {}", axis, rank));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Clamp Operation::clamp(schema::Fused fused) const {
  if (fused == schema::Fused::RELU) return {.lower = 0};
  if (fused == schema::Fused::RELU6) return {0, 6};
  if (fused == schema::Fused::RELU_N1_TO_1) return {-1, 1};
  require_no_clamp(fused);
  return {};
}

void Operation::require_no_clamp(schema::Fused fused) const {
  if (fused == schema::Fused::NONE) return;
  const std::string_view name = EnumNameFused(fused);
  unsupported(fmt::format("with a fused {}", name.empty() ? "activation of unknown kind" : name));
}

Padding padding_of(const Operation& op, schema::Border border, Size2d size, Size2d window, Size2d stride,
                   Size2d dilation) {
  if (border == schema::Border::VALID) return 0;
  if (border != schema::Border::SAME)
    op.malformed(fmt::format("padding {} is neither SAME nor VALID", static_cast<int>(border)));
  const auto total = [](Index extent, Index taps, Index step, Index spacing) {
    step = std::max<Index>(step, 1);  // the layer refuses less
    return std::max<Index>(((extent + step - 1) / step - 1) * step + (taps - 1) * spacing + 1 - extent, 0);
  };
  const Index rows = total(size.height, window.height, stride.height, dilation.height);
  const Index columns = total(size.width, window.width, stride.width, dilation.width);
  return {rows / 2, rows - rows / 2, columns / 2, columns - columns / 2};
}

}  // namespace nnkern::tflite

#include "model.hpp"

#include <cfloat>
#include <cstring>

namespace nnkern::tflite {
namespace {

/// The end of a name from the file, which is what tells the layers of a network apart.
std::string short_name(const flatbuffers::String* name) {
  constexpr std::size_t longest = 200;
  const std::string_view text = name != nullptr ? std::string_view(name->c_str(), name->size()) : "";
  return printable(text.substr(text.size() - std::min(text.size(), longest)));
}

DataType type_of(schema::Type type) {
  switch (type) {
    case schema::Type::FLOAT32: return Float32;
    case schema::Type::FLOAT16: return Float16;
    case schema::Type::UINT8: return QAsymm8;
    case schema::Type::INT8: return QAsymmS8;
    case schema::Type::INT16: return QSymm16;
    case schema::Type::INT32: return Int32;
    case schema::Type::INT64: return Int64;
    case schema::Type::BOOL: return Boolean;
    default: break;
  }
  if (const std::string_view name = EnumNameType(type); !name.empty()) throw Unsupported("{} tensors", name);
  throw Unsupported("tensors of type {}", static_cast<int>(type));
}

/// Integers without a scale stand for themselves.
void read_quantization(const schema::Scales* scales, TensorEntry& tensor) {
  if (scales == nullptr || !is_quantized(tensor.type)) return;
  if (scales->details_kind() != 0) throw Unsupported("custom or blockwise quantisation");
  const auto& scale = listed(scales->scale());
  const auto& zero_points = listed(scales->zero_point());
  const auto zero_point = [&](std::size_t i) {  // the list is often misaligned
    std::int64_t value = 0;
    if (i < zero_points.size()) std::memcpy(&value, zero_points.Data() + i * sizeof value, sizeof value);
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX));
  };
  if (scale.size() == 1 && scale[0] != 0) tensor.quantization = {scale[0], zero_point(0)};
  tensor.zero_scale = scale.size() == 1 && scale[0] == 0;
  if (scale.size() <= 1) return;
  if (scale.size() > tensor.shape.elements()) {
    throw BadInput("tensor \"{}\" has {} scales for the shape {}", tensor.name, scale.size(), tensor.shape);
  }
  for (std::size_t i = 0; i < scale.size(); ++i) {
    if (tensor.type != QAsymmS8 || zero_point(i) != 0)
      throw Unsupported("per-channel scales on other than symmetric INT8");
  }
  tensor.type = QSymm8;
  tensor.quantization = {.scales = {scale.data(), scale.size()}, .axis = scales->axis()};
}

}  // namespace

Model::Model(std::string_view file, const Limits& limits) : file_(file), limits_(limits) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.data());
  if (file.size() < 8 || !schema::ModelBufferHasIdentifier(bytes)) {
    throw BadInput("not a TFLite model: the identifier TFL3 is missing");
  }
  if (flatbuffers::Verifier verifier(bytes, file.size()); !schema::VerifyModelBuffer(verifier)) {
    throw BadInput("the model is truncated or damaged: its FlatBuffer does not verify");
  }
  root_ = schema::GetModel(bytes);
  if (root_->version() != 3) throw BadInput("the model has schema version {}, expected 3", root_->version());
  if (listed(root_->subgraphs()).size() == 0) throw BadInput("the model has no subgraph");
  subgraph_ = root_->subgraphs()->Get(0);
  Index operands = Index{listed(subgraph_->inputs()).size()} + listed(subgraph_->outputs()).size();
  if (operands > limits.ports)
    throw BadInput("the model has {} inputs and outputs, but the limit is {}", operands, limits.ports);
  for (const schema::Operator* op : listed(subgraph_->operators())) {
    operands += Index{listed(op->inputs()).size()} + listed(op->outputs()).size();
  }
  if (operands > limits.operands) {
    throw BadInput("the operators have {} inputs and outputs, but the limit is {}", operands,
                   limits.operands);
  }
}

std::size_t Model::tensor_number(std::int32_t index) const {
  if (index >= 0 && static_cast<std::size_t>(index) < tensors()) return static_cast<std::size_t>(index);
  throw BadInput("the model names tensor {}, but has {}", index, tensors());
}

TensorEntry Model::tensor(std::size_t number) {
  const schema::Tensor& stored = *subgraph_->tensors()->Get(static_cast<flatbuffers::uoffset_t>(number));
  if (stored.is_variable()) throw Unsupported("variable tensors");
  if (stored.sparsity() != nullptr) throw Unsupported("sparse tensors");
  if (listed(stored.shape()).size() > max_rank) throw Unsupported("tensors of rank above {}", max_rank);
  TensorEntry tensor{type_of(stored.type()), Shape(listed(stored.shape())), {}, short_name(stored.name())};
  const Index bytes = check_size(tensor.name, tensor.type, tensor.shape);
  read_quantization(stored.quantization(), tensor);
  const std::string_view data = buffer(stored.buffer());
  if (data.empty()) return tensor;
  if (std::ssize(data) < bytes) {
    throw BadInput("tensor \"{}\" has {} bytes of data, but its shape {} needs {}", tensor.name, data.size(),
                   tensor.shape, bytes);
  }
  const bool aligned = (data.data() - file_.data()) % element_size(tensor.type) == 0;
  tensor.data =
      aligned ? data.data() : std::memcpy(allocate(bytes), data.data(), static_cast<std::size_t>(bytes));
  revive_pruned_channels(tensor);
  return tensor;
}

/// Pruning leaves channels with a scale of 0, which makes their weights and their bias 0. The operators want
/// a positive scale, so these get zeros for weights, and a scale at which no bias counts.
void Model::revive_pruned_channels(TensorEntry& tensor) {
  Quantization& q = tensor.quantization;
  if (std::find(q.scales.begin(), q.scales.end(), 0.0F) == q.scales.end()) return;
  if (q.axis < 0 || q.axis >= tensor.shape.size() || tensor.shape[q.axis] != std::ssize(q.scales))
    return;  // refused later
  auto* const scales = static_cast<float*>(allocate(std::ssize(q.scales) * 4));
  std::replace_copy(q.scales.begin(), q.scales.end(), scales, 0.0F, FLT_MIN);
  const auto* const stored = static_cast<const std::int8_t*>(tensor.data);
  auto* const weights = static_cast<std::int8_t*>(allocate(tensor.shape.elements()));
  const Index run = tensor.view().strides()[q.axis];
  for (Index at = 0; at < tensor.shape.elements(); at += run) {
    if (q.scales[static_cast<std::size_t>(at / run) % q.scales.size()] != 0)
      std::copy_n(stored + at, run, weights + at);
  }
  tensor.data = weights;
  q.scales = {scales, q.scales.size()};
}

std::vector<Shape> Model::input_signatures() const {
  std::vector<Shape> shapes;
  for (const std::int32_t index : listed(subgraph_->inputs())) {
    const schema::Tensor& stored =
        *subgraph_->tensors()->Get(static_cast<flatbuffers::uoffset_t>(tensor_number(index)));
    const auto& signature = listed(stored.shape_signature());
    Shape& shape = shapes.emplace_back(listed(stored.shape()));
    for (int axis = 0; axis < shape.size(); ++axis) {
      const auto at = static_cast<flatbuffers::uoffset_t>(axis);
      shape[axis] = at < signature.size() && signature[at] == -1 ? -1 : std::max<Index>(shape[axis], 0);
    }
  }
  return shapes;
}

std::string_view Model::metadata(std::string_view name) const {
  for (const schema::Metadata* entry : listed(root_->metadata())) {
    if (entry->name() != nullptr && entry->name()->str() == name) return buffer(entry->buffer());
  }
  return {};
}

Index Model::check_size(std::string_view name, DataType type, const Shape& shape) const {
  if (std::any_of(shape.begin(), shape.end(), [](Index extent) { return extent < 0; })) {
    throw BadInput("tensor \"{}\" has the shape {}, with a negative extent", name, shape);
  }
  // The extents of an empty tensor are bounded too, so that sums and products of a few cannot overflow.
  Shape filled;
  for (const Index extent : shape) filled.push_back(std::max<Index>(extent, 1));
  if (filled.elements() < 0 || filled.elements() > limits_.tensor_bytes / element_size(type)) {
    throw BadInput("tensor \"{}\" is {} {}, but the limit is {} bytes", name, type, shape,
                   limits_.tensor_bytes);
  }
  return shape.elements() * element_size(type);
}

void* Model::allocate(Index bytes) {
  owned_bytes_ += bytes;
  if (owned_bytes_ > limits_.constant_bytes)
    throw BadInput("the constants pass the limit of {} bytes", limits_.constant_bytes);
  return owned_.emplace_back(static_cast<std::size_t>(bytes / 8 + 1)).data();
}

std::string_view Model::buffer(std::uint32_t index) const {
  const auto& buffers = listed(root_->buffers());
  if (index == 0) return {};  // the format keeps it empty
  if (index >= buffers.size()) throw BadInput("the model names buffer {}, but has {}", index, buffers.size());
  const schema::Buffer& entry = *buffers[index];
  if (entry.offset() <= 1)
    return {reinterpret_cast<const char*>(listed(entry.data()).data()), listed(entry.data()).size()};
  if (entry.offset() > file_.size() || entry.size() > file_.size() - entry.offset()) {
    throw BadInput("the model is truncated: buffer {} ends beyond the file's {} bytes", index, file_.size());
  }
  return file_.substr(static_cast<std::size_t>(entry.offset()), static_cast<std::size_t>(entry.size()));
}

const schema::OperatorCode& Model::entry_of(const schema::Operator& op) const {
  const auto& codes = listed(root_->codes());
  if (op.code_index() < codes.size()) return *codes[op.code_index()];
  throw BadInput("the model names operator code {}, but has {}", op.code_index(), codes.size());
}

schema::Code Model::code_of(const schema::Operator& op) const {
  return std::max(entry_of(op).code(), static_cast<schema::Code>(entry_of(op).short_code()));
}

std::string Model::name_of(const schema::Operator& op) const {
  const schema::Code code = code_of(op);
  if (code == schema::Code::CUSTOM)
    return fmt::format("custom operator \"{}\"", short_name(entry_of(op).custom_name()));
  const std::string name = EnumNameCode(code);
  return name.empty() ? fmt::format("operator {}", static_cast<int>(code)) : name;
}

}  // namespace nnkern::tflite

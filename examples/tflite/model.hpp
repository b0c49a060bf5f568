// A verified TFLite file, and its tensors in nnkern's terms.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "bad_input.hpp"
#include "limits.hpp"
#include "schema_generated.h"

namespace nnkern::tflite {

/// A sound model needs something that nnkern does not have. The message names it.
struct Unsupported : BadInput {
  using BadInput::BadInput;
};

/// A vector of the file, or an empty one in place of an absent one.
template <class T>
const flatbuffers::Vector<T>& listed(const flatbuffers::Vector<T>* list) {
  static const flatbuffers::uoffset_t none = 0;
  return list != nullptr ? *list : *reinterpret_cast<const flatbuffers::Vector<T>*>(&none);
}

struct TensorEntry {
  DataType type = Float32;
  Shape shape = {};
  Quantization quantization = {};
  std::string name = {};
  const void* data = nullptr;  ///< of a constant; aligned
  bool zero_scale = false;     ///< its one scale is 0, which `quantization` has as 1

  AnyConstView view() const { return {type, data, shape, quantization}; }
};

/// Refers to the file's bytes, which are aligned to 8.
class Model {
 public:
  Model(std::string_view file, const Limits& limits);

  const schema::Subgraph& subgraph() const { return *subgraph_; }
  std::size_t tensors() const { return listed(subgraph_->tensors()).size(); }

  /// `index` as the file has it, checked.
  std::size_t tensor_number(std::int32_t index) const;
  TensorEntry tensor(std::size_t number);

  /// The shape of each input, with -1 for the extents that are open.
  std::vector<Shape> input_signatures() const;

  /// The bytes that the file keeps under this name, if any.
  std::string_view metadata(std::string_view name) const;

  schema::Code code_of(const schema::Operator& op) const;
  std::string name_of(const schema::Operator& op) const;

  /// Refuses a tensor beyond the limit, and gives its bytes.
  Index check_size(std::string_view name, DataType type, const Shape& shape) const;

  /// Zeroed memory that lasts as long as the model.
  void* allocate(Index bytes);

 private:
  const schema::OperatorCode& entry_of(const schema::Operator& op) const;
  std::string_view buffer(std::uint32_t index) const;
  void revive_pruned_channels(TensorEntry& tensor);

  std::string_view file_;
  Limits limits_;
  const schema::Model* root_ = nullptr;
  const schema::Subgraph* subgraph_ = nullptr;
  std::deque<std::vector<std::int64_t>> owned_;
  Index owned_bytes_ = 0;
};

}  // namespace nnkern::tflite

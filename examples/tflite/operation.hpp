// One operator of a model, as the functions that map it onto layers see it.
#pragma once

#include "model.hpp"
#include "nnkern/graph.hpp"

namespace nnkern::tflite {

/// A tensor of the model: a constant, or a value of the graph once something has made it.
struct Slot {
  TensorEntry tensor = {};
  Value value = {};
  bool fixed = false;  ///< depends on constants alone
};

class Operation {
 public:
  /// An absent input is null.
  Operation(Graph& target, const schema::Operator& stored, schema::Code op_code, std::string name,
            std::vector<const Slot*> inputs, std::vector<TensorEntry> outputs)
      : graph(target),
        code(op_code),
        stored_(stored),
        name_(std::move(name)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  Graph& graph;
  const schema::Code code;

  std::size_t inputs() const { return inputs_.size(); }
  std::size_t outputs() const { return outputs_.size(); }
  bool has_input(std::size_t i) const { return i < inputs_.size() && inputs_[i] != nullptr; }

  const Slot& slot(std::size_t i) const;
  Value input(std::size_t i) const;
  /// An input that is computed with, so that it has to be of a value type.
  Value real(std::size_t i) const;
  /// One of rank 4.
  Value image(std::size_t i) const;
  /// For 8-bit constants whose one scale is 0, as pruning leaves it: zeros, at a scale at which no bias
  /// counts. Otherwise an absent value.
  Value pruned(std::size_t i) const;
  /// A constant list of at most `most` integers, each brought within 32 bits. `what` names it in errors.
  std::vector<Index> integers(std::size_t i, const char* what, std::size_t most = max_rank) const;
  /// The same with exactly `count`.
  std::vector<Index> exactly(std::size_t count, std::size_t i, const char* what) const;
  /// A constant of the output's type, Int32 or Int64. The values fit in 32 bits.
  Value integer_constant(const std::vector<Index>& values, const Shape& shape) const;
  /// `axis`, counted from the front.
  int axis_within(Index axis, int rank) const;

  const TensorEntry& output() const { return outputs_.front(); }
  /// The name and quantisation of the first output.
  LayerOptions result() const { return {output().quantization, output().name}; }
  /// The name alone, for a layer that keeps its input's quantisation.
  LayerOptions named() const { return {.name = output().name}; }

  /// The defaults if the table is absent.
  template <class T>
  const T& options() const {
    alignas(4) static constexpr std::array<std::uint16_t, 4> empty{4, 4, 4,
                                                                   0};  // a vtable, and a table that names it
    const T* table = stored_.options_as<T>();
    return table != nullptr ? *table : *reinterpret_cast<const T*>(&empty[2]);
  }

  Clamp clamp(schema::Fused fused) const;
  void require_no_clamp(schema::Fused fused) const;

  [[noreturn]] void unsupported(std::string_view detail) const { throw Unsupported("{} {}", name_, detail); }
  [[noreturn]] void malformed(std::string_view cause) const {
    throw BadInput("layer \"{}\": {}: {}", output().name, name_, cause);
  }

 private:
  const schema::Operator& stored_;
  std::string name_;
  std::vector<const Slot*> inputs_;
  std::vector<TensorEntry> outputs_;
};

/// The explicit form of SAME or VALID padding for an image of `size`.
Padding padding_of(const Operation& op, schema::Border border, Size2d size, Size2d window, Size2d stride,
                   Size2d dilation = 1);

/// Element-wise layers that other families need too. Calling these keeps their kernels in one file.
Value converted(const Operation& op, const Value& x, DataType type, const LayerOptions& options);
Value clamped(const Operation& op, const Value& x, const Clamp& clamp);
Value summed(const Operation& op, const Value& a, const Value& b, const Clamp& clamp);

/// Adds the operation's layers to its graph, and gives its outputs.
using Values = std::vector<Value>;
using Mapping = Values (*)(const Operation&);

/// Null for the operators of other families.
Mapping weighted_mapping(schema::Code code);
Mapping elementwise_mapping(schema::Code code);
Mapping statistics_mapping(schema::Code code);
Mapping movement_mapping(schema::Code code);

}  // namespace nnkern::tflite

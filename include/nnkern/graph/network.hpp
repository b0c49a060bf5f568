// A network as the passes see it: nodes in execution order, each with one output that bears its number.
#pragma once

#include <string>
#include <vector>

#include "nnkern/graph/layer.hpp"
#include "nnkern/graph/sharing.hpp"
#include "nnkern/graph/value.hpp"
#include "nnkern/ops/bound_operator.hpp"
#include "nnkern/ops/copy.hpp"
#include "nnkern/spec/joined.hpp"

namespace nnkern::detail::graph {

/// An element-wise layer that runs on each part of a weighted layer's output as soon as that is finished.
struct Follower {
  Layer layer = {};
  Quantization input = {};     ///< of the value that it is handed
  std::size_t other = absent;  ///< which of the node's inputs is its second operand
  bool other_first = false;
};

/// Element-wise layers that run as one, with the states to which their kernels refer.
struct JoinedRun : JoinedLayers {
  std::vector<Operation> operations;  ///< as they were described, also where some have become a table
  std::vector<BoundOperator> bound;   ///< one for each member
};

struct Node {
  Layer layer = {};
  std::string name = {};
  std::vector<Id> inputs = {};
  TensorInfo info = {};
  bool fixed = false;          ///< depends on constants alone
  const void* data = nullptr;  ///< a constant's elements, in row-major order
  std::vector<Follower> followers = {};
  std::shared_ptr<const Memory> storage = {};  ///< holds `data`, unless that is borrowed
  std::shared_ptr<const std::vector<float>> scales = {};
  /// What the plans of the graph have made of this node. Null for a node that a pass has added.
  std::shared_ptr<SharedWeights> shared = {};
  Digest digest = 0;   ///< of a fixed value: of the borrowed constants that it depends on
  Indices order = {};  ///< the axes as they are stored, from the outermost on; empty for row-major order

  bool is(std::string_view op) const { return layer.traits.name == op; }
  bool computed() const { return layer.op != nullptr; }

  /// Keeps a copy of any per-channel scales.
  void set_quantization(const Quantization& quantization) {
    info.quantization = is_quantized(info.type) ? quantization : Quantization{};
    const std::span<const float> given = info.quantization.scales;
    if (given.empty()) return;
    scales = std::make_shared<const std::vector<float>>(given.begin(), given.end());
    info.quantization.scales = *scales;
    if (info.quantization.axis < 0) info.quantization.axis += info.shape.size();
  }
};

inline Index bytes_of(const TensorInfo& info) {
  return size_product({info.shape.elements(), element_size(info.type)});
}

/// In a message, a longer name loses its start, so that the cause is not cut off.
inline constexpr std::size_t longest_name = 64;

inline std::string quoted_name(std::string_view name) {
  const std::size_t lost = name.size() - std::min(name.size(), longest_name);
  return std::string(lost > 0 ? "\"..." : "\"").append(name.substr(lost)).append("\"");
}

/// Puts the layer's name before the cause, as `quoted_name` would, but without allocating.
inline Error named_error(std::string_view name, const Error& cause) {
  const std::size_t lost = name.size() - std::min(name.size(), longest_name);
  return make_error(cause.code(),
                    {"layer \"", lost > 0 ? "..." : "", name.substr(lost), "\": ", cause.message()});
}

inline Result<> about(const Node& node, const Result<>& result) {
  return result ? result : named_error(node.name, result.error());
}

/// Tensors have no memory while a plan is made.
inline AnyView phantom(const TensorInfo& info, const Position& at) {
  return detail::phantom(info.type, info.shape, at.strides, info.quantization, at.offset);
}

/// A phantom input. It takes up one element, just before the start of `phantom_output`.
inline AnyConstView phantom_input(const TensorInfo& info) {
  Strides none;
  for (int axis = 0; axis < info.shape.size(); ++axis) none.push_back(0);
  return phantom(info, {-1, none});
}

inline AnyView phantom_output(const TensorInfo& info) {
  return phantom(info, {0, dense_strides(info.shape)});
}

/// A constant's elements, or a phantom for a value that is not known yet.
inline AnyConstView view_of(const Node& node) {
  if (!node.is("constant")) return phantom_input(node.info);
  return {node.info.type, node.data, node.info.shape, node.info.quantization};
}

/// The layer of a copy, for a value that has to be in two places.
inline Layer copy_layer() { return Layer({entry::describe<CopyOp>(), CopyParams{}}); }

/// Runs a layer once, into new memory.
inline Result<std::shared_ptr<const Memory>> evaluate(const Layer& layer, Views x, const TensorInfo& info) {
  Result<Memory> memory = Memory::allocate(bytes_of(info), "a constant");
  NNKERN_TRY(memory);
  const AnyView y(info.type, memory->data(), info.shape, info.quantization);
  const Call call{.x = x, .y = y, .prepared = layer.prepared.get()};
  const Result<BoundOperator> bound = BoundOperator::bind(layer, call);
  NNKERN_TRY(bound);
  const Result<Memory> scratch = Memory::allocate(layer.scratch_bytes(call), "scratch");
  NNKERN_TRY(scratch);
  std::vector<const Byte*> inputs;
  for (const AnyConstView& input : x) inputs.push_back(static_cast<const Byte*>(input.data()));
  Frame frame{.y = memory->data(), .x = inputs.data(), .scratch = scratch->data()};
  NNKERN_TRY(bound->check_indices(frame));
  bound->run(frame);
  return std::make_shared<const Memory>(std::move(*memory));
}

/// Turns `node` into a constant with these elements.
inline Result<> make_constant(Node& node, const Result<std::shared_ptr<const Memory>>& elements) {
  NNKERN_TRY(elements);
  node.layer = Layer::given("constant");
  node.inputs.clear();
  node.fixed = true;
  node.storage = *elements;
  node.data = node.storage->data();
  return {};
}

inline Result<> copy_constant(Node& node, const AnyConstView& source) {
  return make_constant(node, evaluate(copy_layer(), {&source, 1}, node.info));
}

inline Result<> check_input(const TensorInfo& info) {
  NNKERN_TRY(check_choice("input", "type", info.type, Boolean));
  NNKERN_TRY(check_extents("input", "shape", info.shape));
  return check_view("input", "the tensor", phantom_input(info));
}

/// Sets the node's shape and validates it. `x` holds phantoms of its inputs.
inline Result<> infer_shape(Node& node, Views x) {
  const Result<Shape> shape = node.layer.shape(x);
  NNKERN_TRY(shape);
  node.info.shape = *shape;
  return node.layer.check(x, phantom_output(node.info));
}

struct Network {
  /// Passes append the constants that they make, which need no place in the order.
  std::vector<Node> nodes = {};
  std::vector<Id> inputs = {};
  std::vector<Id> outputs = {};
  /// How often live nodes and `outputs` name each node. A node that is not used is dead.
  std::vector<int> uses = {};
  /// The last so many inputs are states, and the last so many outputs their next values.
  std::vector<std::shared_ptr<const Memory>> initial_states = {};

  void count_uses() {
    uses.assign(nodes.size(), 0);
    for (const Id output : outputs) ++uses[output];
    for (Id id = nodes.size(); id-- > 0;) {
      for (const Id input : nodes[id].inputs) {
        if (uses[id] > 0 && input != absent) ++uses[input];
      }
    }
  }

  bool live(Id id) const { return uses[id] > 0; }

  Id append(Node node) {
    nodes.push_back(std::move(node));
    uses.push_back(1);
    return nodes.size() - 1;
  }

  /// Lets `producer`, whose one use is `consumer`, take that node's place and give its output.
  Node& absorb(Id producer, Id consumer) {
    Node& node = nodes[producer];
    node.info = nodes[consumer].info;
    nodes[consumer] = std::exchange(node, {});
    uses[producer] = 0;
    return nodes[consumer];
  }

  std::vector<AnyConstView> input_views(const Node& node) const {
    std::vector<AnyConstView> views(node.inputs.size());
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (node.inputs[i] != absent) views[i] = view_of(nodes[node.inputs[i]]);
    }
    return views;
  }
};

}  // namespace nnkern::detail::graph

// What the passes that rewrite a network share. These functions keep `Network::uses` up to date.
#pragma once

#include <map>

#include "nnkern/graph/network.hpp"
#include "nnkern/quant/rounding.hpp"
#include "nnkern/spec/activation.hpp"
#include "nnkern/spec/elementwise.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::graph {

/// The operator, if some layer has brought it along, and otherwise null.
inline const Operator* find_substitute(const Network& network, const Operator* Substitutes::*which) {
  for (const Node& node : network.nodes) {
    if (node.layer.substitutes.*which != nullptr) return node.layer.substitutes.*which;
  }
  return nullptr;
}

/// The value of a float constant with one element.
inline std::optional<double> scalar_of(const Node& node) {
  if (!node.is("constant") || !is_float(node.info.type) || node.info.shape.elements() != 1) return {};
  return load_real(node.info.type, node.data, 1, 0);
}

/// Whether the node is the arithmetic operator `op`, without a clamp.
inline bool is_unclamped(const Node& node, std::string_view op) {
  return node.is(op) && node.layer.params<ArithmeticParams>().clamp == Clamp{};
}

inline bool is_activation(const Node& node, Activation function) {
  return node.is("activation") && node.layer.params<ActivationParams>().function == function;
}

/// Whether the node is a convolution or a `fully_connected`, with the inputs x, weights and bias.
inline bool is_weighted_sum(const Node& node) {
  return node.is("conv2d") || node.is("depthwise_conv2d") || node.is("transpose_conv2d") ||
         node.is("fully_connected");
}

/// The axis of a layer's weights that counts its output channels.
inline int weights_axis(const Node& sum) {
  if (sum.is("fully_connected")) return output_axis(sum.layer.params<FullyConnectedParams>());
  return sum.is("depthwise_conv2d") ? output_axis(sum.layer.layout, DepthwiseConv2dParams{}) : 0;
}

/// Whether `test(a, b)` holds for the node's two inputs, in one order or the other.
template <class Test>
bool in_either_order(const Node& node, const Test& test) {
  return test(node.inputs[0], node.inputs[1]) || test(node.inputs[1], node.inputs[0]);
}

/// Whether nothing else reads the values that lie between `operands` and `result`.
inline bool has_no_other_readers(const Network& network, Id result, std::initializer_list<Id> operands) {
  std::map<Id, int> reads;
  for (std::vector<Id> open{result}; !open.empty();) {
    const Node& node = network.nodes[open.back()];
    open.pop_back();
    for (const Id input : node.inputs) {
      const bool is_between = input != absent && network.nodes[input].computed() &&
                              std::find(operands.begin(), operands.end(), input) == operands.end();
      if (is_between && reads[input]++ == 0) open.push_back(input);
    }
  }
  return std::all_of(reads.begin(), reads.end(),
                     [&](const auto& read) { return read.second == network.uses[read.first]; });
}

/// Gives a live node other inputs. Whatever only the old ones needed dies.
inline void set_inputs(Network& network, Id id, std::vector<Id> inputs) {
  for (const Id input : inputs) {
    if (input != absent) ++network.uses[input];
  }
  std::vector<Id> dropped = std::exchange(network.nodes[id].inputs, std::move(inputs));
  while (!dropped.empty()) {
    const Id input = dropped.back();
    dropped.pop_back();
    if (input == absent || --network.uses[input] > 0) continue;
    const std::vector<Id>& further = network.nodes[input].inputs;
    dropped.insert(dropped.end(), further.begin(), further.end());
  }
}

/// Appends a node that is about to get a reader. Unless it is a constant, `put_in_order` has to follow.
inline Id add_node(Network& network, Node node) {
  for (const Id input : node.inputs) {
    if (input != absent) ++network.uses[input];
  }
  network.nodes.push_back(std::move(node));
  network.uses.push_back(0);
  return network.nodes.size() - 1;
}

/// Adds a constant that shares the elements of another, under a new shape.
inline Id add_reshaped_constant(Network& network, Id constant, const Shape& shape) {
  Node node = network.nodes[constant];
  node.info.shape = shape;
  return add_node(network, std::move(node));
}

/// Numbers the nodes anew, so that each comes after its inputs. They keep their order where they can.
inline void put_in_order(Network& network) {
  std::vector<Node> old = std::exchange(network.nodes, {});
  network.nodes.reserve(old.size());
  std::vector<Id> numbers(old.size(), absent);
  std::vector<Id> open;
  for (Id first = 0; first < old.size(); ++first) {
    for (open = {first}; !open.empty();) {
      const Id id = open.back();
      const std::size_t waiting = open.size();
      for (const Id input : old[id].inputs) {
        if (input != absent && numbers[input] == absent) open.push_back(input);
      }
      if (open.size() > waiting) continue;
      open.pop_back();
      if (numbers[id] != absent) continue;
      numbers[id] = network.nodes.size();
      for (Id& input : network.nodes.emplace_back(std::exchange(old[id], {})).inputs)
        input = input == absent ? absent : numbers[input];
    }
  }
  for (Id& id : network.inputs) id = numbers[id];
  for (Id& id : network.outputs) id = numbers[id];
  network.count_uses();
}

}  // namespace nnkern::detail::graph

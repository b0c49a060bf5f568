// From a network to a program: the passes in their order.
#pragma once

#include "nnkern/graph/passes/fold.hpp"
#include "nnkern/graph/passes/fuse.hpp"
#include "nnkern/graph/runtime/placement.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// Gives the inputs new shapes, and infers all others again.
inline Result<> resize_inputs(Network& network, std::span<const Shape> shapes) {
  if (shapes.size() != network.inputs.size()) {
    return invalid("compile: there are ", shapes.size(), " input_shapes for ", network.inputs.size(),
                   " inputs");
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Node& input = network.nodes[network.inputs[i]];
    input.info.shape = shapes[i];
    NNKERN_TRY(about(input, check_input(input.info)));
  }
  std::vector<AnyConstView> x;
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.computed()) continue;
    x.clear();
    for (const Id input : node.inputs)
      x.push_back(input == absent ? AnyConstView() : phantom_input(network.nodes[input].info));
    NNKERN_TRY(about(node, infer_shape(node, x)));
  }
  return {};
}

/// Runs each pass that a layer has brought along, once.
inline Result<> run_layers_passes(Network& network) {
  std::vector<Result<> (*)(Network&)> passes;
  for (const Node& node : network.nodes) {
    const auto pass = node.layer.pass;
    if (pass != nullptr && std::find(passes.begin(), passes.end(), pass) == passes.end())
      passes.push_back(pass);
  }
  for (const auto pass : passes) {
    NNKERN_TRY(pass(network));
    network.count_uses();
  }
  return {};
}

/// Prepares the weighted layers. Weights that were folded go as soon as their last reader has packed them.
inline Result<> prepare_layers(Network& network) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || node.layer.prepare == nullptr) continue;
    const std::array<Id, 2> read{node.inputs[1], node.inputs[2]};
    NNKERN_TRY(about(node, prepare(network, node)));
    for (const Id input : read) {
      if (input != absent && --network.uses[input] == 0) network.nodes[input].storage.reset();
    }
  }
  return {};
}

inline Result<> compile(Network& network, std::span<const Shape> input_shapes, bool optimize,
                        Program& program) {
  network.count_uses();
  if (!input_shapes.empty()) NNKERN_TRY(resize_inputs(network, input_shapes));
  NNKERN_TRY(fold_constants(network, optimize));
  if (optimize) {
    skip_idle_layers(network);
    fold_padding(network);
  }
  network.count_uses();
  if (optimize) {
    NNKERN_TRY(run_layers_passes(network));
    fold_clamps(network);
  }
  NNKERN_TRY(prepare_layers(network));
  if (optimize) fuse_elementwise(network);
  return Placement(network, program, optimize).run();
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

// Passes that do at compile time whatever depends on constants alone, unless another plan of the graph has
// done it.
#pragma once

#include "nnkern/graph/network.hpp"

namespace nnkern::detail::graph {

/// Gives each fixed value the digest of the borrowed constants that it is made from.
inline void digest_constants(Network& network) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.fixed) continue;
    if (!node.computed() && !node.storage) node.digest = digest_of(node.data, bytes_of(node.info));
    for (const Id input : node.inputs) {
      if (input != absent) node.digest = combined(node.digest, network.nodes[input].digest);
    }
  }
}

/// `pack_weights` for a recurrent layer.
inline Result<> pack_recurrent_weights(const Network& network, Node& node) {
  const std::vector<AnyConstView> x = network.input_views(node);
  SharedWeights::Variant variant;
  for (const Id input : std::span(node.inputs).subspan(first_recurrent_weight)) {
    if (input != absent) variant.digest = combined(variant.digest, network.nodes[input].digest);
  }
  const auto prepared = node.shared->prepared(variant, {}, [&] {
    return node.layer.prepare_recurrence(x[0].type(), recurrent_setup(x, node.info.quantization));
  });
  NNKERN_TRY(prepared);
  node.layer.prepared = *prepared;
  node.inputs.resize(first_recurrent_weight);
  return {};
}

/// Packs a layer's weights and bias, which then are no longer among its inputs.
inline Result<> pack_weights(const Network& network, Node& node, Prefer prefer = Prefer::Speed) {
  if (node.layer.recurs()) return pack_recurrent_weights(network, node);
  Layer& layer = node.layer;
  const std::vector<AnyConstView> x = network.input_views(node);
  const WeightedSetup setup{.input = x[0].quantization(),
                            .output = node.info.quantization,
                            .weights = x[1],
                            .bias = x[2],
                            .input_shape = x[0].shape()};
  const Digest bias = x[2].present() ? network.nodes[node.inputs[2]].digest : 0;
  const SharedWeights::Variant variant{.digest = combined(network.nodes[node.inputs[1]].digest, bias),
                                       .padding = layer.padding() != nullptr ? *layer.padding() : 0,
                                       .clamp = *layer.clamp(),
                                       .prefer = prefer};
  KernelRequest request;
  request.prefer = prefer;
  request.one_shape = true;
  const auto prepared =
      node.shared->prepared(variant, setup, [&] { return layer.prepare(x[0].type(), setup, request); });
  NNKERN_TRY(prepared);
  layer.prepared = *prepared;
  layer.weights = x[1].shape();
  node.inputs.resize(1);
  return {};
}

/// Runs the layers that depend on constants alone: all of them, or only those that make weights.
inline Result<> fold_constants(Network& network, bool all) {
  std::vector<bool> wanted(network.nodes.size(), all);
  for (Id id = network.nodes.size(); id-- > 0;) {
    const Node& node = network.nodes[id];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_weights = i >= node.layer.first_packed();
      if (node.inputs[i] != absent && (wanted[id] || is_weights)) wanted[node.inputs[i]] = true;
    }
  }
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.fixed || !node.computed() || !wanted[id]) continue;
    if (node.layer.packs()) NNKERN_TRY(about(node, pack_weights(network, node)));
    const auto elements = node.shared->elements(
        node.digest, [&] { return evaluate(node.layer, network.input_views(node), node.info); });
    NNKERN_TRY(about(node, make_constant(node, elements)));
  }
  return {};
}

/// Packs all weighted layers. Weights that were folded go as soon as their last reader has packed them.
inline Result<> pack_all_weights(Network& network, Prefer prefer = Prefer::Speed) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.layer.packs()) continue;
    const std::span<const Id> packed = std::span(node.inputs).subspan(node.layer.first_packed());
    const std::vector<Id> read(packed.begin(), packed.end());
    NNKERN_TRY(about(node, pack_weights(network, node, prefer)));
    for (const Id input : read) {
      if (input != absent && --network.uses[input] == 0) network.nodes[input].storage.reset();
    }
  }
  return {};
}

/// Copies the borrowed constants that the plan will read as it runs.
inline Result<> own_constants(Network& network) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.is("constant") || node.storage) continue;
    const AnyConstView borrowed = view_of(node);
    const auto elements = node.shared->elements(node.digest, [&] {
      return evaluate(copy_layer(), {&borrowed, 1}, node.info);
    });
    NNKERN_TRY(about(node, make_constant(node, elements)));
  }
  return {};
}

}  // namespace nnkern::detail::graph

// The passes of `Prefer::Memory`. Models often store the weights of a Float32 layer in 8 or 16 bits, and
// spell out their conversion. These passes hand the layer the narrow values, which it widens as it runs. They
// change no weight, and the passes that would scale one leave narrow weights alone.
#pragma once

#include <cmath>

#include "nnkern/graph/passes/rewrite.hpp"

namespace nnkern::detail::graph {

/// Calls `replace(weights, layer)` for each matrix or filter of each Float32 layer. It returns the node that
/// the layer is to read in place of `weights`.
inline Result<> replace_weights(Network& network, FunctionRef<Result<Id>(Id, const Node&)> replace) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    const Layer& layer = network.nodes[id].layer;
    if (!network.live(id) || !layer.packs() || network.nodes[id].info.type != Float32) continue;
    const std::size_t first = layer.first_packed();
    const std::size_t end = first + (layer.recurs() ? 2 : 1);
    for (std::size_t i = first; i < end; ++i) {
      std::vector<Id> inputs = network.nodes[id].inputs;
      const Result<Id> replacement = replace(inputs[i], network.nodes[id]);
      NNKERN_TRY(replacement);
      const Id old = std::exchange(inputs[i], *replacement);
      set_inputs(network, id, std::move(inputs));
      if (!network.live(old)) network.nodes[old].storage.reset();
    }
  }
  return {};
}

/// Skips the `convert` of 8-bit weights. Constants are not yet folded.
inline Result<> keep_byte_weights(Network& network) {
  return replace_weights(network, [&](Id id, const Node& layer) -> Result<Id> {
    const Node& weights = network.nodes[id];
    if (!weights.is("convert")) return id;
    const TensorInfo& stored = network.nodes[weights.inputs[0]].info;
    const Quantization& q = stored.quantization;
    const bool suits = is_quantized_byte(stored.type) && (q.scales.empty() || q.axis == weights_axis(layer));
    return suits ? weights.inputs[0] : id;
  });
}

/// Turns weights into halves if each is a finite half, by whatever layers they were computed. Constants are
/// folded.
inline Result<> keep_half_weights(Network& network) {
  return replace_weights(network, [&](Id id, const Node& /*layer*/) -> Result<Id> {
    const Node& weights = network.nodes[id];
    if (weights.info.type != Float32 || weights.info.shape.elements() == 0) return id;
    const std::span floats(static_cast<const float*>(weights.data), to_size(weights.info.shape.elements()));
    const auto is_half = [](float value) { return std::isfinite(value) && float{Half(value)} == value; };
    if (!std::all_of(floats.begin(), floats.end(), is_half)) return id;
    Node halves{.info = {Float16, weights.info.shape}, .digest = combined(weights.digest, 2)};
    Result<Memory> memory = Memory::allocate(bytes_of(halves.info), "a constant");
    NNKERN_TRY(memory);
    std::transform(floats.begin(), floats.end(), memory->as<Half>(), [](float value) { return Half(value); });
    NNKERN_TRY(make_constant(halves, std::make_shared<const Memory>(std::move(*memory))));
    return add_node(network, std::move(halves));
  });
}

}  // namespace nnkern::detail::graph

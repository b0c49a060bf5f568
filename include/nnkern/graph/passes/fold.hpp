// Passes that move a layer's work to compile time or into a neighbour's parameters.
#pragma once

#include <cmath>

#include "nnkern/graph/network.hpp"
#include "nnkern/spec/activation.hpp"
#include "nnkern/spec/movement.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

inline Result<> prepare(const Network& network, Node& node) {
  if (node.layer.prepare == nullptr) return {};
  NNKERN_TRY(node.layer.prepare(node.layer, network.input_views(node), node.info.quantization));
  node.inputs.resize(1);
  return {};
}

/// Runs the layers that depend on constants alone: all of them, or only those that make weights.
inline Result<> fold_constants(Network& network, bool all) {
  std::vector<bool> wanted(network.nodes.size(), all);
  for (Id id = network.nodes.size(); id-- > 0;) {
    const Node& node = network.nodes[id];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_weights = i > 0 && node.layer.prepare != nullptr;
      if (node.inputs[i] != absent && (wanted[id] || is_weights)) wanted[node.inputs[i]] = true;
    }
  }
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.fixed || !node.computed() || !wanted[id]) continue;
    NNKERN_TRY(about(node, prepare(network, node)));
    const std::vector<AnyConstView> x = network.input_views(node);
    NNKERN_TRY(about(node, make_constant(node, [&](const AnyView& y) {
                       return node.layer.run(node.layer, {x, y, ContextRef()});
                     })));
  }
  return {};
}

/// Whatever reads a layer that changes nothing, such as a resize to the same size, reads its input instead.
inline void skip_idle_layers(Network& network) {
  const auto skip = [&](Id& id) {
    if (id == absent) return;
    const Node& node = network.nodes[id];
    if (node.layer.may_idle && node.info == network.nodes[node.inputs[0]].info) id = node.inputs[0];
  };
  for (Node& node : network.nodes) std::for_each(node.inputs.begin(), node.inputs.end(), skip);
  std::for_each(network.outputs.begin(), network.outputs.end(), skip);
}

/// A pad with zeros around the image becomes the padding of the convolution that reads it.
inline void fold_padding(Network& network) {
  for (Node& conv : network.nodes) {
    if (!conv.is(Op::Conv2d) && !conv.is(Op::DepthwiseConv2d)) continue;
    const Node& pad = network.nodes[conv.inputs[0]];
    if (!pad.is(Op::Pad) || network.nodes[pad.inputs[0]].info.shape.elements() == 0) continue;
    const auto& params = pad.layer.get<PadParams>();
    const ImageExtents before = image_extents(conv.layer.layout, Shape(params.before));
    const ImageExtents after = image_extents(conv.layer.layout, Shape(params.after));
    if (params.mode != PadMode::Constant || params.value != 0 ||
        before.n + before.c + after.n + after.c != 0) {
      continue;
    }
    Padding& padding = conv.is(Op::Conv2d) ? conv.layer.get<Conv2dParams>().padding
                                           : conv.layer.get<DepthwiseConv2dParams>().padding;
    const Padding sum{size_sum(padding.top, before.h), size_sum(padding.bottom, after.h),
                      size_sum(padding.left, before.w), size_sum(padding.right, after.w)};
    if (!check_padding(conv.layer.op, "padding", sum)) continue;
    padding = sum;
    conv.inputs[0] = pad.inputs[0];
  }
}

inline std::optional<Clamp> clamp_of(const Node& node) {
  if (!node.is(Op::Activation)) return {};
  const auto& params = node.layer.get<ActivationParams>();
  if (params.function == Activation::Relu) return Clamp{.lower = 0};
  if (params.function == Activation::BoundedRelu) return Clamp{activation_b(params), activation_a(params)};
  return {};
}

/// Whether two kernels might round a bound to different steps. Each is allowed a little error, and a
/// float quotient of 16 bits has some.
inline bool near_tie(float bound, const TensorInfo& info) {
  const double steps = static_cast<double>(bound) / info.quantization.scale;
  return is_quantized(info.type) && std::abs(steps - std::floor(steps) - 0.5) < 1.0 / 32;
}

/// A ReLU, bounded or not, becomes part of its producer's clamp. Rounding is monotonic, so clamping
/// before it gives the same bytes as clamping after, as long as the quantisation stays.
inline void fold_clamps(Network& network) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    const Node& node = network.nodes[id];
    const std::optional<Clamp> outer = clamp_of(node);
    if (!outer || !network.live(id)) continue;
    const Id from = node.inputs[0];
    const Node& producer = network.nodes[from];
    if (network.uses[from] != 1 || producer.layer.clamp == nullptr ||
        producer.info.quantization != node.info.quantization || near_tie(outer->lower, node.info) ||
        near_tie(outer->upper, node.info)) {
      continue;
    }
    Layer& layer = network.absorb(from, id).layer;
    Clamp& clamp = layer.clamp(layer);
    clamp = {std::clamp(clamp.lower, outer->lower, outer->upper),
             std::clamp(clamp.upper, outer->lower, outer->upper)};
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

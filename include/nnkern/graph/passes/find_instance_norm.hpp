// The pass that turns a spelled-out instance norm into the operator. With `m = mean(x)` over the image and
// `v = mean(squared_difference(x, m)) + epsilon`, it knows these spellings, with operands in either order:
//   x * s + (beta - m * s), where s is rsqrt(v) * gamma or rsqrt(v)
//   (x - m) * rsqrt(v)
//   (x - m) / sqrt(v)
// Quantised ones are left alone, as the rounding between their layers is part of their result.
#pragma once

#include "nnkern/graph/network.hpp"
#include "nnkern/quant/rounding.hpp"
#include "nnkern/spec/activation.hpp"
#include "nnkern/spec/elementwise.hpp"
#include "nnkern/spec/norm.hpp"
#include "nnkern/spec/reduce.hpp"

namespace nnkern::detail::graph {

/// Each test notes what it finds, and a match overwrites whatever failed ones have left.
struct NormMatch {
  const Network& network;
  Id x = absent;
  Id gamma = absent;
  Id beta = absent;
  Layout layout = NHWC;
  float epsilon = 0;

  /// `x * s + (beta - m * s)`, whatever the clamp of the last addition.
  bool scaled_and_shifted(Id id) {
    const Node& sum = network.nodes[id];
    return sum.is("add") && either_order(sum, [&](Id scaled, Id shift) {
             return commuting(scaled, "mul", [&](Id data, Id s) {
               x = data;
               return is_scale(s) && is_shift(shift, s);
             });
           });
  }

  /// `(x - m) * rsqrt(v)` or `(x - m) / sqrt(v)`.
  bool standardised(Id id) {
    gamma = beta = absent;
    const Node* quotient = unclamped(id, "div");
    if (quotient != nullptr)
      return is_centred(quotient->inputs[0]) && is_root(quotient->inputs[1], Activation::Sqrt);
    return commuting(id, "mul", [&](Id a, Id b) { return is_centred(a) && is_root(b, Activation::Rsqrt); });
  }

  const Node* unclamped(Id id, std::string_view op) const {
    const Node& node = network.nodes[id];
    return node.is(op) && node.layer.params<ArithmeticParams>().clamp == Clamp{} ? &node : nullptr;
  }

  template <class Test>
  static bool either_order(const Node& node, const Test& test) {
    return test(node.inputs[0], node.inputs[1]) || test(node.inputs[1], node.inputs[0]);
  }

  template <class Test>
  bool commuting(Id id, std::string_view op, const Test& test) const {
    const Node* node = unclamped(id, op);
    return node != nullptr && either_order(*node, test);
  }

  /// What `id` is the mean of, over height and width, or `absent`.
  Id averaged(Id id) const {
    const Node& node = network.nodes[id];
    if (!node.is("reduce") || node.info.shape.size() != 4) return absent;
    const auto& params = node.layer.params<ReduceParams>();
    const unsigned image = layout == NHWC ? 0b0110U : 0b1100U;
    const bool matches =
        params.function == ReduceFunction::Mean && params.keep_dims && reduced_axes(params, 4) == image;
    return matches ? node.inputs[0] : absent;
  }

  bool is_centred(Id id) {
    const Node* difference = unclamped(id, "sub");
    if (difference == nullptr) return false;
    x = difference->inputs[0];
    return averaged(difference->inputs[1]) == x;
  }

  bool is_root(Id id, Activation function) {
    const Node& root = network.nodes[id];
    if (!root.is("activation") || root.layer.params<ActivationParams>().function != function) return false;
    return commuting(root.inputs[0], "add", [&](Id variance, Id constant) {
      const Node& added = network.nodes[constant];
      const Id squares = averaged(variance);
      if (squares == absent || !added.is("constant") || added.info.shape.elements() != 1) return false;
      epsilon = static_cast<float>(load_real(added.info.type, added.data, 1, 0));
      return epsilon >= 0 &&
             commuting(squares, "squared_difference", [&](Id a, Id m) { return a == x && averaged(m) == x; });
    });
  }

  bool is_scale(Id id) {
    gamma = absent;
    return is_root(id, Activation::Rsqrt) || commuting(id, "mul", [&](Id root, Id factor) {
             gamma = factor;
             return is_root(root, Activation::Rsqrt) && per_channel(factor);
           });
  }

  bool is_shift(Id id, Id s) {
    const Node* difference = unclamped(id, "sub");
    if (difference == nullptr) return false;
    beta = difference->inputs[0];
    return per_channel(beta) && commuting(difference->inputs[1], "mul",
                                          [&](Id m, Id factor) { return factor == s && averaged(m) == x; });
  }

  /// Broadcast against x, it varies along the channels at most.
  bool per_channel(Id id) const {
    const Shape& shape = network.nodes[id].info.shape;
    const int channels = shape.size() - (layout == NHWC ? 1 : 3);
    return shape.elements() == (channels >= 0 ? shape[channels] : 1);
  }
};

inline void find_instance_norms_in(Network& network, Layout layout, const Operator& instance_norm) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    NormMatch match{.network = network, .layout = layout};
    if (!network.live(id) || !is_float(node.info.type) ||
        !(match.scaled_and_shifted(id) || match.standardised(id)) ||
        node.info.shape != network.nodes[match.x].info.shape) {
      continue;
    }
    Layer norm({instance_norm, InstanceNormParams{.epsilon = match.epsilon}, layout});
    if (node.layer.params<ArithmeticParams>().clamp == Clamp{}) {
      node.layer = std::move(norm);
      node.inputs = {match.x, match.gamma, match.beta};
      continue;
    }
    // The operator has no clamp. The last addition stays, to add beta and clamp, and the norm takes the
    // place of its later operand, which comes after x and gamma.
    const Id later = std::max(node.inputs[0], node.inputs[1]);
    if (network.uses[later] != 1) continue;
    network.nodes[later] = {.layer = std::move(norm),
                            .name = node.name,
                            .inputs = {match.x, match.gamma, absent},
                            .info = node.info};
    node.inputs = {later, match.beta};
  }
}

/// Only a `squared_difference` brings the operator along, so that other programs do not link its kernels.
inline void find_instance_norms(Network& network) {
  const auto brings = std::find_if(network.nodes.begin(), network.nodes.end(),
                                   [](const Node& node) { return node.layer.instance_norm != nullptr; });
  if (brings == network.nodes.end()) return;
  const Operator& instance_norm = *brings->layer.instance_norm;
  for (const Layout layout : {NHWC, NCHW}) find_instance_norms_in(network, layout, instance_norm);
  network.count_uses();
}

}  // namespace nnkern::detail::graph

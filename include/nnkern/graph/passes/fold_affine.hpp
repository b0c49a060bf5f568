// The pass that folds arithmetic with a constant for each channel into the weighted sum before it:
// `(w * x + bias) * factor + offset` is `(w * factor) * x + (bias * factor + offset)`.
// Only Float32 qualifies: narrower weights and biases would have to be rounded again.
#pragma once

#include <cmath>

#include "nnkern/graph/passes/narrow_to_halves.hpp"
#include "nnkern/graph/passes/rewrite.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::graph {

class AffinePass {
 public:
  explicit AffinePass(Network& network) : network_(network) {}

  /// A whole run of such layers is summed up first, so that the weights are rounded and copied once.
  Result<> run() {
    for (Id id = 0; id < network_.nodes.size(); ++id) {
      const Node& layer = node(id);
      if (!network_.live(id) || layer.info.type != Float32) continue;
      if (!layer.is("add") && !layer.is("sub") && !layer.is("mul") && !layer.is("div")) continue;
      if (!take(id, 0) && !layer.is("div")) take(id, 1);
    }
    for (const auto& [id, channels] : pending_) NNKERN_TRY(apply(id, channels));
    network_.count_uses();
    return {};
  }

 private:
  /// What becomes of one output channel.
  struct Channel {
    double factor = 1;
    double offset = 0;
  };

  Node& node(Id id) const { return network_.nodes[id]; }

  static int output_channels_axis(const Node& sum) {
    return sum.is("fully_connected") ? 1 : channel_axis(sum.layer.layout);
  }

  /// Whether a constant, broadcast against the sum's output, varies along the channels at most.
  static bool is_per_channel(const Node& constant, const Node& sum) {
    const Shape& shape = constant.info.shape;
    const int axis = output_channels_axis(sum) - (sum.info.shape.size() - shape.size());
    return constant.is("constant") && shape.elements() == (axis >= 0 ? shape[axis] : 1);
  }

  /// Whether the factor leaves weights of any likely size within the range of floats.
  static bool is_moderate(const Channel& channel) {
    const double size = std::abs(channel.factor);
    return (size == 0 || (size > 0x1p-30 && size < 0x1p30)) && std::abs(channel.offset) < 0x1p100;
  }

  /// Lets the weighted sum that is input `side` of arithmetic layer `id` take that layer's place, if it can.
  bool take(Id id, std::size_t side) {
    const Node& layer = node(id);
    const Id from = layer.inputs[side];
    Node& sum = node(from);
    const Node& constant = node(layer.inputs[1 - side]);
    if (!is_weighted_sum(sum) || network_.uses[from] != 1 || *sum.layer.clamp() != Clamp{} ||
        sum.info != layer.info || sum.info.shape.elements() == 0 || !is_per_channel(constant, sum)) {
      return false;
    }
    // In half precision the sum's output could not hold an epsilon, say, so such a layer has to stay apart.
    if (!fits_halves(constant, false)) return false;
    const auto earlier = pending_.find(from);
    std::vector<Channel> channels =
        earlier != pending_.end() ? earlier->second
                                  : std::vector<Channel>(to_size(sum.info.shape[output_channels_axis(sum)]));
    const bool has_float_weights = node(sum.inputs[1]).info.type == Float32;
    const bool scales = layer.is("mul") || layer.is("div");
    const bool inverts = layer.is("div") || layer.is("sub");
    const auto* const values = static_cast<const float*>(constant.data);
    const std::size_t stride = constant.info.shape.elements() == 1 ? 0 : 1;
    for (std::size_t c = 0; c < channels.size(); ++c) {
      const double value = values[c * stride];
      if (scales && inverts && value == 0) return false;
      const Channel own = !inverts    ? (scales ? Channel{value, 0} : Channel{1, value})
                          : scales    ? Channel{1 / value, 0}
                          : side == 0 ? Channel{1, -value}
                                      : Channel{-1, value};
      channels[c] = {channels[c].factor * own.factor, channels[c].offset * own.factor + own.offset};
      if (!is_moderate(channels[c]) || (own.factor != 1 && !has_float_weights)) return false;
    }
    *sum.layer.clamp() = layer.layer.params<ArithmeticParams>().clamp;
    network_.absorb(from, id);
    pending_.erase(from);
    pending_[id] = std::move(channels);
    return true;
  }

  /// Gives the sum a bias of its own, and weights if they change. Their digests cover the factors and
  /// offsets, so that plans share packed weights only if they have folded the same numbers.
  Result<> apply(Id id, const std::vector<Channel>& channels) {
    const Id old_bias = node(id).inputs[2];
    const Digest folded = digest_of(channels.data(), std::ssize(channels) * Index{sizeof(Channel)});
    Node bias{.info = {Float32, {std::ssize(channels)}},
              .digest = combined(old_bias == absent ? 0 : node(old_bias).digest, folded)};
    const float zero = 0;
    const AnyConstView zeros(Float32, &zero, bias.info.shape, Strides{0});
    NNKERN_TRY(about(node(id), copy_constant(bias, old_bias == absent ? zeros : view_of(node(old_bias)))));
    float* const biases = bias.storage->as<float>();
    for (std::size_t c = 0; c < channels.size(); ++c)
      biases[c] = static_cast<float>(biases[c] * channels[c].factor + channels[c].offset);
    const Id new_bias = network_.append(std::move(bias));
    node(id).inputs[2] = new_bias;
    if (std::all_of(channels.begin(), channels.end(), [](const Channel& c) { return c.factor == 1; }))
      return {};

    const Node& old = node(node(id).inputs[1]);
    Node weights{.info = old.info, .digest = combined(old.digest, folded)};
    NNKERN_TRY(about(node(id), copy_constant(weights, view_of(old))));
    const Index run = dense_strides(old.info.shape)[weights_axis(node(id))];
    float* weight = weights.storage->as<float>();
    for (const float* const end = weight + old.info.shape.elements(); weight != end;) {
      for (const Channel& channel : channels) {
        for (Index i = 0; i < run; ++i, ++weight) *weight = static_cast<float>(*weight * channel.factor);
      }
    }
    const Id new_weights = network_.append(std::move(weights));
    node(id).inputs[1] = new_weights;
    return {};
  }

  Network& network_;
  std::map<Id, std::vector<Channel>> pending_;  ///< for each sum that has taken the place of some layers
};

}  // namespace nnkern::detail::graph

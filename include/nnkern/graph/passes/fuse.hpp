// Element-wise layers that follow a weighted one run on each part of its output while that is in the cache,
// on the thread that made it. The output is still rounded and stored in between, so no byte changes.
#pragma once

#include "nnkern/graph/network.hpp"
#include "nnkern/spec/image.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// As many inputs as a batch norm has. A fused layer stays within that too.
inline constexpr std::size_t most_inputs = 5;

/// For prepared layers. The producer moves to its follower's place, where all operands exist.
inline void fuse_elementwise(Network& network) {
  for (Id id = 0; id < network.nodes.size(); ++id) {
    Node& node = network.nodes[id];
    if (!network.live(id) || !node.layer.elementwise) continue;
    const auto can_lead = [&](Id from) {
      const Node& producer = network.nodes[from];
      return producer.layer.prepared && network.uses[from] == 1 && producer.info.shape == node.info.shape &&
             producer.inputs.size() < most_inputs;
    };
    Id from = absent;
    for (const Id input : node.inputs) {
      if (can_lead(input) && (from == absent || input > from)) from = input;
    }
    if (from == absent) continue;
    Node& producer = network.nodes[from];
    Follower follower{std::move(node.layer), producer.info.quantization};
    if (node.inputs.size() == 2) {
      follower.other = producer.inputs.size();
      follower.other_first = node.inputs[0] != from;
      producer.inputs.push_back(node.inputs[follower.other_first ? 0 : 1]);
    }
    producer.followers.push_back(std::move(follower));
    network.absorb(from, id);
  }
}

/// Indices `begin` to `begin + extents` of a weighted layer's output.
struct Box {
  Indices begin;
  Shape extents;

  Box(const Layer& layer, const ImageRegion& region) {
    if (layer.kind == Op::FullyConnected) {
      begin = {region.column, region.channel};
      extents = {region.columns, region.channels};
    } else {
      begin = Indices(ImageExtents{region.batch, region.channel, region.row, region.column}.in(layer.layout));
      extents = ImageExtents{1, region.channels, region.rows, region.columns}.in(layer.layout);
    }
  }

  /// The elements of `view` that broadcast to the box. Only a box of the output is written.
  AnyView of(const AnyConstView& view, const Quantization& quantization) const {
    Shape shape = view.shape();
    Index offset = 0;
    for (int axis = 0, own = begin.size() - view.rank(); axis < view.rank(); ++axis, ++own) {
      if (shape[axis] == 1) continue;
      shape[axis] = extents[own];
      offset += begin[own] * view.strides()[axis];
    }
    auto* data = static_cast<std::byte*>(const_cast<void*>(view.data()));
    return {view.type(), data + offset * element_size(view.type()), shape, view.strides(), quantization};
  }
};

inline Result<> run_fused(const Layer& layer, std::span<const Follower> followers, const Call& call) {
  const auto follow = [&](const ImageRegion& region) {
    const Box box(layer, region);
    AnyView part = box.of(call.y, followers[0].input);
    for (std::size_t i = 0; i < followers.size(); ++i) {
      const Follower& follower = followers[i];
      std::array<AnyConstView, 2> x{part, part};
      if (follower.other != absent) {
        const AnyConstView& other = call.x[follower.other];
        x[follower.other_first ? 0 : 1] = box.of(other, other.quantization());
      }
      part = box.of(call.y, i + 1 < followers.size() ? followers[i + 1].input : call.y.quantization());
      // It was validated as a whole, and needs no memory, so it cannot fail.
      follower.layer.run(follower.layer, {x, part, ContextRef()}).value();
    }
  };
  const Epilogue epilogue = follow;
  const AnyView& y = call.y;
  return layer.run(
      layer,
      {call.x, {y.type(), y.data(), y.shape(), y.strides(), followers[0].input}, call.context, &epilogue});
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

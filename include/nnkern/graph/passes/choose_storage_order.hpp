// The pass that chooses the order in which each value's axes are stored. The axes keep their numbers.
//
// Convolutions are fastest on images whose channels are innermost, whatever their `Layout` says. Going
// backwards, each asks for its input in that order, and layers that work in any order hand the request on.
// Going forwards, a value takes the order that was asked of it, or else keeps that of the image that it is
// made from. So an NCHW network is transposed where it first reads its input and where it last writes its
// output, and by the layers that do so. Values that have nothing to do with a convolution stay row-major.
#pragma once

#include "nnkern/graph/network.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::graph {

/// Strides without gaps for a `Node::order`.
inline Strides strides_in_order(const Shape& shape, const Indices& order) {
  Strides strides = dense_strides(shape);
  Index step = 1;
  for (int at = order.size() - 1; at >= 0; --at) {
    strides[order[at]] = step;
    step = size_product({step, std::max<Index>(shape[order[at]], 1)});
  }
  return strides;
}

/// The `Node::order` that these strides have. Axes of extent 1 have none of their own, and go outermost.
inline Indices order_of(const Shape& shape, const Strides& strides) {
  const auto distance = [&](Index axis) { return shape[axis] == 1 ? INT64_MAX : std::abs(strides[axis]); };
  Indices order;
  for (int axis = 0; axis < shape.size(); ++axis) {
    order.push_back(axis);
    for (int at = axis; at > 0 && distance(order[at]) > distance(order[at - 1]); --at)
      std::swap(order[at], order[at - 1]);
  }
  return is_dense(shape, strides_in_order(shape, order)) ? Indices{} : order;
}

/// Whether two orders put the elements of this shape into the same places.
inline bool same_order(const Shape& shape, const Indices& a, const Indices& b) {
  return order_of(shape, strides_in_order(shape, a)) == order_of(shape, strides_in_order(shape, b));
}

class StorageOrderPass {
 public:
  explicit StorageOrderPass(Network& network) : network_(network), notes_(network.nodes.size()) {}

  void run() {
    for (const Id id : network_.outputs) notes_[id].read_in_rows = true;
    for (Id id = notes_.size(); id-- > 0;) {
      if (has_choice(id)) ask_inputs(id);
    }
    for (Id id = 0; id < notes_.size(); ++id) {
      if (has_choice(id)) choose(id);
    }
  }

 private:
  struct Notes {
    std::optional<Indices> asked = {};  ///< the order in which a convolution further on wants the value
    bool read_in_rows = false;          ///< whether some reader is better off with row-major order
    bool is_image = false;              ///< whether its order goes back to a convolution
  };

  Node& node(Id id) const { return network_.nodes[id]; }
  const Shape& shape(Id id) const { return node(id).info.shape; }
  bool has_choice(Id id) const {
    return network_.live(id) && node(id).computed() && shape(id).elements() > 0;
  }

  static Indices channels_last(Layout layout) { return layout == NCHW ? Indices{0, 2, 3, 1} : Indices{}; }

  static bool is_convolution(const Node& layer) {
    return layer.is("conv2d") || layer.is("depthwise_conv2d") || layer.is("transpose_conv2d");
  }

  /// Whether a layer is about as fast in any order, as long as its operands share that.
  static bool takes_any_order(const Node& layer) {
    constexpr std::array names{"arg_max",       "arg_min", "batch_norm", "batch_to_space", "broadcast_to",
                               "cast",          "compare", "concat",     "convert",        "depth_to_space",
                               "instance_norm", "l2_norm", "layer_norm", "log_softmax",    "logical",
                               "logical_not",   "lrn",     "pad",        "pool2d",         "reduce",
                               "resize",        "select",  "softmax",    "space_to_batch", "space_to_depth",
                               "tile"};
    if (layer.layer.traits.sums_lines && layer.info.type == QSymm16) return false;  // as in `Placement`
    return layer.layer.traits.elementwise || layer.layer.joined ||
           std::any_of(names.begin(), names.end(), [&](const char* name) { return layer.is(name); });
  }

  /// A value with a single long axis is the same in every order, and so speaks for none.
  bool has_order(Id id) const {
    return std::count_if(shape(id).begin(), shape(id).end(), [](Index extent) { return extent > 1; }) > 1;
  }

  /// The order of a reshape's one side in which it is a view of the other, if there is such an order.
  std::optional<Indices> reshaped(Id from, const Indices& order, Id to) const {
    Strides strides;
    if (restride(shape(from), strides_in_order(shape(from), order), shape(to), strides)) return {};
    return order_of(shape(to), strides);
  }

  /// Hands a request for an order on to each input of the layer's own rank.
  void ask_all(Id id, const Indices& order) {
    for (const Id input : node(id).inputs) {
      if (input != absent && shape(input).size() == shape(id).size()) ask(input, order);
    }
  }

  void ask(Id id, const std::optional<Indices>& order) {
    if (order && has_order(id)) notes_[id].asked = order;
  }

  void ask_inputs(Id id) {
    const Node& layer = node(id);
    const Notes& own = notes_[id];
    const Id x = layer.inputs[0];
    if (is_convolution(layer)) {
      ask_all(id, channels_last(layer.layer.layout));
    } else if (layer.is("reshape")) {
      if (own.asked) return ask(x, reshaped(id, *own.asked, x));
      const bool flattens_image = shape(x).size() == 4 && !reshaped(x, channels_last(NCHW), id);
      if (flattens_image || (own.read_in_rows && has_order(id))) notes_[x].read_in_rows = true;
    } else if (layer.is("permute")) {
      if (!own.asked) return;
      const Indices& axes = layer.layer.params<PermuteParams>().order;
      Indices order;
      for (int at = 0; at < axes.size(); ++at)
        order.push_back(normal_axis(axes[own.asked->empty() ? at : (*own.asked)[at]], axes.size()));
      ask(x, order);
    } else if (layer.layer.may_be_view() || takes_any_order(layer)) {
      if (own.asked) return ask_all(id, *own.asked);
      // An image is transposed while it is small.
      if (own.read_in_rows && layer.is("resize") && shape(id).elements() > shape(x).elements())
        notes_[x].read_in_rows = true;
    } else {
      for (const Id input : layer.inputs) {
        if (input != absent) notes_[input].read_in_rows = true;
      }
    }
  }

  /// The order that the result of a reshape, slice or permutation has as a view, if it can be one.
  std::optional<Indices> viewed(Id id) const {
    const Id x = node(id).inputs[0];
    const std::optional<Position> at =
        node(id).layer.view(shape(x), {0, strides_in_order(shape(x), node(x).order)}, shape(id));
    return at ? std::optional(order_of(shape(id), at->strides)) : std::nullopt;
  }

  /// The largest input of the layer's own rank whose order goes back to a convolution, or `absent`.
  Id leading_input(Id id) const {
    Id lead = absent;
    for (const Id input : node(id).inputs) {
      if (input == absent || !notes_[input].is_image || shape(input).size() != shape(id).size()) continue;
      if (lead == absent || shape(input).elements() > shape(lead).elements()) lead = input;
    }
    return lead;
  }

  void choose(Id id) {
    Node& layer = node(id);
    Notes& own = notes_[id];
    if (const std::optional<Indices> order = layer.layer.may_be_view() ? viewed(id) : std::nullopt) {
      layer.order = *order;
      own.is_image = notes_[layer.inputs[0]].is_image && has_order(id);
      return;
    }
    std::optional<Indices> order;
    if (is_convolution(layer)) {
      if (own.asked || !own.read_in_rows) order = channels_last(layer.layer.layout);
    } else if (layer.layer.may_be_view() || takes_any_order(layer)) {
      order = own.asked;
      const Id lead = layer.layer.may_be_view() ? absent : leading_input(id);
      if (!order && !own.read_in_rows && lead != absent) order = node(lead).order;
    }
    layer.order = order.value_or(Indices{});
    own.is_image = order && has_order(id);
  }

  Network& network_;
  std::vector<Notes> notes_;
};

}  // namespace nnkern::detail::graph

// The pass that joins element-wise layers into one step, which goes through its operands once.
//
// It starts from a last layer, and takes in one producer after the other, the latest first. A producer has to
// have the last layer's shape, so that nothing is computed twice, and no reader but the joined layers, since
// its value is never stored. Each layer keeps its own kernel, so no bit changes.
#pragma once

#include <set>

#include "nnkern/graph/passes/rewrite.hpp"

namespace nnkern::detail::graph {

class JoinPass {
 public:
  /// `Tables` joins only layers that lead from one byte to another. They cost no more than a single layer, so
  /// this comes before layers are fused into a weighted one, and the others after that.
  enum Scope : std::uint8_t { Tables, All };

  JoinPass(Network& network, Scope scope) : network_(network), scope_(scope) {}

  void run() {
    op_ = find_substitute(network_, &Substitutes::joined);
    for (Id id = network_.nodes.size(); op_ != nullptr && id-- > 0;) {
      if (!network_.live(id) || !can_join(id) || (scope_ == Tables && !is_byte(id))) continue;
      const Members careful = grow(id, true);
      const Members bold = grow(id, false);
      const Members& members = bold.size() > careful.size() ? bold : careful;
      if (members.size() > 1) join(members);
    }
  }

 private:
  /// Finding the layers takes a time that grows with the square of their number.
  static constexpr std::size_t most_members = 32;

  using Members = std::set<Id>;
  using Source = JoinedLayers::Source;

  /// Where the operands of some members lie.
  struct Wiring {
    std::vector<Id> inputs = {};
    std::vector<Id> constants = {};
    std::vector<Id> buffers = {};  ///< the value in each, or `absent` while it is free
    std::vector<JoinedLayers::Member> members = {};
  };

  Node& node(Id id) const { return network_.nodes[id]; }
  Index size_of(Id id) const { return element_size(node(id).info.type); }
  bool is_byte(Id id) const { return size_of(id) == 1; }

  bool can_join(Id id) const {
    const Node& layer = node(id);
    const bool maps = layer.layer.traits.elementwise || layer.layer.joined || layer.is("convert") ||
                      layer.is("cast") || layer.is("compare") || layer.is("select");
    const auto has_scales = [&](Id value) { return !node(value).info.quantization.scales.empty(); };
    return maps && layer.info.shape.elements() > 0 && !has_scales(id) &&
           std::none_of(layer.inputs.begin(), layer.inputs.end(), has_scales);
  }

  /// The position of a value in a list, to which it is added if it is new.
  static std::size_t place_in(std::vector<Id>& list, Id value) {
    const auto at = to_size(std::find(list.begin(), list.end(), value) - list.begin());
    if (at == list.size()) list.push_back(value);
    return at;
  }

  Wiring wire(const Members& members) const {
    Wiring wiring;
    std::map<Id, int> reads;
    for (const Id id : members) {
      JoinedLayers::Member& member = wiring.members.emplace_back();
      for (const Id x : node(id).inputs) {
        const bool repeats = node(x).is("constant") && node(x).info.shape.elements() == 1;
        const Source source = members.contains(x) ? Source::Buffer
                              : repeats           ? Source::Constant
                                                  : Source::Input;
        std::vector<Id>& list = members.contains(x) ? wiring.buffers
                                : repeats           ? wiring.constants
                                                    : wiring.inputs;
        member.x[member.inputs++] = {source, place_in(list, x), size_of(x)};
      }
      member.y = {Source::Buffer, 0, size_of(id)};
      if (id == *members.rbegin()) break;
      // The output's buffer is taken before those of the inputs are free, since their elements may be
      // smaller.
      member.y.number = place_in(wiring.buffers, absent);
      wiring.buffers[member.y.number] = id;
      for (const Id x : node(id).inputs) {
        if (members.contains(x) && ++reads[x] == network_.uses[x])
          wiring.buffers[place_in(wiring.buffers, x)] = absent;
      }
    }
    return wiring;
  }

  /// The most layers that fit into one step. A producer that does not fit is left out if `careful`. Otherwise
  /// it is taken in all the same, since the inputs become fewer again where branches meet.
  Members grow(Id last, bool careful) const {
    Members members{last};
    Members best;
    std::map<Id, int> reads;  // by the members, of the values that are yet to be looked at
    for (const Id x : node(last).inputs) ++reads[x];
    while (!reads.empty() && members.size() < most_members) {
      const auto [id, count] = *reads.rbegin();
      reads.erase(id);
      if (count != network_.uses[id] || !can_join(id) || node(id).info.shape != node(last).info.shape)
        continue;
      members.insert(id);
      const Wiring wiring = wire(members);
      const bool fits = !wiring.inputs.empty() && wiring.inputs.size() <= JoinedLayers::most_inputs &&
                        wiring.buffers.size() <= JoinedLayers::most_buffers;
      if (!fits && careful) {
        members.erase(id);
        continue;
      }
      for (const Id x : node(id).inputs) ++reads[x];
      if (fits && (scope_ == All || (wiring.inputs.size() == 1 && is_byte(wiring.inputs[0])))) best = members;
    }
    return best;
  }

  /// Binds a layer for plain lists of elements.
  Result<BoundOperator> bind(const Node& layer) const {
    const auto list = [](const TensorInfo& info) {
      return phantom_output({info.type, {256}, info.quantization});
    };
    std::vector<AnyConstView> x;
    x.reserve(layer.inputs.size());
    for (const Id input : layer.inputs) x.push_back(list(node(input).info));
    return BoundOperator::bind(layer.layer, {.x = x, .y = list(layer.info)});
  }

  /// Puts the joined layers in the place of the last. A layer that cannot be bound is left to report that.
  void join(const Members& members) {
    Wiring wiring = wire(members);
    Node& last = node(*members.rbegin());
    const auto layers = std::make_shared<JoinedRun>();
    layers->members = std::move(wiring.members);
    layers->strip = JoinedLayers::buffer_bytes;
    for (const Id id : members) {
      Result<BoundOperator> bound = bind(node(id));
      if (!bound || bound->block_kernel().run == nullptr) return;
      JoinedLayers::Member& member = layers->members[layers->bound.size()];
      member.kernel = layers->bound.emplace_back(std::move(*bound)).block_kernel();
      if (member.kernel.swaps_inputs) std::swap(member.x[0], member.x[1]);
      const Layer& layer = node(id).layer;
      const auto own = layer.joined ? std::span(layer.joined->operations)
                                    : std::span(static_cast<const Operation*>(&layer), 1);
      layers->operations.insert(layers->operations.end(), own.begin(), own.end());
      layers->strip = std::min(layers->strip, JoinedLayers::buffer_bytes / size_of(id));
    }
    for (const Operation& operation : layers->operations)
      layers->name.append(layers->name.empty() ? "" : "+").append(operation.traits().name);
    for (const Id id : wiring.constants) {
      JoinedLayers::Repeated& copies = layers->constants.emplace_back();
      for (Index at = 0; at < std::ssize(copies.bytes); at += size_of(id))
        std::memcpy(copies.bytes + at, node(id).data, to_size(size_of(id)));
    }
    layers->keeps_type = std::all_of(wiring.inputs.begin(), wiring.inputs.end(),
                                     [&](Id x) { return node(x).info.type == last.info.type; });
    layers->in_place = last.layer.traits.in_place;
    layers->rank = last.info.shape.size();
    last.layer = Layer({*op_, JoinedParams{layers.get()}});
    last.layer.substitutes.joined = op_;
    last.layer.joined = layers;
    set_inputs(network_, *members.rbegin(), wiring.inputs);
  }

  Network& network_;
  Scope scope_;
  const Operator* op_ = nullptr;
};

}  // namespace nnkern::detail::graph

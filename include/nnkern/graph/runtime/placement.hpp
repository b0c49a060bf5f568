// Gives every value a place, and lists the steps that are left to run. Going backwards, outputs and
// concats claim their producers, which then write straight into them. Going forwards, each value that is
// still free becomes a view of its input, overwrites an input that dies with it, or gets a new buffer.
#pragma once

#include "nnkern/graph/passes/choose_storage_order.hpp"
#include "nnkern/graph/runtime/arena.hpp"
#include "nnkern/graph/runtime/chain_binding.hpp"
#include "nnkern/graph/runtime/chain_choice.hpp"
#include "nnkern/graph/runtime/program.hpp"
#include "nnkern/graph/runtime/state_layout.hpp"
#include "nnkern/spec/movement.hpp"

namespace nnkern::detail::graph {

class Placement {
 public:
  /// Without `share`, every value has memory of its own and every movement is a copy.
  Placement(Network& network, Program& program, bool share)
      : network_(network),
        program_(program),
        share_(share),
        places_(network.nodes.size()),
        last_read_(places_.size()) {}

  void run(const Cache& cache) {
    place_given_values();
    if (share_) claim_producers();
    std::size_t layers = network_.outputs.size();
    for (Id id = 0; id < places_.size(); ++id) layers += network_.live(id) && node(id).computed() ? 1U : 0U;
    program_.steps.reserve(layers);
    for (Id id = 0; id < places_.size(); ++id) {
      if (network_.live(id) && node(id).computed()) add_steps(id);
    }
    for (std::size_t i = 0; i < network_.outputs.size(); ++i) {
      const Id id = network_.outputs[i];
      const Place place = whole(Home::Output, i, node(id).info);
      if (places_[id].shares_buffer_with(place)) continue;
      add_step(copy_step(program_.output_ports[i].name, operand(id), {node(id).info, place}));
    }
    lay_out_states(network_, program_);
    lay_out_memory(cache);
  }

 private:
  Node& node(Id id) const { return network_.nodes[id]; }
  Operand operand(Id id) const { return id == absent ? Operand{} : Operand{node(id).info, places_[id]}; }
  bool placed(Id id) const { return places_[id].home != Home::Absent; }

  static Place whole(Home home, std::size_t buffer, const TensorInfo& info, const Indices& order = {}) {
    return {home, buffer, {0, strides_in_order(info.shape, order)}};
  }

  static Step copy_step(const std::string& name, const Operand& from, const Operand& to) {
    return {.layer = copy_layer(), .name = name, .x = {from}, .y = to};
  }

  Place new_buffer(const TensorInfo& info, const Indices& order = {}) {
    leases_.push_back({bytes_of(info)});
    buffer_last_read_.push_back(0);
    return whole(Home::Arena, leases_.size() - 1, info, order);
  }

  void put(Id id, const Place& place) {
    places_[id] = place;
    if (place.home != Home::Arena) return;
    buffer_last_read_[place.buffer] = std::max(buffer_last_read_[place.buffer], last_read_[id]);
  }

  void place_given_values() {
    for (const Id id : network_.inputs) {
      put(id, whole(Home::Input, program_.inputs.size(), node(id).info));
      program_.inputs.push_back(node(id).info);
      Port::append(program_.input_ports, "input", node(id));
    }
    for (const Id id : network_.outputs) {
      if (!placed(id) && node(id).computed())
        put(id, whole(Home::Output, program_.outputs.size(), node(id).info));
      program_.outputs.push_back(node(id).info);
      Port::append(program_.output_ports, "output", node(id));
      last_read_[id] = SIZE_MAX;
    }
    for (Id id = 0; id < places_.size(); ++id) {
      Node& value = node(id);
      if (value.scales && (network_.live(id) || placed(id))) program_.scales.push_back(value.scales);
      if (!network_.live(id) || !value.is("constant")) continue;

      put(id, whole(Home::Constant, program_.constants.size(), value.info));
      program_.constants.push_back(value.storage);
    }
  }

  /// Calls `f(input, its place in the output)` for each input of a concat that is not empty.
  template <class F>
  void for_each_part(const Node& concat, Place part, const F& f) const {
    const int axis = normal_axis(concat.layer.params<ConcatParams>().axis, concat.info.shape.size());
    for (const Id input : concat.inputs) {
      const Shape& shape = node(input).info.shape;
      if (shape.elements() == 0) continue;
      f(input, part);
      part.at.offset += shape[axis] * part.at.strides[axis];
    }
  }

  /// Slices and most permutations stay views of their inputs: writing them elsewhere would be the same copy.
  bool can_claim(Id id, const Node& by) const {
    const Node& value = node(id);
    if (placed(id) || !value.computed() || value.info.quantization != by.info.quantization) return false;
    if (value.is("permute")) return only_renames(value, by.is("concat") ? by.order : Indices{});
    return !value.layer.may_be_view() || value.is("reshape");
  }

  /// Whether a permutation's input can be claimed, and in its own storage order gives an output in `order`.
  bool only_renames(const Node& permute, const Indices& order) const {
    return same_order(permute.info.shape, permute.order, order) && !node(permute.inputs[0]).is("permute") &&
           can_claim(permute.inputs[0], permute);
  }

  /// Where a permutation's input has to lie, for the output to be at `place`.
  static Place unpermuted(const Node& permute, const Place& place) {
    const Indices& axes = permute.layer.params<PermuteParams>().order;
    Place source = place;
    for (int axis = 0; axis < axes.size(); ++axis)
      source.at.strides[normal_axis(axes[axis], axes.size())] = place.at.strides[axis];
    return source;
  }

  void claim_producers() {
    for (Id id = places_.size(); id-- > 0;) {
      const Node& value = node(id);
      if (!network_.live(id)) continue;
      const bool may_alias = value.layer.may_be_view() || value.is("concat");
      for (const Id input : value.inputs) {
        if (input != absent)
          last_read_[input] = std::max({last_read_[input], id, may_alias ? last_read_[id] : 0});
      }
      const auto claimable = [&](Id input) { return can_claim(input, value); };
      if (value.is("reshape") && placed(id) && claimable(value.inputs[0])) {
        if (const auto place = viewed(value.layer, id, node(value.inputs[0]).info.shape))
          put(value.inputs[0], *place);
      } else if (value.is("permute") && placed(id)) {
        if (only_renames(value, order_of(value.info.shape, places_[id].at.strides)))
          put(value.inputs[0], unpermuted(value, places_[id]));
      } else if (value.is("concat") && std::any_of(value.inputs.begin(), value.inputs.end(), claimable)) {
        if (!placed(id)) put(id, new_buffer(value.info, value.order));
        for_each_part(value, places_[id], [&](Id input, const Place& part) {
          if (claimable(input)) put(input, part);
        });
      }
    }
  }

  std::optional<Place> viewed(const Layer& layer, Id source, const Shape& shape) const {
    const Place& place = places_[source];
    const std::optional<Position> at = layer.view(node(source).info.shape, place.at, shape);
    if (!at) return {};
    return Place{place.home, place.buffer, *at};
  }

  /// Whether value `id` lies exactly there.
  bool is_at(Id id, const Place& place) const {
    const TensorInfo& info = node(id).info;
    return places_[id].shares_buffer_with(place) &&
           same_elements(phantom(info, places_[id].at), phantom(info, place.at));
  }

  bool in_concat(Id input, const Node& concat, const Place& part) const {
    return is_at(input, part) && node(input).info.quantization == concat.info.quantization;
  }

  /// The place that a movement's output already has, if any. Parts of a split may still lie side by side.
  std::optional<Place> as_view(const Node& value) const {
    if (value.layer.may_be_view()) return viewed(value.layer, value.inputs[0], value.info.shape);
    if (!value.is("concat")) return {};
    const Place& first = places_[value.inputs[0]];
    bool joined = first.home != Home::Absent;
    for_each_part(value, first,
                  [&](Id input, const Place& part) { joined = joined && in_concat(input, value, part); });
    // Parts that coincide, through a stride of 0, are no tensor to write over.
    if (!joined || self_overlapping_axis(phantom(value.info, first.at)) >= 0) return {};
    return first;
  }

  /// A whole arena buffer that nothing reads after this layer, and that the layer reads only in step.
  std::optional<Place> over_dying_input(Id id) const {
    const Node& value = node(id);
    if (!value.layer.traits.in_place) return {};
    for (const Id input : value.inputs) {
      if (input == absent || places_[input].home != Home::Arena) continue;
      const Place place = whole(Home::Arena, places_[input].buffer, value.info, value.order);
      const auto in_step = [&](const Id& other) {
        if (other == absent || !places_[other].shares_buffer_with(place)) return true;
        const bool is_data = value.layer.traits.elementwise || &other == value.inputs.data();
        return is_data && node(other).info.shape == value.info.shape &&
               bytes_of(node(other).info) == bytes_of(value.info) && is_at(other, place);
      };
      if (buffer_last_read_[place.buffer] == id && leases_[place.buffer].bytes == bytes_of(value.info) &&
          std::all_of(value.inputs.begin(), value.inputs.end(), in_step)) {
        return place;
      }
    }
    return {};
  }

  void add_steps(Id id) {
    Node& value = node(id);
    if (value.info.shape.elements() == 0) return put(id, new_buffer(value.info));
    const std::optional<Place> view = share_ ? as_view(value) : std::nullopt;
    if (view && !placed(id)) put(id, *view);
    if (view && is_at(id, *view)) return;
    if (!placed(id)) {
      const std::optional<Place> reused = share_ ? over_dying_input(id) : std::nullopt;
      put(id, reused ? *reused : new_buffer(value.info, value.order));
    }
    if (value.is("concat")) {
      return for_each_part(value, places_[id], [&](Id input, const Place& part) {
        if (in_concat(input, value, part)) return;
        const TensorInfo info{value.info.type, node(input).info.shape, value.info.quantization};
        add_step({.layer = value.layer, .name = value.name, .x = {operand(input)}, .y = {info, part}});
      });
    }
    Step step{.layer = std::move(value.layer),
              .name = std::move(value.name),
              .followers = std::move(value.followers),
              .y = operand(id)};
    step.x.reserve(value.inputs.size());
    for (const Id input : value.inputs) step.x.push_back(operand(input));
    add_step(std::move(step));
  }

  /// The order of a sum changes no 8-bit result, but can move a 16-bit one by a step. Contiguous operands
  /// keep that order the same wherever the tensors lie.
  static bool needs_contiguous(const Step& step) {
    return step.layer.traits.sums_lines && step.y.info.type == QSymm16;
  }

  static bool contiguous(const Operand& operand) {
    return is_dense(operand.info.shape, operand.place.at.strides);
  }

  /// Operators accept two parts of one buffer only if their strides are equal.
  static bool collides(const Operand& x, const Step& step) {
    if (!x.place.shares_buffer_with(step.y.place)) return false;
    const AnyConstView read = phantom(x.info, x.place.at);
    const AnyConstView written = phantom(step.y.info, step.y.place.at);
    return !(step.layer.traits.in_place && same_elements(read, written)) &&
           !check_apart("", "", read, written);
  }

  /// Three operators cut their work by their `Layout`, because their scratch has to suit any strides. Where
  /// an NCHW one finds the channels innermost, it is told that it is an NHWC one.
  static void turn_to_nhwc(Step& step) {
    const std::string_view op = step.layer.traits.name;
    if (op != "pool2d" && op != "lrn" && op != "instance_norm") return;
    const Operand& x = step.x[0];
    if (step.layer.layout != NCHW || x.info.shape[1] == 1 || contiguous(x) ||
        std::abs(x.place.at.strides[1]) > std::abs(x.place.at.strides[3])) {
      return;
    }
    for (Operand* image : {step.x.data(), &step.y}) {
      Strides& strides = image->place.at.strides;
      strides = Strides{strides[0], strides[2], strides[3], strides[1]};
      image->info.shape = image_extents(NCHW, image->info.shape).in(NHWC);
    }
    step.layer.layout = NHWC;
    step.turned = true;
  }

  /// With copies of the operands that the step cannot take where they lie.
  void add_step(Step step) {
    if (step.y.info.shape.elements() == 0) return;
    std::optional<Step> delivery;
    if (needs_contiguous(step) && !contiguous(step.y)) {
      const Operand draft{step.y.info, new_buffer(step.y.info)};
      delivery = copy_step(step.name, draft, std::exchange(step.y, draft));
    }
    for (Operand& x : step.x) {
      const bool scattered = &x == step.x.data() && needs_contiguous(step) && !contiguous(x);
      if (!scattered && !collides(x, step)) continue;
      const Indices order = scattered ? Indices{} : order_of(x.info.shape, x.place.at.strides);
      const Operand copy{x.info, new_buffer(x.info, order)};
      program_.steps.push_back(copy_step(step.name, x, copy));
      x = copy;
    }
    turn_to_nhwc(step);
    program_.steps.push_back(std::move(step));
    if (delivery) program_.steps.push_back(std::move(*delivery));
  }

  void note_use(const Operand& used, std::size_t step) {
    const Place& place = used.place;
    if (place.home == Home::Arena) {
      Lease& lease = leases_[place.buffer];
      lease.first = share_ ? std::min(lease.first, step) : 0;
      lease.last = share_ ? step : 0;
    } else if (place.home == Home::Input || place.home == Home::Output) {
      const TensorInfo& all = (place.home == Home::Input ? program_.inputs : program_.outputs)[place.buffer];
      Port& port = (place.home == Home::Input ? program_.input_ports : program_.output_ports)[place.buffer];
      if (used.info.shape != all.shape || !contiguous(used) || needs_contiguous(program_.steps[step]))
        port.stand_in = 0;
    }
  }

  /// Bands are bound for contiguous inputs and outputs alone.
  void add_chains(const Cache& cache) {
    program_.chains = ChainChoice(program_.steps, leases_, cache).run();
    const auto stand_in = [&](const Operand& operand) {
      if (operand.place.home == Home::Input) program_.input_ports[operand.place.buffer].stand_in = 0;
      if (operand.place.home == Home::Output) program_.output_ports[operand.place.buffer].stand_in = 0;
    };
    for (Chain& chain : program_.chains) {
      lease_chain(chain, program_.steps, leases_);
      for (const Step& step : std::span(program_.steps).subspan(chain.first, chain.steps.size())) {
        stand_in(step.y);
        for (const Operand& x : step.x) stand_in(x);
      }
    }
  }

  void lay_out_memory(const Cache& cache) {
    for (std::size_t step = 0; step < program_.steps.size(); ++step) {
      for (const Operand& x : program_.steps[step].x) note_use(x, step);
      note_use(program_.steps[step].y, step);
    }
    if (share_) add_chains(cache);
    Index bytes = program_.arena_bytes = ArenaPlanner(program_.steps.size()).place(leases_);
    for (const Lease& lease : leases_) program_.arena_offsets.push_back(lease.offset);
    const auto add_stand_ins = [&](std::vector<Port>& ports, const std::vector<TensorInfo>& infos) {
      for (std::size_t i = 0; i < ports.size(); ++i) {
        if (ports[i].stand_in == 0)
          ports[i].stand_in = std::exchange(bytes, size_sum(bytes, aligned_size(bytes_of(infos[i]))));
      }
    };
    add_stand_ins(program_.input_ports, program_.inputs);
    add_stand_ins(program_.output_ports, program_.outputs);
    program_.tensor_bytes = bytes;
    for (const Chain& chain : program_.chains) {
      for (const LineBuffer& buffer : chain.buffers) program_.arena_offsets[buffer.whole] += bytes;
    }
  }

  Network& network_;
  Program& program_;
  bool share_;
  std::vector<Place> places_;
  std::vector<Id> last_read_;  ///< the last node that reads each value, or a view of it
  std::vector<Lease> leases_;
  std::vector<Id> buffer_last_read_;
};

}  // namespace nnkern::detail::graph

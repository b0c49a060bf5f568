// Defines the members of `Graph` that are not templates.
#pragma once

#include "nnkern/graph/compile.hpp"
#include "nnkern/graph/graph.hpp"

namespace nnkern {

NNKERN_DEFINITION bool Graph::owns(const Value& value) const {
  return value.id_ < nodes_.size() && nodes_[value.id_] == value.node_;
}

NNKERN_DEFINITION Graph::Node Graph::named(const Layer& layer, std::string_view name) const {
  Node node{layer, std::string(name)};
  if (name.empty()) node.name.append(layer.traits.name).append("_").append(std::to_string(nodes_.size()));
  return node;
}

NNKERN_DEFINITION Value Graph::refuse(const Error& error) {
  Value value;
  value.error_ = std::make_shared<const Error>(error);
  if (!error_) error_ = value.error_;
  return value;
}

NNKERN_DEFINITION Value Graph::append(Node node, const Result<>& checked) {
  if (!checked) return refuse(detail::graph::named_error(node.name, checked.error()));
  if (node.fixed || node.layer.packs() || node.is("batch_matmul"))
    node.shared = std::make_shared<detail::graph::SharedWeights>();
  Value value;
  value.id_ = nodes_.size();
  value.node_ = nodes_.emplace_back(std::make_shared<Node>(std::move(node)));
  value.info_ = &value.node_->info;
  return value;
}

/// Gives the node its inputs, and infers and validates its output.
NNKERN_DEFINITION Result<> Graph::connect(Node& node, const std::vector<Value>& inputs,
                                          const OptionalQuantization& quantization) const {
  const detail::Traits& traits = node.layer.traits;
  std::vector<AnyConstView> x(inputs.size());
  node.fixed = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    node.inputs.push_back(inputs[i].id_);
    if (!inputs[i].present() && i >= traits.required_inputs) continue;
    if (!owns(inputs[i]))
      return detail::invalid(traits.name, ": input ", i, " is absent or belongs to another graph");
    if (i >= node.layer.first_packed() && !inputs[i].node_->fixed) {
      return detail::invalid(traits.name, i == 2 ? ": the bias" : ": the weights",
                             " must not depend on an input of the graph");
    }
    node.fixed = node.fixed && inputs[i].node_->fixed;
    x[i] = detail::graph::phantom_input(inputs[i].info());
  }
  const TensorInfo first = inputs.empty() ? TensorInfo{} : inputs[0].info();
  node.info = {node.layer.type.value_or(first.type), first.shape};
  node.set_quantization(quantization.value_or(traits.keeps_range ? first.quantization : Quantization{}));
  NNKERN_TRY(detail::graph::infer_shape(node, x));
  if (quantization || traits.keeps_range || !is_quantized(node.info.type)) return {};
  return detail::invalid(traits.name, ": the output is ", node.info.type,
                         ", but the options give it no quantization");
}

NNKERN_DEFINITION Value Graph::add_layer(const Layer& layer, const std::vector<Value>& inputs,
                                         const LayerOptions& options) {
  for (const Value& value : inputs) {
    if (value.error_) return refuse(*value.error_);
  }
  Node node = named(layer, options.name);
  const Result<> checked = connect(node, inputs, options.quantization);
  return append(std::move(node), checked);
}

NNKERN_DEFINITION Value Graph::add_constant(const AnyConstView& view, bool copy) {
  Node node = named(Layer::given("constant"), {});
  node.info = {view.type(), view.shape()};
  node.set_quantization(view.quantization());
  node.fixed = true;
  node.data = view.data();
  Result<> checked = detail::check_view("constant", "the view", view);
  if (checked && copy) checked = detail::graph::copy_constant(node, view);
  return append(std::move(node), checked);
}

NNKERN_DEFINITION std::vector<Value> Graph::add_split(const detail::Operator& part, const Value& x,
                                                      const SplitParams& params,
                                                      const LayerOptions& options) {
  if (const Result<> checked = detail::check_split_sizes(x.shape(), params); x.valid() && !checked) {
    return std::vector(params.sizes.size(), append(named(Layer::given("split"), options.name), checked));
  }
  const int axis = x.valid() ? detail::normal_axis(params.axis, x.shape().size()) : 0;
  std::vector<Value> parts;
  Index begin = 0;
  for (const Index size : params.sizes) {
    const detail::SplitPart own{.axis = axis, .begin = begin, .size = size, .extent = x.shape()[axis]};
    parts.push_back(add_layer(Layer({part, own}), {x}, options));
    begin += x.valid() ? size : 0;
  }
  return parts;
}

NNKERN_DEFINITION RecurrentValues Graph::add_recurrent(const RecurrentLayers& layers, const Value& x,
                                                       const RecurrentWeights& weights, const Value& hidden,
                                                       const Value& cell, const LayerOptions& options) {
  const detail::Recurrence& rule = layers.rule;
  LayerOptions own = options;
  if (!own.quantization && hidden.valid()) own.quantization = hidden.quantization();
  const Value stacked = add_layer(layers.stacked,
                                  {x, hidden, cell, weights.input, weights.recurrent, weights.bias,
                                   weights.peephole, weights.recurrent_bias},
                                  own);
  // Rows count from the end, so that the slices suit sequences of any length.
  const Index extra = rule.extra_rows(x.type());
  const auto slice = [&](Index begin, Index end, std::uint32_t shrink_mask) {
    const StridedSliceParams params{
        .begin = {begin, 0, 0}, .end = {end, 0, 0}, .end_mask = 6, .shrink_mask = shrink_mask};
    return add_layer(Layer({*layers.slice, params}), {stacked}, {});
  };
  RecurrentValues values{.hidden = slice(rule.reverse ? 0 : -1 - extra, 0, 1)};
  values.sequence = x.shape().size() == 2 ? values.hidden : extra > 0 ? slice(0, -extra, 0) : stacked;
  if (x.shape().size() == 3 && rule.batch_first)
    values.sequence = add_layer(Layer({*layers.permute, PermuteParams{{1, 0, 2}}}), {values.sequence}, {});
  if (extra == 1) values.cell = slice(-1, 0, 1);
  if (extra == 2) values.cell = add_layer(layers.join_cell, {stacked}, {.quantization = cell.quantization()});
  return values;
}

NNKERN_DEFINITION Value Graph::input(const TensorInfo& info, std::string_view name) {
  Node node = named(Layer::given("input"), name);
  node.info = info;
  node.set_quantization(info.quantization);
  const Result<> checked = detail::graph::check_input(node.info);
  if (checked) inputs_.push_back(nodes_.size());
  return append(std::move(node), checked);
}

NNKERN_DEFINITION void Graph::output(const Value& value) {
  if (owns(value)) return outputs_.push_back(value.id_);
  refuse(value.error_
             ? *value.error_
             : detail::invalid("output ", outputs_.size(), " is absent or belongs to another graph"));
}

NNKERN_DEFINITION Value Graph::state(const AnyConstView& initial, std::string_view name) {
  Node node = named(Layer::given("state"), name);
  node.layer = Layer::given("input");
  node.info = {initial.type(), initial.shape()};
  node.set_quantization(initial.quantization());
  Node copy{.info = node.info};
  Result<> checked = detail::check_view("state", "the initial value", initial);
  if (checked) checked = detail::graph::copy_constant(copy, initial);
  if (checked) states_.push_back({.value = nodes_.size(), .initial = copy.storage});
  return append(std::move(node), checked);
}

NNKERN_DEFINITION void Graph::update(const Value& state, const Value& next) {
  using namespace detail;
  const auto variable = std::find_if(states_.begin(), states_.end(),
                                     [&](const graph::StateVariable& own) { return own.value == state.id_; });
  const auto check_next = [&]() -> Result<> {
    if (variable->next != graph::absent) return invalid("update: the state has been updated already");
    if (!owns(next)) return invalid("update: the next value is absent or belongs to another graph");
    const AnyConstView view = graph::phantom_input(next.info());
    NNKERN_TRY(check_typed("update", "the next value", view, state.type()));
    NNKERN_TRY(check_shaped("update", "the next value", view, state.shape()));
    return check_same_quantization("update", "the next value", next.quantization(), state.quantization());
  };
  if (state.error_ || next.error_) {
    refuse(state.error_ ? *state.error_ : *next.error_);
  } else if (!owns(state) || variable == states_.end()) {
    refuse(invalid("update: the first argument is not a state of this graph"));
  } else if (const Result<> checked = graph::about(*state.node_, check_next()); !checked) {
    refuse(checked.error());
  } else {
    variable->next = next.id_;
  }
}

NNKERN_DEFINITION Result<Plan> Graph::compile(const CompileOptions& options) const {
  if (error_) return *error_;
  NNKERN_TRY(detail::check_choice("compile", "prefer", options.prefer, Prefer::Memory));
  if (outputs_.empty()) return detail::invalid("compile: the graph has 0 outputs, but needs at least 1");
  if (options.cache_size < 0)
    return detail::invalid("compile: cache_size is ", options.cache_size, ", but must be at least 0");
  for (std::size_t i = 0; origin_.model && i < std::min(options.input_shapes.size(), inputs_.size()); ++i) {
    if (const Shape& own = nodes_[inputs_[i]]->info.shape; options.input_shapes[i] != own) {
      return detail::invalid("compile: input ", i, " is given the shape ", options.input_shapes[i],
                             ", but this graph of a model was made for ", own, ": give it to the model");
    }
  }
  detail::graph::Network network{.inputs = inputs_, .outputs = outputs_};
  network.nodes.reserve(nodes_.size());
  for (const auto& node : nodes_) network.nodes.push_back(*node);
  NNKERN_TRY(detail::graph::add_states(network, states_));
  const auto program = std::make_shared<detail::graph::Program>();
  program->has_state = !states_.empty();
  program->pinned = origin_.pinned;
  NNKERN_TRY(detail::graph::compile(network, options.input_shapes, options.optimize,
                                    options.half_precision.convert, options.prefer, options.cache_size,
                                    *program));
  return Plan(program);
}

}  // namespace nnkern

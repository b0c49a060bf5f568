// The description of a network, layer by layer.
#pragma once

#include "nnkern/graph/compile.hpp"
#include "nnkern/graph/layers_elementwise.hpp"
#include "nnkern/graph/layers_movement.hpp"
#include "nnkern/graph/layers_norm.hpp"
#include "nnkern/graph/layers_reduce.hpp"
#include "nnkern/graph/layers_weighted.hpp"
#include "nnkern/graph/passes/find_instance_norm.hpp"
#include "nnkern/graph/plan.hpp"
#include "nnkern/graph/value.hpp"

namespace nnkern::inline NNKERN_ISA {

struct LayerOptions {
  /// Of the output. A quantised layer needs one, unless it stays within its input's range (data movement,
  /// ReLU, max and average pooling, resizing, a reduction other than a sum): then it defaults to the first
  /// input's.
  OptionalQuantization quantization = {};
  /// For errors and profiles. The default is the operator and the value's number, such as "conv2d_3".
  std::string_view name = {};
};

struct CompileOptions {
  /// One for each input, in place of the shapes that they were described with.
  std::vector<Shape> input_shapes = {};
  /// False runs every layer as it was described, into memory of its own.
  bool optimize = true;
};

/// Each layer is the operator of its name, with values in place of views, and gives its output. It is
/// validated at once: see `Value::check`. `compile` reports the first layer that was refused.
/// The layers are templates so that a program instantiates only those that it adds; leave `P` alone.
class Graph {
 public:
  Value input(const TensorInfo& info, std::string_view name = {}) {
    Node node = named({.op = "input", .kind = Op::Input}, name);
    node.info = info;
    node.set_quantization(info.quantization);
    const Result<> checked = detail::graph::check_input(node.info);
    if (checked) inputs_.push_back(nodes_.size());
    return append(std::move(node), checked);
  }

  /// Copies the elements.
  Value constant(const AnyConstView& view) { return add_constant(view, true); }

  /// Saves the copy: the elements have to stay until the last `compile` has returned.
  Value borrowed_constant(const AnyConstView& view) { return add_constant(view, !view.contiguous()); }

  /// Makes `value` the next output of the plan.
  void output(const Value& value) {
    if (owns(value)) return outputs_.push_back(value.id_);
    refuse(value.error_
               ? *value.error_
               : detail::invalid("output ", outputs_.size(), " is absent or belongs to another graph"));
  }

  /// Prepares the weights and plans the memory. The graph can be extended and compiled again.
  Result<Plan> compile(const CompileOptions& options = {}) const {
    if (error_) return *error_;
    if (outputs_.empty()) return detail::invalid("compile: the graph has 0 outputs, but needs at least 1");
    detail::graph::Network network{.inputs = inputs_, .outputs = outputs_};
    network.nodes.reserve(nodes_.size());
    for (const auto& node : nodes_) network.nodes.push_back(*node);
    const auto shared = std::make_shared<Plan::Shared>();
    NNKERN_TRY(detail::graph::compile(network, options.input_shapes, options.optimize, shared->program));
    return Plan(shared);
  }

  // Element-wise

  template <class P = ActivationParams>
  Value activation(const Value& x, const ActivationParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::activation_layer<P>(params), {x}, options);
  }
  template <class P = ArithmeticParams>
  Value add(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return layer(detail::graph::add_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value sub(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return layer(detail::graph::sub_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value mul(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return layer(detail::graph::mul_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value div(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return layer(detail::graph::div_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value maximum(const Value& a, const Value& b, const ArithmeticParams& params = {},
                const LayerOptions& options = {}) {
    return layer(detail::graph::maximum_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value minimum(const Value& a, const Value& b, const ArithmeticParams& params = {},
                const LayerOptions& options = {}) {
    return layer(detail::graph::minimum_layer<P>(params), {a, b}, options);
  }
  template <class P = ArithmeticParams>
  Value squared_difference(const Value& a, const Value& b, const ArithmeticParams& params = {},
                           const LayerOptions& options = {}) {
    Layer added = detail::graph::squared_difference_layer<P>(params);
    added.pass = detail::graph::find_instance_norms<P>;
    return layer(std::move(added), {a, b}, options);
  }
  template <class P = CompareParams>
  Value compare(const Value& a, const Value& b, const CompareParams& params = {},
                const LayerOptions& options = {}) {
    return layer(detail::graph::compare_layer<P>(params), {a, b}, options);
  }
  template <class P = PreluParams>
  Value prelu(const Value& x, const Value& alpha, const PreluParams& params = {},
              const LayerOptions& options = {}) {
    return layer(detail::graph::prelu_layer<P>(params), {x, alpha}, options);
  }
  template <class P = ConvertParams>
  Value convert(const Value& x, DataType type, const ConvertParams& params = {},
                const LayerOptions& options = {}) {
    return layer(detail::graph::convert_layer<P>(type, params), {x}, options);
  }

  // Normalisation

  template <Layout L>
  Value batch_norm(const Value& x, const Value& mean, const Value& variance, const Value& gamma,
                   const Value& beta, const BatchNormParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::batch_norm_layer<L>(params), {x, mean, variance, gamma, beta}, options);
  }
  template <Layout L>
  Value instance_norm(const Value& x, const Value& gamma = {}, const Value& beta = {},
                      const InstanceNormParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::instance_norm_layer<L>(params), {x, gamma, beta}, options);
  }
  template <class P = LayerNormParams>
  Value layer_norm(const Value& x, const Value& gamma = {}, const Value& beta = {},
                   const LayerNormParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::layer_norm_layer<P>(params), {x, gamma, beta}, options);
  }
  template <class P = L2NormParams>
  Value l2_norm(const Value& x, const L2NormParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::l2_norm_layer<P>(params), {x}, options);
  }
  template <Layout L>
  Value lrn(const Value& x, const LrnParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::lrn_layer<L>(params), {x}, options);
  }
  template <class P = SoftmaxParams>
  Value softmax(const Value& x, const SoftmaxParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::softmax_layer<P>(params), {x}, options);
  }
  template <class P = SoftmaxParams>
  Value log_softmax(const Value& x, const SoftmaxParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::log_softmax_layer<P>(params), {x}, options);
  }

  // Weighted sums. Weights and bias may be any values that depend on constants alone.

  template <Layout L>
  Value conv2d(const Value& x, const Value& weights, const Value& bias = {}, const Conv2dParams& params = {},
               const LayerOptions& options = {}) {
    return layer(detail::graph::conv2d_layer<L>(params), {x, weights, bias}, options);
  }
  template <Layout L>
  Value depthwise_conv2d(const Value& x, const Value& weights, const Value& bias = {},
                         const DepthwiseConv2dParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::depthwise_conv2d_layer<L>(params), {x, weights, bias}, options);
  }
  template <Layout L>
  Value transpose_conv2d(const Value& x, const Value& weights, const Value& bias = {},
                         const TransposeConv2dParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::transpose_conv2d_layer<L>(params), {x, weights, bias}, options);
  }
  template <class P = FullyConnectedParams>
  Value fully_connected(const Value& x, const Value& weights, const Value& bias = {},
                        const FullyConnectedParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::fully_connected_layer<P>(params), {x, weights, bias}, options);
  }
  template <class P = BatchMatmulParams>
  Value batch_matmul(const Value& a, const Value& b, const BatchMatmulParams& params = {},
                     const LayerOptions& options = {}) {
    return layer(detail::graph::batch_matmul_layer<P>(params), {a, b}, options);
  }

  // Pooling, resizing and reduction

  template <Layout L>
  Value pool2d(const Value& x, const Pool2dParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::pool2d_layer<L>(params), {x}, options);
  }
  template <Layout L>
  Value resize(const Value& x, const ResizeParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::resize_layer<L>(params), {x}, options);
  }
  template <class P = ReduceParams>
  Value reduce(const Value& x, const ReduceParams& params = {}, const LayerOptions& options = {}) {
    return layer(detail::graph::reduce_layer<P>(params), {x}, options);
  }
  /// `type` is Int32 or Int64.
  template <class P = ArgMaxParams>
  Value arg_max(const Value& x, DataType type, const ArgMaxParams& params = {},
                const LayerOptions& options = {}) {
    return layer(detail::graph::arg_max_layer<P>(type, params), {x}, options);
  }

  // Data movement

  template <class P = ReshapeParams>
  Value reshape(const Value& x, const ReshapeParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::reshape_layer<P>(params), {x}, options);
  }
  template <class P = PermuteParams>
  Value permute(const Value& x, const PermuteParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::permute_layer<P>(params), {x}, options);
  }
  template <class P = StridedSliceParams>
  Value strided_slice(const Value& x, const StridedSliceParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::strided_slice_layer<P>(params), {x}, options);
  }
  template <class P = PadParams>
  Value pad(const Value& x, const PadParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::pad_layer<P>(params), {x}, options);
  }
  template <Layout L>
  Value batch_to_space(const Value& x, const BatchToSpaceParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::batch_to_space_layer<L>(params), {x}, options);
  }
  template <Layout L>
  Value space_to_batch(const Value& x, const SpaceToBatchParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::space_to_batch_layer<L>(params), {x}, options);
  }
  template <Layout L>
  Value depth_to_space(const Value& x, const DepthToSpaceParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::depth_to_space_layer<L>(params), {x}, options);
  }
  template <Layout L>
  Value space_to_depth(const Value& x, const SpaceToDepthParams& params, const LayerOptions& options = {}) {
    return layer(detail::graph::space_to_depth_layer<L>(params), {x}, options);
  }
  template <class P = ConcatParams>
  Value concat(const std::vector<Value>& inputs, const ConcatParams& params = {},
               const LayerOptions& options = {}) {
    return layer(detail::graph::concat_layer<P>(params), inputs, options);
  }
  /// One value for each size.
  template <class P = detail::graph::SplitPart>
  std::vector<Value> split(const Value& x, const SplitParams& params, const LayerOptions& options = {}) {
    if (const Result<> checked = detail::check_split_sizes(x.shape(), params); x.valid() && !checked) {
      return std::vector(params.sizes.size(), append(named({.op = "split"}, options.name), checked));
    }
    std::vector<Value> parts;
    P part{{.begin = Indices(x.shape()), .end = Indices(x.shape())}};
    part.axis = x.valid() ? detail::normal_axis(params.axis, x.shape().size()) : 0;
    part.extent = x.shape()[part.axis];
    part.begin_mask = part.end_mask = ~(1U << part.axis);
    part.end[part.axis] = 0;
    for (const Index size : params.sizes) {
      part.begin[part.axis] = part.end[part.axis];
      part.end[part.axis] += x.valid() ? size : 0;
      parts.push_back(layer(detail::graph::split_part_layer(part), {x}, options));
    }
    return parts;
  }

 private:
  using Layer = detail::graph::Layer;
  using Node = detail::graph::Node;
  using Op = detail::graph::Op;

  bool owns(const Value& value) const {
    return value.id_ < nodes_.size() && nodes_[value.id_] == value.node_;
  }

  Node named(Layer added, std::string_view name) const {
    Node node{std::move(added), std::string(name)};
    if (name.empty()) node.name.append(node.layer.op).append("_").append(std::to_string(nodes_.size()));
    return node;
  }

  Value refuse(const Error& error) {
    Value value;
    value.error_ = std::make_shared<const Error>(error);
    if (!error_) error_ = value.error_;
    return value;
  }

  Value append(Node node, const Result<>& checked) {
    if (!checked) return refuse(detail::graph::named_error(node.name, checked.error()));
    Value value;
    value.id_ = nodes_.size();
    value.node_ = nodes_.emplace_back(std::make_shared<const Node>(std::move(node)));
    return value;
  }

  Value add_constant(const AnyConstView& view, bool copy) {
    Node node = named({.op = "constant", .kind = Op::Constant}, {});
    node.info = {view.type(), view.shape()};
    node.set_quantization(view.quantization());
    node.fixed = true;
    node.data = view.data();
    Result<> checked = detail::check_view("constant", "the view", view);
    if (checked && copy) checked = detail::graph::copy_constant(node, view);
    return append(std::move(node), checked);
  }

  Value layer(Layer added, const std::vector<Value>& inputs, const LayerOptions& options) {
    for (const Value& value : inputs) {
      if (value.error_) return refuse(*value.error_);
    }
    Node node = named(std::move(added), options.name);
    const Result<> checked = connect(node, inputs, options.quantization);
    return append(std::move(node), checked);
  }

  /// Gives the node its inputs, and infers and validates its output.
  Result<> connect(Node& node, const std::vector<Value>& inputs,
                   const OptionalQuantization& quantization) const {
    const char* op = node.layer.op;
    std::vector<AnyConstView> x(inputs.size());
    node.fixed = true;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      node.inputs.push_back(inputs[i].id_);
      if (!inputs[i].present() && i >= node.layer.required) continue;
      if (!owns(inputs[i]))
        return detail::invalid(op, ": input ", i, " is absent or belongs to another graph");
      if (i > 0 && node.layer.prepare != nullptr && !inputs[i].node_->fixed) {
        return detail::invalid(op, i == 1 ? ": the weights" : ": the bias",
                               " must not depend on an input of the graph");
      }
      node.fixed = node.fixed && inputs[i].node_->fixed;
      x[i] = detail::graph::phantom_input(inputs[i].info());
    }
    const TensorInfo first = inputs.empty() ? TensorInfo{} : inputs[0].info();
    node.info = {node.layer.type.value_or(first.type), first.shape};
    node.set_quantization(
        quantization.value_or(node.layer.keeps_range ? first.quantization : Quantization{}));
    NNKERN_TRY(detail::graph::infer_shape(node, x));
    if (quantization || node.layer.keeps_range || !is_quantized(node.info.type)) return {};
    return detail::invalid(op, ": the output is ", node.info.type,
                           ", but the options give it no quantization");
  }

  std::vector<std::shared_ptr<const Node>> nodes_;
  std::vector<detail::graph::Id> inputs_;
  std::vector<detail::graph::Id> outputs_;
  std::shared_ptr<const Error> error_;
};

}  // namespace nnkern::inline NNKERN_ISA

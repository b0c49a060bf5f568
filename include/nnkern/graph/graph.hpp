// The description of a network, layer by layer.
#pragma once

#include "nnkern/graph/layer.hpp"
#include "nnkern/graph/origin.hpp"
#include "nnkern/graph/plan.hpp"
#include "nnkern/ops/all.hpp"
#include "nnkern/ops/isa_facts.hpp"

namespace nnkern {

struct LayerOptions {
  /// Of the output. A quantised layer needs one, unless it stays within its input's range (data movement,
  /// ReLU, max and average pooling, resizing, a reduction other than a sum or a product): then it defaults to
  /// the first input's.
  OptionalQuantization quantization = {};
  /// For errors and profiles. The default is the operator and the value's number, such as "conv2d_3".
  std::string_view name = {};
};

namespace detail {

/// An option that is set from a `bool`. Only a program that sets it links the conversions.
struct HalfPrecision {
  HalfPrecision() = default;
  template <class Op = ConvertOp>
  HalfPrecision(bool wanted) {
    if (const Result<IsaFacts> facts = isa_facts(); wanted && facts && facts->has_half_arithmetic)
      convert = &entry::describe<Op>();
  }

  const Operator* convert = nullptr;
};

}  // namespace detail

using RecurrentWeights = RecurrentWeightsOf<Value>;

/// What a recurrent layer gives.
struct RecurrentValues {
  Value sequence = {};  ///< the hidden state after each step
  Value hidden = {};    ///< the final state, `[B, H]`
  Value cell = {};      ///< absent for a GRU
};

struct CompileOptions {
  /// One for each input, in place of the shapes that they were described with.
  std::vector<Shape> input_shapes = {};
  /// False runs every layer as it was described, into memory of its own.
  bool optimize = true;
  /// True runs `Float32` layers in half precision, if the CPU has arithmetic for that. It is up to twice as
  /// fast, and good for about three digits. The network's values must stay below 65504.
  detail::HalfPrecision half_precision = {};
  /// `Memory` keeps the weights about as small as they were stored, and does without the algorithms that need
  /// them larger.
  Prefer prefer = Prefer::Speed;
  /// The bytes of cache that one thread can count on. Layers with larger outputs run together, in bands of
  /// rows that fit. 0 takes the core's share of the second level, and at least 256 KiB.
  Index cache_size = 0;
};

/// The two results of `Graph::top_k`.
struct TopKValues {
  Value values;
  Value indices;
};

/// Each layer is the operator of its name, with values in place of views, and gives its output. It is
/// validated at once: see `Value::check`. `compile` reports the first layer that was refused.
/// The layers are templates so that a program instantiates only those that it adds; leave `Op` alone.
class Graph {
 public:
  Value input(const TensorInfo& info, std::string_view name = {});

  /// Copies the elements.
  Value constant(const AnyConstView& view) { return add_constant(view, true); }

  /// Saves the copy: the elements have to stay until the last `compile` has returned.
  Value borrowed_constant(const AnyConstView& view) { return add_constant(view, !view.contiguous()); }

  /// Makes `value` the next output of the plan.
  void output(const Value& value);

  /// A value that lasts from one run to the next, in a `State`. It starts as a copy of `initial`.
  Value state(const AnyConstView& initial, std::string_view name = {});

  /// Makes `next` what `state` holds in the following run. In this one, every reader of `state` still sees
  /// the old value. The two have the same type, shape and quantisation, and a state is updated at most once.
  void update(const Value& state, const Value& next);

  /// Packs the weights, plans the memory and chooses every kernel. The graph can be extended and compiled
  /// again, and its plans share their weights.
  Result<Plan> compile(const CompileOptions& options = {}) const;

  // Element-wise

  template <class Op = detail::ActivationOp>
  Value activation(const Value& x, const ActivationParams& params = {}, const LayerOptions& options = {}) {
    Layer layer = map_of<Op>(params);
    layer.substitutes.activation = layer.op;
    return add_layer(layer, {x}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Add>>
  Value add(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Sub>, class Norm = detail::LayerNormOp>
  Value sub(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    Layer layer = map_of<Op>(params);
    layer.substitutes.layer_norm = &detail::entry::describe<Norm>();
    return add_layer(layer, {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Mul>>
  Value mul(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Div>>
  Value div(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Maximum>>
  Value maximum(const Value& a, const Value& b, const ArithmeticParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Minimum>>
  Value minimum(const Value& a, const Value& b, const ArithmeticParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::SquaredDifference>,
            class Norm = detail::InstanceNormOp, class Reshape = detail::ReshapeOp>
  Value squared_difference(const Value& a, const Value& b, const ArithmeticParams& params = {},
                           const LayerOptions& options = {}) {
    Layer layer = map_of<Op>(params);
    layer.substitutes.instance_norm = &detail::entry::describe<Norm>();
    layer.substitutes.reshape = &detail::entry::describe<Reshape>();
    return add_layer(layer, {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Pow>, class Function = detail::ActivationOp>
  Value pow(const Value& a, const Value& b, const ArithmeticParams& params = {},
            const LayerOptions& options = {}) {
    Layer layer = map_of<Op>(params);
    layer.substitutes.activation = &detail::entry::describe<Function>();
    return add_layer(layer, {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::FloorDiv>>
  Value floor_div(const Value& a, const Value& b, const ArithmeticParams& params = {},
                  const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::FloorMod>>
  Value floor_mod(const Value& a, const Value& b, const ArithmeticParams& params = {},
                  const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::ArithmeticOp<detail::Arithmetic::Remainder>>
  Value remainder(const Value& a, const Value& b, const ArithmeticParams& params = {},
                  const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }

  template <class Op = detail::CompareOp>
  Value compare(const Value& a, const Value& b, const CompareParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params, Boolean), {a, b}, options);
  }
  template <class Op = detail::LogicalOp>
  Value logical(const Value& a, const Value& b, const LogicalParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {a, b}, options);
  }
  template <class Op = detail::LogicalNotOp>
  Value logical_not(const Value& x, const LayerOptions& options = {}) {
    return add_layer(map_of<Op>({}), {x}, options);
  }
  /// If a and b have one quantisation, that is the output's default.
  template <class Op = detail::SelectOp>
  Value select(const Value& condition, const Value& a, const Value& b, LayerOptions options = {}) {
    if (!options.quantization && a.quantization() == b.quantization())
      options.quantization = a.quantization();
    return add_layer(map_of<Op>({}, a.type()), {condition, a, b}, options);
  }
  template <class Op = detail::PreluOp>
  Value prelu(const Value& x, const Value& alpha, const PreluParams& params = {},
              const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params), {x, alpha}, options);
  }
  template <class Op = detail::ConvertOp>
  Value convert(const Value& x, DataType type, const ConvertParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(map_of<Op>(params, type), {x}, options);
  }
  /// A quantised output has scale 1 and zero point 0 by default, so that its real values are its numbers.
  template <class Op = detail::CastOp>
  Value cast(const Value& x, DataType type, LayerOptions options = {}) {
    if (!options.quantization) options.quantization = Quantization{};
    return add_layer(map_of<Op>({}, type), {x}, options);
  }

  // Normalisation

  template <Layout L, class Op = detail::BatchNormOp>
  Value batch_norm(const Value& x, const Value& mean, const Value& variance, const Value& gamma,
                   const Value& beta, const BatchNormParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x, mean, variance, gamma, beta}, options);
  }
  template <Layout L, class Op = detail::InstanceNormOp>
  Value instance_norm(const Value& x, const Value& gamma = {}, const Value& beta = {},
                      const InstanceNormParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x, gamma, beta}, options);
  }
  template <class Op = detail::LayerNormOp>
  Value layer_norm(const Value& x, const Value& gamma = {}, const Value& beta = {},
                   const LayerNormParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, gamma, beta}, options);
  }
  template <class Op = detail::L2NormOp>
  Value l2_norm(const Value& x, const L2NormParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <Layout L, class Op = detail::LrnOp>
  Value lrn(const Value& x, const LrnParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <class Op = detail::SoftmaxOp<false>>
  Value softmax(const Value& x, const SoftmaxParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::SoftmaxOp<true>>
  Value log_softmax(const Value& x, const SoftmaxParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }

  // Weighted sums. Weights and bias may be any values that depend on constants alone.

  template <Layout L, class Op = detail::Conv2dOp>
  Value conv2d(const Value& x, const Value& weights, const Value& bias = {}, const Conv2dParams& params = {},
               const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x, weights, bias}, options);
  }
  template <Layout L, class Op = detail::DepthwiseConv2dOp>
  Value depthwise_conv2d(const Value& x, const Value& weights, const Value& bias = {},
                         const DepthwiseConv2dParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x, weights, bias}, options);
  }
  template <Layout L, class Op = detail::TransposeConv2dOp>
  Value transpose_conv2d(const Value& x, const Value& weights, const Value& bias = {},
                         const TransposeConv2dParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x, weights, bias}, options);
  }
  template <class Op = detail::FullyConnectedOp>
  Value fully_connected(const Value& x, const Value& weights, const Value& bias = {},
                        const FullyConnectedParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, weights, bias}, options);
  }
  template <class Op = detail::BatchMatmulOp, class Dense = detail::FullyConnectedOp,
            class Reshape = detail::ReshapeOp>
  Value batch_matmul(const Value& a, const Value& b, const BatchMatmulParams& params = {},
                     const LayerOptions& options = {}) {
    Layer layer = layer_of<Op>(params);
    layer.substitutes.fully_connected = &detail::entry::describe<Dense>();
    layer.substitutes.reshape = &detail::entry::describe<Reshape>();
    return add_layer(layer, {a, b}, options);
  }

  // Recurrent layers. Their weights depend on constants alone. `hidden` and `cell` are the initial state, and
  // stand for zeros if they are absent. An 8-bit LSTM needs its cell, and its output's quantisation defaults
  // to that of `hidden`.

  template <class Op = detail::LstmOp, class Cell = detail::LstmCellOp, class Slice = detail::StridedSliceOp,
            class Permute = detail::PermuteOp>
  RecurrentValues lstm(const Value& x, const RecurrentWeights& weights, const Value& hidden = {},
                       const Value& cell = {}, const LstmParams& params = {},
                       const LayerOptions& options = {}) {
    return add_recurrent({.rule = params,
                          .stacked = layer_of<Op>(params),
                          .slice = &detail::entry::describe<Slice>(),
                          .permute = &detail::entry::describe<Permute>(),
                          .join_cell = layer_of<Cell>({}, NHWC, QSymm16)},
                         x, weights, hidden, cell, options);
  }
  template <class Op = detail::GruOp, class Slice = detail::StridedSliceOp, class Permute = detail::PermuteOp>
  RecurrentValues gru(const Value& x, const RecurrentWeights& weights, const Value& hidden = {},
                      const GruParams& params = {}, const LayerOptions& options = {}) {
    return add_recurrent({.rule = params,
                          .stacked = layer_of<Op>(params),
                          .slice = &detail::entry::describe<Slice>(),
                          .permute = &detail::entry::describe<Permute>()},
                         x, weights, hidden, {}, options);
  }

  // Pooling, resizing and reduction

  template <Layout L, class Op = detail::Pool2dOp>
  Value pool2d(const Value& x, const Pool2dParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <Layout L, class Op = detail::ResizeOp>
  Value resize(const Value& x, const ResizeParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <class Op = detail::ReduceOp>
  Value reduce(const Value& x, const ReduceParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  /// `type` is Int32 or Int64.
  template <class Op = detail::ArgMaxOp>
  Value arg_max(const Value& x, DataType type, const ArgMaxParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, NHWC, type), {x}, options);
  }
  template <class Op = detail::ArgMinOp>
  Value arg_min(const Value& x, DataType type, const ArgMaxParams& params = {},
                const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, NHWC, type), {x}, options);
  }
  /// `index_type` is Int32 or Int64. Each of the two results is a layer, which runs only if it is read.
  template <class Op = detail::TopKOp>
  TopKValues top_k(const Value& x, DataType index_type, const TopKParams& params = {},
                   const LayerOptions& options = {}) {
    TopKParams own = params;
    own.output = TopKOutput::Values;
    const Value values = add_layer(layer_of<Op>(own), {x}, options);
    own.output = TopKOutput::Positions;
    return {values, add_layer(layer_of<Op>(own, NHWC, index_type), {x}, {.name = options.name})};
  }
  template <class Op = detail::NonMaxSuppressionOp>
  Value non_max_suppression(const Value& boxes, const Value& scores,
                            const NonMaxSuppressionParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, NHWC, Int32), {boxes, scores}, options);
  }

  // Data movement

  template <class Op = detail::ReshapeOp>
  Value reshape(const Value& x, const ReshapeParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::PermuteOp>
  Value permute(const Value& x, const PermuteParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::StridedSliceOp>
  Value strided_slice(const Value& x, const StridedSliceParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::PadOp>
  Value pad(const Value& x, const PadParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::TileOp>
  Value tile(const Value& x, const TileParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <class Op = detail::BroadcastToOp>
  Value broadcast_to(const Value& x, const BroadcastToParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x}, options);
  }
  template <Layout L, class Op = detail::BatchToSpaceOp>
  Value batch_to_space(const Value& x, const BatchToSpaceParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <Layout L, class Op = detail::SpaceToBatchOp>
  Value space_to_batch(const Value& x, const SpaceToBatchParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <Layout L, class Op = detail::DepthToSpaceOp>
  Value depth_to_space(const Value& x, const DepthToSpaceParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <Layout L, class Op = detail::SpaceToDepthOp>
  Value space_to_depth(const Value& x, const SpaceToDepthParams& params, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params, L), {x}, options);
  }
  template <class Op = detail::ConcatOp>
  Value concat(const std::vector<Value>& inputs, const ConcatParams& params = {},
               const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), inputs, options);
  }
  /// One value for each size.
  template <class Op = detail::SplitPartOp>
  std::vector<Value> split(const Value& x, const SplitParams& params, const LayerOptions& options = {}) {
    return add_split(detail::entry::describe<Op>(), x, params, options);
  }

  // Indexing. An index out of range fails `Plan::run`, or `compile` if it is a constant.

  template <class Op = detail::GatherOp>
  Value gather(const Value& x, const Value& indices, const GatherParams& params = {},
               const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, indices}, options);
  }
  template <class Op = detail::GatherElementsOp>
  Value gather_elements(const Value& x, const Value& indices, const GatherElementsParams& params = {},
                        const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, indices}, options);
  }
  template <class Op = detail::GatherNdOp>
  Value gather_nd(const Value& x, const Value& indices, const GatherNdParams& params = {},
                  const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, indices}, options);
  }
  template <class Op = detail::ScatterNdOp>
  Value scatter_nd(const Value& x, const Value& indices, const Value& updates,
                   const ScatterNdParams& params = {}, const LayerOptions& options = {}) {
    return add_layer(layer_of<Op>(params), {x, indices, updates}, options);
  }

 private:
  friend struct detail::graph::Access;

  using Layer = detail::graph::Layer;
  using Node = detail::graph::Node;

  /// A recurrent layer has one stacked output (spec/recurrent.hpp), which the others here take apart.
  struct RecurrentLayers {
    detail::Recurrence rule;
    Layer stacked;
    const detail::Operator* slice;
    const detail::Operator* permute;
    Layer join_cell = {};
  };

  template <class Op>
  static Layer layer_of(const typename Op::Params& params, Layout layout = NHWC,
                        std::optional<DataType> type = {}) {
    Layer layer({detail::entry::describe<Op>(), params, layout});
    layer.type = type;
    return layer;
  }

  /// The layer of an element-wise operator, which a pass may join with its neighbours.
  template <class Op, class Joined = detail::JoinedOp>
  static Layer map_of(const typename Op::Params& params, std::optional<DataType> type = {}) {
    Layer layer = layer_of<Op>(params, NHWC, type);
    layer.substitutes.joined = &detail::entry::describe<Joined>();
    return layer;
  }

  Value add_layer(const Layer& layer, const std::vector<Value>& inputs, const LayerOptions& options);
  Value add_constant(const AnyConstView& view, bool copy);
  RecurrentValues add_recurrent(const RecurrentLayers& layers, const Value& x,
                                const RecurrentWeights& weights, const Value& hidden, const Value& cell,
                                const LayerOptions& options);
  std::vector<Value> add_split(const detail::Operator& part, const Value& x, const SplitParams& params,
                               const LayerOptions& options);

  bool owns(const Value& value) const;
  Node named(const Layer& layer, std::string_view name) const;
  Value refuse(const Error& error);
  Value append(Node node, const Result<>& checked);
  Result<> connect(Node& node, const std::vector<Value>& inputs,
                   const OptionalQuantization& quantization) const;

  std::vector<std::shared_ptr<const Node>> nodes_;
  std::vector<detail::graph::Id> inputs_;
  std::vector<detail::graph::Id> outputs_;
  std::vector<detail::graph::StateVariable> states_;
  std::shared_ptr<const Error> error_;
  detail::graph::Origin origin_;
};

}  // namespace nnkern

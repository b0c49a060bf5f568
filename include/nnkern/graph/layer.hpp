// What a graph knows of an operator: its parameters, a few traits, and pointers to its functions.
// Nothing else in this folder but layers_*.hpp names an operator, so a program links only those it adds.
#pragma once

#include <any>
#include <memory>
#include <optional>
#include <span>

#include "nnkern/core/params.hpp"
#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/ops/isa.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

struct Network;

/// The operators that some pass looks for.
enum class Op : std::uint8_t {
  Other,
  Input,
  Constant,
  Activation,
  Add,
  Sub,
  Mul,
  Div,
  SquaredDifference,
  BatchNorm,
  Conv2d,
  DepthwiseConv2d,
  TransposeConv2d,
  FullyConnected,
  Reduce,
  Pad,
  Reshape,
  Concat
};

/// Where a tensor's elements lie in a buffer, counted in elements.
struct Position {
  Index offset = 0;
  Strides strides = {};
};

/// The arguments of one run.
struct Call {
  Views x;
  const AnyView& y;
  const ContextRef& context;
  const Epilogue* epilogue = nullptr;  ///< weighted operators only
};

struct Layer {
  const char* op = "";
  Op kind = Op::Other;
  Layout layout = NHWC;
  std::optional<DataType> type = {};  ///< of the output, if not that of the first input
  std::size_t required = SIZE_MAX;    ///< inputs after so many may be absent
  bool keeps_range = false;           ///< the first input's quantisation suits the output
  bool elementwise = false;           ///< needs no scratch, and any part of y can be computed alone
  bool in_place = false;
  bool may_idle = false;    ///< changes nothing if y has x's type, shape and quantisation
  bool sums_lines = false;  ///< in an order that follows the strides of x and y
  std::any params = {};

  Result<Shape> (*shape)(const Layer&, Views x) = nullptr;
  Result<> (*check)(const Layer&, Views x, const AnyView& y) = nullptr;
  Result<> (*run)(const Layer&, const Call&) = nullptr;

  // The rest is null where it does not apply.
  Result<Index> (*scratch)(const Layer&, Views x, int threads) = nullptr;
  Clamp& (*clamp)(Layer&) = nullptr;
  /// The output as a view of an input of shape `x`, if strides can express that.
  std::optional<Position> (*view)(const Layer&, const Shape& x, const Position& at, const Shape& y) = nullptr;
  /// Reads all inputs but the first, once, and sets `prepared` and `kernel`.
  Result<> (*prepare)(Layer&, Views x, const Quantization& y) = nullptr;
  /// A pass that only graphs with this layer need.
  Result<> (*pass)(Network&) = nullptr;

  std::shared_ptr<const void> prepared = {};
  const char* kernel = isa();

  /// `P` is the type that the layer was made with.
  template <class P>
  const P& get() const {
    return *std::any_cast<P>(&params);
  }
  template <class P>
  P& get() {
    return *std::any_cast<P>(&params);
  }
};

/// Completes `layer` from three lambdas without captures:
/// `shape(params, x)`, `check(params, x, y)` and `run(params, call)`. A null one is left to the caller.
template <class P, class ShapeOf, class Check, class Run>
Layer make_layer(Layer layer, const P& params, ShapeOf /*shape*/, Check /*check*/, Run /*run*/) {
  layer.params = params;
  if constexpr (!std::is_null_pointer_v<ShapeOf>) {
    layer.shape = [](const Layer& self, Views x) -> Result<Shape> { return ShapeOf{}(self.get<P>(), x); };
  }
  if constexpr (!std::is_null_pointer_v<Check>) {
    layer.check = [](const Layer& self, Views x, const AnyView& y) { return Check{}(self.get<P>(), x, y); };
  }
  if constexpr (!std::is_null_pointer_v<Run>) {
    layer.run = [](const Layer& self, const Call& call) { return Run{}(self.get<P>(), call); };
  }
  if constexpr (requires { params.clamp; }) {
    layer.clamp = [](Layer& self) -> Clamp& { return self.get<P>().clamp; };
  }
  return layer;
}

/// Makes a `run` from one that takes the value type of the first input as a template argument.
template <class Run>
constexpr auto for_value_types(Run /*run*/) {
  return [](const auto& params, const Call& call) {
    return with_value_type(call.x[0].type(), [&]<DataType D>(TypeTag<D>) -> Result<> {
      return Run{}.template operator()<D>(params, call);
    });
  };
}

inline constexpr auto same_shape = [](const auto& /*params*/, Views x) { return x[0].shape(); };

/// The layer of a copy, for a value that has to be in two places.
inline Layer copy_layer() {
  return {.op = "copy", .run = [](const Layer& /*self*/, const Call& call) {
            copy_view(call.x[0], call.y, call.context);
            return Result<>();
          }};
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

// From an operator's name to its call. Views are passed on as they are: one of the wrong type becomes an
// invalid typed view, so that it is the library that refuses it.
#include "nnkern/nnkern.hpp"
#include "nnkern/ref.hpp"
#include "params.hpp"

namespace nnkern::cases {
namespace {

using detail::TypeTag;

struct Call {
  const Case& c;
  std::span<const AnyConstView> inputs;
  std::span<const AnyView> outputs;
  bool reference;

  /// Absent if the case has fewer inputs.
  AnyConstView in(std::size_t index) const { return index < inputs.size() ? inputs[index] : AnyConstView(); }

  AnyView out() const {
    if (outputs.size() > 1) throw Inexpressible(text("there are ", outputs.size(), " outputs, expected 1"));
    return outputs.empty() ? AnyView() : outputs[0];
  }

  /// Calls `f.operator()<L>()` with the case's layout.
  template <class F>
  Result<> with_layout(const F& f) const {
    if (!c.layout) throw BadInput("\"layout\" is missing");
    return *c.layout == NCHW ? f.template operator()<NCHW>() : f.template operator()<NHWC>();
  }

  /// Calls `f(x, y)` with the first input and the output as views of one value type.
  template <class F>
  Result<> with_typed_views(const F& f) const {
    return detail::with_value_type(in(0).type(),
                                   [&]<DataType D>(TypeTag<D>) { return f(in(0).as<D>(), out().as<D>()); });
  }
};

template <DataType D>
ConstView<D> like(const ConstView<D>& /*x*/, const AnyConstView& other) {
  return other.as<D>();
}

const AnyConstView& like(const AnyConstView& /*x*/, const AnyConstView& other) { return other; }

template <class F>
Result<> with_convertible_type(DataType type, const F& f) {
  return detail::with_type<Float32, Float16, QAsymm8, QAsymmS8, QSymm16, QSymm8>(type, f);
}

Result<> call_compare(const Call& call) {
  const auto p = params_of<CompareParams>(call.c);
  if (call.reference) return ref::compare(call.in(0), call.in(1), call.out(), p);
  return call.with_typed_views([&](const auto& x, const auto& /*y*/) {
    return nnkern::compare(x, like(x, call.in(1)), call.out().as<Boolean>(), p);
  });
}

Result<> call_convert(const Call& call) {
  const auto p = params_of<ConvertParams>(call.c);
  if (call.reference) return ref::convert(call.in(0), call.out(), p);
  return with_convertible_type(call.in(0).type(), [&]<DataType From>(TypeTag<From>) {
    return with_convertible_type(call.out().type(), [&]<DataType To>(TypeTag<To>) {
      return nnkern::convert(call.in(0).as<From>(), call.out().as<To>(), p);
    });
  });
}

Result<> call_arg_max(const Call& call) {
  const auto p = params_of<ArgMaxParams>(call.c);
  const AnyView indices = call.out();
  if (call.reference) return ref::arg_max(call.in(0), indices, p);
  return call.with_typed_views([&](const auto& x, const auto& /*y*/) {
    return indices.type() == Int32 ? nnkern::arg_max(x, indices.as<Int32>(), p)
                                   : nnkern::arg_max(x, indices.as<Int64>(), p);
  });
}

Result<> call_split(const Call& call) {
  const auto p = params_of<SplitParams>(call.c);
  return call.reference ? ref::split(call.in(0), call.outputs, p)
                        : nnkern::split(call.in(0), call.outputs, p);
}

Result<> call_concat(const Call& call) {
  const auto p = params_of<ConcatParams>(call.c);
  return call.reference ? ref::concat(call.inputs, call.out(), p)
                        : nnkern::concat(call.inputs, call.out(), p);
}

struct Operator {
  const char* name = nullptr;
  std::size_t most_inputs = 0;
  Result<> (*run)(const Call&) = nullptr;
};

/// `exact` and `fast` take x, y and the parameters. `fast` gets typed views if it needs them.
template <class Params, class Exact, class Fast>
Result<> either(const Call& call, const Exact& exact, const Fast& fast) {
  const auto p = params_of<Params>(call.c);
  if (call.reference) return exact(call.in(0), call.out(), p);
  if constexpr (std::is_invocable_v<Fast, AnyConstView, AnyView, Params>) {
    return fast(call.in(0), call.out(), p);
  } else {
    return call.with_typed_views([&](const auto& x, const auto& y) { return fast(x, y, p); });
  }
}

// A function template cannot be passed as a value, hence the macros. The arguments are in terms of x and y.
// clang-format off
#define NNKERN_LIFT(...) \
  [&](const auto& x, const auto& y, const auto& p) -> decltype(__VA_ARGS__) { return __VA_ARGS__; }
#define NNKERN_EITHER(function, Params, ...) \
  either<Params>(call, NNKERN_LIFT(ref::function(__VA_ARGS__, p)), \
                 NNKERN_LIFT(nnkern::function(__VA_ARGS__, p)))
#define NNKERN_PLAIN(name, inputs, ...) \
  Operator{#name, inputs, [](const Call& call) { return NNKERN_EITHER(name, __VA_ARGS__); }}
#define NNKERN_IMAGE(name, inputs, ...)                                                    \
  Operator{#name, inputs, [](const Call& call) {                                           \
    return call.with_layout([&]<Layout L>() { return NNKERN_EITHER(name<L>, __VA_ARGS__); }); \
  }}
#define NNKERN_BINARY(name, Params) NNKERN_PLAIN(name, 2, Params, x, like(x, call.in(1)), y)
// clang-format on

const std::array operators = {
    NNKERN_PLAIN(activation, 1, ActivationParams, x, y),
    NNKERN_BINARY(add, ArithmeticParams),
    NNKERN_BINARY(sub, ArithmeticParams),
    NNKERN_BINARY(mul, ArithmeticParams),
    NNKERN_BINARY(div, ArithmeticParams),
    NNKERN_BINARY(maximum, ArithmeticParams),
    NNKERN_BINARY(minimum, ArithmeticParams),
    NNKERN_BINARY(squared_difference, ArithmeticParams),
    NNKERN_BINARY(prelu, PreluParams),
    Operator{"compare", 2, call_compare},
    Operator{"convert", 1, call_convert},
    NNKERN_IMAGE(batch_norm, 5, BatchNormParams, x, call.in(1), call.in(2), call.in(3), call.in(4), y),
    NNKERN_IMAGE(instance_norm, 3, InstanceNormParams, x, call.in(1), call.in(2), y),
    NNKERN_PLAIN(layer_norm, 3, LayerNormParams, x, call.in(1), call.in(2), y),
    NNKERN_PLAIN(l2_norm, 1, L2NormParams, x, y),
    NNKERN_IMAGE(lrn, 1, LrnParams, x, y),
    NNKERN_PLAIN(softmax, 1, SoftmaxParams, x, y),
    NNKERN_PLAIN(log_softmax, 1, SoftmaxParams, x, y),
    NNKERN_IMAGE(conv2d, 3, Conv2dParams, x, call.in(1), call.in(2), y),
    NNKERN_IMAGE(depthwise_conv2d, 3, DepthwiseConv2dParams, x, call.in(1), call.in(2), y),
    NNKERN_IMAGE(transpose_conv2d, 3, TransposeConv2dParams, x, call.in(1), call.in(2), y),
    NNKERN_PLAIN(fully_connected, 3, FullyConnectedParams, x, call.in(1), call.in(2), y),
    NNKERN_BINARY(batch_matmul, BatchMatmulParams),
    NNKERN_IMAGE(pool2d, 1, Pool2dParams, x, y),
    NNKERN_IMAGE(resize, 1, ResizeParams, x, y),
    NNKERN_PLAIN(reduce, 1, ReduceParams, x, y),
    Operator{"arg_max", 1, call_arg_max},
    NNKERN_PLAIN(reshape, 1, ReshapeParams, x, y),
    NNKERN_PLAIN(permute, 1, PermuteParams, x, y),
    Operator{"split", 1, call_split},
    Operator{"concat", SIZE_MAX, call_concat},
    NNKERN_PLAIN(strided_slice, 1, StridedSliceParams, x, y),
    NNKERN_PLAIN(pad, 1, PadParams, x, y),
    NNKERN_IMAGE(batch_to_space, 1, BatchToSpaceParams, x, y),
    NNKERN_IMAGE(space_to_batch, 1, SpaceToBatchParams, x, y),
    NNKERN_IMAGE(depth_to_space, 1, DepthToSpaceParams, x, y),
    NNKERN_IMAGE(space_to_depth, 1, SpaceToDepthParams, x, y),
};

}  // namespace

Result<> call_operator(const Case& c, std::span<const AnyConstView> inputs, std::span<const AnyView> outputs,
                       bool reference) {
  for (const Operator& op : operators) {
    if (c.op != op.name) continue;
    if (inputs.size() > op.most_inputs) {
      throw Inexpressible(
          text("there are ", inputs.size(), " inputs, but ", op.name, " takes ", op.most_inputs));
    }
    return op.run({c, inputs, outputs, reference});
  }
  throw BadInput("unknown operator \"" + c.op + '"');
}

}  // namespace nnkern::cases

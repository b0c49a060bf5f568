// Convolutions and matrix products.
#include "operation.hpp"

namespace nnkern::tflite {
namespace {

Size2d size_of(const Shape& image) { return {image[1], image[2]}; }

/// Weights or a bias for `x`. Those of a float layer become floats: TFLite would quantise x on the fly
/// instead, which is less accurate.
Value coefficients(const Operation& op, std::size_t i, const Value& x) {
  if (!op.slot(i).fixed) op.unsupported("whose weights or bias are not constant");
  const TensorEntry& tensor = op.slot(i).tensor;
  if (const Value zeros = op.pruned(i); zeros.present())
    return is_float(x.type()) ? converted(op, zeros, x.type(), op.named()) : zeros;
  if (tensor.type == QAsymmS8 && tensor.quantization.zero_point == 0 && tensor.data != nullptr &&
      !is_float(x.type())) {
    return op.graph.borrowed_constant({QSymm8, tensor.data, tensor.shape, tensor.quantization});
  }
  // Early converters marked the signed weights of a float layer UINT8, and TFLite still reads them as signed.
  const bool mislabelled = tensor.type == QAsymm8 && tensor.data != nullptr && is_float(x.type()) && i == 1;
  const Value value =
      mislabelled
          ? op.graph.borrowed_constant({QSymm8, tensor.data, tensor.shape, {tensor.quantization.scale}})
          : op.input(i);
  return is_float(x.type()) && value.type() != x.type() ? converted(op, value, x.type(), op.named()) : value;
}

Value bias_of(const Operation& op, std::size_t i, const Value& x) {
  return op.has_input(i) ? coefficients(op, i, x) : Value();
}

/// What the options of both convolutions have in common.
template <class Params, class Options>
Params window_params(const Operation& op, const Shape& x, const Shape& weights) {
  const auto& options = op.options<Options>();
  Params params{.stride = {options.stride_h(), options.stride_w()},
                .dilation = {options.dilation_h(), options.dilation_w()},
                .clamp = op.clamp(options.fused())};
  params.padding =
      padding_of(op, options.padding(), size_of(x), size_of(weights), params.stride, params.dilation);
  return params;
}

/// At least 1, so that the layer reports extents that do not fit.
Index ratio(Index a, Index b) { return std::max<Index>(a / std::max<Index>(b, 1), 1); }

Values conv2d(const Operation& op) {
  const Value x = op.image(0);
  const Value weights = coefficients(op, 1, x);
  auto params = window_params<Conv2dParams, schema::Conv2D>(op, x.shape(), weights.shape());
  params.groups = ratio(x.shape()[3], weights.shape()[3]);
  return {op.graph.conv2d<NHWC>(x, weights, bias_of(op, 2, x), params, op.result())};
}

Values depthwise_conv2d(const Operation& op) {
  const Value x = op.image(0);
  const Value weights = coefficients(op, 1, x);
  auto params = window_params<DepthwiseConv2dParams, schema::DepthwiseConv2D>(op, x.shape(), weights.shape());
  params.multiplier = ratio(weights.shape()[3], x.shape()[3]);
  return {op.graph.depthwise_conv2d<NHWC>(x, weights, bias_of(op, 2, x), params, op.result())};
}

/// The padding is that of the convolution from the output back to x. The far edges follow from the size.
Values transpose_conv2d(const Operation& op) {
  const auto& options = op.options<schema::TransposeConv>();
  const Value x = op.image(2);
  const Value weights = coefficients(op, 1, x);
  const Size2d size = size_of(Shape(op.exactly(4, 0, "output shape")));
  const Size2d window = size_of(weights.shape());
  const Size2d stride{options.stride_h(), options.stride_w()};
  const Padding near = padding_of(op, options.padding(), size, window, stride);
  const Index bottom = (x.shape()[1] - 1) * stride.height + window.height - near.top - size.height;
  const Index right = (x.shape()[2] - 1) * stride.width + window.width - near.left - size.width;
  const TransposeConv2dParams params{
      .stride = stride,
      .padding = {near.top, std::max<Index>(bottom, 0), near.left, std::max<Index>(right, 0)},
      .output_padding = {std::max<Index>(-bottom, 0), std::max<Index>(-right, 0)},
      .clamp = op.clamp(options.fused())};
  return {op.graph.transpose_conv2d<NHWC>(x, weights, bias_of(op, 3, x), params, op.result())};
}

/// With weights that change from run to run it is a matrix product, which has neither bias nor clamp.
Value multiplied(const Operation& op, const Value& x, const Clamp& clamp) {
  const Value weights = op.real(1);
  const Value rows = op.graph.reshape(x, {{-1, weights.shape()[1]}}, op.named());
  Value product = op.graph.batch_matmul(rows, weights, {.transpose_b = true}, op.result());
  if (!op.has_input(2)) return clamp == Clamp{} ? product : clamped(op, product, clamp);
  if (!is_float(x.type())) op.unsupported("with a quantised bias and weights that are not constant");
  return summed(op, product, op.real(2), clamp);
}

Values fully_connected(const Operation& op) {
  const auto& options = op.options<schema::FullyConnected>();
  if (options.weights_format() != 0) op.unsupported("with shuffled weights");
  const Value x = op.real(0);
  const Clamp clamp = op.clamp(options.fused());
  const bool fixed = op.slot(1).fixed && (!op.has_input(2) || op.slot(2).fixed);
  const Value y = fixed ? op.graph.fully_connected(x, coefficients(op, 1, x), bias_of(op, 2, x),
                                                   {.clamp = clamp}, op.result())
                        : multiplied(op, x, clamp);
  if (!options.keep_dims() || x.shape().empty()) return {y};
  Shape shape = x.shape();
  shape[shape.size() - 1] = y.shape()[1];
  return {op.graph.reshape(y, {shape}, op.named())};
}

/// A constant matrix is packed once, as the weights of a fully connected layer.
Values batch_matmul(const Operation& op) {
  const auto& options = op.options<schema::BatchMatMul>();
  const Value a = op.real(0);
  const Shape& b = op.slot(1).tensor.shape;
  const int last = a.shape().size() - 1;
  if (op.slot(1).fixed && b.size() == 2 && last >= 1 && !options.transpose_a() && b.elements() > 0 &&
      a.shape()[last] == b[options.transpose_b() ? 1 : 0]) {
    const WeightsLayout layout = options.transpose_b() ? WeightsLayout::OI : WeightsLayout::IO;
    const Value y = op.graph.fully_connected(a, coefficients(op, 1, a), {}, {layout}, op.result());
    Shape shape = a.shape();
    shape[last] = y.shape()[1];
    return {op.graph.reshape(y, {shape}, op.named())};
  }
  const Value second = is_float(a.type()) && op.slot(1).fixed ? coefficients(op, 1, a) : op.real(1);
  if (second.valid() && second.type() != a.type())
    op.unsupported(fmt::format("of {} and {}", a.type(), second.type()));
  return {op.graph.batch_matmul(a, second, {options.transpose_a(), options.transpose_b()}, op.result())};
}

}  // namespace

Mapping weighted_mapping(schema::Code code) {
  using enum schema::Code;
  switch (code) {
    case CONV_2D: return conv2d;
    case DEPTHWISE_CONV_2D: return depthwise_conv2d;
    case TRANSPOSE_CONV: return transpose_conv2d;
    case FULLY_CONNECTED: return fully_connected;
    case BATCH_MATMUL: return batch_matmul;
    default: return nullptr;
  }
}

}  // namespace nnkern::tflite

// Activations, arithmetic, comparisons and conversions.
#include <functional>

#include "operation.hpp"

namespace nnkern::tflite {

Value converted(const Operation& op, const Value& x, DataType type, const LayerOptions& options) {
  return op.graph.convert(x, type, {}, options);
}

Value clamped(const Operation& op, const Value& x, const Clamp& clamp) {
  return op.graph.activation(x, {Activation::BoundedRelu, clamp.upper, clamp.lower}, op.result());
}

Value summed(const Operation& op, const Value& a, const Value& b, const Clamp& clamp) {
  return op.graph.add(a, b, {clamp}, op.result());
}

namespace {

Values activated(const Operation& op, const ActivationParams& params) {
  return {op.graph.activation(op.real(0), params, op.result())};
}

template <Activation Function>
Values activation(const Operation& op) {
  return activated(op, {Function});
}

template <int Lower, int Upper>
Values bounded_relu(const Operation& op) {
  return {clamped(op, op.real(0), {Lower, Upper})};
}

Values leaky_relu(const Operation& op) {
  return activated(op, {Activation::LeakyRelu, op.options<schema::LeakyRelu>().alpha()});
}

Values gelu(const Operation& op) {
  return activated(op, {op.options<schema::Gelu>().approximate() ? Activation::GeluTanh : Activation::Gelu});
}

/// `Options` is the table with the fused activation, if the operator has one.
template <auto Layer, class Options = void>
Values arithmetic(const Operation& op) {
  ArithmeticParams params;
  if constexpr (!std::is_void_v<Options>) params.clamp = op.clamp(op.options<Options>().fused());
  return {(op.graph.*Layer)(op.real(0), op.real(1), params, op.result())};
}

/// Converters also compute sizes with these operators, from short lists of integers that are known by now.
template <auto Layer, class Options, class Combine>
Values arithmetic_or_sizes(const Operation& op) {
  const auto is_list = [](const TensorEntry& tensor) {
    return (tensor.type == Int32 || tensor.type == Int64) && tensor.data != nullptr &&
           tensor.shape.size() <= 1 && tensor.shape.elements() <= max_rank;
  };
  const TensorEntry& first = op.slot(0).tensor;
  const TensorEntry& second = op.slot(1).tensor;
  if (!is_list(first) || !is_list(second)) return arithmetic<Layer, Options>(op);
  op.require_no_clamp(op.options<Options>().fused());
  const Shape shape = checked(broadcast_shape(first.shape, second.shape));
  const std::vector<Index> a = op.integers(0, "first operand");
  const std::vector<Index> b = op.integers(1, "second operand");
  std::vector<Index> sizes;
  for (std::size_t i = 0; std::ssize(sizes) < shape.elements(); ++i) {
    const std::array operands{a[i % a.size()], b[i % b.size()]};
    sizes.push_back(Combine{}(operands[0], operands[1]));
    if (std::max({std::abs(operands[0]), std::abs(operands[1]), std::abs(sizes.back())}) >= INT32_MAX)
      op.unsupported("on integers beyond 32 bits");
  }
  return {op.integer_constant(sizes, shape)};
}

Values add_all(const Operation& op) {
  Value sum = op.real(0);
  if (!is_float(sum.type())) op.unsupported(fmt::format("on {}", sum.type()));
  for (std::size_t i = 1; i < op.inputs(); ++i) sum = summed(op, sum, op.real(i), {});
  return {sum};
}

template <Predicate Test>
Values compare(const Operation& op) {
  return {op.graph.compare(op.real(0), op.real(1), {Test}, op.named())};
}

Values prelu(const Operation& op) { return {op.graph.prelu(op.real(0), op.real(1), {}, op.result())}; }

Values convert(const Operation& op) {
  const Value zeros = op.code == schema::Code::DEQUANTIZE ? op.pruned(0) : Value();
  const Value x = zeros.present() ? zeros : op.input(0);
  const auto convertible = [](DataType type) { return is_float(type) || is_quantized(type); };
  if (!convertible(x.type()) || !convertible(op.output().type)) {
    op.unsupported(fmt::format("from {} to {}", x.type(), op.output().type));
  }
  return {converted(op, x, op.output().type, op.result())};
}

/// A cast ignores scales and truncates, so it is a conversion only towards floats.
Values cast(const Operation& op) {
  const Value x = op.input(0);
  if (x.type() == op.output().type) return {x};
  if (x.quantization() != Quantization{}) op.unsupported("of a quantised tensor");
  if (!is_float(op.output().type)) op.unsupported(fmt::format("to {}", op.output().type));
  return convert(op);
}

}  // namespace

Mapping elementwise_mapping(schema::Code code) {
  using enum schema::Code;
  switch (code) {
    case RELU: return activation<Activation::Relu>;
    case RELU6: return bounded_relu<0, 6>;
    case RELU_N1_TO_1: return bounded_relu<-1, 1>;
    case RELU_0_TO_1: return bounded_relu<0, 1>;
    case LEAKY_RELU: return leaky_relu;
    case GELU: return gelu;
    case ELU: return activation<Activation::Elu>;
    case ABS: return activation<Activation::Abs>;
    case SQUARE: return activation<Activation::Square>;
    case SQRT: return activation<Activation::Sqrt>;
    case RSQRT: return activation<Activation::Rsqrt>;
    case LOGISTIC: return activation<Activation::Sigmoid>;
    case TANH: return activation<Activation::Tanh>;
    case HARD_SWISH: return activation<Activation::HardSwish>;
    case NEG: return activation<Activation::Neg>;
    case EXP: return activation<Activation::Exp>;
    case LOG: return activation<Activation::Log>;
    case ADD: return arithmetic_or_sizes<&Graph::add<>, schema::Add, std::plus<>>;
    case SUB: return arithmetic_or_sizes<&Graph::sub<>, schema::Sub, std::minus<>>;
    case MUL: return arithmetic_or_sizes<&Graph::mul<>, schema::Mul, std::multiplies<>>;
    case DIV: return arithmetic<&Graph::div<>, schema::Div>;
    case MAXIMUM: return arithmetic<&Graph::maximum<>>;
    case MINIMUM: return arithmetic<&Graph::minimum<>>;
    case SQUARED_DIFFERENCE: return arithmetic<&Graph::squared_difference<>>;
    case ADD_N: return add_all;
    case EQUAL: return compare<Predicate::Equal>;
    case NOT_EQUAL: return compare<Predicate::NotEqual>;
    case LESS: return compare<Predicate::Less>;
    case LESS_EQUAL: return compare<Predicate::LessEqual>;
    case GREATER: return compare<Predicate::Greater>;
    case GREATER_EQUAL: return compare<Predicate::GreaterEqual>;
    case PRELU: return prelu;
    case QUANTIZE:
    case DEQUANTIZE: return convert;
    case CAST: return cast;
    default: return nullptr;
  }
}

}  // namespace nnkern::tflite

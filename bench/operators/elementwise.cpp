// Activations, arithmetic, `compare`, `prelu` and `convert`.
#include "../operators.hpp"
#include "../workload.hpp"

namespace nnkern::bench {
namespace {

using detail::Arithmetic;

Operator activation_operator(Activation function) {
  using enum Activation;
  const auto is_one_of = [&](std::initializer_list<Activation> some) {
    return std::ranges::count(some, function) > 0;
  };
  const ActivationParams params =
      function == Linear ? ActivationParams{Linear, 0.5F, 0.25F} : ActivationParams{function};
  const Range inputs = is_one_of({Sqrt, Rsqrt, Log}) ? Range{0.1F, 8} : Range{};
  Outcome outcome{test::accuracy_of(function)};
  if (is_one_of({Sigmoid, Tanh})) outcome.range = Range{function == Tanh ? -1.0F : 0.0F, 1};
  const bool transcendental = is_one_of({Elu, Gelu, GeluTanh, Sigmoid, Tanh, SoftRelu, Silu, Exp, Log});
  return {detail::activation_names[static_cast<std::size_t>(function)],
          transcendental ? "transcendental" : "activation", [=](Workload& w) {
            w.add_input(w.shape(), inputs);
            w.use<detail::ActivationOp>(params, outcome);
          }};
}

/// The second input has a quantisation of its own, and is positive so that it can divide.
Operator binary(const char* name, const test::Adapter& adapter, Accuracy accuracy, bool per_channel) {
  return {name, "elementwise", [=](Workload& w) {
            w.add_input(w.shape());
            w.add_input(per_channel ? w.channel_shape() : w.shape(), {0.25F, 3});
            w.use(adapter, {accuracy});
          }};
}

void prepare_compare(Workload& w) {
  w.add_input(w.shape());
  w.add_input(w.shape(), {-2, 4});
  w.use<detail::CompareOp>({Predicate::Less}, {.accuracy = Accuracy::Exact, .type = Boolean});
}

void prepare_conversion(Workload& w, DataType from, DataType to) {
  w.add_input(w.shape(), {}, from);
  w.use<detail::ConvertOp>(
      {}, {.accuracy = is_float(from) ? Accuracy::ExactInFloat : Accuracy::OneOperation, .type = to});
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  std::vector<Operator> all;
  for (std::size_t i = 0; i < detail::activation_names.size(); ++i)
    all.push_back(activation_operator(static_cast<Activation>(i)));
  for (std::size_t i = 0; i < detail::arithmetic_names.size(); ++i) {
    const auto function = static_cast<Arithmetic>(i);
    all.push_back(binary(detail::arithmetic_names[i], test::arithmetic_adapter(function),
                         test::accuracy_of(function), false));
  }
  all.push_back(
      binary("mul_broadcast", test::arithmetic_adapter(Arithmetic::Mul), Accuracy::ExactInFloat, true));
  all.push_back(binary("prelu", test::adapter<detail::PreluOp>(), Accuracy::OneOperation, true));
  all.push_back({"compare", "elementwise", prepare_compare});
  all.push_back(
      {"convert", "elementwise", [](Workload& w) { prepare_conversion(w, Float32, w.precision.type); }});
  all.push_back({"convert_to_float", "elementwise",
                 [](Workload& w) { prepare_conversion(w, w.precision.type, Float32); }});
  return all;
}

}  // namespace nnkern::bench

#include "nnkern/ops/activation.hpp"

#include "../operators.hpp"
#include "../workload.hpp"
#include "nnkern/ref/activation.hpp"

namespace nnkern::bench {
namespace {

constexpr Range positive{0.1F, 8};

void prepare(Workload& w, const ActivationParams& params, Accuracy accuracy, Range range) {
  const AnyConstView input = w.add_input(w.shape(), range);
  Outcome outcome{w.shape(), accuracy};
  if (params.function == Activation::Sigmoid) outcome.range = Range{0, 1};
  if (params.function == Activation::Tanh) outcome.range = Range{-1, 1};
  w.expect(outcome, [&](auto& y, auto& probe) { return ref::activation(input, y, params, probe); });
  w.bind([params](auto& x, auto& y, Context& c) { return activation(x, y, params, c); });
}

Operator plain(const char* name, const ActivationParams& params, Accuracy accuracy, Range range = {}) {
  return {name, "activation", [=](Workload& w) { prepare(w, params, accuracy, range); }};
}

Operator transcendental(const char* name, Activation function, Range range = {}) {
  return {name, "transcendental", [=](Workload& w) { prepare(w, {function}, Accuracy::Activation, range); }};
}

}  // namespace

std::vector<Operator> activation_operators() {
  using enum Activation;
  return {plain("relu", {Relu}, Accuracy::Selection),
          plain("bounded_relu", {BoundedRelu}, Accuracy::ExactInFloat),
          plain("leaky_relu", {LeakyRelu}, Accuracy::PlainActivation),
          plain("abs", {Abs}, Accuracy::Selection),
          plain("square", {Square}, Accuracy::PlainActivation),
          plain("linear", {Linear, 0.5F, 0.25F}, Accuracy::Activation),
          plain("hard_swish", {HardSwish}, Accuracy::Activation),
          plain("neg", {Neg}, Accuracy::PlainActivation),
          plain("sqrt", {Sqrt}, Accuracy::PlainActivation, positive),
          plain("rsqrt", {Rsqrt}, Accuracy::Activation, positive),
          transcendental("elu", Elu),
          transcendental("gelu", Gelu),
          transcendental("gelu_tanh", GeluTanh),
          transcendental("sigmoid", Sigmoid),
          transcendental("tanh", Tanh),
          transcendental("soft_relu", SoftRelu),
          transcendental("silu", Silu),
          transcendental("exp", Exp),
          transcendental("log", Log, positive)};
}

}  // namespace nnkern::bench

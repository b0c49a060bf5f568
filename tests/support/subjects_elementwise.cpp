#include "nnkern/ops/activation.hpp"
#include "nnkern/ops/arithmetic.hpp"
#include "nnkern/ops/compare.hpp"
#include "nnkern/ops/convert.hpp"
#include "nnkern/ops/prelu.hpp"
#include "nnkern/ref/activation.hpp"
#include "nnkern/ref/elementwise.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {
namespace {

Accuracy accuracy_of(Activation function) {
  using enum Activation;
  switch (function) {
    case Relu:
    case Abs: return Accuracy::Selection;
    case BoundedRelu: return Accuracy::ExactInFloat;
    case LeakyRelu:
    case Square:
    case Sqrt:
    case Neg: return Accuracy::PlainActivation;
    default: return Accuracy::Activation;
  }
}

Subject binary(std::string name, Accuracy accuracy) {
  return {.name = std::move(name),
          .accuracy = accuracy,
          .shape = [](const Call& c) { return broadcast_shape(c.shape(), c.inputs[1].shape()); },
          .in_place = 2};
}

template <DataType D>
Result<> run_arithmetic(Arithmetic operation, const Call& c, const ArithmeticParams& p) {
  const ConstView<D> a = c.in<D>(0);
  const ConstView<D> b = c.in<D>(1);
  const View<D> y = c.out<D>();
  switch (operation) {
    case Arithmetic::Add: return nnkern::add(a, b, y, p, c.context);
    case Arithmetic::Sub: return nnkern::sub(a, b, y, p, c.context);
    case Arithmetic::Mul: return nnkern::mul(a, b, y, p, c.context);
    case Arithmetic::Div: return nnkern::div(a, b, y, p, c.context);
    case Arithmetic::Maximum: return nnkern::maximum(a, b, y, p, c.context);
    case Arithmetic::Minimum: return nnkern::minimum(a, b, y, p, c.context);
    default: return nnkern::squared_difference(a, b, y, p, c.context);
  }
}

template <class F>
Result<> with_convertible_type(DataType type, const F& f) {
  return detail::with_type<Float32, Float16, QAsymm8, QAsymmS8, QSymm16, QSymm8>(type, f);
}

}  // namespace

Subject activation(const ActivationParams& p) {
  Subject s{text("activation: ", name_of(p.function), ", a ", detail::activation_a(p), ", b ",
                 detail::activation_b(p)),
            accuracy_of(p.function)};
  s.reference = [p](const Call& c) { return ref::activation(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type(
        [&]<DataType D>() { return nnkern::activation(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  s.in_place = 1;
  return s;
}

Subject arithmetic(Arithmetic operation, const ArithmeticParams& p) {
  struct Row {
    Accuracy accuracy = Accuracy::Exact;
    decltype(&ref::add) reference = nullptr;
  };
  const Row row =
      std::array{Row{Accuracy::ExactInFloat, ref::add},          Row{Accuracy::ExactInFloat, ref::sub},
                 Row{Accuracy::ExactInFloat, ref::mul},          Row{Accuracy::OneOperation, ref::div},
                 Row{Accuracy::Selection, ref::maximum},         Row{Accuracy::Selection, ref::minimum},
                 Row{Accuracy::General, ref::squared_difference}}[std::size_t(operation)];
  Subject s = binary(text(name_of(operation), ": clamp ", describe(p.clamp)), row.accuracy);
  s.reference = [=](const Call& c) { return row.reference(c.inputs[0], c.inputs[1], c.output, p, c.probe); };
  s.run = [=](const Call& c) {
    return c.with_type([&]<DataType D>() { return run_arithmetic<D>(operation, c, p); });
  };
  return s;
}

Subject compare(const CompareParams& p) {
  Subject s = binary(text("compare: predicate ", number(p.predicate)), Accuracy::Exact);
  s.reference = [p](const Call& c) { return ref::compare(c.inputs[0], c.inputs[1], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() {
      return nnkern::compare(c.in<D>(0), c.in<D>(1), c.out<Boolean>(), p, c.context);
    });
  };
  s.output_type = Boolean;
  return s;
}

Subject prelu() {
  Subject s = binary("prelu", Accuracy::OneOperation);
  s.reference = [](const Call& c) { return ref::prelu(c.inputs[0], c.inputs[1], c.output, {}, c.probe); };
  s.run = [](const Call& c) {
    return c.with_type(
        [&]<DataType D>() { return nnkern::prelu(c.in<D>(0), c.in<D>(1), c.out<D>(), {}, c.context); });
  };
  return s;
}

Subject convert(DataType to, Accuracy accuracy) {
  Subject s{.name = text("convert: to ", to), .accuracy = accuracy, .output_type = to, .in_place = 1};
  s.reference = [](const Call& c) { return ref::convert(c.inputs[0], c.output, {}, c.probe); };
  s.run = [](const Call& c) {
    return with_convertible_type(c.type(), [&]<DataType From>(detail::TypeTag<From>) {
      return with_convertible_type(c.output.type(), [&]<DataType To>(detail::TypeTag<To>) {
        return nnkern::convert(c.in<From>(0), c.out<To>(), {}, c.context);
      });
    });
  };
  return s;
}

}  // namespace nnkern::test::subject

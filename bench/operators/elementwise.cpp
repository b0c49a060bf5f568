#include "nnkern/ref/elementwise.hpp"

#include "../operators.hpp"
#include "../workload.hpp"
#include "nnkern/ops/arithmetic.hpp"
#include "nnkern/ops/compare.hpp"
#include "nnkern/ops/convert.hpp"
#include "nnkern/ops/prelu.hpp"

namespace nnkern::bench {
namespace {

enum class Second : std::uint8_t { Full, PerChannel };

/// The second input has a quantisation of its own, and is positive so that it can divide.
template <class Params, class Fast>
Operator binary(const char* name, Accuracy accuracy, Second second,
                Result<> (*reference)(const AnyConstView&, const AnyConstView&, const AnyView&, const Params&,
                                      const detail::RefContext&),
                Fast fast) {
  const auto prepare = [=](Workload& w) {
    const AnyConstView a = w.add_input(w.shape());
    const AnyConstView b = w.add_input(second == Second::Full ? w.shape() : w.channel_shape(), {0.25F, 3});
    w.expect({w.shape(), accuracy}, [&](auto& y, auto& probe) { return reference(a, b, y, {}, probe); });
    w.bind([=]<DataType D>(const ConstView<D>& x, const View<D>& y, Context& c) {
      return fast(x, b.as<D>(), y, Params{}, c);
    });
  };
  return {name, "elementwise", prepare};
}

void prepare_compare(Workload& w) {
  const CompareParams params{Predicate::Less};
  const AnyConstView first = w.add_input(w.shape());
  const AnyConstView second = w.add_input(w.shape(), {-2, 4});
  w.expect({.shape = w.shape(), .accuracy = Accuracy::Exact, .type = Boolean},
           [&](auto& y, auto& probe) { return ref::compare(first, second, y, params, probe); });
  w.with_type([&]<DataType D>(detail::TypeTag<D>) {
    w.run = [params, a = first.as<D>(), b = second.as<D>(), y = w.output.as<Boolean>()](Context& c) {
      return compare(a, b, y, params, c);
    };
  });
}

template <DataType From, DataType To>
void prepare_conversion(Workload& w) {
  const AnyConstView input = w.add_input(w.shape(), {}, From);
  w.expect({.shape = w.shape(),
            .accuracy = is_float(From) ? Accuracy::ExactInFloat : Accuracy::OneOperation,
            .type = To},
           [&](auto& y, auto& probe) { return ref::convert(input, y, {}, probe); });
  w.run = [x = input.as<From>(), y = w.output.as<To>()](Context& c) { return convert(x, y, {}, c); };
}

void prepare_from_float(Workload& w) {
  w.with_type([&]<DataType D>(detail::TypeTag<D>) { prepare_conversion<Float32, D>(w); });
}

void prepare_to_float(Workload& w) {
  w.with_type([&]<DataType D>(detail::TypeTag<D>) { prepare_conversion<D, Float32>(w); });
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  using enum Accuracy;
  using enum Second;
  const auto multiply = [](auto&&... all) { return mul(all...); };
  return {binary("add", ExactInFloat, Full, ref::add, [](auto&&... all) { return add(all...); }),
          binary("sub", ExactInFloat, Full, ref::sub, [](auto&&... all) { return sub(all...); }),
          binary("mul", ExactInFloat, Full, ref::mul, multiply),
          binary("mul_broadcast", ExactInFloat, PerChannel, ref::mul, multiply),
          binary("div", OneOperation, Full, ref::div, [](auto&&... all) { return nnkern::div(all...); }),
          binary("maximum", Selection, Full, ref::maximum, [](auto&&... all) { return maximum(all...); }),
          binary("minimum", Selection, Full, ref::minimum, [](auto&&... all) { return minimum(all...); }),
          binary("squared_difference", General, Full, ref::squared_difference,
                 [](auto&&... all) { return squared_difference(all...); }),
          binary("prelu", OneOperation, PerChannel, ref::prelu, [](auto&&... all) { return prelu(all...); }),
          {"compare", "elementwise", prepare_compare},
          {"convert", "elementwise", prepare_from_float},
          {"convert_to_float", "elementwise", prepare_to_float}};
}

}  // namespace nnkern::bench

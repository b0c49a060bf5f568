// The element-wise operators as layers. Each function here and in the other layers_*.hpp is a template, if
// only on its parameters' type, so that its kernels are instantiated where it is called.
#pragma once

#include "nnkern/graph/layer.hpp"
#include "nnkern/ops/activation.hpp"
#include "nnkern/ops/arithmetic.hpp"
#include "nnkern/ops/compare.hpp"
#include "nnkern/ops/convert.hpp"
#include "nnkern/ops/prelu.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

inline Result<Shape> broadcast_inputs(const Layer& self, Views x) {
  const Result<Shape> y = broadcast_axes(self.op, "a", x[0].shape(), "b", x[1].shape());
  NNKERN_TRY(y);
  return result_shape(self.op, *y, "a", x[0].shape());
}

template <class P>
Layer activation_layer(const P& params) {
  const bool selects = params.function == Activation::Relu || params.function == Activation::BoundedRelu;
  return make_layer(
      {.op = "activation",
       .kind = Op::Activation,
       .keeps_range = selects,
       .elementwise = true,
       .in_place = true},
      params, same_shape, [](const P& p, Views x, const AnyView& y) { return check_activation(x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::activation(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

/// `Function{}(a, b, y, params, context)` calls the operator.
template <class P, class Function>
Layer arithmetic_layer(const char* op, Op kind, const P& params, Function /*function*/) {
  Layer layer =
      make_layer({.op = op, .kind = kind, .elementwise = true, .in_place = true, .shape = broadcast_inputs},
                 params, nullptr, nullptr, for_value_types([]<DataType D>(const P& p, const Call& c) {
                   return Function{}(c.x[0].as<D>(), c.x[1].as<D>(), c.y.as<D>(), p, c.context);
                 }));
  layer.check = [](const Layer& self, Views x, const AnyView& y) {
    return check_arithmetic(self.op, x[0], x[1], y, self.get<P>());
  };
  return layer;
}

template <class P>
Layer add_layer(const P& params) {
  return arithmetic_layer("add", Op::Add, params, [](const auto&... all) { return nnkern::add(all...); });
}

template <class P>
Layer sub_layer(const P& params) {
  return arithmetic_layer("sub", Op::Sub, params, [](const auto&... all) { return nnkern::sub(all...); });
}

template <class P>
Layer mul_layer(const P& params) {
  return arithmetic_layer("mul", Op::Mul, params, [](const auto&... all) { return nnkern::mul(all...); });
}

template <class P>
Layer div_layer(const P& params) {
  return arithmetic_layer("div", Op::Div, params, [](const auto&... all) { return nnkern::div(all...); });
}

template <class P>
Layer maximum_layer(const P& params) {
  return arithmetic_layer("maximum", Op::Other, params,
                          [](const auto&... all) { return nnkern::maximum(all...); });
}

template <class P>
Layer minimum_layer(const P& params) {
  return arithmetic_layer("minimum", Op::Other, params,
                          [](const auto&... all) { return nnkern::minimum(all...); });
}

template <class P>
Layer squared_difference_layer(const P& params) {
  return arithmetic_layer("squared_difference", Op::SquaredDifference, params,
                          [](const auto&... all) { return nnkern::squared_difference(all...); });
}

template <class P>
Layer compare_layer(const P& params) {
  return make_layer(
      {.op = "compare", .type = Boolean, .shape = broadcast_inputs}, params, nullptr,
      [](const P& p, Views x, const AnyView& y) { return check_compare(x[0], x[1], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::compare(c.x[0].as<D>(), c.x[1].as<D>(), c.y.as<Boolean>(), p, c.context);
      }));
}

template <class P>
Layer prelu_layer(const P& params) {
  return make_layer(
      {.op = "prelu", .elementwise = true, .in_place = true, .shape = broadcast_inputs}, params, nullptr,
      [](const P& p, Views x, const AnyView& y) { return check_prelu(x[0], x[1], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::prelu(c.x[0].as<D>(), c.x[1].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

template <class F>
Result<> with_convertible_type(DataType type, const F& f) {
  return with_type<Float32, Float16, QAsymm8, QAsymmS8, QSymm16, QSymm8>(type, f);
}

template <class P>
Layer convert_layer(DataType type, const P& params) {
  return make_layer(
      {.op = "convert", .type = type, .in_place = true, .may_idle = true}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_convert(x[0], y, p); },
      [](const P& p, const Call& c) {
        return with_convertible_type(c.x[0].type(), [&]<DataType From>(TypeTag<From>) {
          return with_convertible_type(c.y.type(), [&]<DataType To>(TypeTag<To>) {
            return nnkern::convert(c.x[0].as<From>(), c.y.as<To>(), p, c.context);
          });
        });
      });
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

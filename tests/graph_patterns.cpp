// Functions that exporters spell out become one operator, and near misses stay as they are.
#include <functional>

#include "graph_support.hpp"

namespace graph_tests {

/// A network of one input, with the shorthands of a formula.
struct Formula : Net {
  explicit Formula(DataType value_type, const Shape& shape = {3, 4, 50})
      : Net(value_type), x(input({type, shape, spanning(type, 8)})) {}

  Value number(double value, const Shape& shape = {}) {
    Data data({type, shape, spanning(type, 8)});
    for (Index i = 0; i < data.size(); ++i) data.set(i, value);
    return constant(data.view());
  }
  Value plus(const Value& a, const Value& b) { return add(a, b, {}, range(8)); }
  Value plus(const Value& a, double b) { return plus(a, number(b)); }
  Value minus(const Value& a, const Value& b) { return sub(a, b, {}, range(8)); }
  Value times(const Value& a, const Value& b) { return mul(a, b, {}, range(8)); }
  Value times(const Value& a, double b) { return times(number(b), a); }
  Value over(const Value& a, const Value& b) { return div(a, b, {}, range(8)); }
  Value over(const Value& a, double b) { return over(a, number(b)); }
  Value power(const Value& a, double b) { return pow(a, number(b), {}, range(8)); }
  Value of(Activation function, const Value& a) { return activation(a, {function}, range(8)); }
  Value clip(const Value& a, float upper = 6, float lower = 0) {
    return activation(a, {Activation::BoundedRelu, upper, lower});
  }
  Value mean(const Value& a, const Indices& axes = {-1}) {
    return reduce(a, {ReduceFunction::Mean, axes, true});
  }

  /// The plan, once it has agreed with the layers as described on inputs from `lowest` to 6. Each of up to
  /// ten layers may round by half a unit in the last place, and an activation or a norm be off by 1e-5.
  Plan checked(const Value& y, float lowest = -6) {
    output(y);
    const Plan plan = compiled(*this);
    const std::vector<Data> inputs{Data(x.info(), random, lowest, 6)};
    const std::vector<Data> got = outputs_of(plan, inputs);
    const std::vector<Data> plain = outputs_of(compiled(*this, {.optimize = false}), inputs);
    const double allowed = type == Float32 ? 2e-5 : type == Float16 ? 10 * 0x1p-11 : 0;
    for (std::size_t i = 0; i < got.size(); ++i) CHECK(distance(got[i], plain[i]) <= allowed);
    return plan;
  }

  /// The function of each layer that is an activation, and the operator of any other, joined or not.
  Texts steps(const Value& y, float lowest = -6) {
    const Plan plan = checked(y, lowest);
    Texts names;
    const auto add_name = [&](const detail::Operation& layer) {
      names.emplace_back(layer.traits().name);
      if (names.back() != "activation") return;
      names.back() =
          detail::activation_names[static_cast<std::size_t>(layer.params<ActivationParams>().function)];
    };
    for (const Step& step : steps_of(plan)) {
      if (!step.layer.joined) add_name(step.layer);
      if (step.layer.joined) std::ranges::for_each(step.layer.joined->operations, add_name);
    }
    return names;
  }

  Value x;
};

using Formulas = std::vector<std::function<Value(Formula&)>>;

/// Each formula becomes `name` in floats, and not if it is quantised.
void check_found(const std::string& name, const Formulas& formulas) {
  for (std::size_t i = 0; i < formulas.size(); ++i) {
    INFO(name << " " << i);
    for (const DataType type : {Float32, Float16}) {
      Formula f(type);
      CHECK(f.steps(formulas[i](f)) == Texts{name});
    }
    Formula f(QAsymmS8);
    CHECK(f.steps(formulas[i](f)).size() > 1);
  }
}

void check_not_found(const std::string& name, const Formulas& formulas) {
  for (std::size_t i = 0; i < formulas.size(); ++i) {
    INFO("not " << name << " " << i);
    Formula f(Float32);
    const Texts steps = f.steps(formulas[i](f));
    CHECK(std::count(steps.begin(), steps.end(), name) == 0);
  }
}

/// Gives the value another reader.
Value also_output(Formula& f, const Value& value) {
  f.output(value);
  return value;
}

TEST_CASE("a spelled-out hard swish becomes an activation", "[graph][patterns]") {
  using enum Activation;
  check_found("hard_swish",
              {[](Formula& f) { return f.over(f.times(f.x, f.clip(f.plus(f.x, 3))), 6); },
               [](Formula& f) {
                 return f.times(f.over(f.clip(f.plus(f.number(3, {1, 1}), f.x)), 6), f.x);
               },
               [](Formula& f) { return f.times(f.clip(f.plus(f.x, 3)), f.times(f.x, 1.0 / 6)); },
               [](Formula& f) { return f.times(f.x, f.of(HardSigmoid, f.x)); },
               [](Formula& f) {
                 const Value low = f.of(Relu, f.plus(f.x, 3));
                 return f.over(f.times(f.minimum(f.number(6), low, {}, f.range(8)), f.x), 6);
               }});
  check_not_found("hard_swish",
                  {[](Formula& f) { return f.over(f.times(f.x, f.clip(f.plus(f.x, 2))), 6); },
                   [](Formula& f) { return f.over(f.times(f.x, f.clip(f.plus(f.x, 3), 5)), 6); },
                   [](Formula& f) { return f.over(f.times(f.x, f.clip(f.plus(f.x, 3), 6, 1)), 6); },
                   [](Formula& f) { return f.times(f.times(f.x, f.clip(f.plus(f.x, 3))), 0.16667); },
                   [](Formula& f) { return f.over(f.times(f.tanh(f.x), f.clip(f.plus(f.x, 3))), 6); },
                   [](Formula& f) { return f.over(f.times(f.plus(f.x, 1), f.clip(f.plus(f.x, 3))), 6); },
                   [](Formula& f) { return f.over(f.times(f.x, also_output(f, f.clip(f.plus(f.x, 3)))), 6); },
                   [](Formula& f) { return f.over(f.times(f.x, f.clip(also_output(f, f.plus(f.x, 3)))), 6); },
                   [](Formula& f) {
                     return f.over(f.times(f.x, f.clip(f.plus(f.x, f.number(3, {1, 1, 1, 1})))), 6);
                   },
                   [](Formula& f) {
                     return f.div(f.times(f.x, f.clip(f.plus(f.x, 3))), f.number(6), {{0, 1}});
                   },
                   [](Formula& f) {
                     return f.times(f.x, f.activation(f.x, {HardSigmoid, 0.2F}));
                   }});
}

TEST_CASE("a spelled-out hard sigmoid becomes an activation", "[graph][patterns]") {
  check_found("hard_sigmoid", {[](Formula& f) { return f.over(f.clip(f.plus(f.x, 3)), 6); },
                               [](Formula& f) { return f.clip(f.plus(f.times(f.x, 0.2), 0.5), 1); }});
  check_not_found("hard_sigmoid",
                  {[](Formula& f) { return f.over(f.clip(f.plus(f.x, 3)), 5); },
                   [](Formula& f) { return f.over(f.clip(f.plus(f.x, 2)), 6); },
                   [](Formula& f) { return f.over(f.of(Activation::Relu, f.plus(f.x, 3)), 6); }});
  Formula f(Float32);  // as TFLite has it, with the clip in the addition
  const Value gate = f.times(f.add(f.tanh(f.x), f.number(3), {{0, 6}}), 1.0 / 6);
  CHECK(f.steps(f.times(f.x, gate)) == Texts{"tanh", "hard_sigmoid", "mul"});
}

TEST_CASE("a spelled-out SiLU becomes an activation", "[graph][patterns]") {
  using enum Activation;
  check_found("silu", {[](Formula& f) { return f.times(f.x, f.of(Sigmoid, f.x)); },
                       [](Formula& f) { return f.times(f.of(Sigmoid, f.times(f.x, 1)), f.x); }});
  check_not_found("silu", {[](Formula& f) { return f.times(f.x, f.of(Sigmoid, f.times(f.x, 1.702))); },
                           [](Formula& f) { return f.times(f.x, f.plus(f.of(Sigmoid, f.x), 1)); },
                           [](Formula& f) { return f.times(f.tanh(f.x), f.of(Sigmoid, f.x)); },
                           [](Formula& f) { return f.times(f.x, also_output(f, f.of(Sigmoid, f.x))); }});
}

TEST_CASE("a spelled-out GELU becomes an activation", "[graph][patterns]") {
  using enum Activation;
  static constexpr auto gate = [](Formula& f, double root = 1.41421356, double one = 1) {
    return f.plus(f.of(Erf, f.over(f.x, root)), one);
  };
  check_found("gelu", {[](Formula& f) { return f.times(f.times(f.x, gate(f)), 0.5); },
                       [](Formula& f) { return f.times(f.times(f.x, 0.5), gate(f)); },
                       [](Formula& f) { return f.times(f.over(gate(f), 2), f.x); },
                       [](Formula& f) {
                         const Value tail = f.of(Erf, f.times(f.of(Neg, f.x), 0.70710678));
                         return f.times(f.times(f.x, 0.5), f.minus(f.number(1), tail));
                       }});
  check_not_found("gelu", {[](Formula& f) { return f.times(f.x, gate(f)); },
                           [](Formula& f) { return f.times(f.times(f.x, gate(f, 1.414)), 0.5); },
                           [](Formula& f) { return f.times(f.times(f.x, gate(f, -1.41421356)), 0.5); },
                           [](Formula& f) { return f.times(f.times(f.x, gate(f, 1.41421356, 2)), 0.5); },
                           [](Formula& f) { return f.times(also_output(f, f.times(f.x, gate(f))), 0.5); }});

  static constexpr auto around = [](Formula& f, const Value& cubic) {
    return f.times(f.x, f.times(f.plus(f.of(Tanh, f.times(cubic, 0.79788456)), 1), 0.5));
  };
  check_found(
      "gelu_tanh",
      {[](Formula& f) { return around(f, f.plus(f.x, f.times(f.power(f.x, 3), 0.044715))); },
       [](Formula& f) { return around(f, f.plus(f.x, f.times(f.x, f.times(f.x, f.times(f.x, 0.044715))))); },
       [](Formula& f) { return around(f, f.times(f.x, f.plus(f.times(f.power(f.x, 2), 0.044715), 1))); }});
  check_not_found(
      "gelu_tanh",
      {[](Formula& f) { return around(f, f.x); },
       [](Formula& f) { return around(f, f.plus(f.x, f.times(f.power(f.x, 3), 0.0447))); },
       [](Formula& f) { return around(f, f.plus(f.x, f.times(f.power(f.x, 2), 0.044715))); },
       [](Formula& f) { return around(f, f.plus(f.x, f.times(f.times(f.x, f.power(f.x, 3)), 0.044715))); },
       [](Formula& f) {
         return around(f, f.plus(f.x, f.times(also_output(f, f.power(f.x, 3)), 0.044715)));
       }});
}

TEST_CASE("a power with a common exponent becomes an activation", "[graph][patterns]") {
  const auto steps = [](DataType type, double exponent, const Shape& shape = {}, const Clamp& clamp = {}) {
    Formula f(type);
    return f.steps(f.pow(f.x, f.number(exponent, shape), {clamp}, f.range(8)), 0.1F);
  };
  for (const DataType type : {Float32, Float16}) {
    CHECK(steps(type, 2) == Texts{"square"});
    CHECK(steps(type, 1) == Texts{"linear"});
    CHECK(steps(type, 0.5) == Texts{"sqrt"});
    CHECK(steps(type, -0.5, {1}) == Texts{"rsqrt"});
    CHECK(steps(type, -1) == Texts{"reciprocal"});
  }
  for (const Texts& other : {steps(Float32, 2.001), steps(Float32, 2, {50}), steps(Float32, 2, {1, 1, 1, 1}),
                             steps(Float32, 2, {}, {0, 3}), steps(QAsymmS8, 2), steps(Int32, 2)}) {
    CHECK(other == Texts{"pow"});
  }
}

TEST_CASE("a spelled-out layer norm becomes the operator", "[graph][patterns]") {
  using enum Activation;
  // As PyTorch exports it to ONNX, up to gamma and beta.
  static constexpr auto standard = [](Formula& f, const Indices& axes = {-1}, const Indices& again = {}) {
    const Value centred = f.minus(f.x, f.mean(f.x, axes));
    const Value variance = f.mean(f.power(centred, 2), again.empty() ? axes : again);
    return f.over(centred, f.of(Sqrt, f.plus(variance, 0.25)));
  };
  static constexpr auto keras = [](Formula& f, const Shape& shape, const Clamp& clamp = {}) {
    const Value m = f.mean(f.x);
    const Value variance = f.mean(f.squared_difference(f.x, m, {}, f.range(8)));
    const Value s = f.times(f.of(Rsqrt, f.plus(variance, 0.25)), f.values(shape));
    return f.add(f.times(f.x, s), f.minus(f.values(shape), f.times(m, s)), {clamp}, f.range(8));
  };
  check_found("layer_norm",
              {[](Formula& f) { return standard(f); },
               [](Formula& f) {
                 return f.plus(f.values({50}), f.times(standard(f), f.values({1, 1, 50})));
               },
               [](Formula& f) {
                 return f.plus(f.times(standard(f, {-2, 2}), f.values({4, 50})), f.values({4, 50}));
               },
               [](Formula& f) { return keras(f, {50}); },
               [](Formula& f) {
                 return keras(f, {1, 50});
               },
               [](Formula& f) {
                 const Value centred = f.minus(f.x, f.mean(f.x));
                 const Value root = f.power(f.plus(f.mean(f.times(centred, centred)), 0.25), 0.5);
                 return f.times(centred, f.times(f.of(Reciprocal, root), f.values({50})));
               }});
  check_not_found("layer_norm", {[](Formula& f) { return standard(f, {1}); },
                                 [](Formula& f) {
                                   return standard(f, {2}, {1, 2});
                                 },
                                 [](Formula& f) {
                                   return keras(f, {4, 1});
                                 },
                                 [](Formula& f) {
                                   const Value centred = also_output(f, f.minus(f.x, f.mean(f.x)));
                                   return f.over(centred,
                                                 f.of(Sqrt, f.plus(f.mean(f.power(centred, 2)), 0.25)));
                                 },
                                 [](Formula& f) {  // the squares are not centred
                                   return f.over(f.minus(f.x, f.mean(f.x)),
                                                 f.of(Sqrt, f.plus(f.mean(f.power(f.x, 2)), 0.25)));
                                 }});

  const auto steps = [](const auto& formula) {
    Formula f(Float32);
    return f.steps(formula(f));
  };
  CHECK(steps([](Formula& f) { return keras(f, {50}, {0, 1}); }) == Texts{"layer_norm", "add"});
  CHECK(steps([](Formula& f) {
          return f.times(standard(f), f.values({4, 1}));
        }) == Texts{"layer_norm", "mul"});
  CHECK(steps([](Formula& f) { return f.times(f.plus(standard(f), f.values({50})), f.values({50})); }) ==
        Texts{"layer_norm", "mul"});
  CHECK(steps([](Formula& f) { return f.times(also_output(f, standard(f)), f.values({50})); }) ==
        Texts{"layer_norm", "mul"});
}

TEST_CASE("a value that a state keeps is not merged away", "[graph][patterns]") {
  for (const bool keeps_gate : {false, true}) {
    Net net;
    const Data initial({Float32, {5}}, net.random);
    const Value remembered = net.state(initial.view());
    const Value x = net.add(net.in({5}), remembered);
    const Value gate = net.activation(x, {Activation::Sigmoid});
    const Value y = net.mul(x, gate);
    net.update(remembered, net.reshape(keeps_gate ? gate : y, {{5}}));
    net.output(net.tanh(y));
    const Plan plan = compiled(net);
    Texts ops;
    for (const Step& step : steps_of(plan)) ops.emplace_back(step.layer.traits.name);
    CHECK(ops == (keeps_gate ? Texts{"add", "activation", "mul+activation"}
                             : Texts{"add+activation", "activation"}));
    const auto third_output = [](const Plan& stream) {
      Result<State> state = stream.create_state();
      Data out(stream.outputs()[0]);
      for (int run = 0; run < 3; ++run)
        REQUIRE(stream.run(views_of(random_inputs(stream)), {out.view()}, *state));
      return out;
    };
    CHECK(distance(third_output(plan), third_output(compiled(net, {.optimize = false}))) <= 3 * 2e-5);
  }
}

}  // namespace graph_tests

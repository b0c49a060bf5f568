// Integers, Booleans and functions with steps in a graph, and what the passes may do to them.
#include "graph_support.hpp"

namespace graph_tests::elementwise {

using Reals = std::vector<double>;

Data listed(const TensorInfo& info, const Reals& values) {
  Data data(info);
  for (Index i = 0; i < data.size(); ++i) data.set(i, values.at(to_size(i)));
  return data;
}

Value scalar(Graph& g, DataType type, double value) { return g.constant(listed({type, {}}, {value}).view()); }

TEST_CASE("a graph computes with indices and masks", "[graph][integers]") {
  for (const DataType type : {Float32, Int32, Int64}) {
    Graph g;
    const Value x = g.input({type, {5}});
    const Value three = scalar(g, type, 3);
    const Value row = g.floor_div(x, three);
    const Value column = g.floor_mod(x, three);
    const Value negative = g.compare(x, scalar(g, type, 0), {Predicate::Less});
    const Value inside = g.logical_not(g.compare(column, scalar(g, type, 0), {Predicate::Equal}));
    const Value both = g.logical(negative, inside, {Logic::And});
    g.output(g.add(g.mul(row, three), column));
    g.output(g.select(both, g.remainder(x, three), g.pow(g.activation(row, {Activation::Abs}), three)));
    g.output(g.cast(g.cast(g.cast(row, Int64), QAsymm8), Float16));
    for (const bool optimize : {false, true}) {
      const Reals values = {-7, -6, 0, 4, 17};
      const std::vector<Data> y = outputs_of(compiled(g, {.optimize = optimize}), {listed(x.info(), values)});
      CHECK(y[0].reals() == values);
      CHECK(y[1].reals() == Reals{-1, 8, 0, 1, 125});
      CHECK(y[2].reals() == Reals{253, 254, 0, 1, 5});
    }
  }
}

TEST_CASE("integer and logical layers of constants run when compiling", "[graph][integers]") {
  Graph g;
  const Value rest = g.floor_mod(scalar(g, Int64, 0x1p40), scalar(g, Int64, 7));
  const Value small = g.compare(rest, scalar(g, Int64, 3), {Predicate::Less});
  const Value x = g.input({Float32, {2}});
  g.output(g.mul(x, g.cast(g.select(small, rest, scalar(g, Int64, 9)), Float32)));
  const Plan plan = compiled(g);
  CHECK(ops_of(plan) == Texts{"mul"});
  CHECK(outputs_of(plan, {listed(x.info(), {1, -3})})[0].reals() == Reals{2, -6});
}

TEST_CASE("a cast is skipped only if it changes nothing", "[graph][cast]") {
  const auto steps = [](DataType from, DataType to) {
    Net net(from);
    net.output(net.relu(net.cast(net.in({7}), to)));
    return ops_of(optimized(net));
  };
  CHECK(steps(Float32, Float32) == Texts{"activation"});
  CHECK(steps(Float32, Float16) == Texts{"cast+activation"});
  CHECK(steps(QAsymm8, QAsymm8) == Texts{"cast+activation"});  // the quantisation changes
}

TEST_CASE("select keeps a shared quantisation, and needs one otherwise", "[graph][select]") {
  Net net(QAsymm8);
  const Value holds = net.input({Boolean, {3}});
  const Value a = net.in({3});
  CHECK(net.select(holds, a, net.in({2, 1})).info() == TensorInfo{QAsymm8, {2, 3}, a.quantization()});
  net.output(net.select(holds, a, net.input({QAsymm8, {3}, spanning(QAsymm8, 5)})));
  CHECK(message_of(net.compile()).find("no quantization") != std::string::npos);
}

TEST_CASE("powers and functions with steps run as followers of a convolution", "[graph][fusion]") {
  for (const DataType type : value_types) {
    Net net(type);
    const Value sine = net.activation(net.conv(net.in({1, 9, 11, 8}), 21), {Activation::Sin}, net.range());
    const Value power = net.pow(net.values({21}, 1, 2), sine, {}, net.range());
    const Value rest = net.floor_mod(power, net.values({11, 1}, 0.5F, 1), {}, net.range());
    net.output(net.activation(rest, {Activation::Round}, net.range()));
    CHECK(steps_of(optimized(net)).size() == 1);
  }
}

TEST_CASE("a clamp is folded unless it moves the zero that a quantised NaN gives", "[graph][passes]") {
  const TensorInfo info{QAsymm8, {3}, {0.25F, 100}};
  for (const float lower : {-1.0F, 1.0F}) {
    for (const bool raises : {false, true}) {
      Graph g;
      const Value a = g.input(info);
      const Value b = g.input(info);
      const LayerOptions same{info.quantization};
      const Value y = raises ? g.pow(a, b, {}, same) : g.div(a, b, {}, same);
      g.output(g.activation(y, {Activation::BoundedRelu, 3.0F, lower}));
      const Plan plan = compiled(g);
      CHECK(ops_of(plan) == Texts{std::string(raises ? "pow" : "div") + (lower < 0 ? "" : "+activation")});
      const std::vector<Data> x = {listed(info, {raises ? -2.0 : 0.0, 2, 8}),
                                   listed(info, {raises ? 0.5 : 0.0, 1, 2})};
      CHECK(outputs_of(plan, x)[0].reals() == Reals{std::max(lower, 0.0F), 2, 3});
    }
  }
}

TEST_CASE("functions with steps, poles or a period stay in floats", "[graph][halves]") {
  using enum Activation;
  CompileOptions halves{.optimize = false};
  halves.half_precision.convert = &detail::entry::describe<detail::ConvertOp>();
  for (const Activation function : {Floor, Round, Reciprocal, Sin, Sinh, Atanh, HardSigmoid, Erf}) {
    Net net;
    net.output(net.activation(net.conv(net.in({1, 4, 4, 8}), 8), {function}));
    const Plan plan = compiled(net, halves);
    const std::vector<Step>& steps = steps_of(plan);
    const auto step = std::find_if(steps.begin(), steps.end(), [](const Step& s) {
      return std::string_view(s.layer.traits.name) == "activation";
    });
    REQUIRE(step != steps.end());
    CHECK(step->y.info.type == (function == HardSigmoid || function == Erf ? Float16 : Float32));
  }
}

}  // namespace graph_tests::elementwise

// `CompileOptions::half_precision`.
#include "graph_support.hpp"

namespace graph_tests {
namespace halves {

/// The option, also on a CPU that would gain nothing from it.
CompileOptions forced() {
  CompileOptions options;
  options.half_precision.convert = &detail::entry::describe<detail::ConvertOp>();
  return options;
}

/// Each step's operator and the type of its output.
Texts typed_ops(const Plan& plan) {
  Texts ops = ops_of(plan);
  for (std::size_t i = 0; i < ops.size(); ++i)
    ops[i].append(" ").append(name_of(steps_of(plan)[i].y.info.type));
  return ops;
}

struct Net {
  Value constant(const Shape& shape, float reach = 0.3F) {
    return graph.constant(Data({Float32, shape}, random, -reach, reach).view());
  }
  Value pointwise(const Value& from, float reach = 0.3F) {
    return graph.conv2d<NHWC>(from, constant({16, 1, 1, 16}, reach), constant({16}));
  }

  /// Compiles in halves, and checks the results against those in floats.
  Plan checked() const {
    const Plan plan = compiled(graph, forced());
    const std::vector<Data> inputs = random_inputs(plan);
    const std::vector<Data> got = outputs_of(plan, inputs);
    const std::vector<Data> floats = outputs_of(compiled(graph), inputs);
    for (std::size_t i = 0; i < got.size(); ++i) {
      CHECK(plan.outputs()[i].type == Float32);
      CHECK(distance(got[i], floats[i]) < 0x1p-8);
    }
    return plan;
  }

  Graph graph;
  Random random{7};
  Value x = graph.input({Float32, {1, 9, 10, 16}});
};

TEST_CASE("a network in halves converts only at its ends and around delicate layers", "[graph][halves]") {
  Net net;
  Graph& g = net.graph;
  const Value first = g.prelu(net.pointwise(net.x), net.constant({16}));
  const Value second = g.depthwise_conv2d<NHWC>(first, net.constant({1, 3, 3, 16}), {}, {.padding = 1});
  const Value pooled = g.pool2d<NHWC>(g.add(second, first), {.window = 2, .stride = 2});
  g.output(g.softmax(pooled));
  g.output(pooled);
  CHECK(typed_ops(net.checked()) == Texts{"convert float16", "conv2d+prelu float16",
                                          "depthwise_conv2d+add float16", "pool2d float16", "convert float32",
                                          "softmax float32"});
}

TEST_CASE("what would leave the range of halves stays in floats", "[graph][halves]") {
  Net net;
  Graph& g = net.graph;
  const auto ops_after = [&](const Value& y) {
    g.output(y);
    return typed_ops(net.checked());
  };
  SECTION("large weights") { CHECK(ops_after(net.pointwise(net.x, 1e6F)) == Texts{"conv2d float32"}); }
  SECTION("tiny weights") { CHECK(ops_after(net.pointwise(net.x, 1e-6F)) == Texts{"conv2d float32"}); }
  SECTION("a square") {
    const Value y = net.pointwise(net.x, 300);
    CHECK(ops_after(g.mul(y, y)).back().ends_with("convert+mul float32"));
  }
  SECTION("what is made of a large value") {
    const Value y = net.pointwise(net.x);
    const Value large = g.activation(g.add(y, net.constant({}, 0)), {Activation::Linear, 0, 1e6F});
    CHECK(ops_after(g.mul(y, large)).back().ends_with("convert+mul float32"));
  }
  SECTION("an epsilon") {
    CHECK(ops_after(g.add(net.pointwise(net.x), net.constant({}, 1e-9F))).back() == "convert+add float32");
  }
  SECTION("layers that no weighted one leads to") {
    CHECK(ops_after(g.add(net.x, net.x)) == Texts{"add float32"});
  }
}

TEST_CASE("half_precision changes a plan just where the CPU has the arithmetic", "[graph][halves]") {
  Net net;
  net.graph.output(net.pointwise(net.x));
  const Plan floats = compiled(net.graph, {.half_precision = false});
  const Plan asked = compiled(net.graph, {.half_precision = true});
  CHECK(typed_ops(floats) == Texts{"conv2d float32"});
  const bool can = detail::isa_facts()->has_half_arithmetic;
  CHECK(typed_ops(asked) == typed_ops(can ? net.checked() : floats));
  if (!can) return;
  CHECK(std::string_view(steps_of(asked)[1].layer.prepared->kernel).starts_with("dot f16"));
  // Plans in halves share their weights with each other, and not with one in floats.
  CHECK(steps_of(net.checked())[1].layer.prepared == steps_of(asked)[1].layer.prepared);
}

TEST_CASE("a plan in halves does not depend on which other plans there are", "[graph][halves]") {
  Random random(3);
  Graph graph;
  const Data weights({Float32, {32, 3, 3, 32}}, random);
  graph.output(graph.conv2d<NHWC>(graph.input({Float32, {1, 3, 3, 32}}), graph.constant(weights.view()), {}));
  const auto kernel = [&](const Plan& plan) { return std::string(steps_of(plan)[1].layer.prepared->kernel); };
  CompileOptions small = forced();
  CompileOptions large = forced();
  small.input_shapes = {{1, 3, 3, 32}};
  large.input_shapes = {{1, 66, 66, 32}};
  const std::string alone = kernel(compiled(graph, small));
  const Plan first = compiled(graph, large);
  CHECK(kernel(first).starts_with("winograd"));
  const Plan second = compiled(graph, small);
  if (detail::isa_facts()->has_half_arithmetic) CHECK(kernel(second) == alone);
  CHECK(steps_of(compiled(graph, large))[1].layer.prepared == steps_of(first)[1].layer.prepared);
}

}  // namespace halves
}  // namespace graph_tests

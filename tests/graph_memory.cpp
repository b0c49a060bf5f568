// What a plan keeps of its weights, by default and with `Prefer::Memory`.
#include "graph_support.hpp"
#include "nnkern/graph/access.hpp"

namespace graph_tests {

inline const CompileOptions for_memory{.prefer = Prefer::Memory};

/// The bytes of the graph's constants.
Index stored_bytes(const Graph& graph) {
  Index bytes = 0;
  for (const auto& node : detail::graph::Access::nodes(graph))
    bytes += node->is("constant") ? detail::graph::bytes_of(node->info) : 0;
  return bytes;
}

/// A layer of each kind, none with whole panels. `weights(shape, depth)` gives their weights.
void add_every_weighted_layer(Net& net, detail::FunctionRef<Value(const Shape&, Index)> weights) {
  Value y = net.in({1, 8, 8, 32});
  y = net.conv2d<NHWC>(y, weights({72, 3, 3, 32}, 288), net.bias(72), {.padding = 1}, net.range());
  y = net.depthwise_conv2d<NHWC>(y, weights({1, 5, 5, 72}, 25), net.bias(72), {.padding = 2}, net.range());
  y = net.conv2d<NHWC>(y, weights({40, 1, 1, 72}, 72), net.bias(40), {.stride = 4}, net.range());
  y = net.depthwise_conv2d<NHWC>(y, weights({1, 3, 3, 40}, 9), net.bias(40), {.padding = 1}, net.range());
  y = net.transpose_conv2d<NHWC>(y, weights({20, 4, 4, 40}, 160), net.bias(20), {.stride = 2}, net.range());
  net.output(net.fully_connected(y, weights({10, 720}, 720), net.bias(10), {}, net.range()));
}

/// Holds the plan that prefers memory to its bound, and to the results of the one that prefers speed.
void check_small_and_right(const Graph& graph, double allowed) {
  const Plan fast = compiled(graph);
  const Plan lean = compiled(graph, for_memory);
  CHECK(lean.weights_size() * 100 <= stored_bytes(graph) * 115);
  CHECK(lean.weights_size() < fast.weights_size());
  const std::vector<Data> x = random_inputs(fast);
  CHECK(distance(outputs_of(lean, x)[0], outputs_of(fast, x)[0]) <= allowed);
}

TEST_CASE("preferring memory keeps weights of any type near their stored size", "[graph][memory]") {
  for (const DataType type : value_types) {
    INFO(name_of(type));
    Net net(type);
    add_every_weighted_layer(net, [&](const Shape& shape, Index depth) {
      if (type != QSymm16) return net.weights(shape, depth);
      const float reach = 1.5F / std::sqrt(static_cast<float>(depth));
      return net.constant(Data({QSymm8, shape, spanning(QSymm8, reach)}, net.random, -reach, reach).view());
    });
    // Each of the six layers may round a half the other way.
    check_small_and_right(net, type == Float16 ? 6 * 0x1p-10 : type == Float32 ? 1e-4 : 0);
  }
}

TEST_CASE("preferring memory keeps the narrow weights of a float network narrow", "[graph][memory]") {
  for (const DataType stored : {Float16, QSymm8, QAsymm8}) {
    INFO(name_of(stored));
    Net net;
    add_every_weighted_layer(net, [&](const Shape& shape, Index depth) {
      const float reach = 1.5F / std::sqrt(static_cast<float>(depth));
      const Quantization q = spanning(stored, reach, stored == QAsymm8 ? 9 : 0);
      return net.convert(net.constant(Data({stored, shape, q}, net.random, -reach, reach).view()), Float32);
    });
    check_small_and_right(net, 1e-4);
  }
}

TEST_CASE("preferring memory folds no factor into halves", "[graph][memory]") {
  Net net;
  const auto halves = [&](const Shape& shape) {
    return net.convert(net.constant(Data({Float16, shape}, net.random, -0.2F, 0.2F).view()), Float32);
  };
  const Value dense = net.fully_connected(net.in({3, 256}), halves({64, 256}), net.bias(64));
  const Value product = net.batch_matmul(net.mul(dense, net.values({64})), halves({64, 96}));
  net.output(net.lstm(net.reshape(product, {{3, 1, 96}}),
                      {.input = halves({128, 96}), .recurrent = halves({128, 32})})
                 .sequence);
  check_small_and_right(net, 1e-4);
}

TEST_CASE("weights whose scales do not follow the output channels are converted", "[graph][memory]") {
  Net net;
  const std::vector<std::int8_t> bytes{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::vector<float> scales{0.1F, 0.2F, 0.7F};
  const Value stored = net.constant({QSymm8, bytes.data(), {3, 3}, {.scales = scales, .axis = 1}});
  net.output(net.fully_connected(net.in({2, 3}), net.convert(stored, Float32)));
  const Plan fast = compiled(net);
  const std::vector<Data> x = random_inputs(fast);
  CHECK(distance(outputs_of(compiled(net, for_memory), x)[0], outputs_of(fast, x)[0]) <= 1e-6);
}

TEST_CASE("plans that prefer memory share their weights with each other alone", "[graph][memory]") {
  Net net(QAsymmS8);
  net.output(net.conv(net.in({1, 2, 2, 32}), 40, 3, {.padding = 1}));
  const auto packed = [](const Plan& plan) { return steps_of(plan)[0].layer.prepared; };
  const Plan fast = compiled(net);
  const Plan lean = compiled(net, for_memory);
  CHECK(packed(lean) != packed(fast));
  CHECK(packed(compiled(net, {.input_shapes = {{1, 40, 40, 32}}, .prefer = Prefer::Memory})) == packed(lean));
  CHECK(message_of(net.compile({.prefer = static_cast<Prefer>(2)})).find("prefer") != std::string::npos);
}

TEST_CASE("a plan keeps only the form of its weights that it runs", "[graph][memory]") {
  Net net;
  net.output(net.depthwise_conv2d<NHWC>(net.in({1, 9, 9, 256}), net.weights({1, 5, 5, 256}, 25),
                                        net.bias(256), {.padding = 2}));
  const Plan sliding = compiled(net);
  const Plan direct = compiled(net, {{{1, 2, 2, 256}}});
  for (const Plan& plan : {sliding, direct}) CHECK(plan.weights_size() * 100 <= stored_bytes(net) * 110);
  CHECK(std::string(Program::of(sliding).bound_steps[0].layer.kernel()).find("sliding") != std::string::npos);
  CHECK(std::string(Program::of(direct).bound_steps[0].layer.kernel()).find("sliding") == std::string::npos);
  CHECK(steps_of(compiled(net, {{{2, 7, 20, 256}}}))[0].layer.prepared ==
        steps_of(sliding)[0].layer.prepared);
}

TEST_CASE("a convolution of one pixel keeps its 8-bit weights in bytes", "[graph][memory]") {
  Net net(QAsymm8);
  net.output(net.conv(net.in({1, 1, 1, 256}), 128));
  CHECK(compiled(net).weights_size() * 100 <= stored_bytes(net) * 110);
}

}  // namespace graph_tests

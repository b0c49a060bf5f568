// The plans of one graph share their weights, and each tells their size.
#include <set>
#include <thread>

#include "graph_support.hpp"

namespace graph_tests {

/// Each block of packed weights and each constant, with its size.
std::set<std::pair<const void*, Index>> weights_of(const Plan& plan) {
  std::set<std::pair<const void*, Index>> blocks;
  const auto note = [&](const detail::Memory& memory) { blocks.emplace(memory.data(), memory.size()); };
  for (const auto& constant : Program::of(plan).constants) note(*constant);
  for (const Step& step : steps_of(plan)) {
    if (step.layer.prepared) step.layer.prepared->for_each_memory(note);
  }
  return blocks;
}

TEST_CASE("a further input shape adds no weights", "[graph][sharing]") {
  for (const DataType type : value_types) {
    INFO(name_of(type));
    Net net(type);
    const Data borrowed({type, {64, 32}, spanning(type, 0.2F)}, net.random, -0.2F, 0.2F);
    const Value hidden =
        net.fully_connected(net.in({4, 48}), net.weights({64, 48}, 48), net.bias(64), {}, net.range());
    const Value projected =
        net.batch_matmul(net.relu(hidden), net.borrowed_constant(borrowed.view()), {}, net.range());
    net.output(net.maximum(projected, net.tanh(net.values({32})), {}, net.range(4)));
    const Plan first = compiled(net);
    const Plan second = compiled(Graph(net), {{{37, 48}}});
    CHECK(weights_of(first).size() >= 3);
    CHECK(weights_of(second) == weights_of(first));

    Index bytes = 0;
    for (const auto& [data, size] : weights_of(first)) bytes += size;
    CHECK(first.weights_size() == bytes);
    CHECK(bytes >= (64 * 48 + 64 * 32 + 32) * element_size(type));
    const std::vector<Data> x = random_inputs(second);
    CHECK(distance(outputs_of(second, x)[0], outputs_of(compiled(net, {{{37, 48}}, false}), x)[0]) == 0);
  }
}

TEST_CASE("a shape that needs another algorithm adds only that one's weights", "[graph][sharing]") {
  Net net;
  const Value conv = net.conv(net.in({1, 1, 1, 64}), 64, 3, {.padding = 1});
  net.output(net.batch_norm<NHWC>(conv, net.values({64}), net.values({64}, 0.5F, 2), net.values({64}),
                                  net.values({64})));
  const auto kernel_of = [](const Plan& plan) {
    return std::string(Program::of(plan).bound_steps[0].layer.kernel());
  };
  const Plan tiny = compiled(net);
  const Plan large = compiled(net, {{{1, 48, 48, 64}}});
  REQUIRE(kernel_of(tiny).find("winograd") == std::string::npos);
  REQUIRE(kernel_of(large).find("winograd") != std::string::npos);
  CHECK(large.weights_size() > tiny.weights_size());
  CHECK(std::ranges::includes(weights_of(large), weights_of(tiny)));
  CHECK(weights_of(compiled(net, {{{2, 64, 40, 64}}})) == weights_of(large));
  CHECK(weights_of(compiled(net)) == weights_of(tiny));
}

TEST_CASE("plans share no weights that differ", "[graph][sharing]") {
  Net net;
  Data weights({Float32, {8, 1, 1, 8}}, net.random);
  Data offsets({Float32, {8}}, net.random);
  const Value x = net.in({1, 3, 3, 8});
  const Value conv = net.conv2d<NHWC>(x, net.reshape(net.borrowed_constant(weights.view()), {{8, 1, 1, 8}}));
  const Value variance = net.values({8}, 0.5F, 2);
  const Value norm =
      net.batch_norm<NHWC>(conv, variance, variance, variance, net.borrowed_constant(offsets.view()));
  net.output(net.relu(norm));
  const Plan first = optimized(net, 1e-5);
  const std::vector<Data> inputs = random_inputs(first);
  const auto differs = [&](const Plan& a, const Plan& b) {
    return distance(outputs_of(a, inputs)[0], outputs_of(b, inputs)[0]) > 0.1;
  };

  SECTION("a borrowed constant has changed") {
    for (Index i = 0; i < weights.size(); ++i) weights.set(i, -weights.real(i));
    const Plan second = optimized(net, 1e-5);
    CHECK(differs(first, second));
    offsets.set(7, 50);
    CHECK(differs(second, optimized(net, 1e-5)));
  }
  SECTION("a new output keeps the clamp, or the norm, out of the convolution") {
    net.output(norm);
    const Plan unclamped = optimized(net, 1e-5);
    net.output(conv);
    CHECK(!differs(unclamped, optimized(net, 1e-5)));
  }
}

TEST_CASE("a graph keeps no packed weights alive", "[graph][sharing]") {
  Net net;
  net.output(net.conv(net.in({1, 2, 2, 8}), 8));
  const std::weak_ptr<const detail::Prepared> packed = steps_of(compiled(net))[0].layer.prepared;
  CHECK(packed.expired());
}

TEST_CASE("several threads may compile one graph", "[graph][sharing][threads]") {
  Net net;
  net.output(net.conv(net.in({1, 2, 2, 32}), 32));
  std::optional<Result<Plan>> other;
  std::thread thread([&] { other = net.compile({{{1, 5, 5, 32}}}); });
  const Plan own = compiled(net);
  thread.join();
  CHECK(weights_of(other->value()) == weights_of(own));
}

}  // namespace graph_tests

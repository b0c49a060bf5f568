// Element-wise layers that a plan joins into one step. `optimized` holds each to the bits of the separate
// ones.
#include <numeric>

#include "graph_support.hpp"
#include "nnkern/thread_pool.hpp"

namespace graph_tests::joined {

Value sigmoid(Net& net, const Value& x) { return net.activation(x, {Activation::Sigmoid}, net.range(1)); }

TEST_CASE("joined layers have the bits of the separate ones, for any sizes and broadcasts",
          "[graph][joined]") {
  ThreadPool pool(3);
  const std::vector<std::array<Shape, 3>> all{
      {{{1}, {1}, {}}},                  // one element
      {{{13}, {13}, {1}}},               // less than a block
      {{{4500}, {4500}, {4500}}},        // strips, and a last block that steps back
      {{{70, 64}, {64}, {70, 1}}},       // several rows in a strip
      {{{3, 2100}, {2100}, {3, 1}}},     // several strips in a row
      {{{9, 50, 3}, {3}, {9, 1, 1}}},    // short rows
      {{{130, 130}, {130}, {130, 130}}}  // enough for threads
  };
  for (const DataType type : value_types) {
    for (const auto& [whole, first, second] : all) {
      INFO(name_of(type) << ", " << whole.elements() << " elements");
      Net net(type);
      const Value x = net.tanh(net.in(whole));
      const Value sum = net.sub(net.in(first), x, {.clamp = {-1, 1}}, net.range(1.5F));
      const Value scaled = net.mul(sum, net.values({}), {}, net.range(1));
      const Value gated =
          net.prelu(net.div(scaled, sigmoid(net, sum), {}, net.range()), net.in(second), {}, net.range());
      net.output(net.add(net.maximum(gated, net.values(first), {}, net.range(3)), x, {}, net.range(4)));
      const Plan plan = optimized(net);
      CHECK(ops_of(plan) == Texts{"activation+sub+mul+activation+div+prelu+maximum+add"});

      std::vector<Data> inputs = random_inputs(plan);
      const Data expected = outputs_of(plan, inputs)[0];
      CHECK(distance(outputs_of(plan, inputs, 0, &pool)[0], expected) == 0);
      inputs[0] = inputs[0].with_gaps();
      CHECK(distance(outputs_of(plan, inputs, 1, &pool)[0], expected) == 0);
    }
  }
}

TEST_CASE("joined layers may change the type", "[graph][joined]") {
  for (const Index size : {5, 1000}) {
    Net net(QAsymm8);
    const Value x = net.convert(net.in({size}), Float32);
    const Value limit = net.input({Float32, {size}});
    const Value whole = net.cast(net.div(x, sigmoid(net, limit)), Int64);
    const Value larger = net.compare(limit, x, {Predicate::Greater});
    net.output(net.cast(net.select(larger, whole, net.mul(whole, whole)), Float16));
    CHECK(ops_of(optimized(net)) == Texts{"convert+activation+div+cast+compare+mul+select+cast"});
  }
}

TEST_CASE("joined layers write over an input that dies with them", "[graph][joined]") {
  Net net;
  const Value x = net.softmax(net.in({1, 1100}));
  net.output(net.softmax(net.mul(net.tanh(x), x)));
  const Plan plan = optimized(net);
  REQUIRE(ops_of(plan) == Texts{"softmax", "activation+mul", "softmax"});
  CHECK(steps_of(plan)[1].y.place.shares_buffer_with(steps_of(plan)[1].x[0].place));
}

TEST_CASE("a layer is not joined if its value is needed elsewhere, or would be computed again",
          "[graph][joined]") {
  Net shared;
  const Value x = shared.tanh(shared.in({40}));
  shared.output(shared.tanh(shared.mul(x, x)));
  shared.output(shared.softmax(x));
  CHECK(ops_of(optimized(shared)) == Texts{"activation", "mul+activation", "softmax"});

  Net smaller;
  smaller.output(smaller.tanh(smaller.add(smaller.tanh(smaller.in({40})), smaller.in({3, 40}))));
  CHECK(ops_of(optimized(smaller)) == Texts{"activation", "add+activation"});

  Graph scales;
  const std::array each{0.5F, 0.25F};
  const Value bytes = scales.input({QSymm8, {2, 3}, {.scales = each}});
  scales.output(scales.activation(scales.convert(bytes, Float32)));
  CHECK(ops_of(optimized(scales)) == Texts{"convert", "activation"});
}

TEST_CASE("layers with too many inputs or values for one step become several", "[graph][joined]") {
  Net wide;
  Value sum = wide.in({50});
  for (int i = 0; i < 5; ++i) sum = wide.add(sum, wide.in({50}));
  wide.output(sum);
  CHECK(ops_of(optimized(wide)) == Texts{"add+add", "add+add+add"});

  // All the terms are alive at once.
  Net deep;
  std::vector<Value> terms{deep.in({700})};
  for (std::size_t i = 0; i < 40; ++i) terms.insert(terms.end(), deep.tanh(terms[i]));
  for (std::size_t i = 1; i < terms.size(); ++i) terms[0] = deep.add(terms[0], terms[i]);
  deep.output(terms[0]);
  CHECK(steps_of(optimized(deep)).size() < 80);
}

TEST_CASE("layers from one byte to another become a table, which can follow a convolution",
          "[graph][joined]") {
  for (const DataType type : {QAsymm8, QAsymmS8}) {
    const auto gated = [](Net& net, const Value& x) {
      const Value root = net.activation(net.convert(sigmoid(net, x), Float32), {Activation::Sqrt});
      const Value gate = net.convert(root, net.type, {}, net.range(1));
      return net.add(net.mul(x, gate, {}, net.range(1)), net.values({1}), {}, net.range());
    };
    const std::string layers = "activation+convert+activation+convert+mul+add";
    Net alone(type);
    const Value x = alone.in({256});
    alone.output(gated(alone, x));
    const Plan plan = compiled(alone);
    CHECK(ops_of(plan) == Texts{layers});
    const Data bytes(x.info());
    std::iota(static_cast<std::uint8_t*>(bytes.view().data()),
              static_cast<std::uint8_t*>(bytes.view().data()) + 256, std::uint8_t{0});
    CHECK(outputs_of(plan, {bytes})[0].reals() ==
          outputs_of(compiled(alone, {.optimize = false}), {bytes})[0].reals());

    for (const Index side : {1, 7}) {
      Net net(type);
      net.output(gated(net, net.conv(net.in({1, side, side, 8}), 21)));
      CHECK(ops_of(optimized(net)) == Texts{"conv2d+" + layers});
    }

    // A table is one layer among others that have a second input.
    Net two(type);
    two.output(two.sub(gated(two, two.in({99})), two.in({99}), {}, two.range(3)));
    CHECK(ops_of(optimized(two)) == Texts{layers + "+sub"});
  }
}

TEST_CASE("followers meet each output of one pixel or one row once", "[graph][fusion]") {
  ThreadPool pool(3);
  for (const DataType type : {Float32, QAsymmS8}) {
    for (const Shape& shape : {Shape{1, 1, 1, 8}, Shape{1, 1, 1, 1200}, Shape{30, 1, 5, 64}}) {
      Net net(type);
      const Value y = net.conv(net.in(shape), 301);
      net.output(net.tanh(net.sub(y, net.in(y.shape()), {}, net.range(3))));
      const Plan plan = optimized(net);
      CHECK(ops_of(plan) == Texts{"conv2d+sub+activation"});
      const std::vector<Data> inputs = random_inputs(plan);
      CHECK(distance(outputs_of(plan, inputs, 0, &pool)[0], outputs_of(plan, inputs)[0]) == 0);
    }
  }
}

}  // namespace graph_tests::joined

// Where a plan puts its tensors.
#include "graph_support.hpp"

namespace graph_tests {

/// The operand lies `offset` elements into the buffer of `whole`, and has its strides.
bool lies_in(const detail::graph::Operand& part, const detail::graph::Operand& whole, Index offset) {
  return part.place.shares_buffer_with(whole.place) &&
         part.place.at.offset == whole.place.at.offset + offset &&
         part.place.at.strides == whole.place.at.strides;
}

TEST_CASE("a split's outputs are views of its input", "[graph][placement]") {
  Net net;
  for (const Value& part : net.split(net.tanh(net.in({5, 7, 7})), {{1, 2, 2}})) net.output(net.relu(part));
  const Plan plan = optimized(net);
  const std::vector<Step>& steps = steps_of(plan);
  REQUIRE(ops_of(plan) == Texts(4, "activation"));
  CHECK(lies_in(steps[1].x[0], steps[0].y, 0));
  CHECK(lies_in(steps[2].x[0], steps[0].y, 49));
  CHECK(lies_in(steps[3].x[0], steps[0].y, 147));
  CHECK(plan.arena_size() == detail::aligned_size(5 * 49 * 4));
}

TEST_CASE("a split's outputs enter a concat", "[graph][placement]") {
  Net net;
  const std::vector<Value> parts = net.split(net.tanh(net.in({1, 2, 10, 10})), {{1, 1}, 1});
  SECTION("in swapped order: each is copied once, from where it was made to where it belongs") {
    net.output(net.concat({parts[1], parts[0]}, {1}));
    const Plan plan = optimized(net);
    const std::vector<Step>& steps = steps_of(plan);
    REQUIRE(ops_of(plan) == Texts{"activation", "concat", "concat"});
    CHECK(lies_in(steps[1].x[0], steps[0].y, 100));
    CHECK(lies_in(steps[2].x[0], steps[0].y, 0));
    CHECK(steps[1].y.place.home == Home::Output);
    CHECK(steps[1].y.place.at.offset == 0);
    CHECK(lies_in(steps[2].y, steps[1].y, 100));
  }
  SECTION("in swapped order through layers: nothing is copied") {
    net.output(net.concat({net.relu(parts[1]), net.relu(parts[0])}, {1}));
    const Plan plan = optimized(net);
    const std::vector<Step>& steps = steps_of(plan);
    REQUIRE(ops_of(plan) == Texts(3, "activation"));
    CHECK(lies_in(steps[1].x[0], steps[0].y, 100));
    CHECK(steps[1].y.place.home == Home::Output);
    CHECK(lies_in(steps[2].y, steps[1].y, 100));
  }
  SECTION("in their own order: they already lie side by side") {
    net.output(net.relu(net.concat(parts, {1})));
    const Plan plan = optimized(net);
    REQUIRE(ops_of(plan) == Texts(2, "activation"));
    CHECK(lies_in(steps_of(plan)[1].x[0], steps_of(plan)[0].y, 0));
  }
}

TEST_CASE("each output of a split feeds two activations", "[graph][placement]") {
  Net net;
  for (const Value& part : net.split(net.in({1, 3, 100, 50}), {{1, 2}, 1})) {
    net.output(net.relu(part));
    net.output(net.tanh(part));
  }
  const Plan plan = optimized(net);
  REQUIRE(ops_of(plan) == Texts(4, "activation"));
  for (std::size_t i = 0; i < 4; ++i) {
    const Step& step = steps_of(plan)[i];
    CHECK(step.x[0].place.home == Home::Input);
    CHECK(step.x[0].place.at.offset == (i < 2 ? 0 : 5000));
    CHECK(step.y.place.home == Home::Output);
  }
  CHECK(plan.arena_size() == 0);
}

TEST_CASE("a concat's inputs are written straight into its output", "[graph][placement]") {
  Net net(QAsymm8);
  const Value x = net.in({1, 4, 4, 3});
  const Value first = net.conv(x, 4);
  const Value second = net.conv(first, 6);
  SECTION("also through another concat") {
    net.output(net.conv(net.concat({net.conv(x, 2), net.concat({first, second}, {-1})}, {3}), 2));
    const Plan plan = optimized(net);
    const std::vector<Step>& steps = steps_of(plan);
    REQUIRE(ops_of(plan) == Texts(4, "conv2d"));
    CHECK(lies_in(steps[0].y, steps[3].x[0], 2));
    CHECK(lies_in(steps[1].y, steps[3].x[0], 6));
    CHECK(lies_in(steps[2].y, steps[3].x[0], 0));
  }
  SECTION("also through reshapes, as in a detector's heads") {
    net.output(
        net.concat({net.reshape(second, {{1, -1, 2}}), net.reshape(net.conv(first, 2), {{1, -1, 2}})}, {1}));
    const Plan plan = optimized(net);
    REQUIRE(ops_of(plan) == Texts(3, "conv2d"));
    CHECK(steps_of(plan)[2].y.place.home == Home::Output);
    CHECK(steps_of(plan)[2].y.place.at.offset == 96);
  }
  SECTION("but for one of another quantisation") {
    net.output(net.concat({second, net.activation(first, {}, net.range(1))}, {3}));
    CHECK(ops_of(optimized(net)) == Texts{"conv2d", "conv2d", "activation", "concat"});
  }
  SECTION("but for one that is in another concat already") {
    net.output(net.concat({first, second}, {3}));
    net.output(net.concat({net.conv(x, 2), first}, {3}));
    CHECK(ops_of(optimized(net)) == Texts{"conv2d", "conv2d", "concat", "conv2d"});
  }
  SECTION("and one part is copied out if an operator could not tell it from the other") {
    net.output(net.concat({first, net.conv(net.permute(first, {{0, 2, 1, 3}}), 2)}, {3}));
    CHECK(ops_of(optimized(net)) == Texts{"conv2d", "copy", "conv2d"});
  }
}

TEST_CASE("reshapes, slices and permutations are views where strides can express them",
          "[graph][placement]") {
  Net net;
  const Value rows = net.reshape(net.in({4, 6}), {{2, 2, 6}});
  const Value turned =
      net.permute(net.strided_slice(rows, {{0, 1, 5}, {2, 2, 0}, {1, 1, -2}, 0, 0, 2}), {{1, 0}});
  net.output(net.tanh(turned));
  const Plan plan = optimized(net);
  REQUIRE(ops_of(plan) == Texts{"activation"});
  CHECK(steps_of(plan)[0].x[0].place.at.offset == 11);
  CHECK(steps_of(plan)[0].x[0].place.at.strides == Strides{-2, 12});
  net.output(net.tanh(net.reshape(turned, {{6}})));
  CHECK(ops_of(optimized(net)) == Texts{"activation", "reshape", "activation"});
}

TEST_CASE("16-bit sums, whose order matters, get contiguous operands", "[graph][placement]") {
  const DataType type = GENERATE(QAsymm8, QSymm16);
  Net net(type);
  const Value x = net.in({40, 300});
  const Value normalized = net.layer_norm(net.permute(x, {{1, 0}}), {}, {}, {}, net.range());
  net.output(net.concat({normalized, net.tanh(normalized)}, {1}));
  net.output(net.l2_norm(net.in({300, 40}), {0}, net.range(0.1F)));
  const Plan plan = optimized(net);
  CHECK(ops_of(plan) == (type == QSymm16 ? Texts{"copy", "layer_norm", "copy", "activation", "l2_norm"}
                                         : Texts{"layer_norm", "activation", "l2_norm"}));
  CHECK((Program::of(plan).input_ports[1].stand_in >= 0) == (type == QSymm16));
}

TEST_CASE("a value may be an output twice, and an input may be one", "[graph][placement]") {
  Net net;
  const Value x = net.in({3});
  const Value y = net.tanh(x);
  for (const Value& output : {y, x, y, net.values({2}), net.concat({net.in({0}), y})}) net.output(output);
  const Plan plan = optimized(net);
  const std::vector<Data> inputs = random_inputs(plan);
  const std::vector<Data> outputs = outputs_of(plan, inputs);
  CHECK(outputs[1].reals() == inputs[0].reals());
  CHECK(outputs[2].reals() == outputs[0].reals());
  CHECK(outputs[4].reals() == outputs[0].reals());
}

TEST_CASE("an element-wise layer runs in place if its input dies with it", "[graph][placement]") {
  Net net;
  // These views keep the layers from being joined.
  const auto as_square = [&](const Value& x) { return net.reshape(x, {{4, 4}}); };
  const auto as_list = [&](const Value& x) { return net.reshape(x, {{16}}); };
  const Value a = net.tanh(net.in({4, 4}));
  const Value b = net.tanh(as_list(a));
  const Value c = net.tanh(as_list(net.mul(as_square(b), a)));
  net.output(net.tanh(as_square(net.add(c, net.strided_slice(c, {{0}, {0}, {-1}, 1, 1})))));
  const Plan plan = optimized(net);
  std::vector<bool> in_place;
  for (const Step& step : steps_of(plan)) in_place.push_back(lies_in(step.y, step.x[0], 0));
  CHECK(in_place == std::vector{false, false, true, true, false, false});
  CHECK(plan.arena_size() == 2 * 64);
}

/// The tensors of MobileNetV2's first blocks, where handing out memory in the order of time wastes 13%.
TEST_CASE("the arena is as small as the tensors that are alive at once", "[graph][placement]") {
  Net net;
  Value x = net.in({1, 4, 4, 3});
  for (const Index channels : {32, 32, 16, 96, 24, 6, 36, 36, 6}) x = net.conv(x, channels);
  net.output(x);
  CHECK(optimized(net).arena_size() == (96 + 24) * 16 * 4);
  CHECK(compiled(net, {.optimize = false}).arena_size() == (32 + 32 + 16 + 96 + 24 + 6 + 36 + 36) * 16 * 4);
}

TEST_CASE("buffers that are alive at once never overlap in the arena", "[graph][placement]") {
  using detail::graph::Lease;
  Random random(11);
  for (const Index longest : {3, 40, 600}) {
    std::vector<Lease> leases(600);
    for (Lease& lease : leases) {
      lease.bytes = random.between(1, 5000);
      lease.first = to_size(random.between(0, 599));
      lease.last = std::min<std::size_t>(lease.first + to_size(random.between(0, longest)), 599);
    }
    const Index size = detail::graph::ArenaPlanner(600).place(leases);
    std::vector<Index> alive(600);
    int faults = 0;
    for (const Lease& a : leases) {
      for (std::size_t step = a.first; step <= a.last; ++step) alive[step] += detail::aligned_size(a.bytes);
      faults += a.offset % detail::alignment != 0 || a.offset + a.bytes > size ? 1 : 0;
      for (const Lease& b : leases) {
        faults += &a != &b && a.first <= b.last && b.first <= a.last && a.offset <= b.offset &&
                          b.offset < a.offset + a.bytes
                      ? 1
                      : 0;
      }
    }
    CHECK(faults == 0);
    CHECK(size <= *std::max_element(alive.begin(), alive.end()) * 5 / 4);
  }
}

}  // namespace graph_tests

// Running a plan: its memory, its threads, its refusals and its profile.
#include <ctime>
#include <thread>

#include "graph_support.hpp"
#include "nnkern/thread_pool.hpp"
#include "support/allocations.hpp"

namespace graph_tests {

/// Has layers with scratch, a fused one, views of the caller's buffers, and enough work for two threads.
struct Runnable {
  static Net describe() {
    Net net(QAsymm8);
    const std::vector<Value> x = net.split(net.in({1, 40, 40, 24}), {{16, 8}, 3});
    const Value y = net.conv2d<NHWC>(x[0], net.weights({16, 3, 3, 16}, 144), {}, {.padding = 1},
                                     {spanning(QAsymm8, 2), "stem"});
    const Value pooled =
        net.pool2d<NHWC>(net.add(y, x[0], {}, net.range()), {PoolFunction::Average, 3, 1, 1});
    net.output(net.concat({net.softmax(pooled, {}, net.range()), net.tanh(x[1])}, {3}, {.name = "joined"}));
    return net;
  }

  Plan plan = compiled(describe());
  std::vector<Data> inputs = random_inputs(plan);
  std::vector<double> expected = outputs_of(plan, inputs)[0].reals();
  Data output{plan.outputs()[0]};
  std::vector<double> untouched = output.reals();
};

TEST_CASE_METHOD(Runnable, "a plan with the scratch that it asks for does not allocate", "[graph][plan]") {
  ThreadPool pool(GENERATE(1, 2, 3));
  const Data x = GENERATE(false, true) ? inputs[0].with_gaps() : inputs[0];
  const Data y = output.with_gaps();
  Context context(pool);
  const std::size_t at_start = test::allocations();
  REQUIRE(context.reserve(plan.scratch_size(pool.threads()).value()));
  const std::size_t before = test::allocations();
  const Result<> result = plan.run({x.view()}, {y.view()}, context);
  const std::size_t after = test::allocations();
  CHECK(before > at_start);
  CHECK(after == before);
  CHECK(result);
  CHECK(y.reals() == expected);
  CHECK(context.capacity() > plan.arena_size());
}

TEST_CASE_METHOD(Runnable, "many threads run one plan at once", "[graph][plan][threads]") {
  const Plan fresh = compiled(describe());
  std::atomic<int> right = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      ThreadPool pool(1 + i % 2);
      Context context(pool);
      for (int run = 0; run < 3; ++run) {
        const Data y(fresh.outputs()[0]);
        right += fresh.run({inputs[0].view()}, {y.view()}, context) && y.reals() == expected ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 12);
}

TEST_CASE("a plan's errors name its inputs, and a layer's quantisation can be written in place",
          "[graph][plan]") {
  Graph graph;
  const Value left = graph.input({QAsymm8, {8}, {.scale = 0.1F, .zero_point = 128}}, "left");
  const Value right = graph.input(left.info(), std::string(300, 'x') + "right");
  const Value sum = graph.add(left, right, {}, {.quantization = {.scale = 0.2F, .zero_point = 100}});
  CHECK(sum.quantization() == Quantization{0.2F, 100});
  CHECK(graph.reshape(sum, {{2, 4}}, {.quantization = {}}).quantization() == sum.quantization());
  graph.output(sum);
  const Plan plan = graph.compile().value();
  const Data x(left.info());
  const Data y(sum.info());
  CHECK(message_of(plan.run({x.view().slice(0, 0, 3), x.view()}, {y.view()})) ==
        "plan: input 0 \"left\" has shape [3], expected [8]");
  CHECK(message_of(plan.run({x.view(), x.view().slice(0, 0, 3)}, {y.view()}))
            .ends_with("xright\" has shape [3], expected [8]"));
}

TEST_CASE_METHOD(Runnable, "a plan refuses wrong views before it writes", "[graph][plan]") {
  const AnyView x = inputs[0].view();
  const AnyView y = output.view();
  CHECK(message_of(plan.run({x, x}, {y})) == "plan: there are 2 inputs and 1 outputs, expected 1 and 1");
  CHECK(message_of(plan.run({x.slice(1, 0, 9)}, {y})) ==
        "plan: input 0 \"input_0\" has shape [1, 9, 40, 24], expected [1, 40, 40, 24]");
  CHECK(message_of(plan.run({AnyView(QAsymmS8, x.data(), x.shape())}, {y})) ==
        "plan: input 0 \"input_0\" is qasymms8, expected qasymm8");
  CHECK(message_of(plan.run({x}, {AnyView(QAsymm8, y.data(), y.shape())}))
            .starts_with("plan: output 0 \"joined\" has scale 1 "));
  CHECK(message_of(plan.run({x}, {AnyView()})) == "plan: output 0 \"joined\": the view is absent");
  CHECK(message_of(
            plan.run({x}, {AnyView(QAsymm8, y.data(), y.shape(), Strides{0, 0, 24, 1}, y.quantization())}))
            .starts_with("plan: output 0 \"joined\" overlaps itself"));
  CHECK(message_of(plan.run({AnyView(QAsymm8, y.data(), x.shape(), x.quantization())}, {y})) ==
        "plan: the addresses of output 0 \"joined\" meet those of input 0 \"input_0\"");

  std::vector<std::byte> scratch(to_size(plan.scratch_size().value()) - 1);
  Context context(scratch);
  CHECK(message_of(plan.run({x}, {AnyView()}, context)) == "plan: output 0 \"joined\": the view is absent");
  const Result<> starved = plan.run({x}, {y}, context);
  REQUIRE_FALSE(starved);
  CHECK(starved.error().code() == ErrorCode::OutOfMemory);
  CHECK(output.reals() == untouched);
}

#ifndef NNKERN_SANITIZER_ALLOCATES
TEST_CASE("among many inputs and outputs, any two that meet are named", "[graph][plan]") {
  for (const Index count : {3, 300}) {
    Net net;
    for (Index i = 0; i < count; ++i) net.output(net.relu(net.in({4})));
    const Plan plan = compiled(net);
    std::vector<float> memory(to_size(8 * count), 2);
    const auto at = [&](Index element) { return AnyView(Float32, memory.data() + element, {4}); };
    std::vector<AnyView> x;
    std::vector<AnyView> y;
    for (Index i = count - 1; i >= 0; --i)
      x.push_back(at(i % 2 * 8)), y.push_back(at(8 * i + 4));  // inputs may meet
    CHECK(message_of(plan.run(x, y)) == std::string());
    const auto meeting = [&] {
      const std::string message = message_of(plan.run(x, y));
      return message.find(" meet those of ") != std::string::npos ? message : "";
    };
    x[1] = at(8 * count - 7);
    CHECK(meeting().find("of output 0 ") < meeting().find("those of input 1 "));
    x[1] = at(0);
    y[2] = y[0];
    CHECK(meeting().find("of output 2 ") < meeting().find("those of output 0 "));
  }
}

TEST_CASE_METHOD(Runnable, "failing to allocate an arena, weights or a constant is an error",
                 "[graph][plan]") {
  Net net;
  net.output(net.conv(net.in({1, 2, 2, 3}), 4));
  const auto starved = [](const auto& call) {
    const test::AllocationLimit limit(0);
    return call();
  };
  const auto lacks_memory = [](const auto& result) {
    return !result && result.error().code() == ErrorCode::OutOfMemory;
  };
  CHECK(lacks_memory(starved([&] { return plan.run({inputs[0].view()}, {output.view()}); })));
  CHECK(output.reals() == untouched);
  CHECK(lacks_memory(starved([&] { return net.compile(); })));
  CHECK(lacks_memory(starved([&] { return net.constant(output.view()).check(); })));
}
#endif

TEST_CASE_METHOD(Runnable, "a profile gives each step's time, kernel and share", "[graph][plan]") {
  const std::vector<LayerProfile> layers = plan.profile({inputs[0].view()}, {output.view()}, 2).value();
  CHECK(output.reals() == expected);
  REQUIRE(layers.size() == 4);
  CHECK(layers[0].name == "stem");
  CHECK(layers[0].op == "conv2d+add");
  CHECK(layers[0].shape == Shape{1, 40, 40, 16});
  CHECK(std::string(layers[0].kernel) != isa());
  CHECK(std::string(layers[1].kernel) == isa());
  double shares = 0;
  for (const LayerProfile& layer : layers) {
    CHECK(layer.seconds > 0);
    CHECK(std::abs(layer.share * layers[0].seconds - layers[0].share * layer.seconds) < 1e-12);
    shares += layer.share;
  }
  CHECK(std::abs(shares - 1) < 1e-12);
  CHECK_FALSE(plan.profile({inputs[0].view()}, {output.view()}, 0));
}

enum class Wiring : std::uint8_t { Chain, LongSkips, Branches };

/// With `LongSkips`, half of the values are alive at once. `Branches` run from one split to one concat.
Net network_of(int layers, Wiring wiring) {
  Net net;
  if (wiring == Wiring::Branches) {
    std::vector<Value> ends =
        net.split(net.tanh(net.in({1, 2, 2, layers / 4})), {std::vector<Index>(to_size(layers / 4), 1), 3});
    for (Value& end : ends) end = net.conv(end, net.random.between(1, 40));
    for (Value& end : ends) end = net.tanh(net.conv(end, 2));
    net.output(net.concat(ends, {3}));
    return net;
  }
  std::vector<Value> values{net.in({1, 2, 2, 4})};
  for (int i = 0; i < layers / 2; ++i)
    values.push_back(i % 2 == 0 ? net.conv(values.back(), 4) : net.tanh(values.back()));
  for (std::size_t i = 0; std::ssize(values) <= layers; ++i) {
    values.push_back(net.add(values.back(), values[wiring == Wiring::LongSkips ? i : values.size() - 4]));
  }
  net.output(values.back());
  return net;
}

/// The processor time for one of `count` such graphs, in the best of three rounds. The plans are kept, so
/// that ten small graphs strain the caches and the heap about as one large one does.
double planning_seconds(std::size_t count, int layers, Wiring wiring) {
  std::vector<Net> nets;
  while (nets.size() < count) nets.push_back(network_of(layers, wiring));
  double best = HUGE_VAL;
  for (int run = 0; run < 3; ++run) {
    std::vector<Plan> plans;
    plans.reserve(count);
    const std::clock_t start = std::clock();
    for (const Net& net : nets) plans.push_back(compiled(net));
    best = std::min(best, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return best / static_cast<double>(count);
}

/// A step that grew with the square would show as a ratio near 100. The rest is room for noise.
TEST_CASE("planning time grows about as the number of layers", "[graph][plan][slow]") {
  const Wiring wiring = GENERATE(Wiring::Chain, Wiring::LongSkips, Wiring::Branches);
  CHECK(planning_seconds(1, 10'000, wiring) / planning_seconds(10, 1000, wiring) < 30);
}

}  // namespace graph_tests

// Element-wise layers that the tiles of a weighted layer apply to their sums.
#include <bit>

#include "graph_support.hpp"

namespace graph_tests::output_stage {

enum class Kind : std::uint8_t { Add, ClampedAdd, Prelu, OneSlope, Leaky, HardSwish };

/// The same to the last bit, but for the payload of a NaN.
bool same_bits(const Data& a, const Data& b) {
  for (Index i = 0; i < a.size(); ++i) {
    const bool both_nan = std::isnan(a.real(i)) && std::isnan(b.real(i));
    if (!both_nan && std::bit_cast<std::uint64_t>(a.real(i)) != std::bit_cast<std::uint64_t>(b.real(i)))
      return false;
  }
  return true;
}

template <Layout L>
Value follow(Net& net, Value y, const std::vector<Kind>& layers) {
  const Shape shape = y.shape();
  const Shape channels = L == NHWC ? Shape{shape[shape.size() - 1]} : Shape{shape[1], 1, 1};
  for (const Kind kind : layers) {
    if (kind == Kind::Add) y = net.add(net.in(shape), y);
    if (kind == Kind::ClampedAdd) y = net.add(y, net.in(shape), {.clamp = {-0.5F, 0.75F}});
    if (kind == Kind::Prelu) y = net.prelu(y, net.values(channels));
    if (kind == Kind::OneSlope) y = net.prelu(y, net.values({1}));
    if (kind == Kind::Leaky) y = net.activation(y, {.function = Activation::LeakyRelu, .a = -0.3F});
    if (kind == Kind::HardSwish) y = net.activation(y, {Activation::HardSwish});
  }
  return y;
}

/// Whether the only step's algorithm has its tiles apply the output layers, and so calls no epilogue.
bool tiles_apply_layers(const Plan& plan) {
  const auto& bound = Program::of(plan).bound_steps.at(0);
  if (bound.fused.layers.empty()) return false;
  const Data x(plan.inputs()[0]);
  const Data y(plan.outputs()[0]);
  const detail::Memory scratch = detail::Memory::allocate(plan.scratch_size().value(), "scratch").value();
  bool called = false;
  const auto note = [&](const detail::ImageRegion& /*part*/) { called = true; };
  const detail::Epilogue epilogue = note;
  const detail::OutputLayers layers;
  const auto* const input = static_cast<const std::byte*>(x.view().data());
  detail::Frame frame{.y = static_cast<std::byte*>(y.view().data()),
                      .x = &input,
                      .scratch = scratch.data(),
                      .epilogue = &epilogue,
                      .output_layers = &layers};
  bound.layer.run(frame);
  return !called;
}

/// Compares the plan with one of separate layers, on data that has a NaN and an infinity.
Plan checked(const Net& net) {
  Plan plan = compiled(net);
  REQUIRE(steps_of(plan).size() == 1);
  std::vector<Data> inputs = random_inputs(plan);
  inputs.front().set(1, std::numeric_limits<double>::quiet_NaN());
  inputs.back().set(inputs.back().size() - 1, -std::numeric_limits<double>::infinity());
  CHECK(same_bits(outputs_of(plan, inputs)[0], outputs_of(compiled(net, {.optimize = false}), inputs)[0]));
  return plan;
}

TEST_CASE("tiles apply cheap layers with the bits of their operators", "[graph][fusion]") {
  using enum Kind;
  const std::vector<Kind> runs[] = {{Add},           {ClampedAdd}, {Add, Prelu},
                                    {OneSlope, Add}, {Leaky},      {HardSwish, ClampedAdd}};
  for (const std::vector<Kind>& layers : runs) {
    for (const Index channels : {16, 21, 24, 70, 300}) {
      CAPTURE(channels, layers.size(), layers[0]);
      const Index rows = channels > 100 ? 7 : 11;
      const auto check = [&](detail::FunctionRef<Value(Net&)> weighted) {
        Net net;
        net.output(follow<NHWC>(net, weighted(net), layers));
        CHECK(tiles_apply_layers(checked(net)));
      };
      check([&](Net& net) { return net.conv(net.in({2, rows, 9, 8}), channels, 1, {.clamp = {-2, 1}}); });
      check([&](Net& net) { return net.conv(net.in({1, rows, 9, 3}), channels, 3, {.stride = 2}); });
      check([&](Net& net) {
        return net.fully_connected(net.in({rows, 400}), net.weights({channels, 400}, 400));
      });
      for (const Index window : {2, 3}) {
        check([&](Net& net) {
          const Value x = net.in({1, rows, 9, channels});
          return net.depthwise_conv2d<NHWC>(x, net.weights({1, window, window, channels}, 4), {},
                                            {.padding = 1});
        });
      }
      Net planar;
      planar.output(follow<NCHW>(planar, planar.conv<NCHW>(planar.in({1, 8, rows, 9}), channels), layers));
      CHECK(tiles_apply_layers(checked(planar)));
    }
  }
}

TEST_CASE("other layers, and those of other algorithms, follow in the cache", "[graph][fusion]") {
  const auto check = [](detail::FunctionRef<Value(Net&, const Value&)> f) {
    Net net;
    net.output(f(net, net.in({1, 24, 24, 16})));
    CHECK(!tiles_apply_layers(checked(net)));
  };
  check([](Net& net, const Value& x) { return net.add(net.conv(x, 16), net.values({24, 1, 1})); });
  check([](Net& net, const Value& x) { return net.prelu(net.conv(x, 24), net.values({24, 1})); });
  check([](Net& net, const Value& x) { return net.prelu(net.conv(x, 24), net.in({24})); });
  check([](Net& net, const Value& x) { return net.add(net.add(net.conv(x, 16), x), x); });
  check([](Net& net, const Value& x) { return net.add(net.conv(x, 16, 3, {.padding = 1}), x); });
}

}  // namespace graph_tests::output_stage

// Each pass does its work where it may, and leaves the graph alone where it may not.
#include "graph_support.hpp"

namespace graph_tests {

/// What a weighted sum or a norm may be off by, once in each of the two plans.
constexpr double float_allowance = 2 * 3e-5;

TEST_CASE("constants are folded", "[graph][passes]") {
  Net net;
  const Value halves = net.convert(net.values({4, 1, 1, 3}), Float16);
  const Value shift = net.fully_connected(net.tanh(net.values({5})), net.values({4, 5}));
  net.output(
      net.softmax(net.maximum(shift, net.conv2d<NHWC>(net.in({1, 2, 2, 3}), net.convert(halves, Float32)))));
  net.relu(net.in({2}));  // feeds no output
  CHECK(ops_of(optimized(net)) == Texts{"conv2d+maximum", "softmax"});
  CHECK(ops_of(compiled(net, {.optimize = false})) ==
        Texts{"activation", "fully_connected", "conv2d", "maximum", "softmax"});
}

template <Layout L>
void check_batch_norm_folding() {
  const auto ops = [](DataType type, const auto& producer, float least_variance = 0.5F) {
    Net net(type);
    const Value x = producer(net, net.in({1, 4, 4, 4}));
    const std::array c{net.values({4}), net.values({4}, least_variance, 2 * least_variance), net.values({4}),
                       net.values({4})};
    net.output(net.relu(net.batch_norm<L>(x, c[0], c[1], c[2], c[3], {0}, net.range())));
    return ops_of(least_variance > 0 ? optimized(net, type == Float32 ? float_allowance : 0) : compiled(net));
  };
  const auto conv = [](Net& net, const Value& x) { return net.conv<L>(x, 4, 3); };
  const Texts apart{"conv2d", "batch_norm", "activation"};
  CHECK(ops(Float32, conv) == Texts{"conv2d"});
  CHECK(ops(Float32, [](Net& net, const Value& x) {
          return net.depthwise_conv2d<L>(x, net.values(L == NHWC ? Shape{1, 2, 2, 4} : Shape{4, 1, 2, 2}));
        }) == Texts{"depthwise_conv2d"});
  CHECK(ops(Float32, [](Net& net, const Value& x) {
          return net.transpose_conv2d<L>(x, net.values({4, 4, 4, 4}));
        }) == Texts{"transpose_conv2d"});
  CHECK(ops(QAsymmS8, conv) == apart);
  CHECK(ops(Float32, conv, 0) == apart);
  CHECK(ops(Float32, [](Net& net, const Value& x) {
          return net.conv<L>(x, 4, 1, {.clamp = {0, 1}});
        }) == apart);
  CHECK(ops(Float32, [](Net& net, const Value& x) { return net.conv < L == NHWC ? NCHW : NHWC > (x, 4); }) ==
        apart);
}

TEST_CASE("a batch norm is folded into its convolution", "[graph][passes]") {
  check_batch_norm_folding<NHWC>();
  check_batch_norm_folding<NCHW>();
}

TEST_CASE("a convolution chooses its algorithm for the shape that is compiled", "[graph][passes]") {
  Random random(3);
  const Data weights({Float32, {64, 3, 3, 64}}, random);
  Net net;
  net.output(net.conv2d<NHWC>(net.in({1, 1, 1, 64}), net.constant(weights.view()), {}, {.padding = 1}));
  Texts kernels;
  for (const Shape& x : {Shape{1, 1, 1, 64}, Shape{1, 32, 32, 64}}) {
    const auto alone =
        Conv2d<Float32, NHWC>::create({.weights = weights.view(), .input_shape = x}, {.padding = 1});
    kernels.emplace_back(Program::of(compiled(net, {{x}})).bound_steps[0].layer.kernel());
    CHECK(kernels.back() == alone.value().kernel());
  }
  CHECK(kernels[0] != kernels[1]);
}

TEST_CASE("padding is folded into its convolution", "[graph][passes]") {
  const auto ops = [](const PadParams& params) {
    Net net(QAsymm8);
    net.output(
        net.conv<NCHW>(net.pad(net.in({1, 3, 5, 5}), params), 4, 3, {.stride = 2, .padding = {1, 0, 0, 1}}));
    return ops_of(optimized(net));
  };
  CHECK(ops({{0, 0, 1, 2}, {0, 0, 3, 0}}) == Texts{"conv2d"});
  CHECK(ops({{0, 1, 1, 2}, {0, 0, 3, 0}}) == Texts{"pad", "conv2d"});
  CHECK(ops({{0, 0, 1, 2}, {0, 0, 3, 0}, PadMode::Edge}) == Texts{"pad", "conv2d"});
  CHECK(ops({{0, 0, 1, 2}, {0, 0, 3, 0}, PadMode::Constant, 0.5}) == Texts{"pad", "conv2d"});
}

TEST_CASE("layers that change nothing are skipped", "[graph][passes]") {
  Net net(QAsymm8);
  const Value x = net.in({1, 3, 5, 4});
  const Value resized = net.resize<NHWC>(net.conv(x, 4), {{3, 5}});
  const Value same = net.pad(net.convert(resized, QAsymm8, {}, net.range()), {{0, 0, 0, 0}, {0, 0, 0, 0}});
  net.output(net.convert(net.add(same, x, {}, net.range()), QAsymm8, {}, net.range()));
  CHECK(ops_of(optimized(net)) == Texts{"conv2d+add"});
  net.output(net.resize<NHWC>(x, {{3, 5}}, net.range(3)));
  net.output(net.resize<NHWC>(x, {{5, 3}}));
  net.output(net.convert(x, QSymm16, {}, {x.quantization()}));
  CHECK(ops_of(optimized(net)) == Texts{"conv2d+add", "resize", "resize", "convert"});
}

TEST_CASE("a clamp is folded into its producer", "[graph][passes]") {
  const auto ops = [](const Clamp& inner, const Clamp& outer, float reach = 2) {
    Net net(QAsymmS8);
    const Value y = net.conv(net.in({1, 6, 6, 3}), 4, 1, {.clamp = inner});
    net.output(net.activation(y, {Activation::BoundedRelu, outer.upper, outer.lower}, net.range(reach)));
    return ops_of(optimized(net));
  };
  CHECK(ops({}, {0, 0.3F}) == Texts{"conv2d"});
  CHECK(ops({-0.2F, 0.1F}, {0, 6}) == Texts{"conv2d"});
  CHECK(ops({-1, -0.5F}, {0.25F, 6}) == Texts{"conv2d"});
  CHECK(ops({}, {0, 0.3F}, 1.5F) == Texts{"conv2d+activation"});
  CHECK(ops({}, {0, 1}) == Texts{"conv2d+activation"});  // 63.5 steps
}

TEST_CASE("element-wise layers are fused into a weighted one", "[graph][passes]") {
  for (const DataType type : value_types) {
    Net net(type);
    const Value x = net.in({2, 9, 7, 5});
    const Value y = net.conv(x, 5, 3, {.padding = 1});
    const Value residual = net.sub(net.tanh(x), y, {}, net.range(3));
    net.output(net.tanh(net.prelu(residual, net.values({5}), {}, net.range())));
    CHECK(ops_of(optimized(net)) == Texts{"activation", "conv2d+sub+prelu+activation"});
    net.output(residual);
    CHECK(ops_of(optimized(net)) == Texts{"activation", "conv2d+sub", "prelu+activation"});
  }
  Net stretched;
  const Value x = stretched.in({2, 3});
  stretched.output(stretched.add(stretched.fully_connected(x, stretched.values({1, 3})), x));
  CHECK(ops_of(optimized(stretched)) == Texts{"fully_connected", "add"});
}

TEST_CASE("fused layers reach all the outputs of layers of unusual shapes", "[graph][passes]") {
  for (const DataType type : {Float32, QAsymmS8}) {
    Net net(type);
    const auto output = [&](const Value& y) {
      net.output(net.tanh(net.add(y, net.in(y.shape()), {}, net.range(3))));
    };
    const Value narrow = net.in({2, 70, 3, 3});
    output(net.depthwise_conv2d<NHWC>(narrow, net.weights({1, 3, 3, 3}, 9), {}, {.padding = 1}, net.range()));
    output(net.conv2d<NHWC>(narrow, net.weights({1, 7, 1, 3}, 21), {}, {}, net.range()));
    for (const Size2d stride : {Size2d{2, 2}, Size2d{4, 1}}) {
      const Value weights = net.weights({2, stride.height, stride.width, 3}, 3);
      output(net.transpose_conv2d<NHWC>(narrow, weights, {}, {.stride = stride}, net.range()));
    }
    output(net.conv(net.in({1, 9, 11, 40}), 20, 3, {.dilation = 6, .padding = 6}));
    for (const std::string& op : ops_of(optimized(net))) CHECK(op.ends_with("+add+activation"));
  }
}

struct Spelling {
  DataType type = Float32;
  Indices axes = {1, 2};
  Shape coefficients = {1, 1, 1, 5};
  Clamp clamp = {};
  int form = 0;
  bool constant_coefficients = false;
};

Texts spelled_out_norm(const Spelling& spelling) {
  Net net(spelling.type);
  const LayerOptions range = net.range(4);
  const Value x = net.in({2, 5, 5, 5});
  const ReduceParams mean{ReduceFunction::Mean, spelling.axes, true};
  const Value m = net.reduce(x, mean);
  const Value v = net.add(net.values({}, 0.1F, 0.2F),
                          net.reduce(net.squared_difference(x, m, {}, range), mean), {}, range);
  const Value root = net.activation(v, {spelling.form == 2 ? Activation::Sqrt : Activation::Rsqrt}, range);
  if (spelling.form == 0) {
    const auto coefficients = [&] {
      return spelling.constant_coefficients ? net.values(spelling.coefficients)
                                            : net.in(spelling.coefficients);
    };
    const Value s = net.mul(coefficients(), root, {}, range);
    const Value scaled = net.mul(x, s, {}, range);
    const Value shift = net.sub(net.tanh(coefficients()), net.mul(s, m, {}, range), {}, range);
    net.output(net.add(scaled, shift, {spelling.clamp}, range));
  } else {
    const Value centred = net.sub(x, m, {}, range);
    net.output(spelling.form == 1 ? net.mul(root, centred, {spelling.clamp}, range)
                                  : net.div(centred, root, {}, range));
  }
  const Plan plan = optimized(net, is_float(spelling.type) ? float_allowance : 0);
  for (const Step& step : steps_of(plan)) {
    if (step.layer.traits.name != std::string_view("instance_norm")) continue;
    for (const auto& input : std::span(step.x).subspan(1))
      CHECK((input.place.home == Home::Absent || input.info.shape == Shape{5}));
  }
  return ops_of(plan);
}

TEST_CASE("a spelled-out instance norm becomes the operator", "[graph][passes]") {
  const Texts found{"activation", "instance_norm"};
  CHECK(spelled_out_norm({}) == found);
  for (const Shape& shape : {Shape{}, Shape{1, 1}, Shape{5}, Shape{1, 1, 5}}) {
    Spelling constants{.coefficients = shape, .constant_coefficients = true};
    CHECK(spelled_out_norm(constants) == Texts{"instance_norm"});
    constants.clamp = {0, 1};
    CHECK(spelled_out_norm(constants) == Texts{"instance_norm", "add"});
  }
  CHECK(spelled_out_norm({.axes = {-1, 2}, .coefficients = {5, 1, 1}}) == found);
  CHECK(spelled_out_norm({.clamp = {0, 1}}) == Texts{"activation", "instance_norm", "add"});
  CHECK(spelled_out_norm({.form = 1}) == Texts{"instance_norm"});
  CHECK(spelled_out_norm({.form = 2}) == Texts{"instance_norm"});
  for (const Spelling& other :
       {Spelling{.type = QAsymm8}, Spelling{.axes = {1, 3}}, Spelling{.coefficients = {5, 1}},
        Spelling{.coefficients = {}}, Spelling{.coefficients = {2, 1, 1, 5}},
        Spelling{.clamp = {0, 1}, .form = 1}}) {
    CHECK(spelled_out_norm(other).front() == "reduce");
  }
}

}  // namespace graph_tests

// A user's program: quantises a small residual network and runs it. It prints the instruction set, and then
// digests of its results and the messages of wrong calls, which no build may change. Given a number of runs,
// it also prints its best time.
#include <chrono>
#include <cstdio>
#include <nnkern/graph.hpp>
#include <nnkern/nnkern.hpp>

using namespace nnkern;

namespace {

constexpr Quantization activations{.scale = 0.047F, .zero_point = -9};

/// Multiples of `unit`, a power of two, so that no flag can change them.
Tensor<Float32> noise(const Shape& shape, float unit) {
  static std::uint32_t state = 1;
  Tensor<Float32> tensor = Tensor<Float32>::create(shape).value();
  for (float& value : tensor) {
    state = state * 1664525 + 1013904223;
    value = static_cast<float>(static_cast<int>(state >> 16) - 32768) * unit;
  }
  return tensor;
}

/// The weights and the bias of a layer.
std::pair<Value, Value> quantized(Graph& graph, const Shape& shape, int axis, float unit) {
  const Tensor<Float32> floats = noise(shape, unit);
  const Tensor<Float32> offsets = noise({shape[axis]}, 0x1p-16F);
  const Tensor<QSymm8> weights = quantize_weights(floats.view(), axis).value();
  const Tensor<Int32> bias = quantize_bias(offsets.view(), activations, weights.quantization()).value();
  return {graph.constant(weights.view()), graph.constant(bias.view())};
}

Plan network(const Shape& image) {
  Graph graph;
  const LayerOptions options{.quantization = activations};
  const auto conv = [&](const Value& x, Index outputs, Index window, Index stride) {
    const auto [weights, bias] =
        quantized(graph, {outputs, window, window, x.shape()[3]}, 0, window == 1 ? 0x1p-17F : 0x1p-18F);
    return graph.conv2d<NHWC>(x, weights, bias, {.stride = stride, .padding = window / 2}, options);
  };
  Value x = conv(graph.input({QAsymmS8, image, activations}), 32, 3, 2);
  x = graph.pool2d<NHWC>(x, {.window = 3, .stride = 2, .padding = 1});
  for (int block = 0; block < 4; ++block) {
    const auto [weights, bias] = quantized(graph, {1, 3, 3, 96}, 3, 0x1p-16F);
    Value branch = graph.activation(conv(x, 96, 1, 1), {Activation::HardSwish}, options);
    branch = graph.depthwise_conv2d<NHWC>(branch, weights, bias, {.padding = 1, .clamp = {0, 6}}, options);
    x = graph.add(x, conv(branch, 32, block % 2 == 0 ? 1 : 3, 1), {}, options);
  }
  graph.output(x);
  const auto [weights, bias] = quantized(graph, {10, 32}, 0, 0x1p-17F);
  graph.output(graph.fully_connected(graph.reduce(x, {.axes = {1, 2}}), weights, bias, {}, options));
  return graph.compile().value();
}

void print_digest(const char* name, const Tensor<QAsymmS8>& tensor) {
  std::uint64_t digest = 0;
  for (const std::int8_t value : tensor) digest = digest * 1099511628211U + static_cast<std::uint8_t>(value);
  std::printf("%s %016llx\n", name, static_cast<unsigned long long>(digest));
}

}  // namespace

int main(int argc, char** argv) {
  std::puts(isa());
  const Tensor<Float32> photo = noise({1, 160, 160, 3}, 0x1p-13F);
  auto x = Tensor<QAsymmS8>::create(photo.shape(), activations).value();
  convert(photo.view(), x.view()).value();
  const Plan plan = network(x.shape());
  auto features = Tensor<QAsymmS8>::create(plan.outputs()[0].shape, activations).value();
  auto scores = Tensor<QAsymmS8>::create({1, 10}, activations).value();
  auto shares = Tensor<QAsymmS8>::create({1, 10}, choose_quantization(QAsymmS8, 0, 1)).value();
  Context context;
  const auto run = [&] {
    plan.run({x.view()}, {features.view(), scores.view()}, context).value();
    softmax(scores.view(), shares.view(), {}, context).value();
  };
  run();
  print_digest("features", features);
  print_digest("scores", scores);
  print_digest("shares", shares);

  // -ffast-math would remove these checks from the caller's own code.
  ArithmeticParams wrong;
  const std::uint32_t not_a_number = 0x7FC00000;
  std::memcpy(&wrong.clamp.lower, &not_a_number, sizeof not_a_number);
  std::puts(add(scores.view(), scores.view(), scores.view(), wrong).error().message());

  if (argc < 2) return 0;
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (long left = std::strtol(argv[1], nullptr, 10); left > 0; --left) {
    const auto start = std::chrono::steady_clock::now();
    run();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::printf("%.1f us\n", best.count());
}

// Times one frame of a tiny streaming network, as a plan and as plain loops. There is next to no arithmetic,
// so the difference is what a plan costs for each run and for each step.
//
// The network is a causal convolution with a ReLU, and then a GRU that is spelled out layer by layer.
#include <fmt/format.h>

#include <cmath>
#include <nnkern/graph.hpp>
#include <random>

#include "timer.hpp"

namespace nnkern::bench {
namespace {

constexpr std::size_t units = 16;  // also the channels of a frame, and of the convolution
constexpr std::size_t taps = 3;
constexpr std::size_t window_size = taps * units;
constexpr std::size_t gates = 3 * units;  // reset, update and candidate

template <std::size_t N>
using Floats = std::array<float, N>;

template <std::size_t N>
Floats<N> random_floats(std::mt19937& random) {
  Floats<N> values;
  for (float& value : values) value = std::uniform_real_distribution(-0.4F, 0.4F)(random);
  return values;
}

/// The weights are stored input by input, which lets a compiler vectorise the loops.
template <std::size_t Inputs, std::size_t Outputs>
struct Matrix {
  explicit Matrix(std::mt19937& random)
      : weights(random_floats<Inputs * Outputs>(random)), bias(random_floats<Outputs>(random)) {}

  Floats<Outputs> times(const Floats<Inputs>& x) const {
    Floats<Outputs> y = bias;
    for (std::size_t i = 0; i < Inputs; ++i) {
#pragma GCC unroll 12  // any more, and g++ would unroll it in place of vectorising it
      for (std::size_t o = 0; o < Outputs; ++o) y[o] += x[i] * weights[i * Outputs + o];
    }
    return y;
  }

  Value weights_in(Graph& graph, const Shape& shape) const {
    return graph.constant(ConstView<Float32>(weights, {Inputs, Outputs}).permute({1, 0}).reshape(shape));
  }
  Value bias_in(Graph& graph) const { return graph.constant(ConstView<Float32>(bias, {Outputs})); }

  Floats<Inputs * Outputs> weights;
  Floats<Outputs> bias;
};

struct Weights {
  explicit Weights(std::mt19937& random) : conv(random), input(random), recurrent(random) {}

  Matrix<window_size, units> conv;
  Matrix<units, gates> input;
  Matrix<units, gates> recurrent;
};

/// The network as one would write it by hand, with every size known to the compiler.
struct PlainLoops {
  void run(const Floats<units>& frame, Floats<units>& y) {
    std::copy(window.begin() + units, window.end(), window.begin());
    std::copy(frame.begin(), frame.end(), window.end() - units);
    Floats<units> features = weights.conv.times(window);
    for (float& feature : features) feature = std::max(feature, 0.0F);
    const Floats<gates> a = weights.input.times(features);
    const Floats<gates> b = weights.recurrent.times(hidden);
    const auto gate = [&](std::size_t at) { return 1 / (1 + std::exp(-(a[at] + b[at]))); };
    for (std::size_t i = 0; i < units; ++i) {
      const float fresh = std::tanh(a[2 * units + i] + gate(i) * b[2 * units + i]);
      hidden[i] = fresh + gate(units + i) * (hidden[i] - fresh);
    }
    y = hidden;
  }

  const Weights& weights;
  Floats<window_size> window = {};
  Floats<units> hidden = {};
};

/// Where the library has chosen AVX2 or better at run time, the loops get that too.
#ifdef __x86_64__
[[gnu::target("avx2,fma")]]
#endif
[[gnu::flatten]] void
run_on_avx2(PlainLoops& loops, const Floats<units>& frame, Floats<units>& y) {
  loops.run(frame, y);
}

constexpr Shape frame_shape{1, 1, 1, units};
constexpr Shape past_shape{1, 1, taps - 1, units};
constexpr Shape hidden_shape{1, units};

/// Adds the network to a graph. Gives the next values of `past` and of `hidden`, which is also the result.
std::array<Value, 2> describe(Graph& g, const Weights& w, const Value& frame, const Value& past,
                              const Value& hidden) {
  const Value window = g.concat({past, frame}, {.axis = 2});
  const Value sums = g.conv2d<NHWC>(window, w.conv.weights_in(g, {units, 1, taps, units}), w.conv.bias_in(g));
  const auto by_gate = [&](const Value& x, const Matrix<units, gates>& matrix) {
    const Value all = g.fully_connected(x, matrix.weights_in(g, {gates, units}), matrix.bias_in(g));
    return g.split(all, {.sizes = {units, units, units}, .axis = 1});
  };
  const std::vector<Value> a = by_gate(g.reshape(g.activation(sums), {hidden_shape}), w.input);
  const std::vector<Value> b = by_gate(hidden, w.recurrent);
  const Value reset = g.activation(g.add(a[0], b[0]), {Activation::Sigmoid});
  const Value update = g.activation(g.add(a[1], b[1]), {Activation::Sigmoid});
  const Value fresh = g.activation(g.add(a[2], g.mul(reset, b[2])), {Activation::Tanh});
  return {g.split(window, {.sizes = {1, taps - 1}, .axis = 2})[1],
          g.add(fresh, g.mul(update, g.sub(hidden, fresh)))};
}

Plan plan_with_state(const Weights& weights) {
  const Floats<window_size> zeros = {};
  Graph graph;
  const Value past = graph.state(ConstView<Float32>(zeros, past_shape));
  const Value hidden = graph.state(ConstView<Float32>(zeros, hidden_shape));
  const std::array<Value, 2> next =
      describe(graph, weights, graph.input({Float32, frame_shape}), past, hidden);
  graph.update(past, next[0]);
  graph.update(hidden, next[1]);
  graph.output(next[1]);
  return graph.compile().value();
}

Plan plan_with_ports(const Weights& weights) {
  Graph graph;
  const Value frame = graph.input({Float32, frame_shape});
  const Value past = graph.input({Float32, past_shape});
  const Value hidden = graph.input({Float32, hidden_shape});
  for (const Value& next : describe(graph, weights, frame, past, hidden)) graph.output(next);
  return graph.compile().value();
}

/// False if a plan's results are not those of the loops.
bool race() {
  std::mt19937 random(1);
  const Weights weights(random);
  Floats<units> frame = {};
  const ConstView<Float32> x(frame, frame_shape);
  Context context;

  PlainLoops loops{weights};
  Floats<units> expected = {};
  const bool has_avx2 = std::string_view(isa()).starts_with("avx");
  const auto run_loops = [&] { has_avx2 ? run_on_avx2(loops, frame, expected) : loops.run(frame, expected); };

  const Plan with_state = plan_with_state(weights);
  State state = with_state.create_state().value();
  Floats<units> result = {};
  const View<Float32> y(result, hidden_shape);
  const auto run_with_state = [&] { with_state.run({x}, {y}, state, context).value(); };

  // The caller keeps each state twice, and the two change roles.
  const Plan with_ports = plan_with_ports(weights);
  std::array<Floats<(taps - 1) * units>, 2> pasts = {};
  std::array<Floats<units>, 2> hiddens = {};
  const std::array past{View<Float32>(pasts[0], past_shape), View<Float32>(pasts[1], past_shape)};
  const std::array hidden{View<Float32>(hiddens[0], hidden_shape), View<Float32>(hiddens[1], hidden_shape)};
  std::size_t now = 0;
  const auto run_with_ports = [&] {
    with_ports.run({x, past[now], hidden[now]}, {past[1 - now], hidden[1 - now]}, context).value();
    now = 1 - now;
  };

  for (int step = 0; step < 100; ++step) {
    frame = random_floats<units>(random);
    run_loops();
    run_with_state();
    run_with_ports();
    for (std::size_t i = 0; i < units; ++i) {
      if (std::abs(result[i] - expected[i]) < 1e-5F && std::abs(hiddens[now][i] - expected[i]) < 1e-5F)
        continue;
      fmt::print(stderr, "frame {}, unit {}: the plans give {} and {}, but the loops {}\n", step, i,
                 result[i], hiddens[now][i], expected[i]);
      return false;
    }
  }

  std::array timers{Timer(run_loops), Timer(run_with_state), Timer(run_with_ports)};
  for (int round = 0; round < 10; ++round) {
    for (Timer& timer : timers) timer.take_turn(Seconds(0.01));
  }
  const std::array names{"plain loops", "a plan with a State", "a plan with states as inputs and outputs"};
  fmt::print("{:42}{:>8}{:>8}\n", fmt::format("one frame on {}", isa()), "ns", "ratio");
  for (std::size_t i = 0; i < timers.size(); ++i)
    fmt::print("{:42}{:8.0f}{:8.2f}\n", names[i], timers[i].best() * 1e9,
               timers[i].best() / timers[0].best());
  return true;
}

}  // namespace
}  // namespace nnkern::bench

int main(int argc, char** argv) {
  if (argc == 1) return nnkern::bench::race() ? 0 : 1;
  const bool asked = std::string_view(argv[1]) == "--help";
  fmt::print(asked ? stdout : stderr,
             "Times a frame of a causal convolution and a GRU of 16 units, as plans and as plain loops.\n"
             "It takes no arguments.\n");
  return asked ? 0 : 2;
}

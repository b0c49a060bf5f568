// What the tests of the graph share: tensors of a run-time type, and a look into a plan.
#pragma once

#include <string>
#include <vector>

#include "nnkern/graph.hpp"
#include "nnkern/graph/runtime/arena.hpp"
#include "nnkern/graph/runtime/program.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace graph_tests {
using namespace nnkern;
using detail::to_size;
using detail::graph::Home;
using detail::graph::Program;
using detail::graph::Step;
using test::Random;
using Texts = std::vector<std::string>;

inline constexpr std::array value_types{Float32, Float16, QAsymm8, QAsymmS8, QSymm16};

/// Holds about `-reach` to `reach`.
inline Quantization spanning(DataType type, float reach, int shift = 0) {
  return {reach / (type == QSymm16 ? 32767.0F : 127.0F), (type == QAsymm8 ? 128 : 0) + shift};
}

/// A contiguous tensor, with `gap` unused elements after each real one if asked.
class Data {
 public:
  explicit Data(const TensorInfo& info, Index gap = 0)
      : info_(info), step_(gap + 1), words_(to_size(info.shape.elements() * step_), 0x7D7D7D7D7D7D7D7D) {}

  Data(const TensorInfo& info, Random& random, float lowest = -1, float highest = 1) : Data(info) {
    for (Index i = 0; i < size(); ++i) set(i, random.real(lowest, highest));
  }

  Data with_gaps() const {
    Data spread(info_, 1);
    for (Index i = 0; i < size(); ++i) spread.set(i, real(i));
    return spread;
  }

  AnyView view() const {
    Strides strides = detail::dense_strides(info_.shape);
    for (int axis = 0; axis < strides.size(); ++axis) strides[axis] *= step_;
    return {info_.type, at(0), info_.shape, strides, info_.quantization};
  }

  Index size() const { return info_.shape.elements(); }
  double real(Index i) const {
    return detail::load_real(info_.type, at(i), info_.quantization.scale, info_.quantization.zero_point);
  }
  void set(Index i, double value) {
    detail::store_real(info_.type, at(i), value, info_.quantization.scale, info_.quantization.zero_point);
  }

  std::vector<double> reals() const {
    std::vector<double> all;
    for (Index i = 0; i < size(); ++i) all.push_back(real(i));
    return all;
  }

 private:
  std::byte* at(Index i) const {
    return reinterpret_cast<std::byte*>(words_.data()) + i * step_ * element_size(info_.type);
  }

  TensorInfo info_;
  Index step_;
  mutable std::vector<std::int64_t> words_;
};

/// The largest difference, as a share of the largest magnitude or of 1. NaN if there is one.
inline double distance(const Data& a, const Data& b) {
  REQUIRE(a.size() == b.size());
  double largest = 1;
  double difference = 0;
  for (Index i = 0; i < a.size(); ++i) {
    largest = std::max(largest, std::abs(b.real(i)));
    if (std::isnan(a.real(i) - b.real(i))) return a.real(i) - b.real(i);
    difference = std::max(difference, std::abs(a.real(i) - b.real(i)));
  }
  return difference / largest;
}

/// Empty on success.
template <class T>
std::string message_of(const Result<T>& result) {
  return result ? "" : result.error().message();
}

inline Plan compiled(const Graph& graph, const CompileOptions& options = {}) {
  const Result<Plan> plan = graph.compile(options);
  INFO(message_of(plan));
  REQUIRE(plan);
  return *plan;
}

inline std::vector<AnyView> views_of(const std::vector<Data>& tensors) {
  std::vector<AnyView> views;
  views.reserve(tensors.size());
  for (const Data& data : tensors) views.push_back(data.view());
  return views;
}

inline std::vector<Data> random_inputs(const Plan& plan, Random random = Random(1)) {
  std::vector<Data> inputs;
  for (const TensorInfo& info : plan.inputs()) inputs.emplace_back(info, random);
  return inputs;
}

/// Runs in dirty scratch of just the size that the plan asks for.
inline std::vector<Data> outputs_of(const Plan& plan, const std::vector<Data>& inputs, Index gap = 0,
                                    Executor* executor = nullptr) {
  std::vector<Data> outputs;
  for (const TensorInfo& info : plan.outputs()) outputs.emplace_back(info, gap);
  std::vector<std::byte> scratch(
      to_size(plan.scratch_size(executor != nullptr ? executor->threads() : 1).value()), std::byte{0xFF});
  Context context = executor != nullptr ? Context(*executor, scratch) : Context(scratch);
  REQUIRE(message_of(plan.run(views_of(inputs), views_of(outputs), context)) == std::string());
  return outputs;
}

/// Compiles with the passes, and checks that they change no result by more than `allowed`.
inline Plan optimized(const Graph& graph, double allowed = 0) {
  const Plan plan = compiled(graph);
  const std::vector<Data> inputs = random_inputs(plan);
  const std::vector<Data> got = outputs_of(plan, inputs);
  const std::vector<Data> plain = outputs_of(compiled(graph, {.optimize = false}), inputs);
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(distance(got[i], plain[i]) <= allowed);
  return plan;
}

inline const std::vector<Step>& steps_of(const Plan& plan) { return Program::of(plan).steps; }

/// The operators of the steps, as the profile names them.
inline Texts ops_of(const Plan& plan) {
  std::vector<Data> outputs;
  for (const TensorInfo& info : plan.outputs()) outputs.emplace_back(info);
  const std::vector<LayerProfile> layers =
      plan.profile(views_of(random_inputs(plan)), views_of(outputs)).value();
  Texts ops;
  for (const LayerProfile& layer : layers) ops.push_back(layer.op);
  return ops;
}

/// A graph with shorthands for layers whose details do not matter.
struct Net : Graph {
  explicit Net(DataType value_type = Float32, std::uint64_t seed = 7) : type(value_type), random(seed) {}

  Value in(const Shape& shape) { return input({type, shape, spanning(type, 1)}); }

  Value values(const Shape& shape, float lowest = -1, float highest = 1) {
    return constant(
        Data({type, shape, spanning(type, std::max(-lowest, highest))}, random, lowest, highest).view());
  }

  /// Scaled so that a sum of `depth` products is about as large as its inputs.
  Value weights(const Shape& shape, Index depth) {
    const float reach = 1.5F / std::sqrt(static_cast<float>(depth));
    return values(shape, -reach, reach);
  }

  Value bias(Index channels) {
    return is_float(type) ? values({channels})
                          : constant(Data({Int32, {channels}}, random, -999, 999).view());
  }

  template <Layout L = NHWC>
  Value conv(const Value& x, Index outputs, Index window = 1, const Conv2dParams& params = {}) {
    const Index inputs = detail::image_extents(L, x.shape()).c;
    const Value w =
        weights(detail::ImageExtents{outputs, inputs, window, window}.in(L), inputs * window * window);
    return conv2d<L>(x, w, bias(outputs), params, range());
  }

  Value relu(const Value& x) { return activation(x); }
  Value tanh(const Value& x) { return activation(x, {Activation::Tanh}, range()); }

  LayerOptions range(float reach = 2) const { return {spanning(type, reach)}; }

  DataType type;
  Random random;
};

}  // namespace graph_tests

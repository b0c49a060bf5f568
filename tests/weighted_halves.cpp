// `Accumulation::Half`. A CPU without arithmetic in half precision sums in floats all the same.
#include "support/convolutions.hpp"

namespace weighted_halves_tests {
using namespace nnkern;
using namespace nnkern::test;
using detail::Pipeline;

constexpr Accumulation halves = Accumulation::Half;

/// As `Trial::check`, and the kernel has to sum in halves if the CPU can.
Sample check(Trial& trial, const Subject& subject, const Inputs& inputs) {
  Sample y = trial.check(subject, inputs);
  CAPTURE(subject.kernel());
  REQUIRE((subject.kernel().find("f16") != std::string::npos) == subject::has_half_arithmetic());
  return y;
}

std::vector<Pipeline> pipelines() {
  if (!subject::has_half_arithmetic()) return {Pipeline::Own};
  return {Pipeline::OutOfOrder, Pipeline::A55};
}

NNKERN_IMAGE_TEST(FloatTypes, "only Float16 may be summed in halves", "[halves]") {
  const Sample x = trial.image({1, 8, 2, 2});
  const Outcome outcome = trial.run(subject::conv2d({.accumulation = halves}, Form::Prepared),
                                    {x, trial.filters(x, {8, 8, 1, 1})});
  CHECK(std::string(outcome.result ? "" : outcome.result.error().message()) ==
        (trial.type() == Float16 ? ""
                                 : "conv2d: accumulation is Half, which is for Float16, but x is float32"));
}

TEST_CASE("dot tiles of halves, at every height and depth", "[halves]") {
  for (const Layout layout : {NHWC, NCHW}) {
    Trial trial(Float16, layout, 1);
    for (const Index depth : {1, 3, 4, 5, 8, 9, 12, 15, 16, 20, 31, 63, 64, 65, 72, 100, 128, 129, 300}) {
      const Sample x = trial.image({1, depth, 1, depth % 17 + 1});
      const Weights weights = trial.filters(x, {trial.pick<Index>({24, 24, 19, 81}), depth, 1, 1});
      const Conv2dParams params{.clamp = trial.clamp(), .accumulation = halves};
      Sample first;
      for (const Pipeline pipeline : pipelines()) {
        const Subject subject = subject::conv2d_by({Algorithm::Direct, {}, pipeline}, params);
        const Sample y = check(trial, subject, {x, weights});
        CHECK(subject.kernel().ends_with("A55") == (pipeline == Pipeline::A55));
        if (!first.present()) first = y;
        CHECK(y.bytes() == first.bytes());
      }
    }
  }
}

TEST_CASE("each weighted operator sums in halves", "[halves]") {
  for (const Layout layout : {NHWC, NCHW}) {
    Trial trial(Float16, layout, 2);
    const Sample x = trial.image({2, 22, 7, 9});
    check(trial,
          subject::conv2d({.stride = 2, .padding = 1, .groups = 2, .accumulation = halves}, Form::Hinted),
          {x, trial.filters(x, {42, 11, 3, 3})});
    check(trial, subject::transpose_conv2d({.stride = 2, .accumulation = halves}, Form::Hinted),
          {x, trial.filters(x, {17, 22, 3, 3})});
    for (const Index rows : {1, 7}) {
      const Sample matrix = trial.values({rows, 150});
      check(trial, subject::fully_connected({.accumulation = halves}, Form::Hinted),
            {matrix, trial.weights(matrix, {72, 150}, 0, 150)});
    }
    for (Index width = 5; width <= 17; ++width) {
      const Index window = trial.pick<Index>({3, 5});
      const Index stride = trial.between(1, 2);
      const Index channels = trial.between(8, 40);
      const Sample image = trial.image({1, channels, 6, width * stride});
      const DepthwiseConv2dParams params{
          .stride = stride, .padding = window / 2, .clamp = trial.clamp(), .accumulation = halves};
      check(trial, subject::depthwise_conv2d(params, Form::Hinted),
            {image, trial.depthwise_filters(image, channels, window)});
    }
  }
}

TEST_CASE("a layer without channels may be summed in halves", "[halves]") {
  Trial trial(Float16, NHWC, 5);
  const Sample x = trial.image({1, 0, 8, 8});
  const Weights none{Sample(Float16, {1, 3, 3, 0})};
  CHECK(trial.check(subject::depthwise_conv2d({.accumulation = halves}, Form::Hinted), {x, none}).size() ==
        0);
}

TEST_CASE("a deep sum in halves neither overflows nor stalls", "[halves]") {
  Trial trial(Float16, NHWC, 3);
  constexpr Index depth = 4608;
  Sample x(Float16, {6, depth});
  Weights weights{Sample(Float16, {16, depth})};
  const Subject subject = subject::fully_connected({.accumulation = halves}, Form::Hinted);
  // The first half of the products add up to 1.2 million, and the others take all but 512 of that away.
  x.fill(512);
  for (Index i = 0; i < 16 * depth; ++i)
    weights.values.store(i, i % depth == 0 ? 2 : i % depth < depth / 2 ? 1 : -1);
  CHECK(check(trial, subject, {x, weights}).stored() == std::vector<double>(96, 512));
  // A single sum of halves would stop growing at 2048.
  x.fill(1);
  weights.values.fill(1);
  CHECK(check(trial, subject, {x, weights}).stored() == std::vector<double>(96, depth));
}

TEST_CASE("halves give way to floats where those are safer or faster", "[halves]") {
  Trial trial(Float16, NHWC, 4);
  const auto kernel = [&](const Sample& x, const Weights& weights, const Conv2dParams& params) {
    const Subject subject = subject::conv2d(params, Form::Hinted);
    trial.check(subject, {x, weights});
    return subject.kernel();
  };
  const Sample x = trial.image({1, 32, 42, 42});
  CHECK(algorithm_named(kernel(x, trial.filters(x, {32, 32, 3, 3}), {.accumulation = halves})) ==
        Algorithm::Winograd);
  const Sample small = trial.image({1, 8, 3, 3});
  Weights infinite = trial.filters(small, {16, 8, 2, 2});
  infinite.values.store(0, infinity);  // which must not meet the padding
  CHECK(kernel(small, infinite, {.padding = 1, .accumulation = halves}).starts_with("dot f32"));
}

}  // namespace weighted_halves_tests

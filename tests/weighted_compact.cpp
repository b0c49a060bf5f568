// Convolutions whose weights are packed for `Prefer::Memory`, or for one shape alone.
#include "support/convolutions.hpp"
#include "support/recurrent.hpp"

namespace weighted_compact_tests {
using namespace nnkern;
using namespace nnkern::test;

Request saving_memory(Algorithm algorithm) {
  Request request(algorithm);
  request.prefer = Prefer::Memory;
  request.one_shape = true;
  return request;
}

/// Half the time, floats get 8-bit weights of the same shape instead. The bias keeps a result from
/// cancelling.
Weights perhaps_bytes(Trial& trial, const Weights& weights, int axis) {
  if (!is_float(trial.type()) || trial.one_in(2)) return weights;
  const Shape shape = weights.values.shape();
  const auto depth = static_cast<float>(shape.elements()) / static_cast<float>(shape[axis]);
  return {byte_weights(trial, shape, axis, 1.5F / std::sqrt(depth)), trial.values({shape[axis]}, {8, 12})};
}

NNKERN_IMAGE_TEST(ValueTypes, "conv2d with compact and tight panels", "[conv2d][compact]") {
  for (const Index outputs : {1, 3, 8, 17, 24, 32, 47, 70}) {
    for (const Index side : {1, 5}) {
      const Index groups = trial.pick({1, 1, 3});
      const Index inputs = trial.edge(17);
      const Index window = trial.pick({1, 3});
      const Sample x = trial.image({1, groups * inputs, side, side});
      const Conv2dParams params{.padding = window / 2, .groups = groups, .clamp = trial.clamp()};
      const Subject subject = subject::conv2d_by(saving_memory(Algorithm::Fastest), params);
      trial.check(subject,
                  {x, perhaps_bytes(trial, trial.filters(x, {groups * outputs, inputs, window, window}), 0)});
    }
  }
  const Sample deep = trial.image({1, 600, 2, 3});
  trial.check(subject::conv2d_by(saving_memory(Algorithm::Direct), {}),
              {deep, trial.filters(deep, {21, 600, 1, 1})});
}

NNKERN_IMAGE_TEST(ValueTypes, "depthwise_conv2d widens compact weights as it runs",
                  "[depthwise_conv2d][compact]") {
  for (const Algorithm algorithm : {Algorithm::Direct, Algorithm::Sliding}) {
    for (const Index channels : {16, 24, 33, 150}) {
      const Size2d window{trial.between(2, 5), trial.pick({3, 5})};
      // Sliding windows take 16-bit inputs only without a zero point.
      const Sample x =
          trial.type() == QSymm16
              ? trial.arranged(trial.values(QSymm16, {1, channels, 6, 13}, Quantization{0x1p-13F}))
              : trial.image({1, channels, 6, 13});
      const Weights weights =
          perhaps_bytes(trial, trial.depthwise_filters(x, channels, window), trial.layout() == NHWC ? 3 : 0);
      const Subject subject = subject::depthwise_conv2d_by(saving_memory(algorithm),
                                                           {.stride = trial.size2d(1, 2), .padding = 1});
      trial.check(subject, {x, weights});
      CHECK(algorithm_named(subject.kernel()) == algorithm);
    }
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "weights that are compact for one pixel serve any image",
                  "[conv2d][compact]") {
  for (const Index outputs : {2, 80}) {
    const Sample one = trial.image({1, 20, 3, 3});
    const Weights weights = trial.filters(one, {outputs, 20, 3, 3});
    const Subject subject = subject::conv2d({}, Form::Kept);
    const Sample y = trial.check(subject, {one, weights});
    const Sample many = trial.arranged(trial.values(trial.type(), {1, 20, 7, 12}, one.quantization()));
    trial.check(subject, {many, weights}, {.output = y.quantization()});
  }
}

NNKERN_TYPED_TEST(FloatTypes, "an infinite weight meets no padding where memory is preferred",
                  "[conv2d][compact]") {
  const Sample x = trial.image({1, 3, 4, 4});
  Sample weights = trial.values({5, 3, 3, 3});
  weights.store(0, infinity);
  trial.check(subject::conv2d_by(saving_memory(Algorithm::Direct), {.padding = 1}),
              {x, Weights{weights, {}}});
}

NNKERN_TYPED_TEST(ValueTypes, "an algorithm for one shape runs without the direct one's panels",
                  "[conv2d][compact]") {
  const auto check = [&](Algorithm algorithm, Index outputs, Index groups) {
    Request request(algorithm);
    request.one_shape = true;
    const Sample x = trial.image({1, 32, 3, 67});
    const Subject subject = subject::conv2d_by(request, {.padding = 1, .groups = groups});
    trial.check(subject, {x, trial.filters(x, {outputs, 32 / groups, 3, 3})});
    CHECK(algorithm_named(subject.kernel()) == algorithm);
  };
  check(Algorithm::MergedPixels, 1, 1);
  if (has_winograd(trial)) check(Algorithm::Winograd, 24, 1);
  if (is_float(trial.type())) check(Algorithm::Sliding, 32, 32);
}

}  // namespace weighted_compact_tests

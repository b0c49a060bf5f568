// The algorithm does not show in a float result: an output is as accurate as its own window allows, whatever
// lies outside that window and however deep the sum is.
#include <cfloat>
#include <map>

#include "support/convolutions.hpp"

namespace locality_tests {
using namespace nnkern;
using namespace nnkern::test;

/// Every algorithm, in each form that has code of its own.
std::vector<Convolution> all_algorithms() {
  using enum detail::ConvAlgorithm;
  const Algorithm of_merged_groups = subject::panel_channels() >= 16 ? Winograd : Direct;
  return {
      {Winograd, {1, 16, 11, 13}, 16, 3, {.padding = 1}},
      {Winograd, {2, 9, 12, 15}, 70, 3},
      {Winograd, {1, 8, 9, 8}, 9, 5, {.padding = 2}},
      {Winograd, {1, 8, 9, 11}, 8, 5},
      {Winograd, {1, 16, 13, 19}, 8, 3, {.dilation = {2, 3}, .padding = {2, 0, 1, 3}}},
      {Winograd, {1, 24, 9, 10}, 27, 3, {.padding = 1, .groups = 3}},
      {of_merged_groups, {1, 32, 9, 10}, 16, 3, {.padding = 1, .groups = 4}},  // groups that merge
      {MergedPixels, {1, 3, 5, 69}, 2, 3, {.padding = 1}},
      {MergedPixels, {1, 32, 7, 73}, 1, 5},                                  // in blocks of a row
      {MergedPixels, {1, 120, 3, 67}, 1, 3, {.padding = 1}},                 // in blocks of a pixel
      {MergedPixels, {1, 40, 75, 2}, 2, {9, 1}, {.padding = {4, 4, 0, 0}}},  // sideways
      {FlatRows, {1, 3, 6, 11}, 6, 3, {.padding = 1, .groups = 3}},
      {Direct, {1, 40, 9, 10}, 24, 3, {.dilation = 6, .padding = 6}},  // in zones
      {Sliding, {1, 19, 6, 11}, 19, 3, {.padding = 1, .groups = 19}},
      {Sliding, {1, 20, 6, 11}, 20, 5, {.padding = 2, .groups = 5}},
      {Direct, {1, 5, 6, 7}, 19, 3, {.padding = 1}},
      {Direct, {1, 50, 5, 7}, 19, 3, {.stride = 2, .padding = 1}},  // in blocks
      {Direct, {1, 12, 6, 7}, 8, 3, {.padding = 1, .groups = 4}},   // groups that merge
      {Direct, {2, 12, 4, 5}, 12, 1, {.groups = 6}},
      {Direct, {1, 6, 6, 7}, 12, 3, {.dilation = 2, .padding = 2, .groups = 6}},
      {Direct, {1, 11, 6, 7}, 11, 4, {.padding = 2, .groups = 11}},  // depthwise
  };
}

Sample magnitudes_of(Sample sample) {
  const std::vector<double> values = sample.present() ? sample.stored() : std::vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) sample.store(static_cast<Index>(i), std::abs(values[i]));
  return sample;
}

/// Holds each output to the sum of the magnitudes of its own products. The subject has no clamp.
Options within_own_window(Trial& trial, const Subject& subject, const Sample& x, const Weights& weights) {
  return {.magnitudes = trial.exact(
              subject, {magnitudes_of(x), magnitudes_of(weights.values), magnitudes_of(weights.bias)})};
}

void check_local(Trial& trial, const Convolution& layer, const Sample& x, const Weights& weights) {
  check_convolution(trial, layer, x, weights, within_own_window(trial, subject_of(layer), x, weights));
}

/// An image in the trial's layout whose element is `value(channel, row, column)`.
template <class F>
Sample image_of(Trial& trial, Image size, const F& value) {
  Sample x(trial.type(), {size.n, size.c, size.h, size.w});
  for (Index i = 0; i < x.size(); ++i)
    x.store(i, value(i / size.w / size.h % size.c, i / size.w % size.h, i % size.w));
  return trial.arranged(x);
}

/// What sensors and maps hold where there is no data.
std::vector<double> outliers(const Trial& trial) {
  if (trial.type() == Float16) return {60000, infinity, not_a_number};
  return {3000, 1e10, 1e25, -FLT_MAX / 4, infinity, not_a_number};
}

NNKERN_IMAGE_TEST(FloatTypes, "a huge, infinite or NaN input stays within its windows",
                  "[conv2d][locality]") {
  for (const Convolution& layer : all_algorithms()) {
    for (const double value : outliers(trial)) {
      Sample x = trial.image(layer.x, {-1, 1});
      const Weights weights = filters_for(trial, layer, x);
      for (int i = 0; i < 2; ++i) x.store(trial.between(0, x.size() - 1), value);
      check_local(trial, layer, x, weights);
      if (!std::isinf(value)) continue;
      Convolution clamped = layer;
      clamped.params.clamp = {0, 6};
      check_convolution(trial, clamped, x, weights);
    }
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "Winograd's guard sees every input of a square",
                  "[conv2d][winograd][locality]") {
  for (const Index window : {3, 5}) {
    const Convolution layer{Algorithm::Winograd, {1, 9, 7, 7}, 8, window};
    for (Index at = 0; at < 49; ++at) {
      const Sample x = image_of(trial, layer.x, [&](Index c, Index row, Index column) {
        return row * 7 + column == at && c == at % 9 ? 6e4 : trial.real(-0.01F, 0.01F);
      });
      check_local(trial, layer, x, {filters_for(trial, layer, x).values});
    }
  }
}

TEST_CASE("Winograd's guard holds at any scale of data, channel or group", "[conv2d][winograd][locality]") {
  Trial trial(Float32, NHWC, 1);
  const auto with_outlier = [&](const Convolution& layer, const auto& scale_of) {
    return image_of(trial, layer.x, [&](Index c, Index row, Index column) {
      return scale_of(c) * (c == 9 && row == 3 && column == 4 ? 1e5 : trial.real(-1, 1));
    });
  };
  const Convolution plain{Algorithm::Winograd, {1, 16, 10, 10}, 16};
  for (const double scale : {1e-30, 1e-18, 1e14, 1e30}) {
    const Sample x = with_outlier(plain, [&](Index) { return scale; });
    check_local(trial, plain, x, {filters_for(trial, plain, x).values});
  }

  // The first channels are so large that the outlier would not stand out, if their weights were not small.
  const Sample weights = image_of(
      trial, {16, 16, 3, 3}, [&](Index c, Index, Index) { return trial.real(-1, 1) * (c < 4 ? 1e-6 : 1); });
  check_local(trial, plain, with_outlier(plain, [](Index c) { return c < 4 ? 1e6 : 1; }), {weights});

  // The outlier's channel is nearly dead, but so is a whole output, to which it matters as much as any.
  Sample uneven = weights;
  for (Index i = 0; i < uneven.size(); ++i)
    uneven.store(i, trial.real(0.1F, 1) * (i % 16 == 9 || i < 144 ? 1e-7 : 1));
  check_local(trial, plain, with_outlier(plain, [](Index) { return 1; }), {uneven});

  const Sample x = with_outlier(plain, [](Index c) { return c < 8 ? 1e6 : 1; });
  for (const Index outputs : {8, 16}) {
    const Convolution grouped{Algorithm::Winograd, plain.x, 2 * outputs, 3, {.groups = 2}};
    check_local(trial, grouped, x, {filters_for(trial, grouped, x).values});
  }
}

TEST_CASE("an output that reads few of the inputs is held to those", "[conv2d][winograd][locality]") {
  Trial trial(Float32, NHWC, 1);
  const Subject fastest = subject::conv2d({}, Form::Prepared);
  const auto check = [&](const Sample& x, const auto& weight_of) {
    Sample weights(Float32, {16, 3, 3, 16});
    for (Index i = 0; i < weights.size(); ++i) weights.store(i, weight_of(i / 144, i / 16 % 9, i % 16));
    trial.check(fastest, {x, Weights{weights}}, within_own_window(trial, fastest, x, {weights}));
  };
  // A filter for each channel. One large channel would hide another's outlier.
  const Sample hidden = image_of(trial, {1, 16, 18, 18}, [](Index c, Index row, Index column) {
    return c == 0 ? 1e6 : c == 3 && row == 5 && column == 5 ? 1e7 : 1;
  });
  check(hidden, [](Index output, Index tap, Index input) { return output != input ? 0 : tap == 4 ? -7 : 1; });
  // A pointwise layer, spelt as a 3x3 one, on pixels of which half are zero.
  const Sample patchy = image_of(trial, {1, 16, 18, 18}, [&](Index, Index row, Index column) {
    return (row + column) % 2 == 0 ? 0 : trial.real(0, 1);
  });
  check(patchy, [&](Index, Index tap, Index) { return tap == 4 ? trial.real(0.5F, 1) : 0; });
}

TEST_CASE("a flat image stays flat at any level", "[conv2d][winograd][locality]") {
  Trial trial(Float32, NHWC, 1);
  const Convolution layer{Algorithm::Winograd, {1, 8, 7, 7}, 8};
  const Weights weights{filters_for(trial, layer, trial.image(layer.x)).values};
  for (double level = 1e-16; level<1e22; level *= level> 1e-11 && level < 1e14 ? 100 : 1.2) {
    const Sample x = image_of(trial, layer.x, [&](Index, Index, Index) { return level; });
    const std::vector<double> y = trial.run(subject_of(layer), {x, weights}).y.stored();
    CAPTURE(level);
    REQUIRE(std::equal(y.begin() + 8, y.end(), y.begin()));
  }
}

TEST_CASE("a sum that overflows beside merged groups is the same on any number of threads",
          "[conv2d][locality]") {
  Trial trial(Float32, NHWC, 1);
  const Convolution layer{Algorithm::Direct, {1, 80, 14, 14}, 4, 3, {.groups = 2}};
  const Sample x = image_of(trial, layer.x, [](Index c, Index row, Index column) {
    return c == 0 && row == column && row % 2 == 0 && row < 3 ? 3e38
           : c == 5 && row == 8 && column == 13               ? infinity
                                                              : 1;
  });
  Sample weights(Float32, {4, 3, 3, 40});
  weights.fill(0.001);
  weights.store(360, 4);
  weights.store(360 + 320, -4);
  BackwardExecutor three(3);
  const auto second_output = [&](Executor* executor) {
    return text(
        trial.run(subject_of(layer), {x, Weights{weights}}, {}, {.executor = executor}).y.stored()[1]);
  };
  CHECK(second_output(nullptr) == second_output(&three));
}

TEST_CASE("Winograd's transforms overflow nothing that the plain sum would hold",
          "[conv2d][winograd][locality]") {
  Trial trial(Float32, NHWC, 1);
  const Convolution layer{Algorithm::Winograd, {1, 8, 10, 10}, 8};
  const auto filled = [&](Image size, double largest) {
    return image_of(trial, size, [&](Index, Index, Index) { return largest * trial.real(0.5F, 1); });
  };
  check_local(trial, layer, filled(layer.x, 3e38), {filled({8, 8, 3, 3}, 1e-3)});
  // Here no square overflows, but their sum does, and so hides how much weaker the first window is.
  const Sample uneven = image_of(trial, layer.x, [&](Index, Index row, Index column) {
    return (row < 3 && column < 3 ? 1e17 : 1.8e19) * trial.real(0.8F, 1);
  });
  check_local(trial, layer, uneven, {filled({8, 8, 3, 3}, 1)});
  const Subject fastest = subject::conv2d({}, Form::Prepared);
  trial.check(fastest, {filled({1, 16, 18, 18}, 1e-3), Weights{filled({16, 16, 3, 3}, 1e38)}});
  trial.check(fastest, {filled({1, 16, 18, 18}, 1e-3), Weights{filled({16, 16, 3, 3}, 1e3)}});
  CHECK(algorithm_named(fastest.kernel()) == Algorithm::Winograd);
}

NNKERN_IMAGE_TEST(FloatTypes, "positive terms give no negative sum", "[conv2d][locality]") {
  for (const Convolution& layer : all_algorithms()) {
    const Sample x = image_of(trial, layer.x, [&](Index, Index row, Index column) {
      return row % 7 == 2 && column % 6 == 3 ? trial.real(0, 1000) : 0;
    });
    const Weights weights{magnitudes_of(filters_for(trial, layer, x).values)};
    check_local(trial, layer, x, weights);
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "equal windows in a flat image give equal results", "[conv2d][locality]") {
  for (const Convolution& layer : all_algorithms()) {
    const Sample colour = trial.values({layer.x.c});
    const std::vector<double> levels = colour.stored();
    const Sample x =
        image_of(trial, layer.x, [&](Index c, Index, Index) { return levels[detail::to_size(c)]; });
    const Weights weights = filters_for(trial, layer, x);
    const std::vector<double> y = check_convolution(trial, layer, x, weights).stored();
    const std::vector<double> exact = trial.exact(subject_of(layer), {x, weights});
    std::map<double, double> first;  // result of each exact value
    Index unequal = 0;
    for (std::size_t i = 0; i < y.size(); ++i)
      unequal += first.emplace(exact[i], y[i]).first->second != y[i] ? 1 : 0;
    CAPTURE(subject_of(layer).name);
    CHECK(unequal == 0);
    CHECK(first.size() < y.size());
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "an edge filter does not see an image's brightness",
                  "[conv2d][winograd][locality]") {
  for (const Index side : {10, 11, 12, 13}) {  // every remainder of a square
    const Convolution layer{Algorithm::Winograd, {1, 16, side, side}, 8};
    const Sample x = image_of(trial, layer.x, [&](Index, Index, Index) {
      return static_cast<double>(2000 + trial.between(-2, 2));
    });
    const Sample sobel = image_of(trial, {8, 16, 3, 3}, [](Index c, Index row, Index column) {
      if (c % 2 == 0) std::swap(row, column);
      return static_cast<double>((column - 1) * (row == 1 ? 2 : 1));
    });
    check_convolution(trial, layer, x, {sobel});
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "a weight that is not finite multiplies no padding",
                  "[conv2d][depthwise_conv2d][transpose_conv2d][locality]") {
  for (const double value : {infinity, not_a_number}) {
    const auto spoilt = [&](Weights weights) { return weights.values.store(0, value), weights; };
    for (const Convolution& layer : all_algorithms()) {
      const Sample x = trial.image(layer.x, {0.5F, 2});
      trial.check(subject::conv2d(layer.params, Form::Prepared), {x, spoilt(filters_for(trial, layer, x))});
    }
    const Sample x = trial.image({1, 5, 4, 6}, {0.5F, 2});
    trial.check(subject::depthwise_conv2d({.padding = 1}, Form::Prepared),
                {x, spoilt(trial.depthwise_filters(x, 5, 3))});
    trial.check(subject::transpose_conv2d({.stride = 2}, Form::Prepared),
                {x, spoilt(trial.filters(x, {9, 5, 3, 3}))});
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "the other weighted sums keep NaN and infinity within their windows",
                  "[depthwise_conv2d][transpose_conv2d][fully_connected][batch_matmul][locality]") {
  for (const double value : {not_a_number, infinity}) {
    for (const Index channels : {3, 16}) {
      Sample x = trial.image({3, channels, 5, 7});
      for (int i = 0; i < 3; ++i) x.store(trial.between(0, x.size() - 1), value);
      const Clamp clamp = trial.clamp();
      for (const Index multiplier : {1, 2}) {
        trial.check(subject::depthwise_conv2d({.padding = 1, .multiplier = multiplier, .clamp = clamp},
                                              Form::Prepared),
                    {x, trial.depthwise_filters(x, channels * multiplier, 3)});
      }
      for (const Index groups : {Index{1}, channels}) {
        trial.check(
            subject::transpose_conv2d({.stride = 2, .groups = groups, .clamp = clamp}, Form::Prepared),
            {x, trial.filters(x, {channels, channels / groups, 3, 3})});
      }
      trial.check(subject::fully_connected({.clamp = clamp}, Form::Prepared),
                  {x, trial.weights(x, {5, 35}, 0, 35)});
      const Sample matrix = trial.values({5, x.shape()[3]});
      trial.check(subject::batch_matmul({.transpose_b = true}), {x, matrix});
      trial.check(subject::batch_matmul({.transpose_b = true}), {matrix, x});
    }
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "long sums of equal terms do not drift",
                  "[conv2d][depthwise_conv2d][transpose_conv2d][fully_connected][batch_matmul][locality]") {
  const auto filled = [&](const Shape& shape, double value) {
    Sample sample(trial.type(), shape);
    sample.fill(value);
    return sample;
  };
  for (const Index side : {64, 130}) {  // within a part of the depth, and beyond
    const Index depth = side * side;
    const double weight = 1 / static_cast<double>(depth);
    const auto check = [&](const Subject& subject, const Sample& x, const Sample& weights) {
      trial.check(subject, {x, Weights{weights}}, within_own_window(trial, subject, x, {weights}));
    };
    const auto image = [&](const Shape& nchw, double value) { return trial.arranged(filled(nchw, value)); };
    check(subject::conv2d({}, Form::Prepared), image({1, depth / 4, 3, 4}, 0.1),
          image({3, depth / 4, 2, 2}, weight));
    check(subject::conv2d({.groups = 2}, Form::Prepared), image({1, 2, side, side + 1}, 0.1),
          image({2, 1, side, side}, weight));
    check(subject::transpose_conv2d({}, Form::Prepared), image({1, depth, 1, 2}, 0.1),
          image({2, depth, 1, 1}, weight));
    if (trial.layout() == NHWC) continue;
    for (const Index rows : {1, 3})
      check(subject::fully_connected({}, Form::Prepared), filled({rows, depth}, 0.1),
            filled({rows == 1 ? 65 : 9, depth}, weight));
    const Sample a = filled({2, depth}, 0.1);
    const Sample b = filled({depth, 3}, weight);
    trial.check(subject::batch_matmul({}), {a, b},
                {.magnitudes = trial.exact(subject::batch_matmul({}), {a, b})});
  }
}

TEST_CASE("terms that are each too small to count still add up", "[conv2d][fully_connected][locality]") {
  // Each is just under half a unit in the last place of the first, which is the worst that can happen.
  Trial trial(Float32, NHWC, 1);
  const auto terms = [&](Image size) {
    return image_of(trial, size, [](Index c, Index row, Index) { return c + row == 0 ? 1 : 0x0.FFp-24; });
  };
  const auto ones = [&](Image size) { return image_of(trial, size, [](Index, Index, Index) { return 1; }); };
  for (const Index depth : {329, 330, 400, 660, 5000, 16384, 16385}) {
    check_local(trial, {Algorithm::Direct, {1, depth, 1, 1}, 1, 1}, terms({1, depth, 1, 1}),
                {ones({1, depth, 1, 1})});
  }
  check_local(trial, {Algorithm::Direct, {1, 2, 400, 1}, 2, {400, 1}, {.groups = 2}}, terms({1, 2, 400, 1}),
              {ones({2, 1, 400, 1})});
  for (const Index channels : {60, 500}) {
    const Convolution merged{Algorithm::MergedPixels, {1, channels, 3, 70}, 1};
    check_local(trial, merged, terms(merged.x), {ones({1, channels, 3, 3})});
  }

  // A sum of this depth has too many blocks to add them up in floats.
  const Index depth = 1 << 21;
  const Sample x = image_of(trial, {1, depth, 1, 1}, [](Index, Index, Index) { return 0.1; });
  const Weights weights{ones({1, depth, 1, 1})};
  const Subject dense = subject::fully_connected({}, Form::Prepared);
  const Weights row{Sample(weights.values.view().reshape({1, depth}))};
  trial.check(dense, {x, row}, {.magnitudes = trial.exact(dense, {x, row}), .dense_only = true});
}

TEST_CASE("Winograd's method stays accurate over many channels that are alike",
          "[conv2d][winograd][locality]") {
  Trial trial(Float32, NHWC, 1);
  const Convolution layer{Algorithm::Winograd, {1, 1024, 10, 10}, 8};
  const std::vector<double> picture = trial.values({100}, {0, 1}).stored();
  const Sample x = image_of(trial, layer.x, [&](Index, Index row, Index column) {
    return picture[detail::to_size(row * 10 + column)];
  });
  const Sample weights = image_of(trial, {8, 1024, 3, 3}, [](Index, Index, Index) { return 0.3; });
  check_convolution(trial, layer, x, {weights}, {.dense_only = true});
}

}  // namespace locality_tests

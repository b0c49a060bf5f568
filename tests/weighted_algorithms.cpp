// Each algorithm of the convolutions against the reference. A layer that is told its algorithm runs that or
// returns an error, so none of these tests can pass on another.
#include "support/convolutions.hpp"

namespace weighted_algorithms_tests {
using namespace nnkern;
using namespace nnkern::test;

void check(Trial& trial, const Convolution& layer) {
  const Sample x = trial.image(layer.x);
  check_convolution(trial, layer, x, filters_for(trial, layer, x));
}

NNKERN_IMAGE_TEST(ValueTypes, "a layer runs the algorithm that it is told, or none", "[conv2d][kernels]") {
  const Sample x = trial.image({1, 16, 6, 4});
  const auto refusal = [&](Algorithm algorithm, Index outputs, Index window) {
    const Outcome outcome =
        trial.run(subject::conv2d_by(algorithm, {}), {x, trial.filters(x, {outputs, 16, window, window})});
    return std::string(outcome.result ? "" : outcome.result.error().message());
  };
  CHECK(refusal(Algorithm::Direct, 16, 2) == "");
  CHECK(refusal(Algorithm::Winograd, 16, 2) == "conv2d: that algorithm cannot run this layer");
  CHECK(refusal(Algorithm::Sliding, 16, 3) == "conv2d: that algorithm cannot run this layer");
  CHECK(refusal(Algorithm::MergedPixels, 1, 3).starts_with("conv2d: that algorithm cannot give an output"));
}

NNKERN_IMAGE_TEST(ValueTypes, "the algorithms are chosen where they pay", "[conv2d][kernels]") {
  const auto chosen = [&](const Convolution& layer) {
    const Sample x = trial.image(layer.x);
    const Subject subject = subject::conv2d(layer.params, Form::Hinted);
    trial.check(subject, {x, filters_for(trial, layer, x)}, {.dense_only = true});
    return algorithm_named(subject.kernel());
  };
  // It gains less than NEON's multiplies of bytes do, except on a Cortex-A53.
  const std::string dot = dot_kernel(trial);
  const bool narrow = dot.starts_with("dot i8") && !dot.ends_with("A53");
  const Algorithm of_3x3 = has_winograd(trial) && !narrow ? Algorithm::Winograd : Algorithm::Direct;
  CHECK(chosen({.x = {1, 32, 18, 18}, .outputs = 32}) == of_3x3);
  CHECK(chosen({.x = {1, 32, 4, 4}, .outputs = 32}) == Algorithm::Direct);
  CHECK(chosen({.x = {1, 8, 4, 70}, .outputs = 1}) == Algorithm::MergedPixels);
}

NNKERN_IMAGE_TEST(ValueTypes, "Winograd's method", "[conv2d][winograd]") {
  if (!has_winograd(trial)) return;
  const auto winograd = [&](Image x, Index outputs, Index window, const Conv2dParams& params = {}) {
    check(trial, {Algorithm::Winograd, x, outputs, window, params});
  };
  // Integers are multiplied in pairs of channels on x86.
  const auto channels = [&](Index count) { return is_float(trial.type()) ? count : count + count % 2; };
  winograd({1, 16, 11, 13}, 16, 3, {.padding = 1, .clamp = {0, 6}});
  winograd({2, channels(17), 6, 9}, 19, 3, {.padding = {0, 2, 1, 0}});
  winograd({1, 32, 17, 18}, 33, 3);
  winograd({1, 64, 5, 4}, 130, 3, {.padding = {1, 0, 1, 1}});
  winograd({1, 300, 4, 5}, 24, 3);
  winograd({1, 16, 37, 42}, 16, 3, {.padding = 1});
  winograd({1, 16, 3, 301}, 17, 3);
  winograd({1, 16, 2, 3}, 8, 3, {.padding = 5});
  winograd({1, 48, 7, 6}, 40, 3, {.padding = 1, .groups = 2});
  winograd({1, 160, 5, 6}, 18, 3, {.padding = 1, .groups = 2});
  for (const Index width : {8, 16, 32})
    winograd({1, 5 * width, 6, 7}, 5 * width, 3, {.padding = 1, .groups = 5});
  if (subject::panel_channels() >= 16) winograd({1, 64, 6, 7}, 32, 3, {.padding = 1, .groups = 8});
  winograd({1, 24, 13, 14}, 20, 3, {.dilation = 2, .padding = 2});
  winograd({1, 32, 9, 17}, 32, 3, {.dilation = {2, 3}, .padding = {0, 1, 3, 2}});
  winograd({1, 16, 3, 5}, 16, 3, {.dilation = 4, .padding = 4});
  if (is_float(trial.type())) {  // fewer channels than the widest vectors hold
    for (Index count = 8; count < 16; ++count) winograd({1, count, 9, 10}, 23 - count, 3, {.padding = 1});
    winograd({1, 36, 9, 10}, 30, 3, {.padding = 1, .groups = 3});
  }
  for (Index side = 1; side <= 9; ++side) {  // every remainder of a square
    const Index padding = trial.between(0, 1);
    const Index extra = 2 - 2 * padding;
    winograd({1, channels(trial.between(16, 35)), side + extra, trial.between(1, 9) + extra},
             trial.between(8, 35), 3, {.padding = padding, .clamp = trial.clamp()});
  }
  if (!is_float(trial.type())) return;
  winograd({1, 32, 9, 10}, 32, 5, {.padding = 2});
  winograd({2, 17, 12, 7}, 18, 5, {.padding = {1, 0, 0, 3}});
  winograd({1, 8, 13, 12}, 8, 5, {.dilation = 2, .padding = 3});
}

NNKERN_TYPED_TEST(ValueTypes, "dot tiles of every height, with every last panel", "[conv2d][kernels]") {
  const Index panel = subject::panel_channels();
  const auto pointwise = [&](Index pixels, Index outputs) {
    check(trial, {Algorithm::Direct, {1, trial.between(1, 9), 1, pixels}, outputs, 1, {.clamp = {-1, 2}}});
  };
  for (Index pixels = 1; pixels <= 13; ++pixels) pointwise(pixels, panel + panel / 2);
  for (Index outputs = panel + 1; outputs <= 2 * panel; ++outputs) pointwise(trial.between(2, 26), outputs);
}

NNKERN_IMAGE_TEST(ValueTypes, "an output of one pixel", "[conv2d][kernels]") {
  const Index panel = subject::panel_channels();
  for (const Index outputs : {Index{17}, panel, 4 * panel, 5 * panel + panel / 2}) {
    check(trial, {Algorithm::Direct, {1, trial.between(1, 40), 1, 1}, outputs, 1, {.clamp = trial.clamp()}});
    check(trial, {Algorithm::Direct, {1, 16, 1, 3}, outputs, {1, 3}});
    check(trial, {Algorithm::Direct, {1, 8, 4, 5}, outputs, {2, 3}, {.stride = 2, .dilation = 2}});
    check(trial, {Algorithm::Direct, {1, trial.between(1, 9), 5, 2}, outputs, {5, 2}});
    check(trial, {Algorithm::Direct, {1, trial.between(1, 9), 1, 7}, outputs, {1, 3}, {.dilation = 3}});
  }
  // Enough weights for threads to share the channels, in parts of two sizes.
  check(trial, {Algorithm::Direct, {1, 1500, 1, 1}, 21 * panel + 3, 1});
  for (const Index channels : {Index{3}, panel, 3 * panel + 1}) {
    for (const Size2d window : {Size2d{13, 1}, Size2d{1, 4}, Size2d{2, 3}}) {
      const Sample x = trial.image({1, channels, window.height, window.width});
      trial.check(subject::depthwise_conv2d({}, Form::Prepared),
                  {x, trial.depthwise_filters(x, channels, window)});
    }
  }
  if (trial.type() != Float32 || trial.layout() != NHWC) return;
  // Of all the ways to compute a convolution, only the shortcut for one pixel does without scratch.
  const Sample x = trial.image({1, 16, 1, 3});
  const auto needs_no_scratch = [&](const Subject& subject, const Weights& weights) {
    return trial.run(subject, {x, weights}, {}, {.scratch = Scratch::Withheld}).result.has_value();
  };
  for (const Index outputs : {panel, panel + 1, Index{5000}})
    CHECK(needs_no_scratch(subject::conv2d({}, Form::Prepared), trial.filters(x, {outputs, 16, 1, 3})));
  CHECK(needs_no_scratch(subject::depthwise_conv2d({}, Form::Prepared),
                         trial.depthwise_filters(x, 16, {1, 3})));
}

NNKERN_IMAGE_TEST(ValueTypes, "a batch of images that are one row high", "[conv2d][kernels]") {
  check(trial, {Algorithm::Direct, {27, 9, 1, 4}, 21, {1, 3}, {.padding = {0, 0, 1, 1}}});
  check(trial, {Algorithm::Direct, {70, 40, 1, 1}, 33, 1});
  check(trial, {Algorithm::Direct, {3, 6, 2, 9}, 8, {1, 2}, {.stride = 2, .groups = 2}});
  // The only row of outputs sees nothing but padding.
  check(trial, {Algorithm::Direct, {3, 5, 1, 6}, 8, 1, {.stride = 2, .padding = {1, 0, 0, 0}}});
}

NNKERN_IMAGE_TEST(ValueTypes, "merged pixels", "[conv2d][narrow]") {
  const auto merged = [&](Image x, Index outputs, Size2d window, const Conv2dParams& params = {}) {
    check(trial, {Algorithm::MergedPixels, x, outputs, window, params});
  };
  for (Index outputs = 1; outputs <= 2; ++outputs) {
    for (const Index channels : {1, 3, 16, 35})
      merged({trial.between(1, 2), channels, 4, trial.between(66, 81)}, outputs, 3,
             {.padding = trial.padding(2), .clamp = trial.clamp()});
  }
  merged({1, 32, 3, 66}, 2, 9, {.padding = 4});
  merged({1, 130, 3, 66}, 1, 3, {.padding = 1});
  merged({1, 600, 2, 66}, 1, {2, 3});
  merged({1, 4, 9, 140}, 1, {3, 7}, {.stride = 2, .dilation = {2, 1}, .padding = 3});
}

NNKERN_IMAGE_TEST(FloatTypes, "narrow groups in sliding windows", "[conv2d][narrow]") {
  for (const Index width : {1, 2, 4}) {
    check(trial, {Algorithm::Sliding,
                  {1, width * 12, 13, 11},
                  width * 12,
                  3,
                  {.stride = trial.between(1, 2), .padding = 1, .groups = 12}});
    check(trial, {Algorithm::Sliding,
                  {2, width * 19, 9, 21},
                  width * 19,
                  {2, 5},
                  {.dilation = {1, 2}, .padding = {1, 0, 3, 4}, .groups = 19, .clamp = trial.clamp()}});
  }
}

/// Sliding windows take QSymm16 only around a zero point of 0.
void check_sliding(Trial& trial, Image size, Size2d window, const DepthwiseConv2dParams& params) {
  Sample x = trial.image(size);
  if (trial.type() == QSymm16) x = x.with_quantization({.scale = x.quantization().scale});
  const Weights weights = trial.depthwise_filters(x, size.c, window);
  for (const Algorithm algorithm : {Algorithm::Sliding, Algorithm::Direct}) {
    const Subject subject = subject::depthwise_conv2d_by(algorithm, params);
    trial.check(subject, {x, weights});
    CHECK(algorithm_named(subject.kernel()) == algorithm);
  }
}

NNKERN_IMAGE_TEST(ValueTypes, "sliding depthwise windows of 3 and 5 at strides 1 and 2",
                  "[depthwise_conv2d]") {
  for (const Index window : {3, 5}) {
    for (const Index stride : {1, 2}) {
      const Index half = window / 2;
      for (const Padding padding : {Padding(0), Padding(half), {half - 1, half, half - 1, half}}) {
        const DepthwiseConv2dParams params{.stride = stride, .padding = padding, .clamp = trial.clamp()};
        check_sliding(trial,
                      {trial.between(1, 2), trial.between(32, 49), window + trial.between(0, 4),
                       window + trial.between(8, 19)},
                      window, params);
        check_sliding(trial, {1, trial.between(8, 17), trial.between(7, 12), trial.between(17, 40)}, window,
                      params);
      }
    }
  }
}

NNKERN_TYPED_TEST(ValueTypes, "depthwise windows on fewer channels than a vector holds",
                  "[depthwise_conv2d]") {
  for (Index channels = 8; channels <= 17; ++channels)
    check_sliding(trial, {1, channels, 4, trial.between(9, 19)}, 3,
                  {.stride = trial.between(1, 2), .padding = 1});
}

NNKERN_IMAGE_TEST(ValueTypes, "sliding depthwise windows with a dilation, by phases", "[depthwise_conv2d]") {
  for (int i = 0; i < 8; ++i) {
    const Size2d window{trial.between(1, 5), trial.pick<Index>({3, 5})};
    const Size2d dilation = trial.size2d(1, 4);
    const Index above = (window.height - 1) / 2 * dilation.height;
    const Index beside = window.width / 2 * dilation.width;
    const Padding padding{trial.between(0, above), above, trial.between(0, beside),
                          trial.pick({Index{0}, beside})};
    const Size2d stride{dilation.height == 1 ? 2 : 1, dilation.width == 1 ? 2 : 1};
    const Image size{trial.between(1, 2), trial.between(8, 35),
                     (window.height + 1) * dilation.height + trial.between(0, 3),
                     (window.width + 4 * stride.width) * dilation.width + trial.between(0, 9)};
    check_sliding(trial, size, window, {stride, dilation, padding, 1, trial.clamp()});
  }
}

}  // namespace weighted_algorithms_tests

// Quantised weighted sums at the limits of their integers and scales.
#include "support/convolutions.hpp"

namespace weighted_extremes_tests {
using namespace nnkern;
using namespace nnkern::test;

/// Every element is as far as it can be from the zero point, above it or below.
Sample farthest(DataType type, const Shape& shape, bool above) {
  const std::int32_t lowest = detail::lowest_stored(type);
  const std::int32_t highest = detail::highest_stored(type);
  Sample sample(type, shape, {.scale = 0.01F, .zero_point = type == QSymm8 ? 0 : above ? lowest : highest});
  sample.fill(above ? highest : lowest);
  return sample;
}

NNKERN_IMAGE_TEST(QuantizedTypes, "full-range sums pass 32 bits without wrapping",
                  "[conv2d][depthwise_conv2d][transpose_conv2d][fully_connected][batch_matmul]") {
  constexpr Index depth = 9 * 87 * 87;  // of terms of 255 * 128, more than 2^31
  for (const DataType weights_type : {trial.type(), QSymm8}) {
    const bool above = trial.one_in(2);
    const auto x = [&](const Shape& shape) { return trial.arranged(farthest(trial.type(), shape, above)); };
    const auto w = [&](const Shape& shape) { return trial.arranged(farthest(weights_type, shape, false)); };
    Sample bias(Int32, {1});
    bias.fill(above ? INT32_MIN : INT32_MAX);
    const Options options{.dense_only = true};
    const Sample deep = x({1, depth / 9, 3, 3});
    const Sample filter = w({1, depth / 9, 3, 3});
    const Sample row(filter.view().reshape({1, depth}));
    trial.check(subject::conv2d({}, Form::Hinted), {deep, filter, bias}, options);
    trial.check(subject::transpose_conv2d({.padding = 2}, Form::Prepared), {deep, filter, bias}, options);
    trial.check(subject::depthwise_conv2d({}, Form::Prepared),
                {x({1, 1, 261, 261}), w({1, 1, 261, 261}), bias}, options);
    if (trial.layout() == NHWC) continue;
    trial.check(subject::fully_connected({}, Form::Prepared), {deep, row, bias}, options);
    if (weights_type == QSymm8) continue;
    trial.check(subject::batch_matmul({.transpose_b = true}), {Sample(deep.view().reshape({1, depth})), row},
                options);
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "full-range data of either sign", "[conv2d][depthwise_conv2d]") {
  const auto extremes = [&](Sample sample) {
    for (Index i = 0; i < sample.size(); ++i) {
      sample.store(
          i, trial.one_in(2) ? detail::lowest_stored(sample.type()) : detail::highest_stored(sample.type()));
    }
    return sample;
  };
  for (const DataType weights_type : {trial.type(), QSymm8}) {
    const Sample x = extremes(trial.arranged(farthest(trial.type(), {1, 32, 6, 6}, trial.one_in(2))));
    const Sample filters = extremes(trial.arranged(farthest(weights_type, {16, 32, 3, 3}, trial.one_in(2))));
    const Shape depthwise = trial.layout() == NCHW ? Shape{32, 1, 3, 3} : Shape{1, 3, 3, 32};
    trial.check(subject::conv2d_by(Algorithm::Direct, {.padding = 1}), {x, filters, Sample()});
    if (has_winograd(trial))
      check_convolution(trial, {.algorithm = Algorithm::Winograd, .params = {.padding = 1}}, x, {filters});
    trial.check(subject::depthwise_conv2d({.padding = 1}, Form::Prepared),
                {x, extremes(farthest(weights_type, depthwise, trial.one_in(2))), Sample()});
  }
}

NNKERN_TYPED_TEST(QuantizedTypes, "sums are exact: huge terms that cancel leave the bias",
                  "[fully_connected]") {
  constexpr Index outputs = 5;
  for (const Index depth : {18, 1030, 40000}) {
    const Sample x = farthest(trial.type(), {1, depth}, true);
    Sample weights(QSymm8, {outputs, depth}, {.scale = 0.5F});
    for (Index i = 0; i < weights.size(); ++i) weights.store(i, i % depth < depth / 2 ? 127 : -127);
    Sample bias(Int32, {outputs});
    for (Index o = 0; o < outputs; ++o) bias.store(o, static_cast<double>(trial.between(0, 100)));
    const Options unit{.output = Quantization{.scale = 0.005F}, .dense_only = true};
    REQUIRE(trial.check(subject::fully_connected({}, Form::Prepared), {x, weights, bias}, unit).stored() ==
            bias.stored());
    if (trial.type() != QSymm16) continue;

    weights.fill(127);
    Sample wide(Int64, {outputs});
    for (Index o = 0; o < outputs; ++o) wide.store(o, static_cast<double>(o - depth * 127 * 65535));
    REQUIRE(trial.check(subject::fully_connected({}, Form::Prepared), {x, weights, wide}, unit).stored() ==
            std::vector<double>{0, 1, 2, 3, 4});
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "weighted sums saturate or vanish at extreme scales",
                  "[conv2d][depthwise_conv2d]") {
  const Sample x = trial.image({1, 9, 4, 5});
  for (const float scale : {0x1p-40F, 0x1p-14F, 0x1p30F}) {
    const Options options{.output = Quantization{.scale = scale, .zero_point = 5}};
    trial.check(subject::conv2d({}, Form::Prepared), {x, trial.filters(x, {17, 9, 2, 2})}, options);
    trial.check(subject::depthwise_conv2d({}, Form::Prepared), {x, trial.depthwise_filters(x, 9, 3)},
                options);
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "weighted sums at scale ratios from 2^-40 to 2^20",
                  "[conv2d][depthwise_conv2d]") {
  constexpr Index channels = 17;
  const DataType type = trial.type();
  const double bias_limit = type == QSymm16 ? 0x1p62 : INT32_MAX;
  for (int exponent = -40; exponent <= 20; exponent += 4) {
    // Sums of a size to land in the output's range, as far as the bias and whole numbers allow.
    const float ratio = std::ldexp(trial.real(1, 2), exponent);
    const float reach = exponent < -8 ? 100 : 1;
    const Sample x = trial.arranged(trial.values(type, {1, channels, 4, 5}, {1, 20}, {-reach, reach}));
    Sample bias(type == QSymm16 ? Int64 : Int32, {channels});
    for (Index o = 0; o < channels; ++o) {
      bias.store(o, std::clamp(std::round(double{trial.real(-100, 100)} / ratio), -bias_limit, bias_limit));
    }
    const auto weights = [&](const Shape& shape) {
      return trial.values(QSymm8, shape, {1, 0}, {-reach, reach});
    };
    const Options options{.output = Quantization{1 / ratio, 100}, .dense_only = true};
    for (const Index window : {1, 3}) {
      trial.check(subject::conv2d({.padding = 1}, Form::Prepared),
                  {x, trial.arranged(weights({channels, channels, window, window})), bias}, options);
    }
    const Shape depthwise = trial.layout() == NCHW ? Shape{channels, 1, 3, 3} : Shape{1, 3, 3, channels};
    trial.check(subject::depthwise_conv2d({.padding = 1}, Form::Prepared), {x, weights(depthwise), bias},
                options);
  }
}

/// Checks a layer of full-range data if the algorithm accepts it, and tells whether it did.
bool check_if_accepted(Trial& trial, const Convolution& layer, DataType weights_type,
                       const Sample& bias = {}) {
  const Image& size = layer.x;
  const Sample x = trial.arranged(farthest(trial.type(), {size.n, size.c, size.h, size.w}, trial.one_in(2)));
  const Weights weights{trial.arranged(farthest(weights_type, filter_shape(layer), false)), bias};
  if (!trial.run(subject_of(layer), {x, weights}, {.scale = 1e6F}).result) return false;
  check_convolution(trial, layer, x, weights, {.dense_only = true});
  return true;
}

NNKERN_IMAGE_TEST(QuantizedTypes, "Winograd's method takes full-range sums only as far as it can hold them",
                  "[conv2d][winograd]") {
  // Its sums are four times the plain ones, and so leave 32 bits at 918 channels of 255 * 255, or 1828 of 255
  // * 128.
  if (!has_winograd(trial)) return;
  for (const auto& [weights_type, most] : {std::pair{trial.type(), 916}, {QSymm8, 1826}}) {
    CHECK(check_if_accepted(trial, {Algorithm::Winograd, {1, most, 4, 4}, 8}, weights_type));
    CHECK(!check_if_accepted(trial, {Algorithm::Winograd, {1, most + 2, 4, 4}, 8}, weights_type));
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "Winograd's larger squares take sums only up to 2^25",
                  "[conv2d][winograd]") {
  if (!has_winograd(trial)) return;
  const auto takes_large_squares = [&](const Sample& x, const Sample& weights) {
    const Subject subject = subject::conv2d_by(Algorithm::Winograd, {.padding = 1});
    trial.check(subject, {trial.arranged(x), trial.arranged(weights), Sample()}, {.dense_only = true});
    return subject.kernel().starts_with("winograd 4x4");
  };
  for (const auto& [weights_type, most] : {std::pair{trial.type(), 56}, {QSymm8, 114}}) {
    for (const Index channels : {most, most + 2}) {
      const Sample x = farthest(trial.type(), {1, channels, 16, 16}, trial.one_in(2));
      CHECK(takes_large_squares(x, farthest(weights_type, {16, channels, 3, 3}, false)) ==
            (channels == most));
    }
  }
  // Weights of both signs allow more channels. Here they meet a chessboard.
  Sample x = farthest(trial.type(), {1, 128, 16, 16}, true);
  Sample weights = farthest(QSymm8, {16, 128, 3, 3}, true);
  for (Index i = 0; i < x.shape().elements(); ++i) {
    if ((i / 32 + i / 2) % 2 == 0) x.store(i, detail::lowest_stored(trial.type()));
  }
  for (Index i = 0; i < weights.shape().elements(); i += 2) weights.store(i, -128);
  CHECK(takes_large_squares(x, weights));
}

NNKERN_IMAGE_TEST(QuantizedTypes, "merged pixels on either side of 32 bits", "[conv2d][narrow]") {
  // The merged window is longer, and tiles that multiply bytes cannot follow a sum that may leave 32 bits.
  const bool bytes = dot_kernel(trial).starts_with("dot i8");
  const auto accepted = [&](Index channels) {
    return check_if_accepted(trial, {Algorithm::MergedPixels, {1, channels, 1, 70}, 1, {1, 3}}, QSymm8);
  };
  CHECK(accepted(1000));
  CHECK(accepted(20000) == !bytes);
  CHECK(accepted(23000));  // beyond 32 bits even without merging, so in 16-bit tiles
}

NNKERN_IMAGE_TEST(QuantizedTypes, "a bias at the end of its range does not wrap a small sum",
                  "[conv2d][depthwise_conv2d]") {
  const DataType type = trial.type();
  const auto bias_of = [](DataType bias_type, Index channels, bool positive) {
    Sample bias(bias_type, {channels});
    const double end = bias_type == Int32 ? INT32_MAX : 0x1p63 - 1024;
    bias.fill(positive ? end : -end);
    return bias;
  };
  for (const bool above : {false, true}) {
    Sample x = trial.arranged(farthest(type, {1, 16, 3, 9}, above));
    if (type == QSymm16) x = x.with_quantization({.scale = 0.01F});  // as sliding windows take it
    const Sample filters = trial.arranged(farthest(QSymm8, {16, 16, 3, 3}, true));
    const Sample depthwise =
        farthest(QSymm8, trial.layout() == NCHW ? Shape{16, 1, 3, 3} : Shape{1, 3, 3, 16}, true);
    for (const DataType bias_type : {Int32, Int64}) {
      if (bias_type == Int64 && type != QSymm16) continue;
      const Sample bias = bias_of(bias_type, 16, above);
      trial.check(subject::conv2d({}, Form::Prepared), {x, filters, bias});
      trial.check(subject::depthwise_conv2d({}, Form::Prepared), {x, depthwise, bias});
    }
  }
}

TEST_CASE("a zero point is taken out of any number of weights", "[fully_connected][slow]") {
  // That takes the sum of a channel's stored weights. A layer deep enough to wrap it would need gigabytes.
  // These bytes would wrap each of the 16 lanes of the widest vector.
  const std::vector<std::byte> bytes(std::size_t{140} << 20, std::byte{255});
  CHECK(subject::sum_of_bytes(bytes) == Index{255} * std::ssize(bytes));
}

}  // namespace weighted_extremes_tests

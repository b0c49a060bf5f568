// The rounding rule, and the helpers that quantise a trained network.
#include "nnkern/quant/weights.hpp"
#include "nnkern/ref/norm.hpp"
#include "nnkern/ref/weighted.hpp"
#include "support/answers.hpp"

namespace quant_tests {
using namespace nnkern;
using test::message_of;

using Floats = std::vector<float>;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float unknown = std::numeric_limits<float>::quiet_NaN();

template <DataType D>
std::vector<Index> elements(const Result<Tensor<D>>& tensor) {
  REQUIRE(message_of(tensor) == "no error");
  return {tensor->begin(), tensor->end()};
}

TEST_CASE("quantize rounds ties to even before adding the zero point", "[quant]") {
  const Quantization q{0.5F, 3};
  CHECK(quantize<QAsymm8>(0.25, q) == 3);
  CHECK(quantize<QAsymm8>(0.75, q) == 5);
  CHECK(quantize<QAsymm8>(-0.75, q) == 1);
  CHECK(quantize<QAsymm8>(0.2500001, q) == 4);
  CHECK(quantize<Int32>(-2.5) == -2);
}

TEMPLATE_TEST_CASE_SIG("quantize saturates, and undoes dequantize", "[quant]", ((DataType D), D), QAsymm8,
                       QAsymmS8, QSymm8, QSymm16) {
  using Limits = std::numeric_limits<Element<D>>;
  const Quantization q{0.037F, D == QSymm8 ? 0 : 11};
  CHECK(quantize<D>(inf, q) == Limits::max());
  CHECK(quantize<D>(1e30, q) == Limits::max());
  CHECK(quantize<D>(-inf, q) == Limits::min());
  CHECK(quantize<D>(unknown, q) == q.zero_point);
  int changed = 0;
  for (int stored = Limits::min(); stored <= Limits::max(); ++stored) {
    changed += quantize<D>(dequantize<D>(static_cast<Element<D>>(stored), q), q) != stored;
  }
  CHECK(changed == 0);
}

TEST_CASE("quantize to the types without a scale", "[quant]") {
  CHECK(quantize<Float32>(1.5, {2, 7}) == 1.5F);
  CHECK(quantize<Int32>(3e9) == INT32_MAX);
  CHECK(quantize<Int64>(1e19) == INT64_MAX);
  CHECK(quantize<Int64>(-inf) == INT64_MIN);
  CHECK(quantize<Int32>(unknown) == 0);
  // Each lies nearer to a tie than a float can tell.
  CHECK(float{quantize<Float16>(2049 + 0x1p-20)} == 2050);
  CHECK(float{quantize<Float16>(2051 - 0x1p-20)} == 2050);
  CHECK(float{quantize<Float16>(65520 - 0x1p-20)} == 65504);
}

TEST_CASE("dequantize and requantize", "[quant]") {
  CHECK(dequantize<QAsymm8>(0, {0.5F, 255}) == -127.5);
  CHECK(dequantize<QSymm16>(-32768, {2, 32767}) == -131070);
  CHECK(requantize<QAsymm8>(15, {0.5F, 10}, {1, 1}) == 3);
  CHECK(requantize<QAsymm8, QAsymmS8>(200, {0.1F, 128}, {0.1F, 0}) == 72);
  CHECK(requantize<QSymm16, QAsymm8>(-5, {1, 0}, {1, 4}) == 0);
}

TEST_CASE("choose_quantization spans the range and holds zero", "[quant]") {
  CHECK(choose_quantization(QAsymm8, -5, 122.5F) == Quantization{0.5F, 10});
  CHECK(choose_quantization(QAsymmS8, -5, 122.5F) == Quantization{0.5F, -118});
  CHECK(choose_quantization(QAsymm8, 100, 510) == Quantization{2, 0});
  CHECK(choose_quantization(QAsymm8, -510, -100) == Quantization{2, 255});
  CHECK(choose_quantization(QSymm8, -254, 1) == Quantization{2, 0});
  CHECK(choose_quantization(QSymm16, -1, 32767) == Quantization{1, 0});
  CHECK(choose_quantization(QAsymm8, 0, 0) == Quantization{1, 0});
  CHECK(choose_quantization(Float16, -3, 5) == Quantization{});
  CHECK(std::isnormal(choose_quantization(QSymm16, 0, 1e-42F).scale));
  CHECK(std::isnormal(choose_quantization(QAsymm8, -3e38F, 3e38F).scale));
  CHECK(std::isnan(choose_quantization(QAsymm8, 2, 1).scale));
  CHECK(std::isnan(choose_quantization(QAsymm8, 0, inf).scale));
  CHECK(std::isnan(choose_quantization(QSymm16, unknown, 1).scale));
}

TEST_CASE("quantize_weights gives each channel a scale", "[quant]") {
  Floats values = {127, -3, 0, 0, 5, -254};
  const ConstView<Float32> rows(values, {3, 2});
  const auto by_row = quantize_weights(rows, 0);
  CHECK(elements(by_row) == std::vector<Index>{127, -3, 0, 0, 2, -127});
  const Floats scales = {1, 2, 2};  // the channel of zeros takes the coarsest
  CHECK(by_row->quantization() == Quantization{.scales = scales, .axis = 0});

  const auto by_column = quantize_weights(rows.permute({1, 0}), -1);
  CHECK(elements(by_column) == std::vector<Index>{127, 0, 2, -3, 0, -127});
  CHECK(by_column->quantization() == Quantization{.scales = scales, .axis = 1});

  CHECK(message_of(quantize_weights(rows, 2)) == "quantize_weights: axis 2 is out of range for rank 2");
  CHECK(message_of(quantize_weights(rows.slice(1, 0, 0), 0)) == "quantize_weights: weights [3, 0] are empty");
  CHECK(message_of(quantize_weights({values, {7}}, 0)) ==
        "quantize_weights: weights: the buffer holds 6 elements, but the view needs 7");
  values[2] = GENERATE(-inf, unknown);
  CHECK(message_of(quantize_weights(rows, 0)).starts_with("quantize_weights: channel 1 holds"));
}

TEST_CASE("quantize_bias counts in steps of both scales", "[quant]") {
  const Floats values = {2.5F, -7};
  const Floats scales = {2, 0.25F};
  const ConstView<Float32> bias(values, {2});
  const Quantization input{0.5F, 99};
  CHECK(elements(quantize_bias(bias, input, {.scales = scales})) == std::vector<Index>{2, -56});
  CHECK(elements(quantize_bias(bias, input, {.scale = 0.5F})) == std::vector<Index>{10, -28});
  const Quantization fine{.scale = 0x1p-30F};
  CHECK(elements(quantize_bias<Int64>(bias, input, fine)) ==
        std::vector<Index>{Index{5} << 30, -(Index{14} << 30)});
  CHECK(message_of(quantize_bias(bias, input, fine))
            .ends_with(
                "int32 cannot hold; pass the bias and the input's quantisation to quantize_weights too"));
  CHECK(message_of(quantize_bias(bias.slice(0, 0, 1), input, {.scales = scales})) ==
        "quantize_bias: bias has shape [1], expected [2]");
  CHECK(message_of(quantize_bias(bias, input, {.scale = 0}))
            .ends_with("are 0.5 and 0, but must be finite and above 0"));
}

TEST_CASE("a channel that is nearly dead keeps its bias", "[quant]") {
  const Quantization input = choose_quantization(QAsymm8, 0, 6);
  const Quantization output = choose_quantization(QAsymm8, -1, 3);
  const std::vector<std::uint8_t> pixel = {255, 85};  // 6 and 2
  const Floats offsets = {0.1F, 0.3F, -0.7F};
  const ConstView<Float32> bias(offsets, {3});
  const auto error_of = [&](const Result<Tensor<QSymm8>>& weights, const Floats& expected) {
    const Result<Tensor<Int32>> steps = quantize_bias(bias, input, weights->quantization());
    REQUIRE(message_of(steps) == "no error");
    std::vector<std::uint8_t> y(3);
    REQUIRE(ref::fully_connected(ConstView<QAsymm8>(pixel, {1, 2}, input), weights->view(), steps->view(),
                                 View<QAsymm8>(y, {1, 3}, output)));
    double worst = 0;
    for (std::size_t o = 0; o < 3; ++o)
      worst = std::max(worst, std::abs(dequantize<QAsymm8>(y[o], output) - expected[o]));
    return worst / output.scale;
  };
  const Floats trained = {0.5F, -0.25F, 1e-7F, -2e-8F, 1e-40F, 0};
  const ConstView<Float32> weights(trained, {3, 2});
  CHECK(error_of(quantize_weights(weights, 0), {2.6F, 0.3F, -0.7F}) < 1);
  CHECK(error_of(quantize_weights(weights, 0, bias, input), {2.6F, 0.3F, -0.7F}) < 1);

  // A channel that is merely small keeps all its steps.
  const Floats small = {1, 0, 0, 0.001F};
  CHECK(elements(quantize_weights({small, {2, 2}}, 0)) == std::vector<Index>{127, 0, 0, 127});

  // If every channel is dead, only the bias can tell the scales.
  const Floats dead(6, 1e-12F);
  CHECK(error_of(quantize_weights({dead, {3, 2}}, 0, bias, input), offsets) < 1);
  CHECK(message_of(quantize_weights(weights, 0, bias.slice(0, 0, 2), input)) ==
        "quantize_weights: bias has shape [2], expected [3]");
  CHECK(message_of(quantize_weights(weights, 0, bias, {.scale = 0}))
            .ends_with("of channel 0 to the input's scale 0"));
}

TEST_CASE("fold_batch_norm does the work of the batch norm", "[quant]") {
  const Floats pixels = {1, -2, 3, 5};
  const Floats statistics = {3, -1, 3, 15, 4, -2, 0.5F, 8};
  const auto coefficient = [&](Index i) {
    return ConstView<Float32>(statistics, {8}).slice(0, 2 * i, 2 * i + 2);
  };
  Floats weight_values = {1, 2, 3, 4};
  Floats bias_values = {5, 6};
  Floats apart(4);
  Floats folded(4);
  const ConstView<Float32> x(pixels, {1, 1, 2, 2});
  const View<Float32> weights(weight_values, {2, 1, 1, 2});
  const View<Float32> bias(bias_values, {2});
  const View<Float32> y(apart, x.shape());
  const auto fold = [&](const View<Float32>& offsets, float epsilon) {
    return message_of(fold_batch_norm(weights, 0, offsets, coefficient(0), coefficient(1), coefficient(2),
                                      coefficient(3), epsilon));
  };
  REQUIRE(ref::conv2d<NHWC>(x, weights, bias, y));
  REQUIRE(ref::batch_norm<NHWC>(y, coefficient(0), coefficient(1), coefficient(2), coefficient(3), y, {1}));

  CHECK(fold(bias, -1) == "fold_batch_norm: epsilon is -1, but must be at least 0");
  CHECK(fold(bias.slice(0, 0, 1), 1) == "fold_batch_norm: bias has shape [1], expected [2]");
  CHECK(fold({bias_values, {2}, Strides{0}}, 1) == "fold_batch_norm: bias overlaps itself along axis 0");

  REQUIRE(fold(bias, 1) == "no error");
  CHECK(weight_values == Floats{2, 4, -1.5F, -2});
  CHECK(bias_values == Floats{4.5F, 4.5F});
  REQUIRE(ref::conv2d<NHWC>(x, weights, bias, View<Float32>(folded, x.shape())));
  CHECK(folded == apart);
}

}  // namespace quant_tests

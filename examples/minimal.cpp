// One quantised convolution and a batch norm. A program compiles only the operators that it includes.
#include <cstdio>
#include <nnkern/ops/batch_norm.hpp>
#include <nnkern/ops/conv2d.hpp>
#include <vector>

using namespace nnkern;

int main() {
  // An 8x8 RGB image of 1.0, four 3x3 filters of 0.1, and room for the 6x6 result.
  std::vector<std::uint8_t> pixels(8 * 8 * 3, 100), filters(4 * 3 * 3 * 3, 138), features(6 * 6 * 4);
  const std::vector<float> zeros(4, 0.F), ones(4, 1.F), fours(4, 4.F);
  const ConstView<QAsymm8> x(pixels, {1, 8, 8, 3}, {.scale = 0.01F, .zero_point = 0});
  const ConstView<QAsymm8> weights(filters, {4, 3, 3, 3}, {.scale = 0.01F, .zero_point = 128});
  const View<QAsymm8> y(features, {1, 6, 6, 4}, {.scale = 0.05F, .zero_point = 0});
  const ConstView<Float32> mean(zeros, {4}), variance(fours, {4}), gamma(ones, {4}), beta(ones, {4});

  Result<> result = conv2d<NHWC>(x, weights, /*bias=*/{}, y, {.clamp = {0, 6}});
  if (result) result = batch_norm<NHWC>(y, mean, variance, gamma, beta, y);  // in place
  if (!result) return std::fprintf(stderr, "%s\n", result.error().message()), 1;

  std::printf("%.2f\n", 0.05 * y(0, 0, 0, 0));  // 27 * 0.1 / sqrt(4) + 1 = 2.35
}

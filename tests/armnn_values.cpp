// The numbers of Arm NN's layer tests (MIT licence) for batch norm, instance norm and batch to space,
// on the operators and on the references, in every type and both layouts. Images are written in NCHW.
#include "nnkern/quant/rounding.hpp"
#include "support/answers.hpp"

namespace armnn_value_tests {
using namespace nnkern;
using namespace nnkern::test;

template <DataType D>
Sample rounded(const Shape& shape, std::vector<double> reals, const Quantization& q) {
  for (double& value : reals) value = static_cast<double>(quantize<D>(value, q));
  return literal(D, shape, reals, q);
}

std::vector<double> counting(int count) {
  std::vector<double> values;
  for (int i = 1; i <= count; ++i) values.push_back(i);
  return values;
}

/// Arm NN's tests give QSymm16 a zero point too.
constexpr Quantization twentieths(DataType type) { return {0.05F, type == QAsymmS8 ? -78 : 50}; }

/// No quantised result here lies near a tie, so those must be equal.
constexpr Tolerance tolerance_of(DataType type) {
  return is_quantized(type) ? Tolerance{} : Tolerance{type == Float16 ? 1e-3 : 1e-5, 8e-6};
}

TEMPLATE_TEST_CASE_SIG("Arm NN's batch norm values", "[armnn][batch_norm]", ((DataType D), D), Float32,
                       Float16, QAsymm8, QAsymmS8, QSymm16) {
  const Path path = GENERATE(Path::Operator, Path::Reference);
  const Quantization q = twentieths(D);
  check_image_answer(
      path, subject::batch_norm({.epsilon = 0}),
      {rounded<D>({1, 2, 3, 2}, {1, 4, 4, 2, 1, 6, 1, 1, 4, 1, -2, 4}, q), rounded<D>({2}, {3, -2}, q),
       rounded<D>({2}, {4, 9}, q), rounded<D>({2}, {2, 1}, q), rounded<D>({2}, {3, 2}, q)},
      rounded<D>({1, 2, 3, 2}, {1, 4, 4, 2, 1, 6, 3, 3, 4, 3, 2, 4}, q), tolerance_of(D));
}

TEMPLATE_TEST_CASE_SIG("Arm NN's instance norm values", "[armnn][instance_norm]", ((DataType D), D), Float32,
                       Float16, QAsymm8, QAsymmS8, QSymm16) {
  const Path path = GENERATE(Path::Operator, Path::Reference);
  const Shape shape{2, 2, 2, 2};
  const Sample x = rounded<D>(shape, {0, 0, 0, 0, 1, 2, 2, 4, 1, -1, -1, 1, -1, 2, -2, 4}, twentieths(D));
  const auto check = [&](float gamma, float beta, const std::vector<double>& expected) {
    const Quantization q{0.125F, D == QAsymmS8 ? -100 : 20};
    check_image_answer(path, subject::instance_norm({gamma, beta, 1e-4F}), {x, Sample(), Sample()},
                       rounded<D>(shape, expected, q), tolerance_of(D));
  };
  check(1, 0,
        {0, 0, 0, 0, -1.1470304, -0.22940612, -0.22940612, 1.6058424, 0.99995005, -0.99995005, -0.99995005,
         0.99995005, -0.7337929, 0.52413774, -1.1531031, 1.3627582});
  check(2, 10,
        {10, 10, 10, 10, 7.7059393, 9.541187, 9.541187, 13.211685, 11.9999, 8.0001, 8.0001, 11.9999, 8.532414,
         11.048275, 7.693794, 12.725516});
}

TEMPLATE_TEST_CASE_SIG("Arm NN's batch to space values", "[armnn][batch_to_space]", ((DataType D), D),
                       Float32, Float16, QAsymm8, QAsymmS8, QSymm16) {
  const Path path = GENERATE(Path::Operator, Path::Reference);
  const auto check = [&](const Shape& from, const std::vector<double>& x, const Shape& to,
                         const std::vector<double>& y, const Padding& crops = 0) {
    check_image_answer(path, subject::batch_to_space({.block = 2, .crops = crops}), {literal(D, from, x)},
                       literal(D, to, y));
  };
  check({4, 1, 1, 1}, counting(4), {1, 1, 2, 2}, counting(4));
  check({4, 3, 1, 1}, counting(12), {1, 3, 2, 2}, {1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12});
  check({4, 3, 1, 1}, {1, 3, 5, 7, 9, 11, 2, 4, 6, 8, 10, 12}, {1, 3, 2, 2},
        {1, 7, 2, 8, 3, 9, 4, 10, 5, 11, 6, 12});
  check({4, 1, 2, 2}, {1, 3, 9, 11, 2, 4, 10, 12, 5, 7, 13, 15, 6, 8, 14, 16}, {1, 1, 4, 4}, counting(16));
  check({4, 1, 2, 2}, counting(16), {1, 1, 4, 4}, {1, 5, 2, 6, 9, 13, 10, 14, 3, 7, 4, 8, 11, 15, 12, 16});
  check({8, 1, 1, 3}, {0, 1, 3, 0, 9, 11, 0, 2, 4, 0, 10, 12, 0, 5, 7, 0, 13, 15, 0, 6, 8, 0, 14, 16},
        {2, 1, 2, 4}, counting(16), {0, 0, 2, 0});
}

}  // namespace armnn_value_tests

#include "nnkern/format.hpp"

#include <fmt/ranges.h>  // its formatter for ranges must not clash with those for shapes

#include <vector>

#include "support/catch.hpp"

namespace format_tests {
using namespace nnkern;

TEST_CASE("types, layouts and lists are formatted", "[format]") {
  CHECK(fmt::format("{} {} {}", QAsymmS8, Boolean, NHWC) == "qasymms8 bool NHWC");
  CHECK(fmt::format("{} {}", Shape{1, 56, 56, 32}, Shape{}) == "[1, 56, 56, 32] []");
  CHECK(fmt::format("{} {}", Strides{-640, 1}, Indices{2}) == "[-640, 1] [2]");
  CHECK(fmt::format("{}", Shape{1, 2, 3, 4, 5, 6, 7}) == "[1, 2, 3, 4, 5, 6, ...]");
}

TEST_CASE("format specifications apply", "[format]") {
  CHECK(fmt::format("{:>9}|{:<8}|", Float16, Shape{2, 3}) == "  float16|[2, 3]  |");
  CHECK(fmt::format("{} {:.2f}", Half(0.5F), Half(3.14159F)) == "0.5 3.14");
}

TEST_CASE("views are formatted with their strides and quantisation", "[format]") {
  std::vector<float> reals(6);
  const View<Float32> dense(reals, {2, 3});
  CHECK(fmt::format("{}", dense) == "float32[2, 3]");
  CHECK(fmt::format("{}", AnyView(dense).permute({1, 0})) == "float32[3, 2] strides [1, 3]");

  const std::vector<std::int8_t> bytes(6);
  const std::vector<float> scales{1, 2};
  CHECK(fmt::format("{}", ConstView<QAsymmS8>(bytes, {6}, {.scale = 0.05F, .zero_point = -3})) ==
        "qasymms8[6] scale 0.05, zero point -3");
  CHECK(fmt::format("{}", ConstView<QSymm8>(bytes, {2, 3}, {.scales = scales})) ==
        "qsymm8[2, 3] 2 scales along axis 0");
}

TEST_CASE("errors and unusable views are formatted with their cause", "[format]") {
  CHECK(fmt::format("{}", Error(ErrorCode::InvalidArgument, "no {} here")) == "no {} here");
  CHECK(fmt::format("{}", AnyConstView()) == "absent view");
  const std::vector<float> reals(5);
  CHECK(fmt::format("{}", ConstView<Float32>(reals, {2, 3})) ==
        "invalid view: the buffer holds 5 elements, but the view needs 6");
}

}  // namespace format_tests

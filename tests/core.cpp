// Halves, shapes, results, tensors and contexts.
#include <cmath>
#include <string>
#include <vector>

#include "nnkern/core/context.hpp"
#include "nnkern/core/params.hpp"
#include "nnkern/core/tensor.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace core_tests {
using namespace nnkern;

// One value means every side; other partial lists, and real numbers, do not compile.
template <class T, class... Values>
concept Braced = requires(Values... values) {
  T{values...};
};
static_assert(Size2d{2} == Size2d{2, 2} && Padding{1} == Padding{1, 1, 1, 1});
static_assert(!Braced<Size2d> && !Braced<Size2d, int, int, int> && !Braced<Size2d, double>);
static_assert(!Braced<Padding, int, int> && !Braced<Padding, int, int, int> &&
              Braced<Padding, int, long, short, std::size_t>);
static_assert(Braced<Shape, int, std::size_t, std::uint8_t> && !Braced<Shape, int, float>);
static_assert(!std::is_convertible_v<Shape, Strides> && !std::is_convertible_v<int, Strides>);
static_assert(sizeof(Half) == 2 && std::is_trivially_copyable_v<Half> && !std::is_convertible_v<float, Half>);

// A temporary tensor gives no view, and a constant one no writable view.
template <class T>
concept Viewable = requires(T&& tensor) {
  std::forward<T>(tensor).view();
};
static_assert(Viewable<Tensor<Float32>&> && !Viewable<Tensor<Float32>>);
static_assert(std::is_same_v<decltype(std::declval<const Tensor<Float32>&>().view()), ConstView<Float32>>);
static_assert(!std::is_copy_constructible_v<Tensor<Float32>>);

/// The value of a half without its sign, from the definition. Infinity counts as 2^16.
double magnitude(unsigned bits) {
  const unsigned exponent = bits >> 10;
  return exponent == 0 ? std::ldexp(bits, -24)
                       : std::ldexp(1024 + bits % 1024, static_cast<int>(exponent) - 25);
}

TEST_CASE("every half widens exactly, and floats round to the nearest or the even one", "[core]") {
  int wrong = 0;
  for (unsigned bits = 0; bits < 0x7C00; ++bits) {
    const auto low = static_cast<float>(magnitude(bits));
    const auto tie = static_cast<float>((magnitude(bits) + magnitude(bits + 1)) / 2);
    for (const unsigned sign : {0U, 0x8000U}) {
      const auto narrowed = [&](float value) { return Half(sign != 0 ? -value : value).bits() - sign; };
      const float wide = Half::from_bits(static_cast<std::uint16_t>(bits + sign));
      const bool right = std::abs(wide) == low && std::signbit(wide) == (sign != 0) &&
                         narrowed(low) == bits && narrowed(std::nextafter(tie, 0.F)) == bits &&
                         narrowed(tie) == bits + bits % 2 && narrowed(std::nextafter(tie, 1e9F)) == bits + 1;
      wrong += right ? 0 : 1;
    }
  }
  for (unsigned bits = 0x7C01; bits < 0x8000; ++bits) {
    wrong += std::isnan(float{Half(float{Half::from_bits(static_cast<std::uint16_t>(bits))})}) ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(Half(1e30F).bits() == 0x7C00);
  CHECK(Half(1e-40F).bits() == 0);
  CHECK(float{Half::from_bits(0xFC00)} == -std::numeric_limits<float>::infinity());
  CHECK(std::isnan(float{Half(std::bit_cast<float>(0x7F800001U))}));
}

TEST_CASE("a shape counts its elements without overflowing", "[core]") {
  constexpr Index big = Index{1} << 32;
  CHECK(Shape{}.elements() == 1);
  CHECK(Shape{2, 3, 4}.elements() == 24);
  CHECK(Shape{2, 0, 4}.elements() == 0);
  CHECK(Shape{2, -3}.elements() == -1);
  CHECK(Shape{big, big}.elements() == -1);
  CHECK(Shape{big, 0, big}.elements() == -1);
  CHECK(Shape(std::vector<int>{2, 3}) == Shape{2, 3});
  CHECK(Shape{2, 3} != Shape{2, 3, 0});
  CHECK(Shape{1, 1, 1, 1, 1, 1, 1}.rank() == 7);
  CHECK(Shape{1, 1, 1, 1, 1, 1, 1}.size() == max_rank);
}

TEST_CASE("an error is made without allocating, and a long message is cut off", "[core]") {
  const std::string long_text(1000, 'x');
  const std::size_t before = test::allocations();
  const Result<int> failure =
      detail::invalid("x is ", QAsymm8, " ", Shape{2, 3}, ", scale ", 0.5F, ", not ", -7);
  const Error cut = detail::invalid(long_text, Shape{1, 2}, 3);
  CHECK(test::allocations() == before);
  REQUIRE(!failure);
  CHECK(failure.error().code() == ErrorCode::InvalidArgument);
  CHECK(std::string(failure.error().message()) == "x is qasymm8 [2, 3], scale 0.5, not -7");
  CHECK(cut.message() == long_text.substr(0, 254));
  CHECK(Result<int>(4).value() == 4);
  CHECK(Result<>().has_value());
}

TEST_CASE("a tensor owns zeroed, aligned elements and its scales", "[core]") {
  std::vector<float> scales = {0.5F, 0.25F};
  Tensor<QSymm8> tensor = Tensor<QSymm8>::create({2, 3}, {.scales = scales}).value();
  scales[1] = 0;
  CHECK(tensor.quantization().scales[1] == 0.25F);
  CHECK(std::count(tensor.begin(), tensor.end(), 0) == 6);
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.data()) % 64 == 0);
  tensor.view()(1, 2) = 9;
  const Tensor<QSymm8> moved = std::exchange(tensor, {});
  CHECK(moved.data()[5] == 9);
  CHECK(!tensor.view().valid());
  CHECK(Tensor<Float32>::create({0, 3})->view().valid());
}

TEST_CASE("a tensor that cannot exist is an error", "[core]") {
  const auto code = [](const Shape& shape) {
    const Result<Tensor<Float32>> tensor = Tensor<Float32>::create(shape);
    REQUIRE(!tensor);
    return tensor.error().code();
  };
  CHECK(code({-1}) == ErrorCode::InvalidArgument);
  CHECK(code({1, 1, 1, 1, 1, 1, 1}) == ErrorCode::InvalidArgument);
  CHECK(code({INT64_MAX, 2}) == ErrorCode::InvalidArgument);
  CHECK(code({INT64_MAX / 2}) == ErrorCode::OutOfMemory);
#ifndef NNKERN_SANITIZER_ALLOCATES
  const test::AllocationLimit limit(0);
  CHECK(code({4}) == ErrorCode::OutOfMemory);
#endif
}

TEST_CASE("a context's scratch grows once, and survives a failure to grow", "[core]") {
  Context context;
  CHECK(context.threads() == 1);
  CHECK(context.capacity() == 0);
  REQUIRE(context.reserve(detail::ContextRef::scratch_request(1000)));
  CHECK(!context.reserve(INT64_MAX));
  const std::size_t before = test::allocations();
  const bool fits = context.reserve(10) && detail::ContextRef(context).scratch(1000);
  CHECK(test::allocations() == before);
  CHECK(fits);
  REQUIRE(detail::ContextRef(context).scratch(5000));
  CHECK(context.capacity() >= 5000);
}

TEST_CASE("lent scratch serves at any alignment, and never grows", "[core]") {
  std::vector<std::byte> buffer(400);
  for (std::size_t skew = 0; skew < 64; ++skew) {
    const auto lent =
        std::span(buffer).subspan(skew, detail::to_size(detail::ContextRef::scratch_request(128)));
    Context context(lent);
    const std::byte* start = detail::ContextRef(context).scratch(128).value();
    const bool inside = start >= lent.data() && start + 128 <= lent.data() + lent.size();
    REQUIRE(inside);
    REQUIRE(reinterpret_cast<std::uintptr_t>(start) % 64 == 0);
    const Result<> more = context.reserve(300);
    REQUIRE(!more);
    REQUIRE(more.error().code() == ErrorCode::OutOfMemory);
  }
}

}  // namespace core_tests

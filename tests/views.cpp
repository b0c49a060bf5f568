// Views: what they bind to, how they are sliced, permuted and reshaped, and when they overlap.
#include <numeric>
#include <set>

#include "nnkern/core/overlap.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"
#include "support/sample.hpp"

namespace views_tests {
using namespace nnkern;
using Floats = std::vector<float>;
using Numbers = std::vector<double>;

template <class V, class Buffer>
concept Binds = requires(Buffer&& buffer) {
  V(std::forward<Buffer>(buffer), {2, 3});
};
static_assert(Binds<View<Float32>, Floats&> && Binds<View<Float32>, std::span<float>> &&
              Binds<View<Float32>, float*>);
static_assert(Binds<ConstView<Float32>, const Floats&> && Binds<ConstView<Float32>, const float (&)[6]>);
static_assert(!Binds<View<Float32>, Floats> && !Binds<ConstView<Float32>, Floats>, "a temporary container");
static_assert(!Binds<View<Float32>, const Floats&> && !Binds<View<Float32>, const float*>, "constant memory");
static_assert(!Binds<ConstView<QAsymm8>, Floats&> && !Binds<ConstView<QAsymm8>, std::int8_t*>,
              "another type");
static_assert(std::is_convertible_v<View<Float32>, ConstView<Float32>> &&
              std::is_convertible_v<View<Float32>, AnyView>);
static_assert(!std::is_convertible_v<ConstView<Float32>, View<Float32>> &&
              !std::is_convertible_v<ConstView<Float32>, AnyView>);

// A bare list of strides would read as a scale and a zero point.
template <class V, class... Leading>
concept TakesBareStrides = requires(Leading... leading) {
  V(leading..., {480, 640}, {640, 1});
};
template <class V, class... Leading>
concept TakesNamedStrides = requires(Leading... leading) {
  V(leading..., {480, 640}, Strides{640, 1});
};
template <class V, class... Leading>
constexpr bool needs_named_strides = TakesNamedStrides<V, Leading...> && !TakesBareStrides<V, Leading...>;
static_assert(needs_named_strides<View<QAsymm8>, std::uint8_t*> &&
              needs_named_strides<ConstView<QAsymm8>, std::uint8_t*>);
static_assert(needs_named_strides<AnyView, DataType, void*> &&
              needs_named_strides<AnyConstView, DataType, void*>);

Floats counting(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.F);
  return values;
}

Numbers elements(const AnyConstView& view) {
  REQUIRE(view.valid());
  return test::Sample(view).stored();
}

bool invalid_because(const AnyConstView& view, std::string_view cause) {
  if (view.valid() || view.data() != nullptr) return false;
  return std::string_view(view.check().error().message()).find(cause) != std::string_view::npos;
}

TEST_CASE("slices, permutations and reshapes show the same memory", "[core]") {
  Floats buffer = counting(12);
  const View<Float32> view(buffer, {3, 4});
  CHECK(view.contiguous());
  CHECK(view(2, 1) == 9);
  CHECK(elements(view.slice(-1, 1, 4, 2)) == Numbers{1, 3, 5, 7, 9, 11});
  CHECK(elements(view.slice(0, 2, -1, -2).slice(1, 3, 1, -1)) == Numbers{11, 10, 3, 2});
  CHECK(elements(view.slice(0, 3, 3)).empty());
  CHECK(elements(view.permute({-1, 0}).slice(0, 1, 2)) == Numbers{1, 5, 9});
  CHECK(view.reshape({2, -1, 2}).shape() == Shape{2, 3, 2});
  CHECK(elements(view.slice(1, 0, 4, 2).reshape({2, 3})) == Numbers{0, 2, 4, 6, 8, 10});
  CHECK(elements(ConstView<Float32>(buffer, {2, 2}, Strides{0, 5})) == Numbers{0, 5, 0, 5});
  CHECK(!view.slice(1, 0, 3).contiguous());
  view.permute({1, 0}).slice(0, 3, 4)(0, 1) = -1;
  CHECK(buffer[7] == -1);
}

TEST_CASE("an invalid view keeps its cause", "[core]") {
  Floats buffer(12);
  const View<Float32> view(buffer, {3, 4});
  CHECK(invalid_because(View<Float32>(buffer, {13}), "holds 12 elements, but the view needs 13"));
  CHECK(invalid_because(View<Float32>(buffer, {3, 4}, Strides{5, 1}), "needs 14"));
  CHECK(invalid_because(View<Float32>(buffer, {3}, Strides{-1}), "reach -2"));
  CHECK(invalid_because(View<Float32>(buffer, {3, 4}, Strides{1}), "1 strides for rank 2"));
  CHECK(invalid_because(View<Float32>(buffer, {3, -4}), "negative extent -4"));
  CHECK(invalid_because(View<Float32>(buffer, {1, 1, 1, 1, 1, 1, 1}), "rank 7"));
  CHECK(invalid_because(View<Float32>(buffer.data(), {INT64_MAX, 2}), "exceeds"));
  CHECK(invalid_because(View<Float32>(buffer.data(), {3}, Strides{INT64_MAX / 2}), "address space"));
  CHECK(invalid_because(AnyConstView(Float32, nullptr, {3}), "null"));
  CHECK(
      invalid_because(AnyConstView(Float32, reinterpret_cast<char*>(buffer.data()) + 1, {3}), "misaligned"));
  CHECK(invalid_because(AnyConstView(), "absent"));
  CHECK(invalid_because(AnyView(view).as<Int32>(), "float32, not int32"));
  CHECK(invalid_because(view.slice(2, 0, 1), "axis 2"));
  CHECK(invalid_because(view.slice(0, 0, 4), "end 4"));
  CHECK(invalid_because(view.slice(0, 2, 1), "away from"));
  CHECK(invalid_because(view.slice(0, 0, 1, 0), "step 0"));
  CHECK(invalid_because(view.permute({0, 0}), "repeated"));
  CHECK(invalid_because(view.reshape({5, -1}), "12 elements"));
  CHECK(invalid_because(view.permute({1, 0}).reshape({12}), "needs a copy"));
  CHECK(invalid_because(view.slice(0, 0, 4).permute({1, 0}).reshape({-1}).slice(0, 0, 1), "end 4"));
  CHECK(AnyConstView(Float32, nullptr, {0, 3}).valid());
}

TEST_CASE("assigning through the read-only base gives no way to write", "[core]") {
  Floats buffer(4);
  const Floats constant(4);
  View<Float32> view(buffer, {4});
  static_cast<ConstView<Float32>&>(view) = ConstView<Float32>(constant, {4});
  CHECK(view.data() == nullptr);
  CHECK(view.slice(0, 1, 2).data() == nullptr);
  CHECK(AnyView(view).data() == nullptr);
}

TEST_CASE("per-channel scales follow their axis", "[core]") {
  const std::vector<std::int8_t> buffer(24);
  const Floats scales = {1, 2, 3};
  const ConstView<QSymm8> view(buffer, {2, 3, 4}, {.scales = scales, .axis = -2});
  CHECK(view.quantization().axis == 1);
  CHECK(view.permute({1, 2, 0}).quantization().axis == 0);
  CHECK(view.reshape({1, 2, 3, 2, 2}).quantization().axis == 2);
  CHECK(view.slice(1, 1, 3).quantization() ==
        Quantization{.scales = std::span(scales).subspan(1), .axis = 1});
  CHECK(invalid_because(view.slice(1, 0, 3, 2), "per-channel"));
  CHECK(invalid_because(view.reshape({6, 4}), "per-channel"));
}

TEST_CASE("overlap and reshaping agree with a list of the elements", "[core]") {
  const Floats buffer = counting(400);  // each element holds its own position
  test::Random random(1);
  for (int i = 0; i < 1000; ++i) {
    const Strides strides{random.between(-20, 20), random.between(-8, 8), random.between(-3, 3)};
    const auto any_view = [&] {
      const Shape shape{random.between(1, 4), random.between(1, 4), random.between(1, 4)};
      return AnyConstView(Float32, buffer.data() + random.between(190, 210), shape, strides);
    };
    const AnyConstView a = any_view();
    const AnyConstView b = any_view();
    INFO(test::describe(a) + " and " + test::describe(b));
    const Numbers in_a = elements(a);
    const Numbers in_b = elements(b);
    const bool repeats = std::set(in_a.begin(), in_a.end()).size() < in_a.size();
    const bool apart = std::find_first_of(in_a.begin(), in_a.end(), in_b.begin(), in_b.end()) == in_a.end();
    REQUIRE((detail::self_overlapping_axis(a) >= 0) == repeats);
    REQUIRE(detail::disjoint_slices(a, b) == apart);
    if (const AnyConstView flat = a.reshape({-1, a.shape()[random.between(0, 2)]}); flat.valid()) {
      REQUIRE(elements(flat) == in_a);
    }
  }
}

}  // namespace views_tests

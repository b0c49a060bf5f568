// The algorithms that operators without weights have for particular shapes: large windows, small planes, few
// channels and short rows. Each test makes sure that its shapes reach the algorithm, at every vector width.
#include "support/subjects.hpp"
#include "support/trial.hpp"

namespace special_shapes_tests {
using namespace nnkern;
using namespace nnkern::test;

constexpr std::array pool_functions = {PoolFunction::Max, PoolFunction::Average, PoolFunction::L2};

/// Mostly of one sign, so that long sums stay well conditioned.
constexpr Range uneven{-1.5F, 4};

/// Compares the subject with its reference, and returns the algorithm that it binds for dense tensors.
std::string checked(Trial& trial, const Subject& subject, const Inputs& inputs, const Options& options = {}) {
  Sample y = trial.check(subject, inputs, options);
  std::vector<AnyConstView> x(inputs.size());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = inputs[i].view();
  detail::Operation operation = *subject.operation;
  operation.layout = trial.layout();
  std::string algorithm;
  const auto note = [&](const detail::Bound& bound) {
    if (bound.kernel != nullptr) algorithm = bound.kernel;
  };
  REQUIRE(operation.bind({.x = x, .y = y.view()}, note));
  return algorithm;
}

NNKERN_IMAGE_TEST(ValueTypes, "pool2d of large windows", "[pool2d]") {
  for (const PoolFunction function : pool_functions) {
    const auto check = [&](Image size, Size2d window, Size2d stride, Padding padding) {
      const Pool2dParams params{function,        window,          stride,       padding,
                                trial.one_in(2), trial.one_in(2), trial.clamp()};
      const Range range = function == PoolFunction::Max && trial.one_in(2) ? Range{-4, -1} : uneven;
      CHECK(checked(trial, subject::pool2d(params), {trial.image(size, range)}) == "scans");
    };
    for (const Index channels :
         {1, 3, 17, 70}) {  // transposed between the scans or not, and in several slabs
      check({1, channels, 2, 131}, {2, 130}, 1, {1, 0, 2, 0});
      check({1, channels, 131, 2}, {129, trial.between(1, 2)}, {trial.between(1, 2), 1}, {3, 0, 0, 0});
    }
    check({2, 2, 5, 7}, {130, 140}, {trial.between(40, 70), trial.between(9, 30)}, 135);  // mostly padding
    check({1, 2, 3, 400}, {2, 129}, {1, 131}, 0);  // with gaps between the windows
    check({1, 1, 30, 135}, {1, 133}, {9, 1}, 0);   // a tile for each row
    check({1, 2, 140, 9}, {131, 1}, 1, 0);
    check({1, 4, 8, 44}, {1, 40}, 1, {0, 0, 19, 20});  // where scans are chosen for their speed
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "pool2d sums many squares of bytes by scans, which are exact", "[pool2d]") {
  const std::string algorithm =
      checked(trial, subject::pool2d({PoolFunction::L2, 17, 17}), {trial.image({1, 2, 17, 34}, uneven)});
  CHECK((algorithm == "scans") == (element_size(trial.type()) == 1));
}

NNKERN_IMAGE_TEST(ValueTypes, "pool2d of large windows in several tiles", "[pool2d]") {
  const Pool2dParams along{PoolFunction::Average, {1, 129}, {1, 60}, {0, 0, 7, 90}};
  CHECK(checked(trial, subject::pool2d(along), {trial.image({1, 16, 1, 2100}, uneven)}) == "scans");
  const Pool2dParams down{PoolFunction::Max, {129, 2}, {100, 8}, {50, 50, 1, 0}};
  CHECK(checked(trial, subject::pool2d(down), {trial.image({1, 3, 800, 9})}) == "scans");
}

NNKERN_IMAGE_TEST(FloatTypes, "a NaN, an infinity or a huge value stays within its large windows",
                  "[pool2d]") {
  for (const double value : {not_a_number, infinity, -infinity, 6e4}) {
    Sample x = trial.image({1, 2, 2, 300}, {0.01F, 0.02F});
    const Sample plain = x;
    x.store(trial.between(0, x.size() - 1), value);
    for (const PoolFunction function : pool_functions) {
      const Subject pool = subject::pool2d({function, {2, 129}, {1, 7}});
      CHECK(checked(trial, pool, {x}) == "scans");
      // The allowance grows with the largest input, so the other windows are held to their bits.
      const std::vector<double> exact = trial.exact(pool, {x});
      const std::vector<double> exact_before = trial.exact(pool, {plain});
      const std::vector<double> after = trial.check(pool, {x}, {.dense_only = true}).stored();
      const std::vector<double> before = trial.check(pool, {plain}, {.dense_only = true}).stored();
      Index changed = 0;
      for (std::size_t i = 0; i < exact.size(); ++i) {
        if (exact[i] == exact_before[i] && after[i] != before[i]) ++changed;
      }
      CHECK(changed == 0);
    }
  }
}

NNKERN_IMAGE_TEST(ValueTypes, "pool2d of narrow images", "[pool2d]") {
  for (const PoolFunction function : pool_functions) {
    for (const Image size : {Image{1, 1, 70, 1}, {2, 40, 37, 1}, {1, 2, 67, 3}, {1, 7, 40, 2}}) {
      const Pool2dParams params{function,           {trial.between(2, 5), trial.between(1, 2)},
                                trial.size2d(1, 3), {trial.between(0, 6), 1, 0, 1},
                                trial.one_in(2),    trial.one_in(2)};
      CHECK(checked(trial, subject::pool2d(params), {trial.image(size)}) == "stencils");
    }
  }
}

NNKERN_IMAGE_TEST(ValueTypes, "small planes are pooled and resized in groups", "[pool2d][resize]") {
  for (const Image size : {Image{17, 1, 4, 3}, {9, 3, 3, 5}, {190, 3, 2, 3}}) {
    const Sample x = trial.image(size);
    for (const PoolFunction function : pool_functions) {
      const Pool2dParams params{function, 3, trial.between(1, 2), {trial.pick<Index>({1, 4}), 1, 1, 1}};
      CHECK(checked(trial, subject::pool2d(params), {x}) == "plane groups");
    }
    for (const ResizeMethod method : {ResizeMethod::Bilinear, ResizeMethod::Nearest}) {
      const ResizeParams params{{5, size.c == 1 ? 3 : 1}, method, ResizeCoordinates::HalfPixel};
      CHECK(checked(trial, subject::resize(params), {x}) == "plane groups");
    }
  }
  const std::string algorithm = checked(trial, subject::resize({14}), {trial.image({2, 70, 7, 7})});
  CHECK((algorithm == "plane groups") == (trial.layout() == NCHW));
}

NNKERN_IMAGE_TEST(ValueTypes, "resize shrinks wide rows by small factors", "[resize]") {
  const Sample x = trial.image({1, 1, 3, 200});
  for (const Index width : {150, 100, 67, 50, 26, 24})
    trial.check(subject::resize({{2, width}, ResizeMethod::Bilinear, ResizeCoordinates::HalfPixel}), {x});
}

NNKERN_TYPED_TEST(ValueTypes, "reduce in bands", "[reduce]") {
  using enum ReduceFunction;
  for (const ReduceFunction function : {Mean, Max, Min}) {
    const auto check = [&](const Shape& shape) {
      const Range range = function == Mean ? uneven : function == Max ? Range{-4, -1} : Range{1, 4};
      CHECK(checked(trial, subject::reduce({function, {1}}), {trial.values(shape, range)}) == "bands");
    };
    for (const Index lines : {2, 3, 5, 8, 21, 48, 64, 65})
      check({lines < 20 ? 2 : 1, lines < 20 ? trial.between(128, 200) : trial.between(16, 40), lines});
    check({1, 530, 65});  // in several pieces
    check({1, 9, 1027});  // the last group is a band by itself
    if (element_size(trial.type()) == 1) check({2, 4099});
  }
  for (const ReduceFunction function : {Max, Min}) {  // each channel has its extreme at another position
    constexpr Index length = 139;
    constexpr Index places = 14;  // at the end, where a last merged position steps back
    Sample x =
        trial.values(trial.type(), {places, length, 3}, trial.quantization(trial.type(), {-4, 4}), {-1, 1});
    const double extreme = is_float(trial.type()) ? (function == Max ? 2 : not_a_number)
                           : function == Max      ? detail::highest_stored(trial.type())
                                                  : detail::lowest_stored(trial.type());
    for (Index i = 0; i < places; ++i) x.store(((i + 1) * length - 1 - i) * 3 + i % 3, extreme);
    CHECK(checked(trial, subject::reduce({function, {1}}), {x}, {.dense_only = true}) == "bands");
  }
}

NNKERN_TYPED_TEST(ValueTypes, "softmax of rows that are taken together", "[softmax]") {
  for (const Index length : {16, 17, 31, 33, 64, 71, 197, 512}) {
    const Sample x = trial.values({trial.between(1, length < 100 ? 35 : 10), length});
    CHECK(checked(trial, subject::softmax({trial.pick({1.F, 2.5F})}), {x}) == "rows");
  }
  if (element_size(trial.type()) > 1) return;
  const Sample x = trial.values({40, 77});
  const Options options{.output = Quantization{.scale = 0.0003F}, .dense_only = true};
  const Sample across = trial.check(subject::softmax({.axis = 0}), {x.permuted({1, 0})}, options);
  CHECK(trial.check(subject::softmax({}), {x}, options).stored() == across.permuted({1, 0}).stored());
}

NNKERN_TYPED_TEST(MovedTypes, "concat joins the short rows of two inputs in one pass", "[concat]") {
  const Quantization q = trial.quantization(trial.type());
  for (const Index rows : {2, 7, 600}) {
    std::vector<Sample> parts(rows == 7 ? 5 : 2);
    for (Sample& part : parts) part = trial.values(trial.type(), {rows, trial.between(32, 70)}, q);
    CHECK(checked(trial, subject::concat({1}), parts, {.output = q}) == "join");
  }
}

NNKERN_TYPED_TEST(MovedTypes, "pad lengthens short rows in one pass", "[pad]") {
  for (const Index more : {1, 5, 32, 47}) {
    const PadParams params{{0, 0, 0}, {0, 0, more}, PadMode::Constant, 1};
    const Sample x = trial.values({more == 5 ? 200 : 2, 3, trial.between(32, 70)});
    CHECK(checked(trial, subject::pad(params), {x}) == "join");
  }
}

NNKERN_TYPED_TEST(MovedTypes, "permute between planes and pixels of any few values", "[permute]") {
  for (Index values = 2; values < 18; ++values) {
    const Sample x = trial.values({trial.between(16, 70), values});
    trial.check(subject::permute({{1, 0}}), {x});
    trial.check(subject::permute({{1, 0}}), {x.permuted({1, 0})});
  }
}

}  // namespace special_shapes_tests

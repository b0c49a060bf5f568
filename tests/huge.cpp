// Tensors of more than 2^31 elements. They take 5 GB, so they run only on request: nnkern-tests '[huge]'
#include "nnkern/thread_pool.hpp"
#include "support/subjects.hpp"
#include "support/trial.hpp"

#if PTRDIFF_MAX > INT32_MAX
namespace huge_tests {
using namespace nnkern;
using namespace nnkern::test;

constexpr Image size{1, 16, 8800, 16400};
static_assert(size.c * size.h * size.w > Index{1} << 31);

Sample run_unguarded(const Subject& subject, Layout layout, std::span<const AnyConstView> inputs, Sample y) {
  ThreadPool pool(2);
  Context context(pool);
  const Call call{layout, inputs, y.view(), context};
  if (subject.prepare) REQUIRE(subject.prepare(call));
  REQUIRE(subject.run(call));
  return y;
}

/// For an operator whose output rows each depend on one row of x. Some rows of the whole result must have the
/// bits that those rows give alone, which are checked against the reference.
void check_rows(Trial& trial, const Subject& subject, const Sample& x,
                const std::vector<Sample>& others = {}) {
  INFO(subject.name);
  std::vector<AnyConstView> views = {x.view()};
  for (const Sample& other : others) views.push_back(other.view());
  std::vector<Sample> part = {Sample()};
  part.insert(part.end(), others.begin(), others.end());
  Context unused;
  const Shape shape = subject.shape ? subject.shape({trial.layout(), views, {}, unused}).value() : x.shape();
  const Sample y = run_unguarded(subject, trial.layout(), views, {x.type(), shape, x.quantization()});

  const int axis = trial.layout() == NCHW ? 2 : 1;
  for (const Index row : {Index{0}, (Index{1} << 31) / (size.c * size.w), size.h - 1}) {
    part[0] = Sample(x.view().slice(axis, row, row + 1));
    const Sample alone = trial.check(subject, part, {.output = x.quantization(), .dense_only = true});
    const bool same = Sample(y.view().slice(axis, row, row + 1)).bytes() == alone.bytes();
    REQUIRE(same);
  }
}

TEST_CASE("images of more than 2^31 elements", "[.][slow][huge]") {
  for (const Layout layout : {NCHW, NHWC}) {
    Trial trial(QAsymm8, layout, 1);
    const Sample x = trial.values(detail::ImageExtents{size.n, size.c, size.h, size.w}.in(layout));
    const int channels = layout == NCHW ? 1 : 3;
    const Weights filters = trial.filters(x, {size.c, size.c, 1, 1});
    const Weights taps = trial.depthwise_filters(x, size.c, {1, 3});
    const Sample coefficient = trial.values({size.c}, {0.5F, 1});
    check_rows(trial, subject::activation({Activation::HardSwish}), x);
    check_rows(trial, subject::arithmetic(Arithmetic::Add), x, {trial.image({.c = size.c})});
    check_rows(trial, subject::batch_norm({}), x, {coefficient, coefficient, coefficient, coefficient});
    check_rows(trial, subject::log_softmax({.axis = channels}), x);
    check_rows(trial, subject::conv2d({}, Form::Prepared), x, {filters.values, filters.bias});
    check_rows(trial, subject::depthwise_conv2d({}, Form::Prepared), x, {taps.values, taps.bias});
    check_rows(trial, subject::pool2d({PoolFunction::Average, {1, 2}}), x);
    check_rows(trial, subject::reduce({ReduceFunction::Mean, {channels}, true}), x);
    check_rows(trial, subject::permute({layout == NCHW ? Indices{0, 3, 2, 1} : Indices{0, 1, 3, 2}}), x);
    check_rows(trial, subject::pad({{0, 0, 0, 1}, {0, 0, 0, 0}}), x);
  }
}

TEST_CASE("one axis of more than 2^31 elements", "[.][slow][huge]") {
  constexpr Index length = (Index{1} << 31) + 1001;
  Sample x(QAsymm8, {length});
  x.fill(200);
  x.store(length - 7, 201);
  const std::array<AnyConstView, 1> inputs = {x.view()};
  const auto result = [&](const Subject& subject, Sample y) {
    return run_unguarded(subject, NCHW, inputs, std::move(y));
  };
  REQUIRE(result(subject::arg_max({}, Int64), {Int64, {}}).stored()[0] == length - 7);
  REQUIRE(result(subject::reduce({ReduceFunction::Mean}), {QAsymm8, {}}).stored()[0] == 200);
  REQUIRE(result(subject::reduce({ReduceFunction::Max}), {QAsymm8, {}}).stored()[0] == 201);
  const Sample y = result(subject::activation({Activation::Linear, 1.F, -100.F}), {QAsymm8, {length}});
  REQUIRE(Sample(y.view().slice(0, length - 8, length - 5)).stored() == std::vector<double>{100, 101, 100});
}

}  // namespace huge_tests
#endif

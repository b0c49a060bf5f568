// What every operator promises about threads, memory, strides and scales.
#include "nnkern/thread_pool.hpp"
#include "support/catalog.hpp"
#include "support/trial.hpp"

namespace promises_tests {
using namespace nnkern;
using namespace nnkern::test;

constexpr Image small{2, 18, 4, 6};

/// Fails unless the run succeeds.
Sample result_of(Trial& trial, const Example& example, const Quantization& q,
                 const Conditions& conditions = {}) {
  Outcome outcome = trial.run(example.subject, example.inputs, q, conditions);
  if (!outcome.result) FAIL(outcome.call + "\nrefused: " + outcome.result.error().message());
  return std::move(outcome.y);
}

bool same_bytes(const Sample& a, const Sample& b) { return a.bytes() == b.bytes(); }

/// Tells whether the work was shared. If it was, three real threads and seven jobs give the bits of one
/// thread.
bool shares_without_changing_bits(Trial& trial, const Example& example, ThreadPool& pool) {
  const Quantization q = example.output(trial);
  BackwardExecutor seven(7);
  const Sample shared = result_of(trial, example, q, {.executor = &seven});
  if (seven.most_jobs() < 2) return false;
  const Sample alone = result_of(trial, example, q);
  REQUIRE(same_bytes(shared, alone));
  REQUIRE(same_bytes(result_of(trial, example, q, {.executor = &pool}), alone));
  const bool any_strides =
      example.subject.accuracy == Accuracy::Exact || promises_same_bits(example.subject, trial.type());
  if (any_strides && trial.one_in(2)) {
    REQUIRE(same_bytes(result_of(trial, example, q, {Arrangement::Scattered, &pool}), alone));
  }
  return true;
}

NNKERN_TYPED_TEST(ValueTypes, "large work is shared, and the number of threads changes no bit",
                  "[threads][slow]") {
  ThreadPool pool(3);
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    Trial laid_out(trial.type(), trial.pick({NCHW, NHWC}), trial.bits());
    Image size{2, 34, 10, 38};
    while (!shares_without_changing_bits(laid_out, recipe.make(laid_out, size), pool)) {
      REQUIRE(size.h < 4000);  // ten million elements
      size.h = size.h * 3 + 4;
    }
  }
}

NNKERN_TYPED_TEST(ValueTypes, "the number of threads changes no bit of one long sum", "[threads][slow]") {
  const Sample x = trial.values({1, 1, 701, 751}, {-1, 4});
  const Sample row(x.view().reshape({1, -1}));
  for (const Example& example : {Example{subject::reduce({ReduceFunction::Mean}), {x}},
                                 {subject::instance_norm({}), {x, Sample(), Sample()}},
                                 {subject::softmax({}), {row}, {0, 1e-5F}},
                                 {subject::batch_matmul({.transpose_b = true}), {row, row}, {0, 3e6F}}}) {
    INFO(example.subject.name);
    const Quantization q = example.output(trial);
    BackwardExecutor five(5);
    REQUIRE(same_bytes(result_of(trial, example, q, {.executor = &five}), result_of(trial, example, q)));
  }
}

NNKERN_TYPED_TEST(ValueTypes, "small work stays on the calling thread", "[threads]") {
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    const Example example = recipe.make(trial, {2, 2, 4, 4});
    BackwardExecutor executor(4);
    result_of(trial, example, example.output(trial), {.executor = &executor});
    REQUIRE(executor.most_jobs() <= 1);
  }
}

NNKERN_IMAGE_TEST(ValueTypes, "too little scratch is an error, and a context's own will do", "[memory]") {
  int refused = 0;
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    const Example example = recipe.make(trial, small);
    const Quantization q = example.output(trial);
    const Sample expected = result_of(trial, example, q);
    REQUIRE(same_bytes(result_of(trial, example, q, {.scratch = Scratch::Owned}), expected));
    const Outcome starved = trial.run(example.subject, example.inputs, q, {.scratch = Scratch::Withheld});
    refused += starved.result ? 0 : 1;
    REQUIRE((starved.result ? same_bytes(starved.y, expected)
                            : starved.result.error().code() == ErrorCode::OutOfMemory));
  }
  REQUIRE(refused > 0);
}

#ifndef NNKERN_SANITIZER_ALLOCATES
NNKERN_IMAGE_TEST(ValueTypes, "an allocation that fails is an error, whichever it is", "[memory]") {
  int refused = 0;
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    const Example example = recipe.make(trial, small);
    const Quantization q = example.output(trial);
    for (Conditions conditions{.scratch = Scratch::Owned, .allocations_granted = 0};;
         ++conditions.allocations_granted) {
      const Outcome outcome = trial.run(example.subject, example.inputs, q, conditions);
      if (outcome.result) {
        REQUIRE(same_bytes(outcome.y, result_of(trial, example, q)));
        break;
      }
      REQUIRE(outcome.result.error().code() == ErrorCode::OutOfMemory);
      REQUIRE(conditions.allocations_granted < 100);
      ++refused;
    }
  }
  REQUIRE(refused > 0);
}
#endif

NNKERN_IMAGE_TEST(ValueTypes, "an operator that cannot run in place refuses to", "[memory]") {
  const Sample x = trial.image(small);
  const Weights filters = trial.filters(x, {small.c, small.c, 1, 1});
  const Weights taps = trial.depthwise_filters(x, small.c, 3);
  const Index last = x.shape()[3];
  for (const Example& example :
       {Example{subject::conv2d({}, Form::Prepared), {x, filters.values, filters.bias}},
        {subject::transpose_conv2d({}, Form::OneCall), {x, filters.values, filters.bias}},
        {subject::depthwise_conv2d({.padding = 1}, Form::Prepared), {x, taps.values, taps.bias}},
        {subject::batch_matmul({}), {x, trial.values({last, last})}},
        {subject::pool2d({PoolFunction::Max, 3, 1, 1}), {x}},
        {subject::resize({{small.h, small.w}}), {x}},
        {subject::strided_slice({{0, 0, 0, 0}, {0, 0, 0, 0}, {1, 1, 1, -1}, 15, 15}), {x}}}) {
    INFO(example.subject.name);
    REQUIRE(trial.run(example.subject, example.inputs, x.quantization()).result);
    REQUIRE(!trial.run(example.subject, example.inputs, x.quantization(), {.in_place = 0}).result);
  }
}

NNKERN_IMAGE_TEST(ValueTypes, "any input may have a stride of zero", "[strides]") {
  for (const Recipe& recipe : catalog()) {
    Example example = recipe.make(trial, small);
    Sample& input =
        example
            .inputs[trial.one_in(2) ? 0 : detail::to_size(trial.between(0, std::ssize(example.inputs) - 1))];
    if (input.present()) input = input.repeated(static_cast<int>(trial.between(0, input.shape().size() - 1)));
    trial.check(example.subject, example.inputs);
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "every operator at scale ratios from 2^-40 to 2^20", "[extremes]") {
  using enum Accuracy;
  for (const Recipe& recipe : catalog()) {
    const Example example = recipe.make(trial, {2, 6, 4, 4});
    const Accuracy accuracy = example.subject.accuracy;
    if (accuracy == Exact) continue;
    // Steps far finer than the input's are ill-conditioned where floats cancel.
    const bool cancels = accuracy != WeightedSum && accuracy != Selection && accuracy != OneOperation;
    Quantization q = example.output(trial);
    const float fitting = q.scale;
    for (const int exponent : {-40, -17, -5, 7, 20}) {
      if (exponent > 0 && cancels) continue;
      q.scale = std::ldexp(fitting, -exponent);
      trial.check(example.subject, example.inputs, {.output = q, .dense_only = true});
    }
  }
}

}  // namespace promises_tests

// Holds an operator to its reference and to the library's promises about memory and threads.
#pragma once

#include "catch.hpp"
#include "guarded_run.hpp"
#include "source.hpp"

namespace nnkern::test {

struct Options {
  /// The output's quantisation. By default it is chosen to fit the exact result.
  std::optional<Quantization> output = {};

  /// For a float weighted sum, if not empty: the sum of the magnitudes of each output's products and bias, to
  /// which that output is held as well.
  std::vector<double> magnitudes = {};

  /// Checks only the dense arrangement, for sweeps over values rather than over shapes.
  bool dense_only = false;

  /// The call may be wrong: if the reference refuses it, so must the subject.
  bool may_be_refused = false;

  /// In place of the output's proper shape and type.
  std::optional<Shape> shape = {};
  std::optional<DataType> type = {};
};

/// One type and layout of a typed test.
class Trial : public Source {
 public:
  Trial(DataType type, Layout layout, std::uint64_t seed) : Source(type, layout, seed), placing_(~seed) {}

  /// Runs the subject on dense views, on strided ones with three threads and, if it can, in place. Fails the
  /// test if a result is not within the allowance of the reference's, or if a run breaks a promise that
  /// `guarded_run` watches. Returns the result, which is absent if the call was rightly refused.
  Sample check(const Subject& subject, const Inputs& inputs, const Options& options = {});

  /// What `check` would fail with; empty if nothing is wrong.
  std::string fault(const Subject& subject, const Inputs& inputs, const Options& options = {});

  /// One guarded run, whose result is not compared with anything. Fails the test on a broken promise.
  Outcome run(const Subject& subject, const Inputs& inputs, const Quantization& output = {},
              const Conditions& conditions = {});

  /// The reference's results as real numbers, before they are rounded.
  std::vector<double> exact(const Subject& subject, const Inputs& inputs);

  /// The shape of the output, or of the first input if the call is wrong.
  Shape output_shape(const Subject& subject, const Inputs& inputs) const;

 private:
  std::string examine(const Subject& subject, const Inputs& inputs, const Options& options, Sample& result);
  Sample blank_output(const Subject& subject, const Inputs& inputs, const Options& options) const;
  Quantization fitted(const Subject& subject, const Inputs& inputs, DataType output,
                      const std::vector<double>& exact);

  Random placing_;  // apart from the source of values, so that those do not depend on the layout
};

using TrialBody = void (*)(Trial&);

enum class Variants : std::uint8_t { ValueTypes, FloatTypes, QuantizedTypes, MovedTypes };

/// Calls `body` in a section for each type, and for each layout if there are `two_layouts`. The seed comes
/// from `name`, the variant and the environment variable NNKERN_TEST_SEED.
void for_each_variant(const char* name, Variants variants, bool two_layouts, TrialBody body);

}  // namespace nnkern::test

#define NNKERN_GLUE_NOW(a, b) a##b
#define NNKERN_GLUE(a, b) NNKERN_GLUE_NOW(a, b)
#define NNKERN_VARIANT_TEST(variants, two_layouts, name, tags)                             \
  static void NNKERN_GLUE(body_, __LINE__)(Trial&);                                        \
  TEST_CASE(name, tags) {                                                                  \
    for_each_variant(name, Variants::variants, two_layouts, NNKERN_GLUE(body_, __LINE__)); \
  }                                                                                        \
  static void NNKERN_GLUE(body_, __LINE__)(Trial & trial)

/// A test whose body gets a `trial` for each type of `variants`.
#define NNKERN_TYPED_TEST(variants, name, tags) NNKERN_VARIANT_TEST(variants, false, name, tags)

/// The same, in both layouts.
#define NNKERN_IMAGE_TEST(variants, name, tags) NNKERN_VARIANT_TEST(variants, true, name, tags)

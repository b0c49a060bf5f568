#include "trial.hpp"

#include <cstdlib>

namespace nnkern::test {
namespace {

std::vector<AnyConstView> views_of(const Inputs& inputs) {
  std::vector<AnyConstView> views;
  for (std::size_t i = 0; i < inputs.size(); ++i) views.push_back(inputs[i].view());
  return views;
}

/// What the reference makes of a call.
struct Expected {
  Expected(const Subject& subject, Layout layout, const Inputs& inputs, Sample output)
      : y(std::move(output)), exact(detail::to_size(y.size())) {
    Context unused;
    result = subject.reference({layout, views_of(inputs), y.view(), unused, {.exact = exact}});
  }

  Sample y;
  std::vector<double> exact;
  Result<> result;
};

/// The lowest and the highest finite value, with 0 between them.
std::pair<double, double> finite_range(const std::vector<double>& values) {
  std::pair<double, double> range{0, 0};
  for (const double value : values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range;
}

Extent extent_of(Accuracy accuracy, const Inputs& inputs, const Sample& y, const std::vector<double>& exact) {
  const auto [lowest, highest] = finite_range(exact);
  Extent extent{.largest_result = std::max(-lowest, highest), .keeps_quantization = true};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_float(y.type()) && accuracy != Accuracy::WeightedSum) {
      extent.largest_input = std::max(extent.largest_input, inputs[i].largest());
    }
    if (inputs[i].quantization() != y.quantization()) extent.keeps_quantization = false;
  }
  return extent;
}

/// Describes the elements of `y` that the allowance does not permit, if there are any.
std::string deviation(const Subject& subject, const Inputs& inputs, const Options& options,
                      const Expected& expected, const Sample& y) {
  if (!is_float(y.type()) && !is_quantized(y.type())) {
    const std::string_view got = y.bytes();
    const Index same = std::mismatch(got.begin(), got.end(), expected.y.bytes().begin()).first - got.begin();
    return same == std::ssize(got) ? "" : text("element ", same / element_size(y.type()), " is wrong");
  }
  const Extent extent = extent_of(subject.accuracy, inputs, y, expected.exact);
  const Quantization q = y.quantization();
  std::vector<Allowance> allowances;
  for (const float scale : q.scales.empty() ? std::span(&q.scale, 1) : q.scales) {
    allowances.emplace_back(subject.accuracy, y.type(), Quantization{scale, q.zero_point}, extent);
  }
  const std::vector<double> stored = y.stored();
  std::string lines;
  Index wrong = 0;
  for (Index i = 0; i < y.size(); ++i) {
    const double exact = expected.exact[detail::to_size(i)];
    const Allowance& allowance = allowances[detail::to_size(y.channel_of(i))];
    const bool local =
        options.magnitudes.empty() || Allowance::of_window(y.type(), options.magnitudes[detail::to_size(i)])
                                          .permits(exact, stored[detail::to_size(i)]);
    if ((local && allowance.permits(exact, stored[detail::to_size(i)])) || ++wrong > 6) continue;
    lines += text("\n  ", detail::reference::index_of(y.shape(), i), " holds ", stored[detail::to_size(i)],
                  ", expected ", allowance.rounded(exact), " for the real value ", exact);
    if (inputs[0].shape() == y.shape())
      lines += text("; input 0 holds ", inputs[0].stored()[detail::to_size(i)]);
  }
  return wrong == 0 ? "" : text(wrong, " of ", y.size(), " elements are wrong") + lines;
}

/// The bits of a NaN and the sign of a zero are not specified.
bool same_numbers(const Sample& a, const Sample& b) {
  if (!is_float(a.type())) return a.bytes() == b.bytes();
  return std::ranges::equal(a.stored(), b.stored(),
                            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

std::vector<Conditions> all_conditions(const Subject& subject, const Inputs& inputs, const Sample& y,
                                       Executor& executor, Random& random) {
  std::vector<Conditions> all = {
      {Arrangement::DenseToGuard}, {Arrangement::DenseFromGuard}, {Arrangement::Scattered, &executor}};
  for (std::size_t i = 0; i < std::min(subject.in_place, inputs.size()); ++i) {
    const Sample& x = inputs[i];
    if (!x.present() || x.shape() != y.shape() || x.repeated_axis() >= 0) continue;
    if (element_size(x.type()) != element_size(y.type())) continue;
    all.push_back({random.pick({Arrangement::DenseToGuard, Arrangement::Scattered}), &executor, i});
  }
  return all;
}

}  // namespace

Shape Trial::output_shape(const Subject& subject, const Inputs& inputs) const {
  if (!subject.shape) return inputs[0].shape();
  Context unused;
  const Result<Shape> shape = subject.shape({layout(), views_of(inputs), {}, unused});
  return shape ? *shape : inputs[0].shape();
}

Sample Trial::blank_output(const Subject& subject, const Inputs& inputs, const Options& options) const {
  const DataType output = options.type.value_or(subject.output_type.value_or(inputs[0].type()));
  return {output, options.shape ? *options.shape : output_shape(subject, inputs),
          options.output.value_or(output == inputs[0].type() ? inputs[0].quantization() : Quantization{})};
}

Quantization Trial::fitted(const Subject& subject, const Inputs& inputs, DataType output,
                           const std::vector<double>& exact) {
  using enum Accuracy;
  if (subject.accuracy == Exact || (subject.accuracy == Selection && one_in(2)))
    return inputs[0].quantization();
  auto [lowest, highest] = finite_range(exact);
  // Where results cancel, steps far finer than the inputs' would magnify the rounding of a float.
  if (subject.accuracy != WeightedSum && subject.accuracy != Softmax && subject.accuracy != RelativeOnly) {
    highest = std::max(highest, lowest + std::min(1.0, inputs[0].largest()));
  }
  if (!(highest - lowest > 1e-30 && highest - lowest < 1e30)) return quantization(output);
  return quantization(output, {static_cast<float>(lowest), static_cast<float>(highest)});
}

std::string Trial::examine(const Subject& subject, const Inputs& inputs, const Options& options,
                           Sample& result) {
  const Expected expected(subject, layout(), inputs, blank_output(subject, inputs, options));
  if (!expected.result && !options.may_be_refused) {
    return subject.name + ": the reference refuses: " + expected.result.error().message();
  }
  const bool fits = expected.result && !options.output && is_quantized(expected.y.type());
  const Sample y(
      expected.y.type(), expected.y.shape(),
      fits ? fitted(subject, inputs, expected.y.type(), expected.exact) : expected.y.quantization());

  BackwardExecutor executor(3);
  for (const Conditions& conditions : all_conditions(subject, inputs, y, executor, placing_)) {
    Outcome outcome = guarded_run(subject, layout(), inputs, y, conditions, placing_);
    std::string& fault = outcome.fault;
    if (executor.most_jobs() > executor.threads()) fault = "there were more jobs than threads";
    if (fault.empty() && outcome.result.has_value() != expected.result.has_value()) {
      fault = outcome.result
                  ? text("accepted, but the reference refuses: ", expected.result.error().message())
                  : text("refused: ", outcome.result.error().message());
    }
    if (fault.empty() && outcome.result && !(result.present() && result.bytes() == outcome.y.bytes())) {
      fault = deviation(subject, inputs, options, expected, outcome.y);
      if (fault.empty() && result.present() && has_fixed_order(subject, y.type()) &&
          !same_numbers(result, outcome.y)) {
        fault = "the bits differ from those of the dense run";
      }
    }
    if (!fault.empty()) return outcome.call + "\n" + fault;
    if (!result.present()) result = std::move(outcome.y);
    if (options.dense_only) break;
  }
  return {};
}

std::string Trial::fault(const Subject& subject, const Inputs& inputs, const Options& options) {
  Sample result;
  return examine(subject, inputs, options, result);
}

Sample Trial::check(const Subject& subject, const Inputs& inputs, const Options& options) {
  Sample result;
  const std::string fault = examine(subject, inputs, options, result);
  INFO(fault);
  REQUIRE(fault.empty());
  return result;
}

Outcome Trial::run(const Subject& subject, const Inputs& inputs, const Quantization& output,
                   const Conditions& conditions) {
  const Sample y = blank_output(subject, inputs, {.output = output});
  Outcome outcome = guarded_run(subject, layout(), inputs, y, conditions, placing_);
  INFO(outcome.call + "\n" + outcome.fault);
  REQUIRE(outcome.fault.empty());
  return outcome;
}

std::vector<double> Trial::exact(const Subject& subject, const Inputs& inputs) {
  Expected expected(subject, layout(), inputs, blank_output(subject, inputs, {}));
  if (!expected.result) FAIL(expected.result.error().message());
  return std::move(expected.exact);
}

void for_each_variant(const char* name, Variants variants, bool two_layouts, TrialBody body) {
  const char* chosen = std::getenv("NNKERN_TEST_SEED");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  const std::string seed = chosen != nullptr ? chosen : "0";
  for (const DataType type : {Float32, Float16, QAsymm8, QAsymmS8, QSymm16, Int32, Int64, Boolean}) {
    if (variants != Variants::MovedTypes && !is_value_type(type)) continue;
    if (variants == Variants::FloatTypes && !is_float(type)) continue;
    if (variants == Variants::QuantizedTypes && !is_quantized(type)) continue;
    for (const Layout layout : {NCHW, NHWC}) {
      if (layout == NHWC && !two_layouts) continue;
      const std::string variant = two_layouts ? text(type, " ", name_of(layout)) : text(type);
      SECTION(variant) {
        INFO("NNKERN_TEST_SEED=" + seed);
        Trial trial(type, layout, hashed(seed, hashed(variant, hashed(name))));
        body(trial);
      }
    }
  }
}

}  // namespace nnkern::test

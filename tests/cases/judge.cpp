// Runs a case and compares what comes out.
#include <cmath>
#include <cstring>
#include <functional>

#include "case.hpp"

namespace nnkern::cases {
namespace {

/// A buffer for the output in which every element is far from the expected one, so that none passes
/// unwritten.
Operand spoiled(const Operand& expected) {
  Operand output = expected;
  for (std::int64_t& word : output.words) word ^= 0x4040404040404040;
  return output;
}

template <DataType D>
bool passes(Element<D> got, Element<D> stored, double expected, const Case& c) {
  const double tolerance = c.absolute + c.relative * std::abs(expected);
  if constexpr (is_float(D)) {
    const double value = got;
    if (std::isnan(expected)) return std::isnan(value);
    return std::isinf(expected) ? value == expected : std::abs(value - expected) <= tolerance;
  } else {  // in integers, since a double cannot tell large neighbours apart
    const auto high = static_cast<std::uint64_t>(std::max(got, stored));
    const auto low = static_cast<std::uint64_t>(std::min(got, stored));
    return static_cast<double>(high - low) <= tolerance;
  }
}

template <DataType D>
Element<D> element(const Operand& operand, std::size_t at) {
  Element<D> value{};
  std::memcpy(&value, reinterpret_cast<const std::byte*>(operand.words.data()) + at * sizeof value,
              sizeof value);
  return value;
}

template <DataType D>
std::string difference(const Operand& got, const Operand& expected, const Case& c) {
  std::string first;
  Index wrong = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const Element<D> value = element<D>(got, i);
    const Element<D> stored = element<D>(expected, i);
    if (passes<D>(value, stored, expected.values[i], c) || wrong++ > 0) continue;
    if constexpr (is_float(D)) {
      first = text("element ", i, " is ", double{value}, ", expected ", expected.values[i]);
    } else {
      first = text("element ", i, " is ", value, ", expected ", stored);
    }
  }
  return wrong == 0 ? "" : first + text(" (", wrong, " of ", expected.values.size(), " wrong)");
}

}  // namespace

std::string fault_of(Case& c, bool reference) {
  std::vector<Operand> results(c.outputs.size());
  std::vector<AnyConstView> inputs(c.inputs.size());
  std::vector<AnyView> outputs(c.outputs.size());
  std::transform(c.outputs.begin(), c.outputs.end(), results.begin(), spoiled);
  std::transform(c.inputs.begin(), c.inputs.end(), inputs.begin(), std::mem_fn(&Operand::view));
  std::transform(results.begin(), results.end(), outputs.begin(), std::mem_fn(&Operand::view));

  Result<> outcome;
  try {
    outcome = call_operator(c, inputs, outputs, reference);
  } catch (const Inexpressible& error) {
    outcome = detail::invalid(error.what());
  }
  if (outcome && c.must_be_refused) return "accepted, but must be refused";
  if (!outcome && !c.must_be_refused) return text("refused: ", outcome.error().message());

  for (std::size_t i = 0; i < results.size(); ++i) {
    const Operand& expected = c.outputs[i];
    if (c.must_be_refused && results[i].words != spoiled(expected).words) {
      return text("refused, but output ", i, " was written");
    }
    const std::string fault = detail::with_any_type(expected.type, [&]<DataType D>(detail::TypeTag<D>) {
      return difference<D>(results[i], expected, c);
    });
    if (!fault.empty()) return text("output ", i, ": ") + fault;
  }
  return "";
}

}  // namespace nnkern::cases

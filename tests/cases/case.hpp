// A conformance case: one call of one operator, and what it must give. README.md has the file format.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "nnkern/core/view.hpp"

namespace nnkern::cases {

/// The file is at fault, not the library.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A call that would not compile, such as one with too few inputs. It counts as refused.
struct Inexpressible : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Joins text, numbers, types and shapes.
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::invalid(parts...).message();
}

/// An input or output as the file gives it, valid or not: judging that is the library's job.
struct Operand {
  DataType type = Float32;
  Shape shape = {};
  Quantization quantization = {};
  std::vector<float> scales = {};
  std::vector<std::int64_t> words = {};  ///< the elements, aligned for every type
  std::vector<double> values = {};  ///< the same before rounding to Float16, which an expected one may lack

  AnyView view() {
    quantization.scales = scales;
    return {type, words.data(), shape, quantization};
  }
};

using Value = std::variant<bool, Index, double, std::string, std::vector<Index>>;

struct Case {
  std::string name = {};
  std::string op = {};
  std::optional<Layout> layout = {};
  std::map<std::string, Value> params = {};
  std::vector<Operand> inputs = {};
  std::vector<Operand> outputs = {};
  double absolute = 0;
  double relative = 0;
  bool must_be_refused = false;
};

/// Throws `BadInput`.
std::vector<Case> read_cases(const std::string& path);

/// Calls the operator, or its reference, on these views. Throws `BadInput` or `Inexpressible`.
Result<> call_operator(const Case& c, std::span<const AnyConstView> inputs, std::span<const AnyView> outputs,
                       bool reference);

/// Runs the case and says what is wrong, or nothing if it passes. Throws `BadInput`.
std::string fault_of(Case& c, bool reference);

}  // namespace nnkern::cases

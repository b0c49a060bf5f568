// An operator with its parameters, behind one signature for every type and layout.
#pragma once

#include <functional>

#include "allowance.hpp"
#include "nnkern/core/context.hpp"
#include "nnkern/core/view.hpp"
#include "nnkern/ops/operation.hpp"
#include "nnkern/ref/elements.hpp"
#include "sample.hpp"

namespace nnkern::test {

/// The arguments of one call.
struct Call {
  Layout layout;
  std::span<const AnyConstView> inputs;
  AnyView output;
  Context& context;
  detail::Probe probe = {};  ///< for the reference

  DataType type() const { return inputs[0].type(); }
  const Shape& shape() const { return inputs[0].shape(); }
};

using Action = std::function<Result<>(const Call&)>;

struct Subject {
  std::string name = {};  ///< with the parameters
  Accuracy accuracy = Accuracy::Exact;
  Action reference = {};
  Action run = {};

  /// The output's shape, if it is not the first input's.
  std::function<Result<Shape>(const Call&)> shape = {};

  /// The bytes of scratch that `run` needs with the call's threads, if any.
  std::function<Result<Index>(const Call&)> scratch = {};

  /// Called before each run, and may allocate. All inputs but the first are destroyed after it.
  Action prepare = {};

  /// The kernel that `prepare` chose, for the operators that tell.
  std::function<std::string()> kernel = {};

  /// The output's type, if it is not the first input's.
  std::optional<DataType> output_type = {};

  /// The operator by its descriptor, for any layout.
  std::optional<detail::Operation> operation = {};

  /// How many of the leading inputs may also be the output.
  std::size_t in_place = 0;

  /// False where `run` prepares as well, and then takes what scratch it likes.
  bool allocation_free = true;

  /// False for the operator that `promises_same_bits` leaves out.
  bool same_bits = true;
};

/// Whether results of this type have the same bits, whichever kernel makes them.
inline bool promises_same_bits(const Subject& subject, DataType type) {
  return subject.same_bits &&
         (element_size(type) == 1 || (type == QSymm16 && subject.accuracy == Accuracy::WeightedSum));
}

/// Whether, within one build, strides and threads change no bit. Float weighted sums keep their order too.
inline bool has_fixed_order(const Subject& subject, DataType type) {
  return promises_same_bits(subject, type) || subject.accuracy == Accuracy::WeightedSum ||
         subject.accuracy == Accuracy::HalfSum;
}

/// The inputs of a call, by reference.
class Inputs {
 public:
  template <std::same_as<Sample>... Samples>
  Inputs(const Samples&... samples) : samples_{&samples...}, count_(sizeof...(samples)) {}
  Inputs(const Sample& x, const Weights& weights) : Inputs(x, weights.values, weights.bias) {}
  Inputs(const std::vector<Sample>& samples) {
    for (const Sample& sample : samples) samples_.at(count_++) = &sample;
  }

  std::size_t size() const { return count_; }
  const Sample& operator[](std::size_t index) const { return *samples_[index]; }

 private:
  std::array<const Sample*, 8> samples_{};
  std::size_t count_ = 0;
};

}  // namespace nnkern::test

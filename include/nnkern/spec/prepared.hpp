// A weighted operator once its weights are packed, as code that knows no instruction set sees it.
#pragma once

#include <memory>

#include "nnkern/core/bound.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail {

using PreparedResult = Result<std::unique_ptr<const Prepared>>;

/// How much an operator has of the packed weights that another input shape needs.
enum class Reuse : std::uint8_t { Nothing, Part, All };

/// It never changes, and serves inputs of any size, unless it was prepared for `KernelRequest::one_shape`.
class Prepared {
 public:
  Prepared(const Prepared&) = default;
  Prepared& operator=(const Prepared&) = delete;
  virtual ~Prepared() = default;

  virtual Result<Shape> output_shape(const Shape& x) const = 0;

  /// For a checked call whose output is not empty. `padding` is the operator's own or, for a region of a
  /// convolution's output, as much of it as that region reads. Only an algorithm that is forced, or is the
  /// only one kept, can fail.
  virtual Result<> bind(const Call& call, const Padding& padding, Emit emit) const = 0;

  /// Enough for an output that is not empty, with any strides.
  virtual Index scratch_bytes(const Shape& x, const Shape& y, int threads) const = 0;

  /// For an output of shape `y`. A band of its rows that starts at a multiple of the result, and is bound
  /// with `Call::whole`, has the bits of the whole output. 0 if bands do not.
  virtual Index row_unit(const Shape& /*y*/) const { return 0; }

  /// For a `setup` that differs from this one's in `input_shape` alone.
  virtual Reuse reuse_for(const WeightedSetup& /*setup*/) const { return Reuse::All; }

  /// For such a `setup`, of which this operator has a part: one that shares that part, and has just the
  /// weights that it runs. Null if this is such an operator after all.
  virtual PreparedResult adapted_to(const WeightedSetup& /*setup*/) const {
    return std::unique_ptr<const Prepared>();
  }

  /// Shows each block of packed weights. Two operators that share one show the same object.
  virtual void for_each_memory(FunctionRef<void(const Memory&)> visit) const = 0;

  const char* op;           ///< for messages
  const char* kernel = "";  ///< the algorithm for the expected input
  DataType type;
  Quantization input;
  Quantization output;

 protected:
  Prepared(const char* name, DataType value_type, const WeightedSetup& setup)
      : op(name), type(value_type), input(setup.input), output(setup.output) {}
};

}  // namespace nnkern::detail

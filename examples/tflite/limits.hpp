// The most that a model may ask for.
#pragma once

#include "nnkern/core/data_type.hpp"

namespace nnkern::tflite {

struct Limits {
  Index file_bytes = Index{1} << 30;
  Index tensor_bytes = Index{1} << 29;
  /// Of all constants, counted for each operator that reads or makes them.
  Index constant_bytes = Index{1} << 31;
  Index run_bytes = Index{1} << 31;  ///< of inputs, outputs and scratch
  Index operands = Index{1} << 18;   ///< inputs and outputs of all operators
  Index ports = 1024;                ///< inputs and outputs of the model, which a run compares pair by pair
};

}  // namespace nnkern::tflite

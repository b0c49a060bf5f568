// From a TFLite file to a plan.
#pragma once

#include <map>

#include "model.hpp"
#include "nnkern/core/tensor.hpp"
#include "nnkern/graph.hpp"

namespace nnkern::tflite {

/// Throws `BadInput`, which for a sound model lists everything in it that is unsupported.
/// The plan does not need the file. An input takes the shape that `shapes` has for its number, or else the
/// file's.
Plan import_model(Model& model, const std::map<std::size_t, Shape>& shapes, const Limits& limits,
                  const CompileOptions& options);

/// Zeroed memory for a plan's inputs or outputs.
class Buffers {
 public:
  explicit Buffers(std::span<const TensorInfo> tensors);

  const std::vector<AnyView>& views() const { return views_; }

 private:
  std::vector<Tensor<QAsymm8>> memory_;
  std::vector<AnyView> views_;
};

/// Refuses a plan whose inputs, outputs and scratch pass the limit.
void check_run_bytes(const Plan& plan, int threads, const Limits& limits);

}  // namespace nnkern::tflite

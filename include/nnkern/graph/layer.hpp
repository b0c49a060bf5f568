// A layer of a graph: an operator with its parameters. The graph knows operators only through their
// descriptors, so a program links just those that it adds.
#pragma once

#include <memory>

#include "nnkern/ops/operation.hpp"

namespace nnkern::detail::graph {

/// Operators that a pass may put in the place of other layers. Only a layer that can be part of such a
/// pattern brings one along, so that other programs do not link its kernels.
struct Substitutes {
  const Operator* activation = nullptr;       ///< from `activation` and `pow`
  const Operator* instance_norm = nullptr;    ///< from `squared_difference`
  const Operator* layer_norm = nullptr;       ///< from `sub`, which is rarer than `reduce`
  const Operator* fully_connected = nullptr;  ///< from `batch_matmul`
  const Operator* reshape = nullptr;          ///< from `batch_matmul` and `squared_difference`
  const Operator* joined = nullptr;           ///< from any element-wise layer
};

struct JoinedRun;

struct Layer : Operation {
  Layer() = default;
  explicit Layer(const Operation& operation) : Operation(operation), traits(operation.traits()) {}

  /// A node that is not computed: "input" or "constant".
  static Layer given(const char* name) {
    Layer layer;
    layer.traits.name = name;
    return layer;
  }

  Traits traits;
  std::optional<DataType> type;  ///< of the output, if not that of the first input
  Substitutes substitutes;
  std::shared_ptr<const Prepared> prepared;  ///< once a weighted layer's weights are packed
  Shape weights;                             ///< and their shape
  std::shared_ptr<const JoinedRun> joined;   ///< the layers that a `JoinedOp` stands for
};

}  // namespace nnkern::detail::graph

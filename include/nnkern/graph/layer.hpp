// A layer of a graph: an operator with its parameters. The graph knows operators only through their
// descriptors, so a program links just those that it adds.
#pragma once

#include <memory>

#include "nnkern/ops/operation.hpp"

namespace nnkern::detail::graph {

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
  /// Set on a `squared_difference`, which may turn out to be part of a spelled-out instance norm.
  const Operator* instance_norm = nullptr;
  std::shared_ptr<const Prepared> prepared;  ///< once a weighted layer's weights are packed
};

}  // namespace nnkern::detail::graph

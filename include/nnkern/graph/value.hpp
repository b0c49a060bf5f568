// The handle of a tensor in a graph.
#pragma once

#include "nnkern/graph/network.hpp"

namespace nnkern::inline NNKERN_ISA {

/// An input, a constant or a layer's output. A default-constructed one stands for an absent input.
/// A layer that is refused gives an invalid value, and so does every layer that reads one.
class Value {
 public:
  Value() = default;

  bool present() const { return node_ || error_; }
  bool valid() const { return node_ != nullptr; }

  /// Names the layer that was refused, and the cause.
  Result<> check() const {
    if (error_) return *error_;
    if (!node_) return detail::invalid("the value is absent");
    return {};
  }

  /// Of a valid value. Others read as a Float32 scalar.
  const TensorInfo& info() const { return node_ ? node_->info : nothing; }
  DataType type() const { return info().type; }
  const Shape& shape() const { return info().shape; }
  const Quantization& quantization() const { return info().quantization; }

 private:
  friend class Graph;

  static constexpr TensorInfo nothing{};

  std::shared_ptr<const detail::graph::Node> node_;
  std::shared_ptr<const Error> error_;
  detail::graph::Id id_ = detail::graph::absent;
};

}  // namespace nnkern::inline NNKERN_ISA

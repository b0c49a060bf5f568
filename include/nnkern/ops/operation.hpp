// An operator whose descriptor is known only at run time, together with its parameters.
#pragma once

#include <cstring>
#include <new>

#include "nnkern/ops/descriptor.hpp"
#include "nnkern/spec/recurrent.hpp"

namespace nnkern::detail {

/// The members of a descriptor, as function pointers. Those that it lacks are null.
struct Operator {
  Traits (*traits)(const void* params) = nullptr;
  Result<Shape> (*shape)(const void* params, Layout, Views x) = nullptr;
  Result<> (*check)(const void* params, const Call&) = nullptr;
  Result<> (*bind)(const void* params, const Call&, Emit) = nullptr;
  Index (*scratch_bytes)(const void* params, const Call&) = nullptr;
  AxisSource (*source)(const void* params, const Call&, std::size_t input, int axis) = nullptr;
  std::optional<Position> (*view)(const void* params, const Shape& x, const Position&,
                                  const Shape& y) = nullptr;
  PreparedResult (*prepare)(const void* params, Layout, DataType, const WeightedSetup&,
                            const KernelRequest&) = nullptr;
  PreparedResult (*prepare_recurrence)(const void* params, DataType, const RecurrentSetup&) = nullptr;
  /// The parameters of these names.
  Clamp& (*clamp)(void* params) = nullptr;
  Padding& (*padding)(void* params) = nullptr;
  Accumulation& (*accumulation)(void* params) = nullptr;
  const char* (*instructions)() = nullptr;  ///< what its kernels run on
};

class Operation {
 public:
  Operation() = default;

  /// `Params` is the operator's own.
  template <class Params>
  Operation(const Operator& described, const Params& params, Layout order = NHWC)
      : op(&described), layout(order) {
    static_assert(std::is_trivially_copyable_v<Params> && sizeof params <= sizeof params_);
    [[maybe_unused]] Params* const copy = new (params_) Params(params);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(copy);
#endif
  }

  /// Equal bytes mean equal parameters.
  std::span<const Byte> params_bytes() const { return params_; }

  template <class Params>
  const Params& params() const {
    return *std::launder(reinterpret_cast<const Params*>(params_));
  }

  Traits traits() const { return op->traits(params_); }
  Result<Shape> shape(Views x) const { return op->shape(params_, layout, x); }
  Result<> check(Views x, const AnyView& y) const {
    return op->check(params_, {.x = x, .y = y, .layout = layout});
  }

  /// For a checked call. It emits nothing for an empty output.
  Result<> bind(const Call& call, Emit emit) const {
    if (call.y.shape().elements() == 0) return {};
    return op->bind(params_, in_layout(call), emit);
  }

  /// For a call that can be bound, with any strides.
  Index scratch_bytes(const Call& call) const {
    if (op->scratch_bytes == nullptr || call.y.shape().elements() == 0) return 0;
    return op->scratch_bytes(params_, in_layout(call));
  }

  AxisSource source(const Call& call, std::size_t input, int axis) const {
    return op->source(params_, in_layout(call), input, axis);
  }

  bool may_be_view() const { return op != nullptr && op->view != nullptr; }
  /// The output as a view of an input of shape `x`, if strides can express that.
  std::optional<Position> view(const Shape& x, const Position& at, const Shape& y) const {
    return op->view(params_, x, at, y);
  }

  bool has_weights() const { return op != nullptr && op->prepare != nullptr; }
  PreparedResult prepare(DataType type, const WeightedSetup& setup, const KernelRequest& request = {}) const {
    return op->prepare(params_, layout, type, setup, request);
  }

  bool recurs() const { return op != nullptr && op->prepare_recurrence != nullptr; }
  PreparedResult prepare_recurrence(DataType type, const RecurrentSetup& setup) const {
    return op->prepare_recurrence(params_, type, setup);
  }

  /// Whether it has to be prepared, and the first of the inputs that a run then no longer reads.
  bool packs() const { return has_weights() || recurs(); }
  std::size_t first_packed() const {
    return has_weights() ? 1 : recurs() ? first_recurrent_weight : SIZE_MAX;
  }

  /// Null if there is no such parameter.
  Clamp* clamp() { return op != nullptr && op->clamp != nullptr ? &op->clamp(params_) : nullptr; }
  Padding* padding() { return op != nullptr && op->padding != nullptr ? &op->padding(params_) : nullptr; }
  Accumulation* accumulation() { return has_weights() ? &op->accumulation(params_) : nullptr; }

  const Operator* op = nullptr;
  Layout layout = NHWC;

 private:
  Call in_layout(Call call) const {
    call.layout = layout;
    return call;
  }

  alignas(Index) Byte params_[192] = {};
};

}  // namespace nnkern::detail

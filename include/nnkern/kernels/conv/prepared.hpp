// What the prepared operators have in common.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A prepared operator without its type and layout.
class WeightedOperator {
 public:
  WeightedOperator(WeightedOperator&&) = default;
  WeightedOperator& operator=(WeightedOperator&&) = default;
  virtual ~WeightedOperator() = default;

  [[gnu::noinline]] Result<> run(const AnyConstView& x, const AnyView& y, const ContextRef& context) const {
    if (memory_.data() == nullptr) return invalid(op_, ": the operator was moved from");
    NNKERN_TRY(check_weighted_run(op_, x, y, input_, output_, output_shape(x.shape())));
    return run_unchecked(x, y, context, nullptr);
  }

  /// For a graph, which checked the operands when it was built.
  Result<> run_unchecked(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                         const Epilogue* epilogue) const {
    if (y.shape().elements() == 0) return {};
    return compute(x, y, context, epilogue);
  }

  Result<Index> scratch_size(const Shape& x, int threads) const {
    const Result<Shape> y = output_shape(x);
    NNKERN_TRY(y);
    return y->elements() == 0 ? 0 : ContextRef::scratch_request(scratch_bytes(x, *y, std::max(threads, 1)));
  }

  virtual Result<Shape> output_shape(const Shape& x) const = 0;
  const char* kernel() const { return kernel_; }

 protected:
  WeightedOperator(const char* op, DataType type, const WeightedSetup& setup)
      : op_(op), type_(type), input_(setup.input), output_(setup.output) {}

  /// For checked views, and an output that is not empty.
  virtual Result<> compute(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                           const Epilogue* epilogue) const = 0;
  virtual Index scratch_bytes(const Shape& x, const Shape& y, int threads) const = 0;

  WeightsSource source(const AnyConstView& weights, const AnyConstView& bias, const Clamp& clamp) const {
    return {weights, bias, StorageParams(type_, input_), StorageParams(type_, output_, clamp)};
  }

  /// Packs into the layer's own memory.
  template <class Packed>
  Result<> pack(Packed& packed, const WeightsSource& from) {
    Result<Memory> memory = packed.pack(from);
    NNKERN_TRY(memory);
    memory_ = std::move(*memory);
    return {};
  }

  const char* op_;
  const char* kernel_ = "";
  DataType type_;
  Memory memory_;

 private:
  Quantization input_;
  Quantization output_;
};

/// `[O, KH, KW, I]` from weights with their axes in another order. An axis of -1 has extent 1.
inline AnyConstView filter_view(const AnyConstView& weights, const Indices& axes) {
  Shape shape;
  Strides strides;
  for (const Index axis : axes) {
    shape.push_back(axis < 0 ? 1 : weights.shape()[axis]);
    strides.push_back(axis < 0 || weights.shape().elements() == 0 ? 0 : weights.strides()[axis]);
  }
  Quantization quantization = weights.quantization();
  quantization.axis = 0;
  return {weights.type(), weights.data(), shape, strides, quantization};
}

/// The members of `Conv2d`, `DepthwiseConv2d`, `TransposeConv2d` and `FullyConnected`. They can be moved,
/// but not copied.
template <DataType D, class Layer>
class PreparedHandle {
  static_assert(is_value_type(D), "the type must be Float32, Float16, QAsymm8, QAsymmS8 or QSymm16");

 public:
  /// Any batch, height and width. x and y have the quantisation that was prepared, and do not overlap.
  /// Several threads may run one operator at once, each with its own context.
  Result<> run(const ConstView<D>& x, const View<D>& y, ContextRef context = {}) const {
    return layer_.run(x, y, context);
  }

  Result<Shape> output_shape(const Shape& x) const { return layer_.output_shape(x); }

  /// The bytes of scratch with which `run` does not allocate, for any strides.
  Result<Index> scratch_size(const Shape& x, int threads = 1) const {
    return layer_.scratch_size(x, threads);
  }

  /// Names the algorithm and the instructions that were chosen. The names may change.
  const char* kernel() const { return layer_.kernel(); }

 protected:
  explicit PreparedHandle(Layer&& layer) : layer_(std::move(layer)) {}

 private:
  template <DataType E, class Other>
  friend const WeightedOperator& layer_of(const PreparedHandle<E, Other>& prepared);

  Layer layer_;
};

template <DataType D, class Layer>
const WeightedOperator& layer_of(const PreparedHandle<D, Layer>& prepared) {
  return prepared.layer_;
}

/// The one-call form of a weighted operator, once it has been checked. Cold, so that it is compiled for size.
/// Its callers are never inlined, or the code around them would be too.
template <class Operator, DataType D, class Params>
[[gnu::cold]] Result<> prepare_and_run(const ConstView<D>& x, const AnyConstView& weights,
                                       const AnyConstView& bias, const View<D>& y, const Params& params,
                                       const ContextRef& context) {
  if (y.shape().elements() == 0) return {};
  const Result<Operator> prepared =
      Operator::create({x.quantization(), y.quantization(), weights, bias, x.shape()}, params);
  NNKERN_TRY(prepared);
  return prepared->run(x, y, context);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// `fully_connected`, once it is prepared.
#pragma once

#include "nnkern/kernels/conv/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A pointwise convolution of one row of pixels.
class Dense final : public WeightedOperator {
 public:
  static Result<Dense> create(DataType type, const WeightedSetup& setup, const FullyConnectedParams& params,
                              KernelSetChoice choose) {
    Dense layer(type, setup, params);
    const int axis = output_axis(params);
    const AnyConstView weights = filter_view(setup.weights, {axis, -1, -1, 1 - axis});
    const WeightsSource from = layer.source(weights, setup.bias, params.clamp);
    layer.filter_ = PackedWeights(choose(from.wide()), weights.type(), weights.shape(), 1, true);
    layer.kernel_ = layer.filter_.kernel_set.tiles->name;
    NNKERN_TRY(layer.pack(layer.filter_, from));
    return layer;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    return fully_connected_shape(x, weights_, params_);
  }

 private:
  Dense(DataType type, const WeightedSetup& setup, const FullyConnectedParams& params)
      : WeightedOperator("fully_connected", type, setup), weights_(setup.weights.shape()), params_(params) {}

  Result<> compute(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                   const Epilogue* epilogue) const override {
    const Shape matrix{y.shape()[0], filter_.inputs};
    const ConvPlan plan(filter_, {}, {}, 1, 1, matrix[0], context.threads());
    AnyConstView rows = x.shape() == matrix ? x : x.reshape(matrix);
    const Result<Byte*> scratch =
        context.scratch(size_sum(plan.bytes(), rows.valid() ? 0 : copy_size(x.shape())));
    NNKERN_TRY(scratch);
    if (!rows.valid()) {
      const AnyView dense(type_, *scratch + plan.bytes(), x.shape());
      copy_view(x, dense, context);
      rows = dense.reshape(matrix);
    }
    run_conv({&filter_, {}, {}, ConstImage::of_matrix(rows), Image::of_matrix(y)}, plan, *scratch, context,
             epilogue);
    return {};
  }

  Index scratch_bytes(const Shape& x, const Shape& y, int threads) const override {
    const bool is_matrix = x == Shape{y[0], filter_.inputs};
    return size_sum(ConvPlan(filter_, {}, {}, 1, 1, y[0], threads).bytes(), is_matrix ? 0 : copy_size(x));
  }

  /// For an input whose strides do not read as a matrix.
  Index copy_size(const Shape& x) const { return size_product({x.elements(), element_size(type_)}); }

  Shape weights_;
  FullyConnectedParams params_;
  PackedWeights filter_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// The weighted sums as layers.
#pragma once

#include "nnkern/graph/layer.hpp"
#include "nnkern/ops/batch_matmul.hpp"
#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"
#include "nnkern/ops/fully_connected.hpp"
#include "nnkern/ops/transpose_conv2d.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// The inputs are x, weights and bias. `Operator<D, L>` is the operator's class.
template <template <DataType, Layout> class Operator, Layout L, class P, class ShapeOf, class Check>
Layer weighted_layer(const char* op, Op kind, const P& params, ShapeOf shape, Check check) {
  Layer layer =
      make_layer({.op = op, .kind = kind, .layout = L, .required = 2}, params, shape, check, nullptr);
  layer.prepare = [](Layer& self, Views x, const Quantization& y) {
    return with_value_type(x[0].type(), [&]<DataType D>(TypeTag<D>) -> Result<> {
      auto made = Operator<D, L>::create({x[0].quantization(), y, x[1], x[2], x[0].shape()}, self.get<P>());
      NNKERN_TRY(made);
      const auto owner = std::make_shared<const Operator<D, L>>(std::move(*made));
      self.prepared = {owner, &prepared_of(*owner)};
      self.kernel = owner->kernel();
      return {};
    });
  };
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return prepared_scratch_size(*static_cast<const Prepared*>(self.prepared.get()), x[0].shape(), threads);
  };
  layer.run = [](const Layer& self, const Call& c) {
    Padding padding = 0;
    if constexpr (!std::is_same_v<P, FullyConnectedParams>) padding = self.get<P>().padding;
    return run_prepared(*static_cast<const Prepared*>(self.prepared.get()), padding, c.x[0], c.y, c.context,
                        c.epilogue);
  };
  return layer;
}

template <Layout L>
Layer conv2d_layer(const Conv2dParams& params) {
  using P = Conv2dParams;
  return weighted_layer<Conv2d, L>(
      "conv2d", Op::Conv2d, params,
      [](const P& p, Views x) { return conv2d_shape(L, x[0].shape(), x[1].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_conv2d(L, x[0], x[1], x[2], y, p); });
}

template <Layout L>
Layer depthwise_conv2d_layer(const DepthwiseConv2dParams& params) {
  using P = DepthwiseConv2dParams;
  return weighted_layer<DepthwiseConv2d, L>(
      "depthwise_conv2d", Op::DepthwiseConv2d, params,
      [](const P& p, Views x) { return depthwise_conv2d_shape(L, x[0].shape(), x[1].shape(), p); },
      [](const P& p, Views x, const AnyView& y) {
        return check_depthwise_conv2d(L, x[0], x[1], x[2], y, p);
      });
}

template <Layout L>
Layer transpose_conv2d_layer(const TransposeConv2dParams& params) {
  using P = TransposeConv2dParams;
  return weighted_layer<TransposeConv2d, L>(
      "transpose_conv2d", Op::TransposeConv2d, params,
      [](const P& p, Views x) { return transpose_conv2d_shape(L, x[0].shape(), x[1].shape(), p); },
      [](const P& p, Views x, const AnyView& y) {
        return check_transpose_conv2d(L, x[0], x[1], x[2], y, p);
      });
}

template <DataType D, Layout>
using FullyConnectedIn = FullyConnected<D>;

template <class P>
Layer fully_connected_layer(const P& params) {
  return weighted_layer<FullyConnectedIn, NHWC>(
      "fully_connected", Op::FullyConnected, params,
      [](const P& p, Views x) { return fully_connected_shape(x[0].shape(), x[1].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_fully_connected(x[0], x[1], x[2], y, p); });
}

template <class P>
Layer batch_matmul_layer(const P& params) {
  Layer layer = make_layer(
      {.op = "batch_matmul"}, params,
      [](const P& p, Views x) { return batch_matmul_shape(x[0].shape(), x[1].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_batch_matmul(x[0], x[1], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::batch_matmul(c.x[0].as<D>(), c.x[1].as<D>(), c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::batch_matmul_scratch_size(x[0].type(), x[0].shape(), x[1].shape(), self.get<P>(), threads);
  };
  return layer;
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

// Pooling, resizing and the reductions as layers.
#pragma once

#include "nnkern/graph/layer.hpp"
#include "nnkern/ops/arg_max.hpp"
#include "nnkern/ops/pool2d.hpp"
#include "nnkern/ops/reduce.hpp"
#include "nnkern/ops/resize.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

template <Layout L>
Layer pool2d_layer(const Pool2dParams& params) {
  using P = Pool2dParams;
  Layer layer = make_layer(
      {.op = "pool2d",
       .layout = L,
       .keeps_range = params.function != PoolFunction::L2,
       .sums_lines = params.function != PoolFunction::Max},
      params, [](const P& p, Views x) { return pool2d_shape(L, x[0].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_pool2d(L, x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::pool2d<L>(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::pool2d_scratch_size<L>(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

template <Layout L>
Layer resize_layer(const ResizeParams& params) {
  using P = ResizeParams;
  Layer layer = make_layer(
      {.op = "resize", .layout = L, .keeps_range = true, .may_idle = true}, params,
      [](const P& p, Views x) { return resize_shape(L, x[0].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_resize(L, x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::resize<L>(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::resize_scratch_size<L>(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

template <class P>
Layer reduce_layer(const P& params) {
  return make_layer(
      {.op = "reduce",
       .kind = Op::Reduce,
       .keeps_range = params.function != ReduceFunction::Sum,
       .sums_lines = params.function == ReduceFunction::Sum || params.function == ReduceFunction::Mean},
      params, [](const P& p, Views x) { return reduce_shape(x[0].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_reduce(x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::reduce(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

template <class P>
Layer arg_max_layer(DataType type, const P& params) {
  return make_layer(
      {.op = "arg_max", .type = type}, params,
      [](const P& p, Views x) { return arg_max_shape(x[0].shape(), p); },
      [](const P& p, Views x, const AnyView& y) { return check_arg_max(x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        if (c.y.type() == Int32) return nnkern::arg_max(c.x[0].as<D>(), c.y.as<Int32>(), p, c.context);
        return nnkern::arg_max(c.x[0].as<D>(), c.y.as<Int64>(), p, c.context);
      }));
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

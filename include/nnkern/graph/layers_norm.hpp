// The normalisations as layers.
#pragma once

#include "nnkern/graph/passes/fold_batch_norm.hpp"
#include "nnkern/ops/batch_norm.hpp"
#include "nnkern/ops/instance_norm.hpp"
#include "nnkern/ops/l2_norm.hpp"
#include "nnkern/ops/layer_norm.hpp"
#include "nnkern/ops/lrn.hpp"
#include "nnkern/ops/softmax.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

template <Layout L>
Layer batch_norm_layer(const BatchNormParams& params) {
  using P = BatchNormParams;
  Layer layer = make_layer(
      {.op = "batch_norm", .kind = Op::BatchNorm, .layout = L, .in_place = true, .pass = fold_batch_norms},
      params, same_shape,
      [](const P& p, Views x, const AnyView& y) {
        return check_batch_norm(L, x[0], x[1], x[2], x[3], x[4], y, p);
      },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::batch_norm<L>(c.x[0].as<D>(), c.x[1], c.x[2], c.x[3], c.x[4], c.y.as<D>(), p,
                                     c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::batch_norm_scratch_size<L>(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

/// Coefficients that broadcast along the channels, as `[C]`. A spelled-out norm has such ones.
inline AnyConstView channel_list(const AnyConstView& view, Index channels) {
  if (!view.present() || view.shape().elements() != 1) return view.reshape({channels});
  return {view.type(), view.data(), {channels}, Strides{0}, view.quantization()};
}

template <Layout L>
Layer instance_norm_layer(const InstanceNormParams& params) {
  using P = InstanceNormParams;
  Layer layer = make_layer(
      {.op = "instance_norm", .layout = L, .required = 1, .in_place = true, .sums_lines = true}, params,
      same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_instance_norm(L, x[0], x[1], x[2], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        const Index channels = image_extents(L, c.y.shape()).c;
        return nnkern::instance_norm<L>(c.x[0].as<D>(), channel_list(c.x[1], channels),
                                        channel_list(c.x[2], channels), c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::instance_norm_scratch_size<L>(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

template <class P>
Layer layer_norm_layer(const P& params) {
  Layer layer = make_layer(
      {.op = "layer_norm", .required = 1, .in_place = true, .sums_lines = true}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_layer_norm(x[0], x[1], x[2], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::layer_norm(c.x[0].as<D>(), c.x[1], c.x[2], c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::layer_norm_scratch_size(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

template <class P>
Layer l2_norm_layer(const P& params) {
  return make_layer(
      {.op = "l2_norm", .in_place = true, .sums_lines = true}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_l2_norm(x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::l2_norm(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

template <Layout L>
Layer lrn_layer(const LrnParams& params) {
  using P = LrnParams;
  Layer layer = make_layer(
      {.op = "lrn", .layout = L}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_lrn(L, x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::lrn<L>(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
  layer.scratch = [](const Layer& self, Views x, int threads) {
    return nnkern::lrn_scratch_size<L>(x[0].type(), x[0].shape(), self.get<P>(), threads);
  };
  return layer;
}

template <class P>
Layer softmax_layer(const P& params) {
  return make_layer(
      {.op = "softmax", .in_place = true, .sums_lines = true}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_softmax("softmax", x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::softmax(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

template <class P>
Layer log_softmax_layer(const P& params) {
  return make_layer(
      {.op = "log_softmax", .in_place = true, .sums_lines = true}, params, same_shape,
      [](const P& p, Views x, const AnyView& y) { return check_softmax("log_softmax", x[0], y, p); },
      for_value_types([]<DataType D>(const P& p, const Call& c) {
        return nnkern::log_softmax(c.x[0].as<D>(), c.y.as<D>(), p, c.context);
      }));
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

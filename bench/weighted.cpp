#include "weighted.hpp"

#include "nnkern/ref/weighted.hpp"

namespace nnkern::bench {
namespace {

using Probe = Workload::Probe;

/// The types are those of TFLite models: QAsymm8 weights per tensor, or QSymm8 weights per channel.
void add_inputs(Workload& w, const Shape& input, const Shape& weights, int axis) {
  const DataType type = w.precision.type;
  const bool own_type = is_float(type) || type == QAsymm8 || w.precision.wide_weights;
  const bool lopsided = type == QAsymm8 && !w.precision.centered_weights;
  w.add_input(input);
  w.add_input(weights, {-0.256F, lopsided ? 0.28F : 0.254F}, own_type ? type : QSymm8, axis);
  if (is_float(type)) {
    w.add_input({weights[axis]}, {-1, 1});
  } else {
    w.add_input({weights[axis]}, {-10000, 10000}, type == QSymm16 ? Int64 : Int32);
  }
}

Shape filter_shape(const Workload& w) {
  const Layer& l = w.layer;
  if (l.c_in % l.groups != 0) throw BadInput("groups does not divide c_in");
  return detail::ImageExtents{l.c_out, l.c_in / l.groups, l.kernel, l.kernel}.in(w.layout);
}

/// How many taps of `windows` windows fall inside an axis of this extent.
double taps_inside(const Layer& l, Index windows, Index extent) {
  Index count = 0;
  for (Index tap = 0; tap < l.kernel; ++tap) {
    const Index offset = tap * l.dilation - l.pad;
    const Index end = std::min(windows, detail::ceil_div(extent - offset, l.stride));
    count += std::max<Index>(end - detail::ceil_div(-offset, l.stride), 0);
  }
  return static_cast<double>(count);
}

/// `call.operator()<L>(x, weights, bias, y, probe)` is the reference.
template <class F>
void expect_convolution(Workload& w, const Shape& output, bool transposed, const F& call) {
  const Layer& l = w.layer;
  const detail::ImageExtents in = w.image();
  const detail::ImageExtents out = detail::image_extents(w.layout, output);
  const auto& [windows, cells] = transposed ? std::pair(in, out) : std::pair(out, in);
  const Index taps = w.inputs[1].shape().elements() / (l.kernel * l.kernel);
  w.macs = static_cast<double>(l.n * taps) * taps_inside(l, windows.h, cells.h) *
           taps_inside(l, windows.w, cells.w);
  w.with_layout([&]<Layout L>() {
    w.expect({output, Accuracy::WeightedSum}, [&](const AnyView& y, const Probe& probe) {
      return call.template operator()<L>(w.inputs[0], w.inputs[1], w.inputs[2], y, probe);
    });
  });
}

}  // namespace

Conv2dParams describe_conv2d(Workload& w) {
  const Layer& l = w.layer;
  const Conv2dParams params{l.stride, l.dilation, l.pad, l.groups};
  const Shape output = require(detail::conv2d_shape(w.layout, w.shape(), filter_shape(w), params));
  add_inputs(w, w.shape(), filter_shape(w), 0);
  expect_convolution(w, output, false,
                     [&]<Layout L>(auto& x, auto& weights, auto& bias, auto& y, auto& probe) {
                       return ref::conv2d<L>(x, weights, bias, y, params, probe);
                     });
  return params;
}

DepthwiseConv2dParams describe_depthwise_conv2d(Workload& w) {
  const Layer& l = w.layer;
  if (l.c_out % l.c_in != 0) throw BadInput("c_out is not a multiple of c_in");
  const DepthwiseConv2dParams params{l.stride, l.dilation, l.pad, l.c_out / l.c_in};
  const int axis = detail::output_axis(w.layout, params);
  Shape filter = detail::ImageExtents{1, 1, l.kernel, l.kernel}.in(w.layout);
  filter[axis] = l.c_out;
  const Shape output = require(detail::depthwise_conv2d_shape(w.layout, w.shape(), filter, params));
  add_inputs(w, w.shape(), filter, axis);
  expect_convolution(w, output, false,
                     [&]<Layout L>(auto& x, auto& weights, auto& bias, auto& y, auto& probe) {
                       return ref::depthwise_conv2d<L>(x, weights, bias, y, params, probe);
                     });
  return params;
}

TransposeConv2dParams describe_transpose_conv2d(Workload& w) {
  const Layer& l = w.layer;
  const TransposeConv2dParams params{l.stride, l.dilation, l.pad, 0, l.groups};
  const Shape output = require(detail::transpose_conv2d_shape(w.layout, w.shape(), filter_shape(w), params));
  add_inputs(w, w.shape(), filter_shape(w), 0);
  expect_convolution(w, output, true,
                     [&]<Layout L>(auto& x, auto& weights, auto& bias, auto& y, auto& probe) {
                       return ref::transpose_conv2d<L>(x, weights, bias, y, params, probe);
                     });
  return params;
}

FullyConnectedParams describe_fully_connected(Workload& w) {
  const Layer& l = w.layer;
  const Index rows = detail::size_product({l.n, std::max<Index>(l.h * l.w, 1)});
  add_inputs(w, {rows, l.c_in}, {l.c_out, l.c_in}, 0);
  w.macs = static_cast<double>(rows * l.c_in * l.c_out);
  w.expect({Shape{rows, l.c_out}, Accuracy::WeightedSum}, [&](const AnyView& y, const Probe& probe) {
    return ref::fully_connected(w.inputs[0], w.inputs[1], w.inputs[2], y, {}, probe);
  });
  return {};
}

void describe_batch_matmul(Workload& w) {
  const Layer& l = w.layer;
  const Index rows = w.image().h * w.image().w;
  const AnyConstView a = w.add_input({l.n, rows, l.c_in});
  const AnyConstView b = w.add_input({l.n, l.c_in, l.c_out}, {-1, 1.5F});
  w.macs = static_cast<double>(a.shape().elements() * l.c_out);
  w.expect({Shape{l.n, rows, l.c_out}, Accuracy::WeightedSum},
           [&](const AnyView& y, const Probe& probe) { return ref::batch_matmul(a, b, y, {}, probe); });
}

}  // namespace nnkern::bench

// Normalisation, pooling, resizing and reduction.
#include <set>

#include "operation.hpp"

namespace nnkern::tflite {
namespace {

Values softmax(const Operation& op) {
  return {op.graph.softmax(op.real(0), {.beta = op.options<schema::Softmax>().beta()}, op.result())};
}

Values log_softmax(const Operation& op) { return {op.graph.log_softmax(op.real(0), {}, op.result())}; }

Values l2_norm(const Operation& op) {
  op.require_no_clamp(op.options<schema::L2Norm>().fused());
  return {op.graph.l2_norm(op.real(0), {}, op.result())};
}

Values lrn(const Operation& op) {
  const auto& options = op.options<schema::LocalResponseNormalization>();
  const LrnParams params{.size = 2 * Index{options.radius()} + 1,
                         .alpha = options.alpha(),
                         .beta = options.beta(),
                         .k = options.bias()};
  return {op.graph.lrn<NHWC>(op.real(0), params, op.result())};
}

template <PoolFunction Function>
Values pool2d(const Operation& op) {
  const auto& options = op.options<schema::Pool2D>();
  const Value x = op.image(0);
  Pool2dParams params{.function = Function,
                      .window = {options.window_h(), options.window_w()},
                      .stride = {options.stride_h(), options.stride_w()},
                      .clamp = op.clamp(options.fused())};
  params.padding =
      padding_of(op, options.padding(), {x.shape()[1], x.shape()[2]}, params.window, params.stride);
  return {op.graph.pool2d<NHWC>(x, params, op.result())};
}

template <ResizeMethod Method, class Options>
Values resize(const Operation& op) {
  const auto& options = op.options<Options>();
  if (options.align_corners() && options.half_pixel())
    op.unsupported("with both aligned corners and half-pixel centres");
  const std::vector<Index> size = op.exactly(2, 1, "size");
  ResizeParams params{.size = {size[0], size[1]}, .method = Method};
  if (options.align_corners()) params.coordinates = ResizeCoordinates::AlignCorners;
  if (options.half_pixel()) params.coordinates = ResizeCoordinates::HalfPixel;
  return {op.graph.resize<NHWC>(op.real(0), params, op.result())};
}

/// TFLite lets an axis repeat, and reduces nothing if there is none.
template <ReduceFunction Function>
Values reduce(const Operation& op) {
  const Value x = op.real(0);
  std::set<int> axes;
  for (const Index axis : op.integers(1, "list of axes", 64))
    axes.insert(op.axis_within(axis, x.shape().size()));
  if (axes.empty()) return {converted(op, x, x.type(), op.result())};
  return {
      op.graph.reduce(x, {Function, Indices(axes), op.options<schema::Reducer>().keep_dims()}, op.result())};
}

Values arg_max(const Operation& op) {
  const auto axis = static_cast<int>(op.exactly(1, 1, "axis")[0]);
  return {op.graph.arg_max(op.real(0), op.output().type, {axis}, op.result())};
}

}  // namespace

Mapping statistics_mapping(schema::Code code) {
  using enum schema::Code;
  switch (code) {
    case SOFTMAX: return softmax;
    case LOG_SOFTMAX: return log_softmax;
    case L2_NORMALIZATION: return l2_norm;
    case LOCAL_RESPONSE_NORMALIZATION: return lrn;
    case MAX_POOL_2D: return pool2d<PoolFunction::Max>;
    case AVERAGE_POOL_2D: return pool2d<PoolFunction::Average>;
    case L2_POOL_2D: return pool2d<PoolFunction::L2>;
    case RESIZE_BILINEAR: return resize<ResizeMethod::Bilinear, schema::ResizeBilinear>;
    case RESIZE_NEAREST_NEIGHBOR: return resize<ResizeMethod::Nearest, schema::ResizeNearestNeighbor>;
    case MEAN: return reduce<ReduceFunction::Mean>;
    case SUM: return reduce<ReduceFunction::Sum>;
    case REDUCE_MAX: return reduce<ReduceFunction::Max>;
    case REDUCE_MIN: return reduce<ReduceFunction::Min>;
    case ARG_MAX: return arg_max;
    default: return nullptr;
  }
}

}  // namespace nnkern::tflite

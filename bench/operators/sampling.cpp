// Pooling, resizing and reduction.
#include "../operators.hpp"
#include "../workload.hpp"
#include "nnkern/ops/arg_max.hpp"
#include "nnkern/ops/pool2d.hpp"
#include "nnkern/ops/reduce.hpp"
#include "nnkern/ops/resize.hpp"
#include "nnkern/ref/pool2d.hpp"
#include "nnkern/ref/reduce.hpp"
#include "nnkern/ref/resize.hpp"

namespace nnkern::bench {
namespace {

Operator pooling(const char* name, PoolFunction function, Accuracy accuracy) {
  const auto prepare = [=](Workload& w) {
    const Pool2dParams params{function, w.layer.kernel, w.layer.stride, w.layer.pad};
    const AnyConstView input = w.add_input(w.shape());
    w.with_layout([&]<Layout L>() {
      w.expect({detail::pool2d_shape(L, w.shape(), params), accuracy, true},
               [&](auto& y, auto& probe) { return ref::pool2d<L>(input, y, params, probe); });
      w.bind([=](auto& x, auto& y, Context& c) { return pool2d<L>(x, y, params, c); });
    });
  };
  return {name, "pooling", prepare};
}

Operator resizing(const char* name, ResizeMethod method, Accuracy accuracy) {
  const auto prepare = [=](Workload& w) {
    const Size2d size{w.image().h * w.layer.stride, w.image().w * w.layer.stride};
    const ResizeParams params{size, method, ResizeCoordinates::HalfPixel};
    const AnyConstView input = w.add_input(w.shape());
    w.with_layout([&]<Layout L>() {
      w.expect({detail::resize_shape(L, w.shape(), params), accuracy, true},
               [&](auto& y, auto& probe) { return ref::resize<L>(input, y, params, probe); });
      w.bind([=](auto& x, auto& y, Context& c) { return resize<L>(x, y, params, c); });
    });
  };
  return {name, "resize", prepare};
}

/// Over the channels if `c_out` is 1 or the input is a matrix; else over height and width.
Operator reduction(const char* name, ReduceFunction function, Accuracy accuracy) {
  const auto prepare = [=](Workload& w) {
    const Indices plane = w.layout == NCHW ? Indices{2, 3} : Indices{1, 2};
    const bool channels = w.layer.c_out == 1 || w.layer.h == 0;
    const ReduceParams params{function, channels ? Indices{w.channel_axis()} : plane};
    const AnyConstView input = w.add_input(w.shape());
    w.expect({reduce_shape(w.shape(), params), accuracy, accuracy == Accuracy::Selection},
             [&](auto& y, auto& probe) { return ref::reduce(input, y, params, probe); });
    w.bind([=](auto& x, auto& y, Context& c) { return nnkern::reduce(x, y, params, c); });
  };
  return {name, "reduce", prepare};
}

void prepare_arg_max(Workload& w) {
  const ArgMaxParams params{.axis = w.channel_axis()};
  const AnyConstView input = w.add_input(w.shape());
  w.expect({.shape = arg_max_shape(w.shape(), params), .accuracy = Accuracy::Exact, .type = Int32},
           [&](auto& y, auto& probe) { return ref::arg_max(input, y, params, probe); });
  w.with_type([&]<DataType D>(detail::TypeTag<D>) {
    w.run = [params, x = input.as<D>(), y = w.output.as<Int32>()](Context& c) {
      return arg_max(x, y, params, c);
    };
  });
}

}  // namespace

std::vector<Operator> sampling_operators() {
  using enum Accuracy;
  return {pooling("max_pool", PoolFunction::Max, Selection),
          pooling("average_pool", PoolFunction::Average, General),
          pooling("l2_pool", PoolFunction::L2, General),
          resizing("resize_bilinear", ResizeMethod::Bilinear, Bilinear),
          resizing("resize_nearest", ResizeMethod::Nearest, Selection),
          reduction("reduce_mean", ReduceFunction::Mean, General),
          reduction("reduce_sum", ReduceFunction::Sum, General),
          reduction("reduce_max", ReduceFunction::Max, Selection),
          reduction("reduce_min", ReduceFunction::Min, Selection),
          {"arg_max", "reduce", prepare_arg_max}};
}

}  // namespace nnkern::bench

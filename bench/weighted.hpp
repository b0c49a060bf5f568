// Layers with weights. Describing them needs no kernel, and so is compiled apart from running them.
#pragma once

#include "nnkern/spec/weighted.hpp"
#include "workload.hpp"

namespace nnkern::bench {

// Each makes the input, the weights, the bias and the output.
Conv2dParams describe_conv2d(Workload& w);
DepthwiseConv2dParams describe_depthwise_conv2d(Workload& w);
TransposeConv2dParams describe_transpose_conv2d(Workload& w);
FullyConnectedParams describe_fully_connected(Workload& w);

/// Makes the two inputs and the output.
void describe_batch_matmul(Workload& w);

/// Packs the weights, and sets `w.run`.
template <class Prepared, DataType D, class Params>
void bind_prepared(Workload& w, const Params& params) {
  const WeightedSetup setup{.input = w.inputs[0].quantization(),
                            .output = w.output.quantization(),
                            .weights = w.inputs[1],
                            .bias = w.inputs[2],
                            .input_shape = w.inputs[0].shape()};
  const auto op = std::make_shared<const Prepared>(require(Prepared::create(setup, params)));
  w.kernel = op->kernel();
  w.run = [op, x = w.inputs[0].as<D>(), y = w.output.as<D>()](Context& c) { return op->run(x, y, c); };
}

template <template <DataType, Layout> class Prepared, class Params>
void bind_convolution(Workload& w, const Params& params) {
  w.with_type([&]<DataType D>(detail::TypeTag<D>) {
    w.with_layout([&]<Layout L>() { bind_prepared<Prepared<D, L>, D>(w, params); });
  });
}

}  // namespace nnkern::bench

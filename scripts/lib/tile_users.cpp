// Prepares operators as a user would, so that scripts/inner-loops finds every tile in the compiler's output.
#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"
#include "nnkern/ops/fully_connected.hpp"

template <nnkern::DataType D>
bool prepare(const nnkern::WeightedSetup& setup) {
  using namespace nnkern;
  return Conv2d<D, NHWC>::create(setup) && DepthwiseConv2d<D, NHWC>::create(setup) &&
         FullyConnected<D>::create(setup);
}

template bool prepare<nnkern::Float32>(const nnkern::WeightedSetup&);
template bool prepare<nnkern::Float16>(const nnkern::WeightedSetup&);
template bool prepare<nnkern::QAsymm8>(const nnkern::WeightedSetup&);

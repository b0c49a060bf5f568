#include "../operators.hpp"
#include "../weighted.hpp"
#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"
#include "nnkern/ops/fully_connected.hpp"
#include "nnkern/ops/transpose_conv2d.hpp"

namespace nnkern::bench {
namespace {

void prepare_fully_connected(Workload& w) {
  const FullyConnectedParams params = describe_fully_connected(w);
  w.with_type([&]<DataType D>(detail::TypeTag<D>) { bind_prepared<FullyConnected<D>, D>(w, params); });
}

}  // namespace

std::vector<Operator> convolution_operators() {
  return {
      {"conv2d", "convolution", [](Workload& w) { bind_convolution<Conv2d>(w, describe_conv2d(w)); }, true},
      {"depthwise_conv2d", "depthwise",
       [](Workload& w) { bind_convolution<DepthwiseConv2d>(w, describe_depthwise_conv2d(w)); }, true},
      {"transpose_conv2d", "convolution",
       [](Workload& w) { bind_convolution<TransposeConv2d>(w, describe_transpose_conv2d(w)); }, true},
      {"fully_connected", "fully_connected", prepare_fully_connected, true}};
}

}  // namespace nnkern::bench

// Prepares `depthwise_conv2d`, as a convolution with one group for each input channel.
#pragma once

#include "nnkern/kernels/conv/convolution.hpp"
#include "nnkern/kernels/conv/depthwise_choice.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// For checked arguments.
template <DataType D>
PreparedResult prepare_depthwise_conv2d(Layout layout, const WeightedSetup& setup,
                                        const DepthwiseConv2dParams& params, const KernelRequest& request) {
  constexpr Storage s = storage_of(D);
  const Index channels = setup.weights.shape()[output_axis(layout, params)] / params.multiplier;
  const bool by_lanes = params.multiplier == 1 || channels == 0;
  return Convolution::prepare({.op = "depthwise_conv2d",
                               .type = D,
                               .layout = layout,
                               .weight_axes = layout == NHWC ? Indices{3, 1, 2, 0} : Indices{0, 2, 3, 1},
                               .params = {.stride = params.stride,
                                          .dilation = params.dilation,
                                          .padding = params.padding,
                                          .groups = channels,
                                          .clamp = params.clamp,
                                          .accumulation = params.accumulation},
                               .choose_kernels = by_lanes ? choose_kernel_set<s, TileKind::Depthwise>
                                                          : choose_kernel_set<s, TileKind::Dot>,
                               .choose_algorithm = choose_depthwise_algorithm<s>,
                               .request = request},
                              setup);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Prepares `conv2d`, and names the algorithm that is a candidate for it.
#pragma once

#include "nnkern/kernels/conv/convolution.hpp"
#include "nnkern/kernels/conv/depthwise.hpp"
#include "nnkern/kernels/conv/merged_pixels.hpp"
#include "nnkern/kernels/conv/winograd.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S>
std::unique_ptr<Algorithm> choose_conv_algorithm(const ConvJob& job, const WeightsSource& source,
                                                 const Padding& padding, ConvAlgorithm wanted) {
  // Quantised programs are spared the code of the sliding tiles, since they are often the smallest.
  if constexpr (!in_steps(S)) {
    if (auto sliding = choose_sliding<S, true>(job, source, padding, wanted)) return sliding;
  }
  if (job.filter->tiles().depthwise) return nullptr;
  if (allows(wanted, ConvAlgorithm::Winograd)) {
    if constexpr (!in_steps(S)) {
      if (Winograd::can_run(job, 3)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<3>>);
      if (Winograd::can_run(job, 5)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<5>>);
    } else if constexpr (S == Storage::Quant8 && !always_multiplies_bytes) {
      if (Winograd::can_run(job, 3) && !source.wide(4))
        return std::make_unique<Winograd>(winograd_scheme<IntegerPoints>);
    }
  }
  if (!allows(wanted, ConvAlgorithm::MergedPixels)) return nullptr;
  const Index merged_pixels = MergedPixels::best_merge(job, source);
  return merged_pixels > 1 ? std::make_unique<MergedPixels>(merged_pixels) : nullptr;
}

/// For checked arguments.
template <DataType D>
PreparedResult prepare_conv2d(Layout layout, const WeightedSetup& setup, const Conv2dParams& params,
                              ConvAlgorithm algorithm) {
  constexpr Storage s = storage_of(D);
  const ImageExtents weights = image_extents(layout, setup.weights.shape());
  const bool depthwise = params.groups > 1 && weights.n == params.groups && weights.c == 1;
  return Convolution::prepare({.op = "conv2d",
                               .type = D,
                               .layout = layout,
                               .weight_axes = layout == NHWC ? Indices{0, 1, 2, 3} : Indices{0, 2, 3, 1},
                               .params = params,
                               .choose_kernels = depthwise ? choose_kernel_set<s, TileKind::Depthwise>
                                                           : choose_kernel_set<s, TileKind::Dot>,
                               .choose_algorithm = choose_conv_algorithm<s>,
                               .wanted = algorithm},
                              setup);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Prepares `conv2d`, and names the algorithm that is a candidate for it.
#pragma once

#include "nnkern/core/linkage.hpp"
#include "nnkern/kernels/conv/convolution.hpp"
#include "nnkern/kernels/conv/depthwise_choice.hpp"
#include "nnkern/kernels/conv/merged_pixels.hpp"
#include "nnkern/kernels/conv/winograd.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S>
std::unique_ptr<Algorithm> choose_conv_algorithm(const ConvJob& job, const WeightsSource& source,
                                                 const Padding& padding, const KernelRequest& request) {
  const ConvAlgorithm wanted = request.algorithm;
  // Header-only quantised programs are spared the code of the sliding tiles, since they are often the
  // smallest.
  if constexpr (!in_steps(S)) {
    if (auto sliding = choose_sliding<S, true>(job, source, padding, request)) return sliding;
  } else if constexpr (compiles_all_operators) {
    if (job.filter->tiles().depthwise) {
      if (auto sliding = choose_sliding<S, false>(job, source, padding, request)) return sliding;
    }
  }
  // Merged pixels do better on one channel under a long window, since they use each input many times.
  const bool is_long = (job.y.width == 1 ? job.vertical : job.horizontal).kernel > nr / 2;
  if (!is_long || job.filter->groups * job.filter->inputs > 1 || wanted == ConvAlgorithm::FlatRows) {
    if (auto flat = choose_flat_rows<S>(job, source, request)) return flat;
  }
  if (job.filter->tiles().depthwise || job.filter->sums_halves()) return nullptr;
  if (allows(wanted, ConvAlgorithm::Winograd) && !job.filter->kernel_set.compact()) {
    if constexpr (!in_steps(S)) {
      if (Winograd::can_run(job, 3)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<3>>);
      if (Winograd::can_run(job, 5)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<5>>);
    } else if constexpr (S == Storage::Quant8 && !always_multiplies_bytes) {
      if (Winograd::can_run(job, 3) && !source.wide(4)) {
        const bool six =
            Winograd::beats(winograd_scheme<SixIntegerPoints>, winograd_scheme<IntegerPoints>, job) &&
            source.sums_stay_below(SixIntegerPoints::sum_limit);
        return std::make_unique<Winograd>(six ? winograd_scheme<SixIntegerPoints>
                                              : winograd_scheme<IntegerPoints>);
      }
    }
  }
  return allows(wanted, ConvAlgorithm::MergedPixels) ? MergedPixels::choose(job, source) : nullptr;
}

/// `ConvolutionKind::winograd_gain`; 0 for a window that the method does not have.
template <Storage S>
double winograd_gain(const ConvJob& job) {
  if constexpr (!in_steps(S)) {
    if (Winograd::suits_window(job, 3)) return Winograd::gain(winograd_scheme<FloatPoints<3>>, job);
    if (Winograd::suits_window(job, 5)) return Winograd::gain(winograd_scheme<FloatPoints<5>>, job);
  } else if constexpr (S == Storage::Quant8 && !always_multiplies_bytes) {
    if (Winograd::can_run(job, 3)) return Winograd::gain(winograd_scheme<IntegerPoints>, job);
  }
  return 0;
}

/// For checked arguments.
template <DataType D>
PreparedResult prepare_conv2d(Layout layout, const WeightedSetup& setup, const Conv2dParams& params,
                              const KernelRequest& request) {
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
                               .winograd_gain = winograd_gain<s>,
                               .request = request},
                              setup);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Chooses the algorithm of a convolution.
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
  if (job.filter->kernel_set.tiles->depthwise) return nullptr;
  if (allows(wanted, ConvAlgorithm::Winograd)) {
    if constexpr (!in_steps(S)) {
      if (Winograd::can_run(job, 3)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<3>>);
      if (Winograd::can_run(job, 5)) return std::make_unique<Winograd>(winograd_scheme<FloatPoints<5>>);
    } else if constexpr (S == Storage::Quant8 && BytePolicy::element_bytes > 1) {
      if (Winograd::can_run(job, 3) && !source.wide(4))
        return std::make_unique<Winograd>(winograd_scheme<IntegerPoints>);
    }
  }
  if (!allows(wanted, ConvAlgorithm::MergedPixels)) return nullptr;
  const Index merged_pixels = MergedPixels::best_merge(job, source);
  return merged_pixels > 1 ? std::make_unique<MergedPixels>(merged_pixels) : nullptr;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Chooses among the depthwise algorithms.
#pragma once

#include "nnkern/kernels/conv/depthwise_bytes.hpp"
#include "nnkern/kernels/conv/depthwise_ring.hpp"
#include "nnkern/kernels/conv/flat_rows.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The sliding algorithm with the narrowest multiply that is allowed, and then the widest tiles that the
/// channels fill; or null.
template <Storage S, bool Groups>
std::unique_ptr<Algorithm> choose_sliding(const ConvJob& job, const WeightsSource& source,
                                          const Padding& padding, const KernelRequest& request) {
  if (!allows(request.algorithm, ConvAlgorithm::Sliding) || !SlidingDepthwise::suits_window(job, padding))
    return nullptr;
  const Shape& weights = source.weights.shape();
  const auto first_of = [&](std::initializer_list<const SlidingKernels*> all) -> std::unique_ptr<Algorithm> {
    for (const SlidingKernels* kernels : all) {
      if (RingDepthwise::can_run(*job.filter, weights, *kernels))
        return std::make_unique<RingDepthwise>(*kernels, weights);
    }
    return nullptr;
  };
#if NNKERN_NEON == 64
  if constexpr (S == Storage::Quant8) {
    if (auto bytes = ByteDepthwise::choose(job, source, resolved(request.multiply))) return bytes;
  } else if constexpr (S == Storage::Half) {
    if (source.halves && this_cpu().has_half_arithmetic) {
      if (auto halves = first_of({&half_sliding_kernels<2>, &half_sliding_kernels<1>})) return halves;
    }
  }
#endif
  using Narrowest = std::conditional_t<!masks_tails, WholeVectors,
                                       std::conditional_t<in_steps(S), MaskedVectors, HalfVectors>>;
  return first_of({&sliding_kernels<S, WholeVectors, Groups>, &sliding_kernels<S, Narrowest, Groups>});
}

template <Storage S>
std::unique_ptr<Algorithm> choose_depthwise_algorithm(const ConvJob& job, const WeightsSource& source,
                                                      const Padding& padding, const KernelRequest& request) {
  if (auto sliding = choose_sliding<S, false>(job, source, padding, request)) return sliding;
  return choose_flat_rows<S>(job, source, request);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// What the graph, the benchmark and the tests may know of the kernels in use.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/ops/isa.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/kernels/base/parallel.hpp"
#include "nnkern/simd/burst.hpp"
#endif

namespace nnkern::detail {

struct IsaFacts {
  const char* name;
  Index nr;  ///< the output channels of a tile
  bool has_half_arithmetic;
  /// Loops of nothing but a tile's multiplies. Each returns how many it did.
  double (*float_burst)(Index rounds);
  double (*byte_burst)(Index rounds);
  Index l2_bytes;        ///< one core's share of the second-level cache
  bool has_third_level;  ///< or else memory comes next
  ShareTasks share_tasks;
};

inline namespace NNKERN_ISA {

#if NNKERN_HAS_KERNELS
inline Result<IsaFacts> isa_facts() {
  return IsaFacts{.name = isa(),
                  .nr = nr,
                  .has_half_arithmetic = this_cpu().has_half_arithmetic,
                  .float_burst = multiply_burst_f32,
                  .byte_burst = multiply_burst_i8,
                  .l2_bytes = this_cpu().l2_bytes,
                  .has_third_level = tuning.has_third_level,
                  .share_tasks = share_tasks};
}
#else
Result<IsaFacts> isa_facts();
#endif

}  // namespace NNKERN_ISA
}  // namespace nnkern::detail

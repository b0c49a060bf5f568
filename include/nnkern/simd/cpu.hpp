// What the weighted sums need to know of the CPU, beyond its instruction set. x86 follows the compiler's
// flags. AArch64 asks the system, so that one binary serves every board.
#pragma once

#include "nnkern/core/kernel_request.hpp"
#include "nnkern/core/result.hpp"
#include "nnkern/simd/arm/cores.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

#if NNKERN_NEON == 64 && defined(__linux__)

/// The first call reads a small file for each core. It is made when preparing or binding.
inline const ArmCpu& this_cpu() {
  static const ArmCpu cpu = ArmCpu::detect();
  return cpu;
}

inline Pipeline own_pipeline() { return this_cpu().own_pipeline(); }

#else

inline constexpr Cpu cpu_of_flags = [] {
  Cpu cpu;
#if NNKERN_NEON == 64 && defined(__ARM_FEATURE_MATMUL_INT8)
  cpu.multiply = ByteMultiply::Matrix;
#elif NNKERN_VNNI || (NNKERN_NEON == 64 && defined(__ARM_FEATURE_DOTPROD))
  cpu.multiply = ByteMultiply::Dot;
#elif NNKERN_NEON == 64
  cpu.multiply = ByteMultiply::Pairs;
#endif
#if NNKERN_NEON == 64 && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
  cpu.has_half_arithmetic = true;
#endif
  return cpu;
}();

constexpr const Cpu& this_cpu() { return cpu_of_flags; }
constexpr Pipeline own_pipeline() { return Pipeline::OutOfOrder; }

#endif

/// The pipeline whose tiles the calling thread should run.
inline Pipeline resolved(Pipeline wanted) {
  return NNKERN_NEON == 64 && wanted != Pipeline::Own ? wanted : own_pipeline();
}

/// Refuses a request for kernels that this build or this CPU does not have.
inline Result<> check_request(const char* op, const KernelRequest& request) {
  const ByteMultiply best = this_cpu().multiply;
  const bool multiplies = request.multiply == ByteMultiply::Fastest ||
                          (NNKERN_NEON == 64 ? request.multiply <= best : request.multiply == best);
  const bool issues =
      NNKERN_NEON == 64 || request.pipeline == Pipeline::Own || request.pipeline == Pipeline::OutOfOrder;
  if (multiplies && issues) return {};
  return invalid(op, ": this CPU has no such kernel");
}

}  // namespace nnkern::detail::inline NNKERN_ISA

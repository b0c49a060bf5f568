// Tells which kernels run, and names the namespace of the code that depends on that.
#pragma once

#include "nnkern/core/linkage.hpp"

#if NNKERN_HAS_KERNELS
#include "nnkern/simd/target.hpp"
#else
#define NNKERN_ISA compiled
#endif

namespace nnkern::inline NNKERN_ISA {

/// The back end in use: "avx512-vnni", "avx512", "avx2-vnni", "avx2", "sse4.1", "sse2", "neon", "neon-armv7"
/// or "scalar". `nnkern::compiled` chooses it at run time, and gives "none" if it has none that may run.
#if NNKERN_HAS_KERNELS
constexpr const char* isa() { return NNKERN_ISA_NAME; }
#else
const char* isa();
#endif

}  // namespace nnkern::inline NNKERN_ISA

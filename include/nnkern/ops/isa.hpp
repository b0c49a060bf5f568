// Tells which kernels run.
#pragma once

#include "nnkern/simd/target.hpp"

namespace nnkern::inline NNKERN_ISA {

/// The back end in use: "avx512-vnni", "avx2-vnni", "avx2", "sse4.1", "sse2", "neon", "neon-armv7" or
/// "scalar".
constexpr const char* isa() { return NNKERN_ISA_NAME; }

}  // namespace nnkern::inline NNKERN_ISA

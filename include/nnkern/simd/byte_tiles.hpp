// Tiles that multiply bytes as they are, for the CPUs whose instructions for that are found at run time.
#pragma once

#include "nnkern/simd/tiles.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The best such tiles that this CPU runs, or null.
inline const Tiles* detected_byte_tiles() { return nullptr; }

}  // namespace nnkern::detail::inline NNKERN_ISA

// One axis of a window that slides over an image.
#pragma once

#include <algorithm>

#include "nnkern/core/data_type.hpp"
#include "nnkern/simd/target.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// A half-open range of positions.
struct Interval {
  Index begin;
  Index end;

  Index count() const { return end - begin; }
};

/// Which i below `count` put `origin + i * step` inside `size`.
inline Interval inside(Index origin, Index step, Index count, Index size) {
  const Index begin = std::min(origin >= 0 ? 0 : ceil_div(-origin, step), count);
  return {begin, std::clamp(step == 1 ? size - origin : ceil_div(size - origin, step), begin, count)};
}

/// One axis of a window: output i reads input `i * stride + tap * dilation - before`.
struct Window {
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;

  Index origin(Index output) const { return output * stride - before; }

  /// From the first input that `count` outputs read to the last.
  Index span(Index count) const {
    return (count - 1) * stride + std::max<Index>(kernel - 1, 0) * dilation + 1;
  }

  /// Steps that are never taken may be huge; this keeps them out of the address arithmetic.
  Window for_outputs(Index count) const {
    return {kernel, count > 1 ? stride : 1, kernel > 1 ? dilation : 1, before};
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

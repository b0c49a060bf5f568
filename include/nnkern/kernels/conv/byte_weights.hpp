// Decides whether the 8-bit weights of a float convolution stay bytes, and turns them into floats if not.
//
// The direct algorithm reads bytes. The others need floats, and so does the search for stray NaN
// (stray_nan.hpp). Winograd's method apart, those serve only layers that have few weights. Where memory is
// preferred, nothing is merged, and sliding windows widen their own weights.
#pragma once

#include "nnkern/kernels/base/image.hpp"
#include "nnkern/kernels/gemm/weights_source.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether byte weights suit the direct algorithm: no two groups or pixels would be merged to fill a panel,
/// and no weight is infinite as a float.
inline bool can_keep_bytes(const WeightsSource& source, Index groups, Prefer prefer) {
  const Shape& shape = source.weights.shape();
  if (shape.elements() == 0 || (prefer == Prefer::Speed && shape[0] / groups <= nr / 2)) return false;
  for (Index o = 0; o < shape[0]; ++o) {
    if (source.scale(o) > FLT_MAX / 256) return false;
  }
  return true;
}

/// Points `source` at the real values of its byte weights, which are Float32 and lie in the result.
inline Result<Memory> dequantize_weights(WeightsSource& source) {
  const AnyConstView& weights = source.weights;
  Result<Memory> memory = Memory::allocate(size_product({weights.shape().elements(), 4}), "packing weights");
  NNKERN_TRY(memory);
  const ConstImage w(weights, NHWC);
  const StorageParams format(weights);
  auto* to = memory->as<float>();
  for (Index i = 0; w.channels > 0 && i < w.batch * w.height * w.width; ++i) {
    const Index output = i / w.width / w.height;
    const Byte* const run = w.at(output, i / w.width % w.height, i % w.width, 0);
    for (Index c = 0; c < w.channels; ++c) {
      const std::int32_t steps = (load<std::uint8_t>(run + c * w.channel_stride) ^ format.flip) - format.zero;
      *to++ = static_cast<float>(steps) * source.scale(output);
    }
  }
  source.weights = {Float32, memory->data(), weights.shape()};
  return memory;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// Weights whose output channels come round several times, for algorithms that fill a vector of sums with the
// channels of neighbouring outputs.
#pragma once

#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/kernels/gemm/weights_source.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How each copy of the output channels differs from the one before.
struct Repetition {
  Index copies = 1;
  Index columns_later = 0;  ///< its window starts so many columns later, in a common one that zeros fill up
  Index bytes_later = 0;    ///< it takes its weights from so many bytes further on
};

/// Points `source` at the copies of its weights, scales and bias, which lie in the result.
[[gnu::cold]] inline Result<Memory> repeat_outputs(WeightsSource& source, const Repetition& repetition) {
  const AnyConstView& weights = source.weights;
  const Index outputs = weights.shape()[0];
  const Index size = element_size(weights.type());
  Shape shape = weights.shape();
  shape[0] *= repetition.copies;
  shape[2] += (repetition.copies - 1) * repetition.columns_later;
  const Index per_channel = aligned_size(shape[0] * 8);  // room for the bias, or for the scales
  Result<Memory> memory =
      Memory::allocate(size_sum(2 * per_channel, size_product({shape.elements(), size})), "packing weights");
  NNKERN_TRY(memory);
  const auto repeat = [&](Byte* to, const void* from, Index stride, Index bytes) {
    copy_grid({to, outputs * bytes, bytes}, {static_cast<const Byte*>(from), 0, stride}, repetition.copies,
              outputs, bytes);
  };
  Quantization quantization = weights.quantization();
  if (!quantization.scales.empty()) {
    repeat(memory->data(), quantization.scales.data(), 4, 4);
    quantization.scales = {memory->as<float>(), to_size(shape[0])};
  }
  if (source.bias.present()) {
    Byte* const bias = memory->data() + per_channel;
    repeat(bias, source.bias.data(), byte_stride(source.bias, 0), element_size(source.bias.type()));
    source.bias = {source.bias.type(), bias, {shape[0]}};
  }
  Byte* const values = memory->data() + 2 * per_channel;
  const AnyConstView spread(weights.type(), values, shape, quantization);
  fill_grid({values, 0, size}, &quantization.zero_point, 1, shape.elements(), size);
  LoopNest<2> nest;
  for (int axis = 3; axis >= 0; --axis)
    nest.wrap(weights.shape()[axis], {byte_stride(spread, axis), byte_stride(weights, axis)});
  nest.wrap(repetition.copies,
            {outputs * byte_stride(spread, 0) + repetition.columns_later * byte_stride(spread, 2),
             repetition.bytes_later});
  copy_nest(values, static_cast<const Byte*>(weights.data()), nest, size);
  source.weights = spread;
  return memory;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

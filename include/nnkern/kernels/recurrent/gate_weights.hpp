// Packs the weights of some gates as one matrix, in which zero rows pad each gate to `width` units.
#pragma once

#include "nnkern/kernels/gemm/packing.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The units of one gate, as given and as padded.
struct GateSize {
  Index units = 0;
  Index width = 0;

  /// Lays out a vector with an entry for each unit of each gate as padded floats. An absent one gives zeros.
  void spread(const AnyConstView& vector, Index gates, float* to) const {
    std::fill_n(to, gates * width, 0.0F);
    for (Index i = 0; i < gates * units && vector.present(); ++i) {
      const Byte* const from = static_cast<const Byte*>(vector.data()) + i * byte_stride(vector, 0);
      to[i / units * width + i % units] = vector.type() == Int32
                                              ? static_cast<float>(load<std::int32_t>(from))
                                              : load_float(from, element_size(vector.type()));
    }
  }
};

struct GateWeights {
  /// `source.weights` is `[gates * units, K]` here, and `source.bias` is of floats or absent.
  Result<> pack(WeightsSource source, const GateSize& size, const KernelSet& kernels) {
    const AnyConstView given = source.weights;
    const Index gates = given.shape()[0] / size.units;
    const Index depth = given.shape()[1];
    const Index rows = gates * size.width;
    const Index bytes = element_size(given.type());
    const Result<Memory> padded = Memory::allocate(size_product({rows, depth, bytes}), "packing weights");
    NNKERN_TRY(padded);
    const Result<Memory> vectors = Memory::allocate(2 * rows * 4, "packing weights");
    NNKERN_TRY(vectors);

    Quantization quantization = given.quantization();
    std::memset(padded->data(), quantization.zero_point & 255, to_size(padded->size()));
    LoopNest<2> nest;
    nest.wrap(depth, {bytes, byte_stride(given, 1)});
    nest.wrap(size.units, {depth * bytes, byte_stride(given, 0)});
    nest.wrap(gates, {size.width * depth * bytes, size.units * byte_stride(given, 0)});
    copy_nest(padded->data(), static_cast<const Byte*>(given.data()), nest, bytes);
    auto* const bias = vectors->as<float>();
    if (source.bias.present()) {
      size.spread(source.bias, gates, bias);
      source.bias = {Float32, bias, {rows}};
    }
    if (!quantization.scales.empty()) {
      size.spread({Float32, quantization.scales.data(), {gates * size.units}}, gates, bias + rows);
      quantization.scales = {bias + rows, to_size(rows)};
    }
    source.weights = {given.type(), padded->data(), {rows, 1, 1, depth}, quantization};
    source.keeps_sums = true;
    filter = PackedWeights(kernels, given.type(), source.weights.shape(), 1, true);
    return filter.pack(source, memory);
  }

  PackedWeights filter;
  Memory memory;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

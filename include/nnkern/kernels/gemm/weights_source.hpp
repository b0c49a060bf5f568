// The caller's weights, bias and quantisations as the packers read them, and the bound on the sums that they
// give.
#pragma once

#include <cmath>

#include "nnkern/kernels/base/loop_nest.hpp"
#include "nnkern/kernels/base/storage.hpp"
#include "nnkern/simd/tiles.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How a value type or a type of weights is stored.
constexpr Scalar scalar_of(DataType type) {
  if (is_float(type)) return type == Float32 ? Scalar::Float : Scalar::Half;
  return type == QSymm16 ? Scalar::Short : type == QAsymm8 ? Scalar::UnsignedByte : Scalar::SignedByte;
}

/// `[O, KH, KW, I]` at `data`, from weights with their axes in another order. An axis of -1 has extent 1.
inline AnyConstView filter_view(const AnyConstView& weights, const Indices& axes, const void* data) {
  Shape shape;
  Strides strides;
  for (const Index axis : axes) {
    shape.push_back(axis < 0 ? 1 : weights.shape()[axis]);
    strides.push_back(axis < 0 || weights.shape().elements() == 0 ? 0 : weights.strides()[axis]);
  }
  Quantization quantization = weights.quantization();
  quantization.axis = 0;
  return {weights.type(), data, shape, strides, quantization};
}

/// Whether floats have weights of 8 bits, and whether those have a zero point once they are signed.
enum class ByteWeightsKind : std::uint8_t { Absent, Symmetric, Asymmetric };

/// What packed weights are made from.
struct WeightsSource {
  /// `axes` is as for `filter_view`.
  template <class Params>
  static WeightsSource of(DataType type, const WeightedSetup& setup, const Indices& axes,
                          const Params& params) {
    return {.type = type,
            .weights = filter_view(setup.weights, axes, setup.weights.data()),
            .bias = setup.bias,
            .input = StorageParams(type, setup.input),
            .output = StorageParams(type, setup.output, params.clamp),
            .halves = params.accumulation == Accumulation::Half && is_float(setup.weights.type())};
  }

  DataType type = Float32;  ///< of the input and the output
  /// `[O, KH, KW, C / groups]`; for depthwise tiles `[C, KH, KW, 1]`, in one group.
  AnyConstView weights = {};
  AnyConstView bias = {};
  StorageParams input = {};
  StorageParams output = {};
  bool halves = false;  ///< whether the caller allows sums in half precision
  /// Whether the tiles store their sums as floats or int32, whatever the type. The caller knows that they
  /// fit.
  bool keeps_sums = false;

  ByteWeightsKind byte_weights() const {
    if (!is_float(type) || is_float(weights.type())) return ByteWeightsKind::Absent;
    const bool symmetric = weights.quantization().zero_point == (weights.type() == QAsymm8 ? 128 : 0);
    return symmetric ? ByteWeightsKind::Symmetric : ByteWeightsKind::Asymmetric;
  }

  /// The scale of one output channel's weights.
  float scale(Index channel) const {
    const Quantization& q = weights.quantization();
    return q.scales.empty() ? q.scale : q.scales[to_size(channel)];
  }

  Index depth() const { return weights.shape()[1] * weights.shape()[2] * weights.shape()[3]; }

  template <class T>
  T bias_at(Index channel) const {
    if (!bias.present()) return 0;
    const Byte* at = static_cast<const Byte*>(bias.data()) + channel * byte_stride(bias, 0);
    if constexpr (std::is_same_v<T, float>) {
      // A sum that starts from -0 would show, by its sign, whether products with padding were left out.
      return load_float(at, element_size(bias.type())) + 0.0F;
    } else {
      return bias.type() == Int32 ? load<std::int32_t>(at) : load<std::int64_t>(at);
    }
  }

  /// Turns a sum of that output channel into steps of the output.
  float multiplier(Index channel) const { return factor(input.scale * scale(channel) / output.scale); }

  /// The largest magnitude of an input times a weight, in steps.
  double largest_product() const {
    const double x = std::max(input.zero, (type == QSymm16 ? 65535 : 255) - input.zero);
    return x * (weights.type() == QSymm16 ? 65535 : weights.type() == QSymm8 ? 128 : 255);
  }

  /// Whether a sum of `headroom` times as many products may leave int32, before or after scaling.
  bool wide(double headroom = 1) const {
    if (is_float(type) || keeps_sums) return false;
    const double reach = static_cast<double>(depth()) * largest_product();
    bool result = weights.type() == QSymm16;
    for (Index o = 0; o < weights.shape()[0] && !result; ++o) {
      const double sum = headroom * reach + std::abs(static_cast<double>(bias_at<Index>(o)));
      result = sum * std::max<double>(multiplier(o), 1) > 0x1p31 - 0x1p17;
    }
    return result;
  }

  /// Whether no input can take a sum of 8-bit products to this magnitude, its bias apart.
  bool sums_stay_below(Index limit) const {
    if (static_cast<double>(depth()) * largest_product() < static_cast<double>(limit)) return true;
    const Shape& shape = weights.shape();
    const std::int32_t flip = weights.type() == QAsymm8 ? 0 : 128;
    const std::int32_t zero = (weights.quantization().zero_point & 255) ^ flip;
    for (Index o = 0; o < shape[0]; ++o) {
      Index sum = 0;
      Index magnitudes = 0;
      for (Index tap = 0; tap < shape[1] * shape[2]; ++tap) {
        const Byte* const run = static_cast<const Byte*>(weights.data()) + o * weights.strides()[0] +
                                tap / shape[2] * weights.strides()[1] + tap % shape[2] * weights.strides()[2];
        for (Index c = 0; c < shape[3]; ++c) {
          const std::int32_t weight = (load<std::uint8_t>(run + c * weights.strides()[3]) ^ flip) - zero;
          sum += weight;
          magnitudes += std::abs(weight);
        }
      }
      // Inputs lie within 127.5 steps of the middle of their range.
      if (255 * magnitudes + std::abs((255 - 2 * input.zero) * sum) >= 2 * limit) return false;
    }
    return true;
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

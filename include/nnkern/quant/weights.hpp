// Turning trained float weights into what the quantised operators take. `axis` is the weights' output
// channel axis: 3 for depthwise weights in NHWC, 1 for fully connected weights in `IO` order, otherwise 0.
#pragma once

#include "nnkern/core/tensor.hpp"
#include "nnkern/quant/calibrate.hpp"

namespace nnkern {
namespace detail {

inline Result<> check_channel_list(const char* function, const char* name, const AnyConstView& list,
                                   Index channels) {
  if (!list.valid()) return invalid(function, ": ", name, ": ", list.check().error().message());
  if (list.shape() == Shape{channels}) return {};
  return invalid(function, ": ", name, " has shape ", list.shape(), ", expected [", channels, "]");
}

/// Fills `stored`, a contiguous list of Int32 or Int64.
Result<> quantize_bias_into(const AnyView& stored, const ConstView<Float32>& bias, const Quantization& input,
                            const Quantization& weights);

}  // namespace detail

/// Symmetric 8-bit weights with a scale for each index of `axis`. The channel's largest magnitude becomes
/// 127, unless it is below 1/1024 of the layer's largest: a finer scale would leave no room for the channel's
/// bias. Weights that are not finite are refused.
Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis);

/// The same, with scales so coarse that `bias` is sure to fit into Int32, even if all the weights are next to
/// nothing. `input` is the quantisation of the layer's input.
Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis,
                                        const ConstView<Float32>& bias, const Quantization& input);

/// `round(bias[o] / (input scale * weight scale of o))`, as Int32 or, for QSymm16 data, Int64.
/// A value that does not fit is refused.
template <DataType B = Int32>
Result<Tensor<B>> quantize_bias(const ConstView<Float32>& bias, const Quantization& input,
                                const Quantization& weights) {
  static_assert(B == Int32 || B == Int64, "a quantised bias is Int32 or Int64");
  const Index channels = weights.scales.empty() ? bias.shape().elements() : std::ssize(weights.scales);
  NNKERN_TRY(detail::check_channel_list("quantize_bias", "bias", bias, channels));
  Result<Tensor<B>> result = Tensor<B>::create(bias.shape());
  NNKERN_TRY(result);
  NNKERN_TRY(detail::quantize_bias_into(result->view(), bias, input, weights));
  return result;
}

/// Changes a layer's weights and bias so that it also does the batch norm that follows it. With
/// `f = gamma / sqrt(variance + epsilon)`, weights become `weights * f` and bias `(bias - mean) * f + beta`.
/// `bias` and the four coefficients are `[O]`; give a layer without a bias one of zeros.
Result<> fold_batch_norm(const View<Float32>& weights, int axis, const View<Float32>& bias,
                         const ConstView<Float32>& mean, const ConstView<Float32>& variance,
                         const ConstView<Float32>& gamma, const ConstView<Float32>& beta,
                         float epsilon = 1e-5F);

}  // namespace nnkern

#if NNKERN_HAS_DEFINITIONS
#include "nnkern/quant/weights_definitions.hpp"
#endif

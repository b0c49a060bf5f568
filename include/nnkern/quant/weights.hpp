// Turning trained float weights into what the quantised operators take. `axis` is the weights' output
// channel axis: 3 for depthwise weights in NHWC, 1 for fully connected weights in `IO` order, otherwise 0.
#pragma once

#include <vector>

#include "nnkern/core/overlap.hpp"
#include "nnkern/core/tensor.hpp"
#include "nnkern/quant/calibrate.hpp"

namespace nnkern {
namespace detail {

/// Calls `f(offset, channel)` for each element, in row-major order.
template <class F>
void for_each_weight(const AnyConstView& weights, int axis, const F& f) {
  Indices at;
  Index offset = 0;
  for (Index left = weights.shape().elements(); left > 0; --left) {
    f(offset, to_size(at[axis]));
    for (int i = weights.rank() - 1; i >= 0; --i) {
      if (++at[i] < weights.shape()[i]) {
        offset += weights.strides()[i];
        break;
      }
      offset -= (at[i] - 1) * weights.strides()[i];
      at[i] = 0;
    }
  }
}

/// Gives the axis counted from the front.
inline Result<int> channel_axis_of(const char* function, const AnyConstView& weights, int axis) {
  if (!weights.valid()) return invalid(function, ": weights: ", weights.check().error().message());
  if (axis < -weights.rank() || axis >= weights.rank()) {
    return invalid(function, ": axis ", axis, " is out of range for rank ", weights.rank());
  }
  if (weights.shape().elements() == 0) return invalid(function, ": weights ", weights.shape(), " are empty");
  return axis < 0 ? axis + weights.rank() : axis;
}

inline Result<> check_channel_list(const char* function, const char* name, const AnyConstView& list,
                                   Index channels) {
  if (!list.valid()) return invalid(function, ": ", name, ": ", list.check().error().message());
  if (list.shape() == Shape{channels}) return {};
  return invalid(function, ": ", name, " has shape ", list.shape(), ", expected [", channels, "]");
}

inline Result<> check_foldable(const char* name, const AnyView& view) {
  if (view.data() == nullptr) return invalid("fold_batch_norm: ", name, " is not writable");
  if (const int axis = self_overlapping_axis(view); axis >= 0) {
    return invalid("fold_batch_norm: ", name, " overlaps itself along axis ", axis);
  }
  return {};
}

/// A channel's scale is at least this share of the layer's coarsest. Batch norms leave channels whose weights
/// are next to nothing but whose bias is not, and the bias counts in steps of the weights' scale. In fifteen
/// trained networks, this left every bias 30 times within 32 bits, and cost no output more than 0.004 of an
/// 8-bit step.
inline constexpr float finest_scale_share = 0x1p-10F;

/// `least_scale(channel)` may ask for a coarser scale than the weights need.
template <class LeastScale>
Result<Tensor<QSymm8>> quantize_channels(const ConstView<Float32>& weights, int axis,
                                         const LeastScale& least_scale) {
  std::vector<float> scales(to_size(weights.shape()[axis]));
  for_each_weight(weights, axis, [&](Index offset, std::size_t channel) {
    const float magnitude = std::abs(weights.data()[offset]);
    if (magnitude > scales[channel] || std::isnan(magnitude)) scales[channel] = magnitude;
  });
  const float overall = *std::max_element(scales.begin(), scales.end());
  for (std::size_t channel = 0; channel < scales.size(); ++channel) {
    if (!std::isfinite(scales[channel])) {
      return invalid("quantize_weights: channel ", channel, " holds ", scales[channel],
                     ", which is not finite");
    }
    // Any scale suits a channel of zeros, but its bias needs one that is as fine as the others.
    const float reach =
        scales[channel] > 0 ? std::max(scales[channel], overall * finest_scale_share) : overall;
    scales[channel] =
        std::max(choose_quantization(QSymm8, 0, reach).scale, least_scale(static_cast<Index>(channel)));
  }
  Result<Tensor<QSymm8>> result = Tensor<QSymm8>::create(weights.shape(), {.scales = scales, .axis = axis});
  NNKERN_TRY(result);
  std::int8_t* stored = result->data();
  for_each_weight(weights, axis, [&](Index offset, std::size_t channel) {
    *stored++ = quantize<QSymm8>(weights.data()[offset], {.scale = scales[channel]});
  });
  return result;
}

}  // namespace detail

/// Symmetric 8-bit weights with a scale for each index of `axis`. The channel's largest magnitude becomes
/// 127, unless it is below 1/1024 of the layer's largest: a finer scale would leave no room for the channel's
/// bias. Weights that are not finite are refused.
inline Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis) {
  const Result<int> channel_axis = detail::channel_axis_of("quantize_weights", weights, axis);
  NNKERN_TRY(channel_axis);
  return detail::quantize_channels(weights, *channel_axis, [](Index) { return 0.0F; });
}

/// The same, with scales so coarse that `bias` is sure to fit into Int32, even if all the weights are next to
/// nothing. `input` is the quantisation of the layer's input.
inline Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis,
                                               const ConstView<Float32>& bias, const Quantization& input) {
  const char* function = "quantize_weights";
  const Result<int> channel_axis = detail::channel_axis_of(function, weights, axis);
  NNKERN_TRY(channel_axis);
  NNKERN_TRY(detail::check_channel_list(function, "bias", bias, weights.shape()[*channel_axis]));
  // The other half of Int32 is left for the products.
  const auto least_scale = [&](Index channel) {
    return static_cast<float>(std::abs(bias(channel)) / (input.scale * 0x1p30));
  };
  for (Index channel = 0; channel < bias.shape()[0]; ++channel) {
    if (input.scale > 0 && std::isfinite(least_scale(channel))) continue;
    return detail::invalid(function, ": no scale fits bias ", bias(channel), " of channel ", channel,
                           " to the input's scale ", input.scale);
  }
  return detail::quantize_channels(weights, *channel_axis, least_scale);
}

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
  for (Index o = 0; o < channels; ++o) {
    const float scale = weights.scales.empty() ? weights.scale : weights.scales[detail::to_size(o)];
    const double step = static_cast<double>(input.scale) * scale;
    if (!(input.scale > 0 && scale > 0 && std::isfinite(step))) {
      return detail::invalid("quantize_bias: the scales of input and weights are ", input.scale, " and ",
                             scale, ", but must be finite and above 0");
    }
    const double steps = std::nearbyint(bias(o) / step);
    const auto lowest = static_cast<double>(std::numeric_limits<Element<B>>::min());
    if (!(steps >= lowest && steps < -lowest)) {
      return detail::invalid(
          "quantize_bias: bias ", bias(o), " of channel ", o, " is ", steps, " steps, which ", B,
          " cannot hold; pass the bias and the input's quantisation to quantize_weights too");
    }
    result->data()[o] = static_cast<Element<B>>(steps);
  }
  return result;
}

/// Changes a layer's weights and bias so that it also does the batch norm that follows it. With
/// `f = gamma / sqrt(variance + epsilon)`, weights become `weights * f` and bias `(bias - mean) * f + beta`.
/// `bias` and the four coefficients are `[O]`; give a layer without a bias one of zeros.
inline Result<> fold_batch_norm(const View<Float32>& weights, int axis, const View<Float32>& bias,
                                const ConstView<Float32>& mean, const ConstView<Float32>& variance,
                                const ConstView<Float32>& gamma, const ConstView<Float32>& beta,
                                float epsilon = 1e-5F) {
  const char* function = "fold_batch_norm";
  const Result<int> channel_axis = detail::channel_axis_of(function, weights, axis);
  NNKERN_TRY(channel_axis);
  const Index channels = weights.shape()[*channel_axis];
  NNKERN_TRY(detail::check_channel_list(function, "bias", bias, channels));
  NNKERN_TRY(detail::check_channel_list(function, "mean", mean, channels));
  NNKERN_TRY(detail::check_channel_list(function, "variance", variance, channels));
  NNKERN_TRY(detail::check_channel_list(function, "gamma", gamma, channels));
  NNKERN_TRY(detail::check_channel_list(function, "beta", beta, channels));
  NNKERN_TRY(detail::check_foldable("weights", weights));
  NNKERN_TRY(detail::check_foldable("bias", bias));
  if (!(epsilon >= 0)) return detail::invalid(function, ": epsilon is ", epsilon, ", but must be at least 0");
  std::vector<double> factors;
  std::vector<double> offsets;
  for (Index o = 0; o < channels; ++o) {
    factors.push_back(gamma(o) / std::sqrt(static_cast<double>(variance(o)) + epsilon));
    offsets.push_back((static_cast<double>(bias(o)) - mean(o)) * factors.back() + beta(o));
  }
  for (Index o = 0; o < channels; ++o) bias(o) = static_cast<float>(offsets[detail::to_size(o)]);
  detail::for_each_weight(weights, *channel_axis, [&](Index offset, std::size_t channel) {
    weights.data()[offset] = static_cast<float>(weights.data()[offset] * factors[channel]);
  });
  return {};
}

}  // namespace nnkern

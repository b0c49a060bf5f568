// Defines the functions of weights.hpp.
#pragma once

#include <vector>

#include "nnkern/core/overlap.hpp"
#include "nnkern/quant/weights.hpp"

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

NNKERN_DEFINITION Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis) {
  const Result<int> channel_axis = detail::channel_axis_of("quantize_weights", weights, axis);
  NNKERN_TRY(channel_axis);
  return detail::quantize_channels(weights, *channel_axis, [](Index) { return 0.0F; });
}

NNKERN_DEFINITION Result<Tensor<QSymm8>> quantize_weights(const ConstView<Float32>& weights, int axis,
                                                          const ConstView<Float32>& bias,
                                                          const Quantization& input) {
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

NNKERN_DEFINITION Result<> detail::quantize_bias_into(const AnyView& stored, const ConstView<Float32>& bias,
                                                      const Quantization& input,
                                                      const Quantization& weights) {
  const double limit = stored.type() == Int32 ? 0x1p31 : 0x1p63;
  for (Index o = 0; o < stored.shape()[0]; ++o) {
    const float scale = weights.scales.empty() ? weights.scale : weights.scales[to_size(o)];
    const double step = static_cast<double>(input.scale) * scale;
    if (!(input.scale > 0 && scale > 0 && std::isfinite(step))) {
      return invalid("quantize_bias: the scales of input and weights are ", input.scale, " and ", scale,
                     ", but must be finite and above 0");
    }
    const double steps = std::nearbyint(bias(o) / step);
    if (!(steps >= -limit && steps < limit)) {
      return invalid("quantize_bias: bias ", bias(o), " of channel ", o, " is ", steps, " steps, which ",
                     stored.type(),
                     " cannot hold; pass the bias and the input's quantisation to quantize_weights too");
    }
    store_real(stored.type(), static_cast<Byte*>(stored.data()) + o * element_size(stored.type()), steps, 1,
               0);
  }
  return {};
}

NNKERN_DEFINITION Result<> fold_batch_norm(const View<Float32>& weights, int axis, const View<Float32>& bias,
                                           const ConstView<Float32>& mean, const ConstView<Float32>& variance,
                                           const ConstView<Float32>& gamma, const ConstView<Float32>& beta,
                                           float epsilon) {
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

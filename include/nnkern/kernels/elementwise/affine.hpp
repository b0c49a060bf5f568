// `(x - mean) * gain + offset`, with coefficients for each channel: the second half of the norms.
#pragma once

#include "nnkern/kernels/elementwise/fixed_point.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `(x - pivot) * gain + shift`, in floats. The pivot is the float nearest to the mean, so the difference
/// is accurate however large the mean is, and the shift makes up for the rest.
struct Affine {
  Affine(double mean, double exact_gain, double offset)
      : pivot(static_cast<float>(mean)), gain(static_cast<float>(exact_gain)) {
    const double rest = pivot - mean;
    shift = static_cast<float>(
        std::isfinite(gain) && std::isfinite(rest) ? offset + no_contract(rest * exact_gain) : offset);
  }

  float pivot;
  float gain;
  float shift;
};

/// The inputs after x are the pivots, gains and shifts.
template <Storage S>
NNKERN_KERNEL void affine_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read(arguments.a);
  const Reader<Storage::Float> coefficient;
  map_blocks<4>(run, Writer<S, Guard::Nan>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return times_plus<S>(read(from[0], i) - coefficient(from[1], i), coefficient(from[2], i),
                         coefficient(from[3], i));
  });
}

/// The inputs after x are the gains and shifts.
template <Storage S>
NNKERN_KERNEL void plain_affine_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read(arguments.a);
  const Reader<Storage::Float> coefficient;
  map_blocks<3>(run, Writer<S>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return multiply_add(read(from[0], i), coefficient(from[1], i), coefficient(from[2], i));
  });
}

struct AffineKernels {
  MapKernel general;
  MapKernel plain;  ///< without a pivot, for moderate coefficients
};

template <DataType D>
inline constexpr AffineKernels affine_kernels = [] {
  constexpr Storage s = storage_of(D);
  if constexpr (s == Storage::Quant8) {
    return AffineKernels{affine_kernel<s>, fixed_affine_kernel<Element<D>>};
  } else {
    return AffineKernels{affine_kernel<s>, plain_affine_kernel<s>};
  }
}();

/// An `Affine` for each channel of an image, in scratch.
class ChannelAffines {
 public:
  ChannelAffines(ScratchLayout& parts, Index channels)
      : channels_(channels),
        pivots_(parts.take<float>(channels)),
        gains_(parts.take<float>(channels)),
        shifts_(parts.take<float>(channels)) {}

  void set(Index channel, const Affine& affine) const {
    pivots_[channel] = affine.pivot;
    gains_[channel] = affine.gain;
    shifts_[channel] = affine.shift;
  }

  /// Uses up what was set.
  void apply(const AffineKernels& kernels, Layout layout, const AnyConstView& x, const AnyView& y,
             const ContextRef& context) const {
    const Shape shape = layout == NHWC ? Shape{channels_} : Shape{channels_, 1, 1};
    const AnyConstView pivots(Float32, pivots_, shape);
    const AnyConstView gains(Float32, gains_, shape);
    const AnyConstView shifts(Float32, shifts_, shape);
    const MapArguments arguments{StorageParams(y), StorageParams(x)};
    if (drop_pivots(storage_of(x.type()), arguments.a))
      return map(y, {&x, &gains, &shifts}, kernels.plain, arguments, context);
    map(y, {&x, &pivots, &gains, &shifts}, kernels.general, arguments, context);
  }

 private:
  /// Moves the pivots into the shifts, if that costs no channel its accuracy.
  bool drop_pivots(Storage storage, const StorageParams& x) const {
    // The product of two floats is exact, so it does not matter whether the compiler fuses it.
    const auto product = [&](Index c) { return double{pivots_[c]} * gains_[c]; };
    for (Index c = 0; c < channels_; ++c) {
      // Floats lose 2^-23 of the product, which must be little beside a step, or the input and the result.
      const bool moderate = storage == Storage::Quant8 ? fits_fixed_point(gains_[c], shifts_[c] - product(c))
                            : storage == Storage::Quant16
                                ? std::abs(product(c)) <= 0x1p18 && std::abs(gains_[c]) <= 64
                                : std::abs(product(c)) <= 16 && std::abs(gains_[c]) <= 8;
      if (!moderate || !std::isfinite(shifts_[c])) return false;
    }
    for (Index c = 0; c < channels_; ++c) {
      const double shift = shifts_[c] - product(c);
      shifts_[c] = static_cast<float>(shift);
      if (storage != Storage::Quant8) continue;
      const std::int32_t gain = to_fixed_point(gains_[c]);
      store<std::int32_t>(gains_ + c, gain);
      store<std::int32_t>(shifts_ + c, less_zero_point(to_fixed_point(shift + 0.5), gain, x));
    }
    return true;
  }

  Index channels_;
  float* pivots_;
  float* gains_;
  float* shifts_;
};

/// The real value at `index` of a view of rank 1, or `otherwise` if that is absent.
inline double coefficient_at(const AnyConstView& view, Index index, double otherwise = 0) {
  if (!view.present()) return otherwise;
  const Byte* at = static_cast<const Byte*>(view.data()) + index * byte_stride(view, 0);
  if (view.type() == Float32) return load<float>(at);
  return load_real(view.type(), at, view.quantization().scale, view.quantization().zero_point);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

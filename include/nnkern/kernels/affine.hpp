// `(x - mean) * gain + offset`, with coefficients for each channel: the second half of the norms.
#pragma once

#include "nnkern/kernels/map.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `(x - pivot) * gain + shift`, in floats. The pivot is the float nearest to the mean, so the difference
/// is accurate however large the mean is, and the shift makes up for the rest.
struct Affine {
  Affine(double mean, double exact_gain, double offset)
      : pivot(static_cast<float>(mean)), gain(static_cast<float>(exact_gain)) {
    const double rest = pivot - mean;
    shift = static_cast<float>(
        std::isfinite(gain) && std::isfinite(rest) ? offset + settled(rest * exact_gain) : offset);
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

/// An `Affine` for each channel of an image, in scratch.
class ChannelAffines {
 public:
  ChannelAffines(Carver& carver, Index channels)
      : channels_(channels),
        values_{carver.take<float>(channels), carver.take<float>(channels), carver.take<float>(channels)} {}

  void set(Index channel, const Affine& affine) const {
    values_[0][channel] = affine.pivot;
    values_[1][channel] = affine.gain;
    values_[2][channel] = affine.shift;
  }

  void apply(MapKernel kernel, Layout layout, const AnyConstView& x, const AnyView& y,
             const ContextRef& context) const {
    const Shape shape = layout == NHWC ? Shape{channels_} : Shape{channels_, 1, 1};
    const AnyConstView pivots(Float32, values_[0], shape);
    const AnyConstView gains(Float32, values_[1], shape);
    const AnyConstView shifts(Float32, values_[2], shape);
    map(y, {&x, &pivots, &gains, &shifts}, kernel, {Format(y), Format(x)}, context);
  }

 private:
  Index channels_;
  std::array<float*, 3> values_;
};

/// The real value at `index` of a view of rank 1, or `otherwise` if that is absent.
inline double coefficient_at(const AnyConstView& view, Index index, double otherwise = 0) {
  if (!view.present()) return otherwise;
  const Byte* at = static_cast<const Byte*>(view.data()) + index * byte_stride(view, 0);
  if (view.type() == Float32) return load<float>(at);
  return load_real(view.type(), at, view.quantization().scale, view.quantization().zero_point);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

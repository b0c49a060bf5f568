// `(x - mean) * gain + offset`, with coefficients for each channel: the second half of the norms.
#pragma once

#include "nnkern/kernels/elementwise/driver.hpp"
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

struct AffineConstants {
  StorageParams x = {};
  StorageParams y = {};
};

/// The inputs after x are the gains, shifts and pivots.
template <Storage S>
NNKERN_KERNEL void affine_kernel(const MapRun& run, const AffineConstants& constants) {
  const Reader<S> read(constants.x);
  const Reader<Storage::Float> coefficient;
  map_blocks<4>(run, Writer<S, Guard::Nan>(constants.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return times_plus<S>(read(from[0], i) - coefficient(from[3], i), coefficient(from[1], i),
                         coefficient(from[2], i));
  });
}

/// The inputs after x are the gains and shifts.
template <Storage S>
NNKERN_KERNEL void plain_affine_kernel(const MapRun& run, const AffineConstants& constants) {
  const Reader<S> read(constants.x);
  const Reader<Storage::Float> coefficient;
  map_blocks<3>(run, Writer<S>(constants.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return multiply_add(read(from[0], i), coefficient(from[1], i), coefficient(from[2], i));
  });
}

/// The same in fixed point, for stored bytes of type T.
template <class T>
NNKERN_KERNEL void fixed_affine_kernel(const MapRun& run, const AffineConstants& constants) {
  map_fixed_point<3>(run, constants.y, [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return cast<U32>(load_quarter_as_i32<T>(from[0], i)) * load<U32>(from[1] + i * vector_bytes) +
           load<U32>(from[2] + i * vector_bytes);
  });
}

struct AffineKernels {
  MapKernel<AffineConstants> general;
  MapKernel<AffineConstants> plain;  ///< without a pivot, for moderate coefficients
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

/// Writes a table with an `Affine` for each channel: all gains, all shifts and all pivots, each list aligned,
/// and then whether the pivots are needed.
class AffineTable {
 public:
  static Index list_bytes(Index channels) { return aligned_size(size_product({channels, 4})); }
  static Index bytes(Index channels) {
    return size_sum(size_product({3, list_bytes(channels)}), sizeof(bool));
  }

  AffineTable(Byte* table, Index channels)
      : channels_(channels),
        gains_(reinterpret_cast<float*>(table)),
        shifts_(gains_ + list_bytes(channels) / 4),
        pivots_(shifts_ + list_bytes(channels) / 4) {}

  void set(Index channel, const Affine& affine) const {
    pivots_[channel] = affine.pivot;
    gains_[channel] = affine.gain;
    shifts_[channel] = affine.shift;
  }

  /// Once every channel is set.
  void finish(Storage storage, const StorageParams& x) const {
    store<bool>(pivots_ + list_bytes(channels_) / 4, !drop_pivots(storage, x));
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
  float* gains_;
  float* shifts_;
  float* pivots_;
};

/// Applies such a table to an image.
class AffineMap {
 public:
  AffineMap(const AffineKernels& kernels, Layout layout, const AnyConstView& x, const AnyView& y)
      : channels(x.shape()[layout == NHWC ? 3 : 1]),
        storage(storage_of(x.type())),
        constants{StorageParams(x), StorageParams(y)},
        kernels_(kernels),
        loop_(operands(x, phantom(Float32, layout == NHWC ? Shape{channels} : Shape{channels, 1, 1}), y),
              y.shape(), 12) {}

  void run(Byte* y, const Byte* x, const Byte* table, const Threads& threads) const {
    const Index list = AffineTable::list_bytes(channels);
    const bool has_pivots = load<bool>(table + 3 * list);
    const Byte* const inputs[] = {x, table, table + list, table + 2 * list};
    const auto kernel = has_pivots ? kernels_.general : kernels_.plain;
    loop_.run({y, {inputs, has_pivots ? 4U : 3U}, [&](const MapRun& blocks) { kernel(blocks, constants); }},
              threads);
  }

  Index channels;
  Storage storage;
  AffineConstants constants;

 private:
  static MapOperands operands(const AnyConstView& x, const AnyConstView& list, const AnyView& y) {
    return {y, {&x, &list, &list, &list}};
  }

  AffineKernels kernels_;
  MapLoop loop_;
};

/// How to read an input that has a real value for each channel, or one for all.
class Coefficients {
 public:
  /// An absent input reads as `otherwise`.
  explicit Coefficients(const AnyConstView& view, double otherwise = 0)
      : present_(view.present()),
        type_(view.type()),
        scale_(view.quantization().scale),
        zero_point_(view.quantization().zero_point),
        otherwise_(otherwise) {
    for (int axis = 0; axis < view.rank(); ++axis) {
      if (view.shape()[axis] != 1) stride_ = byte_stride(view, axis);
    }
  }

  double operator()(const Byte* data, Index channel) const {
    if (!present_) return otherwise_;
    const Byte* const at = data + channel * stride_;
    return type_ == Float32 ? load<float>(at) : load_real(type_, at, scale_, zero_point_);
  }

 private:
  bool present_;
  DataType type_;
  float scale_;
  std::int32_t zero_point_;
  double otherwise_;
  Index stride_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

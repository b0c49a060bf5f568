// The same real values in another type or quantisation.
#pragma once

#include "nnkern/kernels/elementwise/driver.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct ConvertConstants {
  StorageParams x = {};
  StorageParams y = {};
  float ratio = 1;  ///< x's scale over y's
};

template <Storage From, Storage To>
NNKERN_KERNEL void convert_kernel(const MapRun& run, const ConvertConstants& constants) {
  const Reader<From> read(constants.x);
  const F32 ratio(constants.ratio);
  const Writer<To, in_steps(From) ? Guard::Range : Guard::Nan> write(constants.y);
  map_blocks<1>(run, write, [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    return in_steps(From) || in_steps(To) ? read(from[0], i) * ratio : read(from[0], i);
  });
}

/// For bytes whose steps stay the same, but for the clamp.
NNKERN_KERNEL inline void clamp_bytes(const MapRun& run, const ConvertConstants& constants) {
  const StorageParams& y = constants.y;
  const U8 flip_x = splat<U8>(constants.x.flip);
  const U8 flip_y = splat<U8>(y.flip);
  const U8 lower = splat<U8>(static_cast<std::int32_t>(y.lower) + y.zero);
  const U8 upper = splat<U8>(static_cast<std::int32_t>(y.upper) + y.zero);
  map_bytes(run, [&](U8 x) NNKERN_LAMBDA { return smaller(larger(x ^ flip_x, lower), upper) ^ flip_y; });
}

/// For tensors with one scale each. The clamp counts only for a quantised y.
template <Storage From, Storage To>
BoundMap<ConvertConstants> conversion(const AnyConstView& x, const AnyView& y, const Clamp& clamp = {}) {
  ConvertConstants constants{.x = StorageParams(x), .y = StorageParams(y, clamp)};
  constants.ratio = factor(constants.x.scale / constants.y.scale);
  const MapOperands operands(y, {&x});
  if constexpr (From == Storage::Quant8 && To == From) {
    if (constants.ratio == 1 && constants.x.zero == constants.y.zero)
      return {operands, clamp_bytes, constants, 2};
  }
  return {operands, convert_kernel<From, To>, constants, 6};
}

/// A conversion into a part of an operator's output, from one of its inputs or from that part itself.
struct PartConversion {
  static constexpr int in_place = -1;

  void run(const Frame& frame) const {
    Byte* const to = frame.y + offset;
    const Byte* const from[4] = {input == in_place ? to : frame.x[input]};  // as many as a map may read
    map.run({.y = to, .x = from, .threads = frame.threads});
  }

  int input;
  Index offset;
  BoundMap<ConvertConstants> map;
};

/// The second and third inputs are the scales of x and y.
template <Storage From, Storage To>
NNKERN_KERNEL void per_channel_kernel(const MapRun& run, const ConvertConstants& constants) {
  const Reader<From> read(constants.x);
  const Reader<Storage::Float> scale;
  map_blocks<3>(run, Writer<To, Guard::Nan>(constants.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 real = scaled<From>(read(from[0], i), scale(from[1], i));
    return in_steps(To) ? divide(real, scale(from[2], i)) : real;
  });
}

/// A conversion in which x or y has a scale for each channel. It refers to those scales.
class PerChannelConversion {
 public:
  PerChannelConversion(MapKernel<ConvertConstants> kernel, const AnyConstView& x, const AnyView& y)
      : kernel_(kernel),
        constants_{.x = StorageParams(x), .y = StorageParams(y)},
        x_(x.quantization()),
        y_(y.quantization()),
        loop_(operands(x, scales_of(x), scales_of(y), y), y.shape(), 12) {}

  void run(const Frame& frame) const {
    const auto scales = [](const Quantization& q) {
      return reinterpret_cast<const Byte*>(q.scales.empty() ? &q.scale : q.scales.data());
    };
    const Byte* const x[] = {frame.x[0], scales(x_), scales(y_)};
    loop_.run({frame.y, x, [&](const MapRun& blocks) { kernel_(blocks, constants_); }}, frame.threads);
  }

 private:
  /// The scales of a view, shaped to broadcast over it.
  static AnyConstView scales_of(const AnyConstView& view) {
    const Quantization& q = view.quantization();
    if (q.scales.empty()) return phantom(Float32, {});
    Shape shape{q.scales.size()};
    while (shape.size() < view.rank() - q.axis) shape.push_back(1);
    return phantom(Float32, shape);
  }

  static MapOperands operands(const AnyConstView& x, const AnyConstView& x_scales,
                              const AnyConstView& y_scales, const AnyView& y) {
    return {y, {&x, &x_scales, &y_scales}};
  }

  MapKernel<ConvertConstants> kernel_;
  ConvertConstants constants_;
  Quantization x_;
  Quantization y_;
  MapLoop loop_;
};

template <DataType From>
void bind_convert(const Call& call, Emit emit) {
  const AnyConstView& x = call.x[0];
  with_type<Float32, Float16, QSymm16, QSymm8>(call.y.type(), [&]<DataType To>(TypeTag<To>) {
    constexpr Storage from = storage_of(From);
    constexpr Storage to = storage_of(To);
    if constexpr (From == QSymm8 || To == QSymm8) {
      if (!x.quantization().scales.empty() || !call.y.quantization().scales.empty())
        return emit(Bound(PerChannelConversion(per_channel_kernel<from, to>, x, call.y)));
    }
    emit(Bound(conversion<from, to>(x, call.y)));
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// The kernels of `prelu`.
#pragma once

#include "nnkern/kernels/elementwise/driver.hpp"
#include "nnkern/kernels/elementwise/halves.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct PreluConstants {
  StorageParams x = {};
  StorageParams alpha = {};
  StorageParams y = {};
  float x_to_steps = 1;        ///< brings x to steps of y
  float product_to_steps = 1;  ///< and its product with alpha
};

template <Storage S>
NNKERN_KERNEL void prelu_kernel(const MapRun& run, const PreluConstants& constants) {
  const Reader<S> read_x(constants.x);
  const Reader<S> read_alpha(constants.alpha);
  const F32 plain(constants.x_to_steps);
  const F32 product(constants.product_to_steps);
  map_blocks<2>(run, Writer<S>(constants.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 x = read_x(from[0], i);
    return select(less(x, F32(0)), scaled<S>(read_alpha(from[1], i) * x, product), scaled<S>(x, plain));
  });
}

template <DataType D>
void bind_prelu(const Call& call, Emit emit) {
  PreluConstants constants{
      .x = StorageParams(call.x[0]), .alpha = StorageParams(call.x[1]), .y = StorageParams(call.y)};
  const double ratio = constants.x.scale / constants.y.scale;
  constants.x_to_steps = factor(ratio);
  constants.product_to_steps = factor(ratio * constants.alpha.scale);
  MapKernel<PreluConstants> kernel = prelu_kernel<storage_of(D)>;
#if NNKERN_NEON == 64
  if (D == Float16 && this_cpu().has_half_arithmetic)
    kernel = halves_kernel<PreluConstants, prelu_halves, false>;
#endif
  emit_binary(call, kernel, constants, false, emit);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

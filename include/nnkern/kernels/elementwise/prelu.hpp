// The kernels of `prelu`.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/driver.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `k` brings x, and its product with alpha, to steps of y.
template <Storage S>
NNKERN_KERNEL void prelu_kernel(const MapRun& run, const MapArguments& arguments) {
  const Reader<S> read_x(arguments.a);
  const Reader<S> read_alpha(arguments.b);
  const F32 plain(arguments.k[0]);
  const F32 product(arguments.k[1]);
  map_blocks<2>(run, Writer<S>(arguments.y), [&](int i, const Byte* const* from) NNKERN_LAMBDA {
    const F32 x = read_x(from[0], i);
    return select(less(x, F32(0)), scaled<S>(read_alpha(from[1], i) * x, product), scaled<S>(x, plain));
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

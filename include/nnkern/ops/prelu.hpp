// prelu.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/map.hpp"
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

namespace nnkern::inline NNKERN_ISA {

/// `x < 0 ? alpha * x : x`. They broadcast as in `add`: per channel in NCHW, alpha is `[C, 1, 1]`.
template <DataType D>
Result<> prelu(const ConstView<D>& x, const ConstView<D>& alpha, const View<D>& y,
               const PreluParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_prelu(x, alpha, y, params));
  MapArguments arguments{Format(y), Format(x), Format(alpha)};
  const double ratio = arguments.a.scale / arguments.y.scale;
  arguments.k = {factor(ratio), factor(ratio * arguments.b.scale)};
  map(y, {&untyped(x), &untyped(alpha)}, prelu_kernel<storage_of(D)>, arguments, context);
  return {};
}

}  // namespace nnkern::inline NNKERN_ISA

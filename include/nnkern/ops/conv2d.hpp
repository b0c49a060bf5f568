// conv2d.
#pragma once

#include "nnkern/kernels/conv/conv2d.hpp"
#include "nnkern/ops/prepared.hpp"

namespace nnkern::inline NNKERN_ISA {

/// A convolution whose weights are packed once. Quantised sums are exact, and the result is rounded once.
template <DataType D, Layout L>
class Conv2d : public detail::PreparedHandle<D> {
 public:
  [[gnu::noinline]] static Result<Conv2d> create(const WeightedSetup& setup, const Conv2dParams& params = {},
                                                 detail::ConvAlgorithm algorithm = {}) {
    using namespace detail;
    NNKERN_TRY(check_conv2d_setup(L, D, setup, params));
    PreparedResult prepared = prepare_conv2d<D>(L, setup, params, algorithm);
    NNKERN_TRY(prepared);
    return Conv2d(std::move(*prepared), params.padding);
  }

 private:
  using detail::PreparedHandle<D>::PreparedHandle;
};

/// Prepares a `Conv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
[[gnu::noinline]] Result<> conv2d(const ConstView<D>& x, const AnyConstView& weights,
                                  const AnyConstView& bias, const View<D>& y, const Conv2dParams& params = {},
                                  detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_conv2d(L, x, weights, bias, y, params));
  return detail::prepare_and_run<Conv2d<D, L>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

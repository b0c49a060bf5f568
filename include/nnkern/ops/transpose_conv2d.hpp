// transpose_conv2d.
#pragma once

#include "nnkern/kernels/conv/transposed.hpp"
#include "nnkern/ops/prepared.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Input row h adds into output row `h*stride + kh*dilation - top`, and likewise the columns.
template <DataType D, Layout L>
class TransposeConv2d : public detail::PreparedHandle<D> {
 public:
  static Result<TransposeConv2d> create(const WeightedSetup& setup,
                                        const TransposeConv2dParams& params = {}) {
    using namespace detail;
    NNKERN_TRY(check_transpose_conv2d_setup(L, D, setup, params));
    PreparedResult prepared = prepare_transpose_conv2d<D>(L, setup, params);
    NNKERN_TRY(prepared);
    return TransposeConv2d(std::move(*prepared), params.padding);
  }

 private:
  using detail::PreparedHandle<D>::PreparedHandle;
};

/// Prepares a `TransposeConv2d` and runs it once, which allocates. `bias` may be `{}`.
template <Layout L, DataType D>
[[gnu::noinline]] Result<> transpose_conv2d(const ConstView<D>& x, const AnyConstView& weights,
                                            const AnyConstView& bias, const View<D>& y,
                                            const TransposeConv2dParams& params = {},
                                            detail::ContextRef context = {}) {
  NNKERN_TRY(detail::check_transpose_conv2d(L, x, weights, bias, y, params));
  return detail::prepare_and_run<TransposeConv2d<D, L>>(x, weights, bias, y, params, context);
}

}  // namespace nnkern::inline NNKERN_ISA

// transpose_conv2d.
#pragma once

#include "nnkern/kernels/conv/transposed.hpp"

namespace nnkern::inline NNKERN_ISA {

/// Input row h adds into output row `h*stride + kh*dilation - top`, and likewise the columns.
template <DataType D, Layout L>
class TransposeConv2d : public detail::PreparedHandle<D, detail::TransposedConvolution> {
 public:
  static Result<TransposeConv2d> create(const WeightedSetup& setup,
                                        const TransposeConv2dParams& params = {}) {
    using namespace detail;
    NNKERN_TRY(check_transpose_conv2d_setup(L, D, setup, params));
    Result<TransposedConvolution> layer =
        TransposedConvolution::create(L, D, setup, params, choose_kernel_set<storage_of(D), TileKind::Dot>);
    NNKERN_TRY(layer);
    return TransposeConv2d(std::move(*layer));
  }

 private:
  using detail::PreparedHandle<D, detail::TransposedConvolution>::PreparedHandle;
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

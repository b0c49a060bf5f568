// lrn.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/spatial/lrn.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `x * (k + alpha*S)^-beta`, where S is the sum of squares over `size` channels or `size` x `size` pixels
/// around x. May run in place.
template <Layout L, DataType D>
Result<> lrn(const ConstView<D>& x, const View<D>& y, const LrnParams& params = {},
             detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_lrn(L, x, y, params));
  if (y.shape().elements() == 0) return {};
  constexpr Storage s = storage_of(D);
  const bool usual =
      params.beta == 0.75F && params.k >= FLT_MIN && params.alpha >= 0 && params.size <= lrn_piece;
  LrnJob job{{L, image_extents(L, x.shape()), params, context.threads()},
             size_of(s),
             decode_rows<s>,
             usual ? lrn_rows<s, true> : lrn_rows<s, false>,
             StorageParams(x),
             StorageParams(y)};
  const Result<Byte*> scratch = context.scratch(job.box.bytes());
  NNKERN_TRY(scratch);
  job.constants = {.taps = 2 * job.box.middle_reach + 1,
                   .tap_stride = job.box.inner * 4,
                   .squared = job.box.within,
                   .alpha = static_cast<float>(params.alpha * job.input.scale * job.input.scale),
                   .beta = params.beta,
                   .k = params.k,
                   .ratio = factor(job.input.scale / job.output.scale)};
  run_lrn(job, L, {AnyConstView(x), L}, {AnyView(y), L}, *scratch, context);
  return {};
}

template <Layout L>
Result<Index> lrn_scratch_size(DataType type, const Shape& x, const LrnParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("lrn", "x", type));
  NNKERN_TRY(check_image("lrn", "x", L, x));
  NNKERN_TRY(check_bounded("lrn", "size", params.size));
  return x.elements() == 0 ? 0
                           : ContextRef::scratch_request(
                                 LrnBox(L, image_extents(L, x), params, std::max(threads, 1)).bytes());
}

}  // namespace nnkern::inline NNKERN_ISA

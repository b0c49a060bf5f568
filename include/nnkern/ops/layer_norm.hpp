// layer_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/reduce/layer_norm.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::inline NNKERN_ISA {

/// `(x - mean) / sqrt(variance + epsilon) * gamma + beta`, over all axes from `axis` on. `gamma` and `beta`
/// have the shape of those axes, or are `{}` for 1 and 0. May run in place.
template <DataType D>
Result<> layer_norm(const ConstView<D>& x, const AnyConstView& gamma, const AnyConstView& beta,
                    const View<D>& y, const LayerNormParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  NNKERN_TRY(check_layer_norm(x, gamma, beta, y, params));
  if (y.shape().elements() == 0) return {};
  constexpr Storage s = storage_of(D);
  const Lines lines(x, ~0U << normal_axis(params.axis, x.rank()), y);
  LineArguments arguments{StorageParams(y), StorageParams(x)};
  arguments.k[0] = params.epsilon / (arguments.x.scale * arguments.x.scale);
  if (gamma.present() || beta.present()) {
    const Result<Byte*> scratch = context.scratch(layer_norm_bytes(lines.length));
    NNKERN_TRY(scratch);
    for (Index i = 0; i < 2; ++i) {
      const AnyConstView& given = i == 0 ? gamma : beta;
      float* const start = reinterpret_cast<float*>(*scratch) + i * (lines.length + block);
      std::fill_n(start, given.present() ? block : block + lines.length, i == 0 ? 1.0F : 0.0F);
      const AnyView floats(Float32, start + block, axes_from(x.shape(), params.axis));
      if (given.present())
        given.type() == Float32 ? copy_view(given, floats, context)
                                : rescale<s, Storage::Float>(given, floats, context);
      arguments.data[to_size(i)] = start + block;
    }
  }
  run_lines(lines, layer_norm_lines<s>, arguments, context, 16);
  return {};
}

template <DataType D>
Result<> layer_norm(const ConstView<D>& x, const View<D>& y, const LayerNormParams& params = {},
                    detail::ContextRef context = {}) {
  return layer_norm(x, {}, {}, y, params, context);
}

/// With gamma or beta. Without them it needs none.
inline Result<Index> layer_norm_scratch_size(DataType type, const Shape& x,
                                             const LayerNormParams& params = {}, int /*threads*/ = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("layer_norm", "x", type));
  NNKERN_TRY(check_extents("layer_norm", "x", x));
  NNKERN_TRY(check_axis("layer_norm", params.axis, x.size()));
  return x.elements() == 0
             ? 0
             : ContextRef::scratch_request(layer_norm_bytes(axes_from(x, params.axis).elements()));
}

}  // namespace nnkern::inline NNKERN_ISA

// layer_norm.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/affine.hpp"
#include "nnkern/kernels/moments.hpp"
#include "nnkern/kernels/rescale.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `k[0]` is epsilon, in squared steps of x. `data` holds gamma and beta, or null for neither.
template <Storage S>
NNKERN_KERNEL void layer_norm_lines(const Lines& lines, Index begin, Index end,
                                    const LineArguments& arguments) {
  const Writer<S, Guard::Nan> write(arguments.y);
  const F32 to_steps(factor(1 / arguments.y.scale));
  const float* const gamma = arguments.data[0];
  const float* const beta = arguments.data[1];
  const bool along = lines.along;
  float values[3][block] = {};
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    find_moments(line, [&](Index k, const Moments& moments) {
      const Affine affine(moments.mean(), 1 / std::sqrt(moments.variance() + arguments.k[0]), 0);
      values[0][k] = affine.pivot;
      values[1][k] = affine.gain;
      values[2][k] = affine.shift;
    });
    const auto spread = [&](const float* v) NNKERN_LAMBDA {
      return make_block([&](int i) NNKERN_LAMBDA { return along ? F32(v[0]) : load<F32>(v + i * lanes); });
    };
    const Block pivot = spread(values[0]);
    const Block gain = spread(values[1]);
    const Block shift = spread(values[2]);
    const auto normalize = [&](const auto& finish) NNKERN_LAMBDA {
      line.transform(write, [&](int i, F32 x, Index at) NNKERN_LAMBDA {
        return scaled<S>(finish(times_plus<S>(x - pivot[i], gain[i], shift[i]), at, i * lanes), to_steps);
      });
    };
    if (gamma == nullptr) {
      normalize([](F32 x, Index, Index) NNKERN_LAMBDA { return x; });
    } else if (along) {
      normalize([&](F32 x, Index at, Index lane) NNKERN_LAMBDA {
        return times_plus<S>(x, load<F32>(gamma + at + lane), load<F32>(beta + at + lane));
      });
    } else {
      normalize([&](F32 x, Index at, Index)
                    NNKERN_LAMBDA { return times_plus<S>(x, F32(gamma[at]), F32(beta[at])); });
    }
  }
}

/// For gamma and beta as floats, each with a block before it that a short line reads.
inline Index layer_norm_bytes(Index length) { return size_product({size_sum(length, block), 8}); }

inline Shape axes_from(const Shape& x, int axis) {
  return Shape(std::span(x.begin() + normal_axis(axis, x.size()), x.end()));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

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
  LineArguments arguments{Format(y), Format(x)};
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

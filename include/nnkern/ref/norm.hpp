// References for the normalisations.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::reference {

/// Gives each element's gamma or beta.
using Coefficient = FunctionRef<double(const Indices&)>;

/// Normalises each group of elements that differ only on `axes`. The variance takes a pass of its own.
inline void standardize(const AnyConstView& x, unsigned axes, float epsilon, Coefficient gamma,
                        Coefficient beta, const Output& y) {
  walk(x.shape(), ~axes, [&](const Indices& first) {
    double count = 0;
    double sum = 0;
    walk(x.shape(), axes, first, [&](const Indices& at) {
      count += 1;
      sum += real_at(x, at);
    });
    const double mean = sum / count;
    double squares = 0;
    walk(x.shape(), axes, first, [&](const Indices& at) {
      const double offset = real_at(x, at) - mean;
      squares += offset * offset;
    });
    const double deviation = std::sqrt(squares / count + epsilon);
    walk(x.shape(), axes, first, [&](const Indices& at) {
      if (y.wants(at)) y.store(at, (real_at(x, at) - mean) / deviation * gamma(at) + beta(at));
    });
  });
}

inline void batch_norm(Layout layout, const AnyConstView& x, const AnyConstView& mean,
                       const AnyConstView& variance, const AnyConstView& gamma, const AnyConstView& beta,
                       const Output& y, const BatchNormParams& params) {
  y.fill([&](const Indices& at) {
    const Indices c{pixel(layout, at).c};
    const double deviation = std::sqrt(real_at(variance, c) + params.epsilon);
    return (real_at(x, at) - real_at(mean, c)) / deviation * real_at(gamma, c) + real_at(beta, c);
  });
}

inline void instance_norm(Layout layout, const AnyConstView& x, const AnyConstView& gamma,
                          const AnyConstView& beta, const Output& y, const InstanceNormParams& params) {
  const auto per_channel = [layout](const AnyConstView& tensor, double scalar) {
    return [layout, &tensor, scalar](const Indices& at) {
      return tensor.present() ? real_at(tensor, {pixel(layout, at).c}) : scalar;
    };
  };
  const unsigned height_and_width = layout == NCHW ? 0b1100U : 0b0110U;
  standardize(x, height_and_width, params.epsilon, per_channel(gamma, params.gamma),
              per_channel(beta, params.beta), y);
}

inline void layer_norm(const AnyConstView& x, const AnyConstView& gamma, const AnyConstView& beta,
                       const Output& y, const LayerNormParams& params) {
  const auto per_element = [](const AnyConstView& tensor, double scalar) {
    return [&tensor, scalar](const Indices& at) {
      return tensor.present() ? real_at(tensor, unbroadcast(tensor.shape(), at)) : scalar;
    };
  };
  standardize(x, all_axes << normal_axis(params.axis, x.rank()), params.epsilon, per_element(gamma, 1),
              per_element(beta, 0), y);
}

inline void l2_norm(const AnyConstView& x, const Output& y, const L2NormParams& params) {
  const unsigned axis = 1U << normal_axis(params.axis, x.rank());
  walk(x.shape(), ~axis, [&](const Indices& first) {
    double squares = 0;
    walk(x.shape(), axis, first, [&](const Indices& at) { squares += real_at(x, at) * real_at(x, at); });
    const double length = std::sqrt(larger(squares, params.epsilon));
    walk(x.shape(), axis, first, [&](const Indices& at) {
      if (y.wants(at)) y.store(at, real_at(x, at) / length);
    });
  });
}

inline void lrn(Layout layout, const AnyConstView& x, const Output& y, const LrnParams& params) {
  const std::vector<double> values = reals(as_nchw(layout, x));  // a copy, since y may be x
  const ImageExtents in = image_extents(layout, x.shape());
  const Index across = params.mode == LrnMode::Across ? params.size / 2 : 0;
  const Index within = params.size / 2 - across;
  y.fill([&](const Indices& at) {
    const ImageExtents p = pixel(layout, at);
    const auto value = [&](Index c, Index h, Index w) {
      return values[to_size(((p.n * in.c + c) * in.h + h) * in.w + w)];
    };
    double squares = 0;
    for (Index c = std::max<Index>(p.c - across, 0); c < std::min(p.c + across + 1, in.c); ++c) {
      for (Index h = std::max<Index>(p.h - within, 0); h < std::min(p.h + within + 1, in.h); ++h) {
        for (Index w = std::max<Index>(p.w - within, 0); w < std::min(p.w + within + 1, in.w); ++w) {
          squares += value(c, h, w) * value(c, h, w);
        }
      }
    }
    return value(p.c, p.h, p.w) *
           std::pow(params.k + params.alpha * squares, -static_cast<double>(params.beta));
  });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// `(x - mean) / sqrt(variance + epsilon) * gamma + beta`, each coefficient `[C]`. May run in place.
template <Layout L>
Result<> batch_norm(const AnyConstView& x, const AnyConstView& mean, const AnyConstView& variance,
                    const AnyConstView& gamma, const AnyConstView& beta, const AnyView& y,
                    const BatchNormParams& params = {}, const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_batch_norm(L, x, mean, variance, gamma, beta, y, params));
  detail::reference::batch_norm(L, x, mean, variance, gamma, beta, {y, context}, params);
  return {};
}

/// As `batch_norm`, with the mean and variance of each plane. gamma and beta are `[C]` or absent.
template <Layout L>
Result<> instance_norm(const AnyConstView& x, const AnyConstView& gamma, const AnyConstView& beta,
                       const AnyView& y, const InstanceNormParams& params = {},
                       const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_instance_norm(L, x, gamma, beta, y, params));
  detail::reference::instance_norm(L, x, gamma, beta, {y, context}, params);
  return {};
}

/// `instance_norm` without gamma and beta tensors.
template <Layout L>
Result<> instance_norm(const AnyConstView& x, const AnyView& y, const InstanceNormParams& params = {},
                       const detail::RefContext& context = {}) {
  return ref::instance_norm<L>(x, {}, {}, y, params, context);
}

/// As `batch_norm`, with the mean and variance over the axes from `axis` on. gamma and beta have the
/// shape of those axes, or are absent.
inline Result<> layer_norm(const AnyConstView& x, const AnyConstView& gamma, const AnyConstView& beta,
                           const AnyView& y, const LayerNormParams& params = {},
                           const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_layer_norm(x, gamma, beta, y, params));
  detail::reference::layer_norm(x, gamma, beta, {y, context}, params);
  return {};
}

/// `layer_norm` without gamma and beta tensors.
inline Result<> layer_norm(const AnyConstView& x, const AnyView& y, const LayerNormParams& params = {},
                           const detail::RefContext& context = {}) {
  return ref::layer_norm(x, {}, {}, y, params, context);
}

/// `x / sqrt(max(sum of x^2 along the axis, epsilon))`. May run in place.
inline Result<> l2_norm(const AnyConstView& x, const AnyView& y, const L2NormParams& params = {},
                        const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_l2_norm(x, y, params));
  detail::reference::l2_norm(x, {y, context}, params);
  return {};
}

/// `x * (k + alpha*S)^-beta`, where S is the sum of squares around x. May run in place.
template <Layout L>
Result<> lrn(const AnyConstView& x, const AnyView& y, const LrnParams& params = {},
             const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_lrn(L, x, y, params));
  detail::reference::lrn(L, x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

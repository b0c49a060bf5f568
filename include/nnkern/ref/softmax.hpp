// References for `softmax` and `log_softmax`.
#pragma once

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/softmax.hpp"

namespace nnkern::detail::reference {

/// `result` receives an element's `t = beta * (x - max)` and the sum of `exp(t)` along the axis.
inline Result<> over_exponentials(const char* op, const AnyConstView& x, const AnyView& y,
                                  const SoftmaxParams& params, const RefContext& context,
                                  double (*result)(double, double)) {
  NNKERN_TRY(check_softmax(op, x, y, params));
  const Output output(y, context);
  const unsigned axis = 1U << normal_axis(params.axis, x.rank());
  walk(x.shape(), ~axis, [&](const Indices& first) {
    double largest = real_at(x, first);
    walk(x.shape(), axis, first, [&](const Indices& at) { largest = larger(largest, real_at(x, at)); });
    const auto exponent = [&](const Indices& at) { return params.beta * (real_at(x, at) - largest); };
    double sum = 0;
    walk(x.shape(), axis, first, [&](const Indices& at) { sum += std::exp(exponent(at)); });
    walk(x.shape(), axis, first, [&](const Indices& at) {
      if (output.wants(at)) output.store(at, result(exponent(at), sum));
    });
  });
  return {};
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// `exp(t) / sum of exp(t)` along the axis, with `t = beta * (x - max)`. May run in place.
inline Result<> softmax(const AnyConstView& x, const AnyView& y, const SoftmaxParams& params = {},
                        const detail::RefContext& context = {}) {
  return detail::reference::over_exponentials("softmax", x, y, params, context,
                                              [](double t, double sum) { return std::exp(t) / sum; });
}

/// `t - log(sum of exp(t))` along the axis, with `t = beta * (x - max)`. May run in place.
inline Result<> log_softmax(const AnyConstView& x, const AnyView& y, const SoftmaxParams& params = {},
                            const detail::RefContext& context = {}) {
  return detail::reference::over_exponentials("log_softmax", x, y, params, context,
                                              [](double t, double sum) { return t - std::log(sum); });
}

}  // namespace nnkern::ref

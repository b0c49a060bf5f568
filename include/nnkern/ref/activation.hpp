// The reference for `activation`.
#pragma once

#include <numbers>

#include "nnkern/ref/elements.hpp"
#include "nnkern/spec/activation.hpp"

namespace nnkern::detail::reference {

/// A product in which a zero wins over an infinity, as it does in the limit of every function here.
inline double times(double a, double b) {
  return (a == 0 && std::isinf(b)) || (b == 0 && std::isinf(a)) ? 0 : a * b;
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// The forms of the two GELUs and of `SoftRelu` avoid cancellation and overflow in the tails.
inline double activate(Activation function, double a, double b, double x) {
  switch (function) {
    case Activation::Relu: return larger(x, 0);
    case Activation::BoundedRelu: return smaller(larger(x, b), a);
    case Activation::LeakyRelu: return x < 0 ? times(a, x) : x;
    case Activation::Elu: return x < 0 ? a * std::expm1(x) : x;
    case Activation::Abs: return std::abs(x);
    case Activation::Square: return x * x;
    case Activation::Sqrt: return std::sqrt(x);
    case Activation::Gelu: return times(x / 2, std::erfc(-x / std::numbers::sqrt2));
    case Activation::GeluTanh:
      return times(x, sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::Sigmoid: return sigmoid(x);
    case Activation::Tanh: return a * std::tanh(times(b, x));
    case Activation::Linear: return times(a, x) + b;
    case Activation::SoftRelu: return larger(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case Activation::HardSwish: return times(x, clamped(x + 3, {0, 6})) / 6;
    case Activation::Silu: return times(x, sigmoid(x));
    case Activation::Neg: return -x;
    case Activation::Exp: return std::exp(x);
    case Activation::Log: return std::log(x);
    default: return 1 / std::sqrt(x);
  }
}

inline void activation(const AnyConstView& x, const Output& y, const ActivationParams& params) {
  y.fill([&](const Indices& at) {
    return activate(params.function, activation_a(params), activation_b(params), real_at(x, at));
  });
}

}  // namespace nnkern::detail::reference

namespace nnkern::ref {

/// One of the functions of `Activation`, on each element. May run in place.
inline Result<> activation(const AnyConstView& x, const AnyView& y, const ActivationParams& params = {},
                           const detail::RefContext& context = {}) {
  NNKERN_TRY(detail::check_activation(x, y, params));
  detail::reference::activation(x, {y, context}, params);
  return {};
}

}  // namespace nnkern::ref

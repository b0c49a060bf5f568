// Parameters and validation of the normalisations. Each gives the shape of x and may run in place.
#pragma once

#include "nnkern/spec/image.hpp"

namespace nnkern {

struct BatchNormParams {
  float epsilon = 1e-5F;
};

/// A gamma or beta tensor replaces the scalar of its name.
struct InstanceNormParams {
  float gamma = 1;
  float beta = 0;
  float epsilon = 1e-5F;
};

struct LayerNormParams {
  int axis = -1;  ///< the first of the axes that are normalised
  float epsilon = 1e-5F;
};

struct L2NormParams {
  int axis = -1;
  float epsilon = 1e-12F;  ///< the least that the sum of squares counts as
};

enum class LrnMode : std::uint8_t {
  Across,  ///< `size` channels
  Within   ///< `size` x `size` pixels
};

/// `x * (k + alpha*S)^-beta`, where S is the sum of squares around x.
struct LrnParams {
  LrnMode mode = LrnMode::Across;
  Index size = 5;  ///< odd
  float alpha = 1e-4F;
  float beta = 0.75F;
  float k = 1;
};

namespace detail {

inline Result<> check_epsilon(const char* op, float epsilon) {
  if (epsilon >= 0) return {};
  return invalid(op, ": epsilon is ", epsilon, ", but must be at least 0");
}

inline Result<> check_coefficients(const char* op, const char* name, const AnyConstView& view,
                                   const Shape& shape, const AnyConstView& y) {
  NNKERN_TRY(check_typed(op, name, view, y.type(), Float32));
  NNKERN_TRY(check_shaped(op, name, view, shape));
  return check_apart(op, name, view, y);
}

inline Result<> check_optional_affine(const char* op, const AnyConstView& gamma, const AnyConstView& beta,
                                      const Shape& shape, const AnyConstView& y) {
  if (gamma.present()) NNKERN_TRY(check_coefficients(op, "gamma", gamma, shape, y));
  if (beta.present()) NNKERN_TRY(check_coefficients(op, "beta", beta, shape, y));
  return {};
}

inline Result<> check_batch_norm(Layout layout, const AnyConstView& x, const AnyConstView& mean,
                                 const AnyConstView& variance, const AnyConstView& gamma,
                                 const AnyConstView& beta, const AnyView& y, const BatchNormParams& params) {
  const char* op = "batch_norm";
  NNKERN_TRY(check_same_shape_call(op, x, y));
  NNKERN_TRY(check_image(op, "x", layout, x.shape()));
  NNKERN_TRY(check_epsilon(op, params.epsilon));
  const Shape channels{image_extents(layout, x.shape()).c};
  NNKERN_TRY(check_coefficients(op, "mean", mean, channels, y));
  NNKERN_TRY(check_coefficients(op, "variance", variance, channels, y));
  NNKERN_TRY(check_coefficients(op, "gamma", gamma, channels, y));
  return check_coefficients(op, "beta", beta, channels, y);
}

inline Result<> check_instance_norm(Layout layout, const AnyConstView& x, const AnyConstView& gamma,
                                    const AnyConstView& beta, const AnyView& y,
                                    const InstanceNormParams& params) {
  const char* op = "instance_norm";
  NNKERN_TRY(check_same_shape_call(op, x, y));
  NNKERN_TRY(check_image(op, "x", layout, x.shape()));
  NNKERN_TRY(check_epsilon(op, params.epsilon));
  return check_optional_affine(op, gamma, beta, {image_extents(layout, x.shape()).c}, y);
}

inline Result<> check_layer_norm(const AnyConstView& x, const AnyConstView& gamma, const AnyConstView& beta,
                                 const AnyView& y, const LayerNormParams& params) {
  const char* op = "layer_norm";
  NNKERN_TRY(check_same_shape_call(op, x, y));
  NNKERN_TRY(check_axis(op, params.axis, x.rank()));
  NNKERN_TRY(check_epsilon(op, params.epsilon));
  const Shape normalized(std::span(x.shape().begin() + normal_axis(params.axis, x.rank()), x.shape().end()));
  return check_optional_affine(op, gamma, beta, normalized, y);
}

inline Result<> check_l2_norm(const AnyConstView& x, const AnyView& y, const L2NormParams& params) {
  const char* op = "l2_norm";
  NNKERN_TRY(check_same_shape_call(op, x, y));
  NNKERN_TRY(check_axis(op, params.axis, x.rank()));
  return check_epsilon(op, params.epsilon);
}

inline Result<> check_lrn(Layout layout, const AnyConstView& x, const AnyView& y, const LrnParams& params) {
  const char* op = "lrn";
  NNKERN_TRY(check_same_shape_call(op, x, y));
  NNKERN_TRY(check_image(op, "x", layout, x.shape()));
  NNKERN_TRY(check_choice(op, "mode", params.mode, LrnMode::Within));
  NNKERN_TRY(check_bounded(op, "size", params.size));
  if (params.size % 2 == 0) return invalid(op, ": size is ", params.size, ", but must be odd");
  return {};
}

}  // namespace detail
}  // namespace nnkern

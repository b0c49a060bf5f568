// Convolutions that are told which algorithm to use.
#pragma once

#include "subjects.hpp"
#include "trial.hpp"

namespace nnkern::test {

struct Convolution {
  Algorithm algorithm = Algorithm::Fastest;
  Image x = {};
  Index outputs = 1;
  Size2d window = 3;
  Conv2dParams params = {};
};

/// The algorithm behind a name that `kernel()` gives.
inline Algorithm algorithm_named(std::string_view kernel) {
  const auto has = [&](std::string_view part) { return kernel.find(part) != std::string_view::npos; };
  if (has("winograd")) return Algorithm::Winograd;
  if (has("sliding")) return Algorithm::Sliding;
  if (has("flat rows")) return Algorithm::FlatRows;
  return has("merged pixels") ? Algorithm::MergedPixels : Algorithm::Direct;
}

/// The kernel of a small pointwise layer in the trial's type.
inline std::string dot_kernel(Trial& trial) {
  const Sample x = trial.image({1, 4, 1, 1});
  const Subject subject = subject::conv2d({}, Form::Prepared);
  REQUIRE(trial.run(subject, {x, trial.filters(x, {4, 4, 1, 1})}).result);
  return subject.kernel();
}

/// Floats have Winograd's method, and so have bytes wherever there are tiles that widen them.
inline bool has_winograd(Trial& trial) {
  return is_float(trial.type()) || (trial.type() != QSymm16 && dot_kernel(trial) != "dot i8 vnni");
}

inline Shape filter_shape(const Convolution& layer) {
  return {layer.outputs, layer.x.c / layer.params.groups, layer.window.height, layer.window.width};
}

/// Random weights and perhaps a bias.
inline Weights filters_for(Trial& trial, const Convolution& layer, const Sample& x) {
  const Shape shape = filter_shape(layer);
  return trial.filters(x, {shape[0], shape[1], shape[2], shape[3]});
}

inline Subject subject_of(const Convolution& layer) {
  return subject::conv2d_by(layer.algorithm, layer.params);
}

/// As `Trial::check`, and the layer has to name its algorithm.
inline Sample check_convolution(Trial& trial, const Convolution& layer, const Sample& x,
                                const Weights& weights, const Options& options = {}) {
  const Subject subject = subject_of(layer);
  Sample y = trial.check(subject, {x, weights}, options);
  REQUIRE(algorithm_named(subject.kernel()) == layer.algorithm);
  return y;
}

}  // namespace nnkern::test

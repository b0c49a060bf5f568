// Runs the element-wise layers that are fused into a weighted one. The tiles apply them to their sums if they
// can. Otherwise they run on each part of the output while that is in the cache.
#pragma once

#include "nnkern/graph/runtime/program.hpp"
#include "nnkern/spec/activation.hpp"
#include "nnkern/spec/elementwise.hpp"

namespace nnkern::detail::graph {

/// The slope of each channel of y, if a PReLU's are constants that vary along no other axis.
inline std::vector<float> slopes_of(const Program& program, const Operand& alpha, const Shape& y, int axis) {
  if (alpha.place.home != Home::Constant) return {};
  const int own = axis + alpha.info.shape.size() - y.size();
  const Index count = own >= 0 ? alpha.info.shape[own] : 1;
  if (alpha.info.shape.elements() != count) return {};
  const Index stride = count > 1 ? alpha.place.at.strides[own] : 0;
  const Byte* const data = program.constants[alpha.place.buffer]->data();
  std::vector<float> slopes(to_size(y[axis]));
  for (Index c = 0; c < y[axis]; ++c)
    std::memcpy(&slopes[to_size(c)], data + 4 * (alpha.place.at.offset + c * stride), 4);
  return slopes;
}

/// Adds a follower to the output layers of its step. False if tiles cannot apply it.
inline bool add_output_layer(const Program& program, const Step& step, const Follower& follower,
                             FusedLayers& fused) {
  using Kind = OutputLayer::Kind;
  const Shape& y = step.y.info.shape;
  const int channels = y.size() == 2 ? 1 : channel_axis(step.layer.layout);
  const auto add = [&](Kind kind, const Clamp& clamp = {}) {
    if (kind != Kind::Clamp || clamp != Clamp{}) fused.layers.push_back({kind, clamp});
    return true;
  };
  const auto add_slopes = [&](std::vector<float> slopes) {
    if (slopes.empty() || !fused.slopes.empty()) return false;
    slopes.resize(slopes.size() + OutputLayers::spare_slopes);
    fused.slopes = std::move(slopes);
    return add(Kind::Prelu);
  };
  const std::string_view op = follower.layer.traits.name;
  if (op == "add") {
    const Operand& other = step.x[follower.other];
    if (fused.addend != absent || other.info.shape != y) return false;
    for (int axis = 0; axis < y.size(); ++axis) {
      if (y[axis] > 1 && other.place.at.strides[axis] != step.y.place.at.strides[axis]) return false;
    }
    fused.addend = follower.other;
    return add(Kind::Add) && add(Kind::Clamp, follower.layer.params<ArithmeticParams>().clamp);
  }
  if (op == "prelu")
    return !follower.other_first && add_slopes(slopes_of(program, step.x[follower.other], y, channels));
  if (op != "activation") return false;
  const auto& params = follower.layer.params<ActivationParams>();
  switch (params.function) {
    case Activation::Relu: return add(Kind::Clamp, {.lower = 0});
    case Activation::BoundedRelu: return add(Kind::Clamp, {activation_b(params), activation_a(params)});
    case Activation::LeakyRelu: return add_slopes(std::vector(to_size(y[channels]), activation_a(params)));
    case Activation::HardSwish: return add(Kind::HardSwish);
    default: return false;
  }
}

/// Empty unless tiles can apply all the followers of the step.
inline FusedLayers fuse_into_tiles(const Program& program, const Step& step) {
  FusedLayers fused;
  for (const Follower& follower : step.followers) {
    if (step.y.info.type != Float32 || !add_output_layer(program, step, follower, fused)) return {};
  }
  return fused;
}

/// Runs `layer`, which is the step's own or a band of it, and the followers.
inline void run_with_followers(const Step& step, const BoundStep& bound, const BoundOperator& layer,
                               Frame frame) {
  const auto follow = [&](const ImageRegion& part) {
    const Layout layout = step.layer.layout;
    const Region region =
        step.y.info.shape.size() == 2  // the rows of a matrix are the columns of an image
            ? Region{{part.column, part.channel}, {part.columns, part.channels}}
            : Region{Indices(ImageExtents{part.batch, part.channel, part.row, part.column}.in(layout)),
                     ImageExtents{1, part.channels, part.rows, part.columns}.in(layout)};
    for (std::size_t i = 0; i < step.followers.size(); ++i) {
      const Follower& follower = step.followers[i];
      const Byte* x[] = {frame.y, frame.y};
      if (follower.other != absent) x[follower.other_first ? 0 : 1] = frame.x[follower.other];
      bound.followers[i].run_region({.y = frame.y, .x = x}, region);
    }
  };
  const Epilogue epilogue = follow;
  frame.epilogue = &epilogue;
  const FusedLayers& fused = bound.fused;
  const OutputLayers layers{
      .layers = fused.layers,
      .slopes = fused.slopes.empty() ? nullptr : fused.slopes.data(),
      .to_addend = fused.addend != absent ? displacement(frame.y, frame.x[fused.addend]) : 0};
  if (!fused.layers.empty()) frame.output_layers = &layers;
  layer.run(frame);
}

}  // namespace nnkern::detail::graph

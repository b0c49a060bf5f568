// Data movement as layers. Those with a `view` run only where the planner cannot use it.
#pragma once

#include "nnkern/graph/layer.hpp"
#include "nnkern/ops/batch_to_space.hpp"
#include "nnkern/ops/concat.hpp"
#include "nnkern/ops/depth_to_space.hpp"
#include "nnkern/ops/pad.hpp"
#include "nnkern/ops/permute.hpp"
#include "nnkern/ops/reshape.hpp"
#include "nnkern/ops/space_to_batch.hpp"
#include "nnkern/ops/space_to_depth.hpp"
#include "nnkern/ops/strided_slice.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// A layer that keeps its one input's type and quantisation.
template <class P, class ShapeOf, class Run>
Layer moving_layer(Layer traits, const P& params, ShapeOf shape, Run run) {
  traits.keeps_range = true;
  Layer layer = make_layer(std::move(traits), params, shape, nullptr, run);
  layer.check = [](const Layer& self, Views x, const AnyView& y) {
    return check_moving_call(self.op, x[0], y, y.shape());
  };
  return layer;
}

template <class P>
Layer reshape_layer(const P& params) {
  Layer layer = moving_layer(
      {.op = "reshape", .kind = Op::Reshape}, params,
      [](const P& p, Views x) { return reshape_shape(x[0].shape(), p); },
      [](const P& p, const Call& c) { return nnkern::reshape(c.x[0], c.y, p, c.context); });
  layer.view = [](const Layer& /*self*/, const Shape& x, const Position& at, const Shape& y) {
    Position reshaped{at.offset};
    return restride(x, at.strides, y, reshaped.strides) ? std::nullopt : std::optional(reshaped);
  };
  return layer;
}

template <class P>
Layer permute_layer(const P& params) {
  Layer layer = moving_layer(
      {.op = "permute"}, params, [](const P& p, Views x) { return permute_shape(x[0].shape(), p); },
      [](const P& p, const Call& c) { return nnkern::permute(c.x[0], c.y, p, c.context); });
  layer.view = [](const Layer& self, const Shape& x, const Position& at, const Shape& /*y*/) {
    Position permuted{at.offset};
    for (const Index axis : self.get<P>().order)
      permuted.strides.push_back(at.strides[normal_axis(axis, x.size())]);
    return std::optional(permuted);
  };
  return layer;
}

template <class P>
std::optional<Position> sliced_position(const Layer& self, const Shape& x, const Position& at,
                                        const Shape& /*y*/) {
  Position sliced{at.offset};
  for (int axis = 0; axis < x.size(); ++axis) {
    const SlicedAxis taken = sliced_axis(self.get<P>(), axis, x[axis]);
    sliced.offset += taken.first * at.strides[axis];
    if (!taken.shrunk) sliced.strides.push_back(taken.step * at.strides[axis]);
  }
  return sliced;
}

inline constexpr auto run_slice = [](const auto& p, const Call& c) {
  return nnkern::strided_slice(c.x[0], c.y, p, c.context);
};

template <class P>
Layer strided_slice_layer(const P& params) {
  return moving_layer(
      {.op = "strided_slice", .view = sliced_position<P>}, params,
      [](const P& p, Views x) { return strided_slice_shape(x[0].shape(), p); }, run_slice);
}

/// One output of a split: a slice of an axis whose extent has to stay what the sizes add up to.
struct SplitPart : StridedSliceParams {
  int axis = 0;
  Index extent = 0;
};

template <class P>
Layer split_part_layer(const P& params) {
  return moving_layer(
      {.op = "split", .view = sliced_position<P>}, params,
      [](const P& p, Views x) -> Result<Shape> {
        NNKERN_TRY(check_split_sizes(x[0].shape(), {{p.extent}, p.axis}));
        return strided_slice_shape(x[0].shape(), p);
      },
      run_slice);
}

/// A plan runs it once for each input that is not in place, with that input's part of the output.
template <class P>
Layer concat_layer(const P& params) {
  return make_layer(
      {.op = "concat", .kind = Op::Concat, .keeps_range = true}, params,
      [](const P& p, Views x) {
        return joined_shape(
            std::ssize(x), [&](Index i) { return x[to_size(i)].shape(); }, p);
      },
      [](const P& p, Views x, const AnyView& y) { return check_concat(x, y, p); },
      [](const P& p, const Call& c) { return nnkern::concat(c.x, c.y, p, c.context); });
}

template <class P>
Layer pad_layer(const P& params) {
  return moving_layer(
      {.op = "pad", .kind = Op::Pad, .may_idle = true}, params,
      [](const P& p, Views x) { return pad_shape(x[0].shape(), p); },
      [](const P& p, const Call& c) { return nnkern::pad(c.x[0], c.y, p, c.context); });
}

template <Layout L>
Layer batch_to_space_layer(const BatchToSpaceParams& params) {
  return moving_layer(
      {.op = "batch_to_space", .layout = L}, params,
      [](const auto& p, Views x) { return batch_to_space_shape(L, x[0].shape(), p); },
      [](const auto& p, const Call& c) { return nnkern::batch_to_space<L>(c.x[0], c.y, p, c.context); });
}

template <Layout L>
Layer space_to_batch_layer(const SpaceToBatchParams& params) {
  return moving_layer(
      {.op = "space_to_batch", .layout = L}, params,
      [](const auto& p, Views x) { return space_to_batch_shape(L, x[0].shape(), p); },
      [](const auto& p, const Call& c) { return nnkern::space_to_batch<L>(c.x[0], c.y, p, c.context); });
}

template <Layout L>
Layer depth_to_space_layer(const DepthToSpaceParams& params) {
  return make_layer(
      {.op = "depth_to_space", .layout = L, .keeps_range = true}, params,
      [](const auto& p, Views x) { return depth_to_space_shape(L, x[0].shape(), p); },
      [](const auto& p, Views x, const AnyView& y) { return check_depth_to_space(L, x[0], y, p); },
      [](const auto& p, const Call& c) { return nnkern::depth_to_space<L>(c.x[0], c.y, p, c.context); });
}

template <Layout L>
Layer space_to_depth_layer(const SpaceToDepthParams& params) {
  return moving_layer(
      {.op = "space_to_depth", .layout = L}, params,
      [](const auto& p, Views x) { return space_to_depth_shape(L, x[0].shape(), p); },
      [](const auto& p, const Call& c) { return nnkern::space_to_depth<L>(c.x[0], c.y, p, c.context); });
}

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

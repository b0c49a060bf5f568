#include "nnkern/ref/movement.hpp"

#include "../operators.hpp"
#include "../workload.hpp"
#include "nnkern/ops/batch_to_space.hpp"
#include "nnkern/ops/concat.hpp"
#include "nnkern/ops/depth_to_space.hpp"
#include "nnkern/ops/pad.hpp"
#include "nnkern/ops/permute.hpp"
#include "nnkern/ops/reshape.hpp"
#include "nnkern/ops/space_to_batch.hpp"
#include "nnkern/ops/space_to_depth.hpp"
#include "nnkern/ops/split.hpp"
#include "nnkern/ops/strided_slice.hpp"
#include "nnkern/ref/blocks.hpp"

namespace nnkern::bench {
namespace {

Outcome moved(const Result<Shape>& shape) { return {shape, Accuracy::Exact, true}; }

/// For an operator with one input and one output.
template <class Params, class Fast>
void move(Workload& w, const Params& params, const Result<Shape>& shape,
          Result<> (*reference)(const AnyConstView&, const AnyView&, const Params&,
                                const detail::RefContext&),
          Fast fast) {
  const AnyConstView x = w.add_input(w.shape());
  w.expect(moved(shape), [&](auto& y, auto& probe) { return reference(x, y, params, probe); });
  w.run = [=, y = w.output](Context& c) { return fast(x, y, params, c); };
}

/// `value` on the height and the width, and `others` on the batch and the channels.
Indices on_plane(const Workload& w, Index value, Index others) {
  return Indices(detail::ImageExtents{others, others, value, value}.in(w.layout));
}

void prepare_reshape(Workload& w) {
  const ReshapeParams params{{w.layer.n, -1}};
  move(w, params, reshape_shape(w.shape(), params), ref::reshape,
       [](auto&... all) { return reshape(all...); });
}

/// To the other layout.
void prepare_permute(Workload& w) {
  const Indices image = w.layout == NCHW ? Indices{0, 2, 3, 1} : Indices{0, 3, 1, 2};
  const PermuteParams params{w.layer.h > 0 ? image : Indices{1, 0}};
  move(w, params, permute_shape(w.shape(), params), ref::permute,
       [](auto&... all) { return permute(all...); });
}

/// Cuts `pad` cells off every side, and takes every `stride`th row and column.
void prepare_strided_slice(Workload& w) {
  const detail::ImageExtents in = w.image();
  const Shape end = detail::ImageExtents{in.n, in.c, in.h - w.layer.pad, in.w - w.layer.pad}.in(w.layout);
  const StridedSliceParams params{on_plane(w, w.layer.pad, 0), Indices(end), on_plane(w, w.layer.stride, 1)};
  move(w, params, strided_slice_shape(w.shape(), params), ref::strided_slice,
       [](auto&... all) { return strided_slice(all...); });
  w.bytes = 2 * w.output.shape().elements() * element_size(w.precision.type);
}

void prepare_pad(Workload& w, PadMode mode) {
  const PadParams params{on_plane(w, w.layer.pad, 0), on_plane(w, w.layer.pad, 0), mode};
  move(w, params, pad_shape(w.shape(), params), ref::pad, [](auto&... all) { return pad(all...); });
}

/// Joins `c_in` channels and as many more as make `c_out`.
void prepare_concat(Workload& w) {
  if (w.layer.c_out <= w.layer.c_in) throw BadInput("concat needs c_out above c_in");
  const ConcatParams params{w.channel_axis()};
  Shape rest = w.shape();
  rest[params.axis] = w.layer.c_out - w.layer.c_in;
  const std::array parts{w.add_input(w.shape()), w.add_input(rest)};
  w.expect(moved(concat_shape({w.shape(), rest}, params)),
           [&](auto& y, auto& probe) { return ref::concat(parts, y, params, probe); });
  w.run = [=, y = w.output](Context& c) { return concat(parts, y, params, c); };
}

/// Into `c_out` channels and the rest, which lie one after the other in the output buffer.
void prepare_split(Workload& w) {
  if (w.layer.c_out >= w.layer.c_in) throw BadInput("split needs c_out below c_in");
  const SplitParams params{{w.layer.c_out, w.layer.c_in - w.layer.c_out}, w.channel_axis()};
  const AnyConstView x = w.add_input(w.shape());
  const Shape first = require(split_shape(x.shape(), 0, params));
  const Shape second = require(split_shape(x.shape(), 1, params));
  const auto parts_of = [&](const AnyView& y) {
    return std::array{y.slice(0, 0, first.elements()).reshape(first),
                      y.slice(0, first.elements(), y.shape()[0]).reshape(second)};
  };
  w.expect(moved(Shape{x.shape().elements()}),
           [&](auto& y, auto& probe) { return ref::split(x, parts_of(y), params, probe); });
  w.run = [=, parts = parts_of(w.output)](Context& c) { return split(x, parts, params, c); };
}

void prepare_batch_to_space(Workload& w) {
  const BatchToSpaceParams params{w.layer.stride, w.layer.pad};
  w.with_layout([&]<Layout L>() {
    move(w, params, detail::batch_to_space_shape(L, w.shape(), params), ref::batch_to_space<L>,
         [](auto&... all) { return batch_to_space<L>(all...); });
  });
}

void prepare_space_to_batch(Workload& w) {
  const SpaceToBatchParams params{w.layer.stride, w.layer.pad};
  w.with_layout([&]<Layout L>() {
    move(w, params, detail::space_to_batch_shape(L, w.shape(), params), ref::space_to_batch<L>,
         [](auto&... all) { return space_to_batch<L>(all...); });
  });
}

void prepare_depth_to_space(Workload& w) {
  const DepthToSpaceParams params{w.layer.stride};
  w.with_layout([&]<Layout L>() {
    move(w, params, detail::depth_to_space_shape(L, w.shape(), params), ref::depth_to_space<L>,
         [](auto&... all) { return depth_to_space<L>(all...); });
  });
}

void prepare_space_to_depth(Workload& w) {
  const SpaceToDepthParams params{w.layer.stride};
  w.with_layout([&]<Layout L>() {
    move(w, params, detail::space_to_depth_shape(L, w.shape(), params), ref::space_to_depth<L>,
         [](auto&... all) { return space_to_depth<L>(all...); });
  });
}

}  // namespace

std::vector<Operator> movement_operators() {
  const char* family = "movement";
  return {{"reshape", family, prepare_reshape},
          {"permute", family, prepare_permute},
          {"strided_slice", family, prepare_strided_slice},
          {"pad", family, [](Workload& w) { prepare_pad(w, PadMode::Constant); }},
          {"pad_reflect", family, [](Workload& w) { prepare_pad(w, PadMode::Reflect); }},
          {"concat", family, prepare_concat},
          {"split", family, prepare_split},
          {"batch_to_space", family, prepare_batch_to_space},
          {"space_to_batch", family, prepare_space_to_batch},
          {"depth_to_space", family, prepare_depth_to_space},
          {"space_to_depth", family, prepare_space_to_depth}};
}

}  // namespace nnkern::bench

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
#include "nnkern/ref/movement.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {
namespace {

/// The three functions of an operator with one input and one output, in one layout.
template <class Params>
struct Mover {
  Result<> (*reference)(const AnyConstView&, const AnyView&, const Params&,
                        const detail::RefContext&) = nullptr;
  Result<> (*run)(const Call&, const Params&) = nullptr;
  Result<Shape> (*shape)(const Shape&, const Params&) = nullptr;
};

template <auto Operator, class Params>
Result<> run_mover(const Call& c, const Params& p) {
  return Operator(c.inputs[0], c.output, p, c.context);
}

template <class Params>
Subject moving(std::string name, const Params& p, Mover<Params> nchw, Mover<Params> nhwc = {}) {
  if (nhwc.run == nullptr) nhwc = nchw;
  return {.name = std::move(name),
          .reference =
              [=](const Call& c) { return c.pick(nchw, nhwc).reference(c.inputs[0], c.output, p, c.probe); },
          .run = [=](const Call& c) { return c.pick(nchw, nhwc).run(c, p); },
          .shape = [=](const Call& c) { return c.pick(nchw, nhwc).shape(c.shape(), p); }};
}

/// The outputs of a split, of which the call's is one. The others are only written.
struct Parts {
  void make(const Call& c, const SplitParams& p, Index part) {
    samples.clear();
    views.clear();
    for (Index i = 0; i < std::ssize(p.sizes); ++i) {
      const Result<Shape> shape = split_shape(c.shape(), i, p);
      samples.emplace_back(c.type(), shape ? *shape : Shape{}, c.inputs[0].quantization());
    }
    for (Sample& sample : samples) views.push_back(std::ssize(views) == part ? c.output : sample.view());
  }

  std::vector<Sample> samples = {};
  std::vector<AnyView> views = {};
};

}  // namespace

Subject reshape(const ReshapeParams& p) {
  return moving(text("reshape: ", p.shape), p, {ref::reshape, run_mover<nnkern::reshape>, reshape_shape});
}

Subject permute(const PermuteParams& p) {
  return moving(text("permute: ", p.order), p, {ref::permute, run_mover<nnkern::permute>, permute_shape});
}

Subject strided_slice(const StridedSliceParams& p) {
  return moving(text("strided_slice: begin ", p.begin, ", end ", p.end, ", stride ", p.stride, ", masks ",
                     p.begin_mask, " ", p.end_mask, " ", p.shrink_mask),
                p, {ref::strided_slice, run_mover<nnkern::strided_slice>, strided_slice_shape});
}

Subject pad(const PadParams& p) {
  return moving(
      text("pad: before ", p.before, ", after ", p.after, ", mode ", number(p.mode), ", value ", p.value), p,
      {ref::pad, run_mover<nnkern::pad>, pad_shape});
}

Subject batch_to_space(const BatchToSpaceParams& p) {
  return moving(
      text("batch_to_space: block ", describe(p.block), ", crops ", describe(p.crops)), p,
      {ref::batch_to_space<NCHW>, run_mover<nnkern::batch_to_space<NCHW>>, batch_to_space_shape<NCHW>},
      {ref::batch_to_space<NHWC>, run_mover<nnkern::batch_to_space<NHWC>>, batch_to_space_shape<NHWC>});
}

Subject space_to_batch(const SpaceToBatchParams& p) {
  return moving(
      text("space_to_batch: block ", describe(p.block), ", padding ", describe(p.padding)), p,
      {ref::space_to_batch<NCHW>, run_mover<nnkern::space_to_batch<NCHW>>, space_to_batch_shape<NCHW>},
      {ref::space_to_batch<NHWC>, run_mover<nnkern::space_to_batch<NHWC>>, space_to_batch_shape<NHWC>});
}

Subject depth_to_space(const DepthToSpaceParams& p) {
  return moving(
      text("depth_to_space: block ", p.block_size, ", mode ", number(p.mode)), p,
      {ref::depth_to_space<NCHW>, run_mover<nnkern::depth_to_space<NCHW>>, depth_to_space_shape<NCHW>},
      {ref::depth_to_space<NHWC>, run_mover<nnkern::depth_to_space<NHWC>>, depth_to_space_shape<NHWC>});
}

Subject space_to_depth(const SpaceToDepthParams& p) {
  return moving(
      text("space_to_depth: block ", p.block_size), p,
      {ref::space_to_depth<NCHW>, run_mover<nnkern::space_to_depth<NCHW>>, space_to_depth_shape<NCHW>},
      {ref::space_to_depth<NHWC>, run_mover<nnkern::space_to_depth<NHWC>>, space_to_depth_shape<NHWC>});
}

Subject concat(const ConcatParams& p) {
  Subject s{text("concat: axis ", p.axis), Accuracy::Selection};
  s.reference = [p](const Call& c) { return ref::concat(c.inputs, c.output, p, c.probe); };
  s.run = [p](const Call& c) { return nnkern::concat(c.inputs, c.output, p, c.context); };
  s.shape = [p](const Call& c) {
    std::vector<Shape> shapes;
    for (const AnyConstView& x : c.inputs) shapes.push_back(x.shape());
    return concat_shape(shapes, p);
  };
  return s;
}

Subject split(const SplitParams& p, Index part) {
  Subject s{text("split: part ", part, " of ", Indices(p.sizes), ", axis ", p.axis)};
  const auto parts = std::make_shared<Parts>();
  s.reference = [=](const Call& c) -> Result<> {
    parts->make(c, p, part);
    NNKERN_TRY(ref::split(c.inputs[0], parts->views, p));
    const std::vector<double> reals = detail::reference::reals(c.output);
    std::copy(reals.begin(), reals.end(), c.probe.exact.begin());
    return {};
  };
  s.prepare = [=](const Call& c) {
    parts->make(c, p, part);
    return Result<>();
  };
  s.run = [=](const Call& c) { return nnkern::split(c.inputs[0], parts->views, p, c.context); };
  s.shape = [=](const Call& c) { return split_shape(c.shape(), part, p); };
  return s;
}

}  // namespace nnkern::test::subject

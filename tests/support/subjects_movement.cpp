#include "adapted_subject.hpp"

namespace nnkern::test::subject {

namespace {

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

Subject reshape(const ReshapeParams& p) { return subject_of<detail::ReshapeOp>(p, text(p.shape)); }
Subject permute(const PermuteParams& p) { return subject_of<detail::PermuteOp>(p, text(p.order)); }

Subject strided_slice(const StridedSliceParams& p) {
  return subject_of<detail::StridedSliceOp>(
      p, text("begin ", p.begin, ", end ", p.end, ", stride ", p.stride, ", masks ", p.begin_mask, " ",
              p.end_mask, " ", p.shrink_mask));
}

Subject pad(const PadParams& p) {
  return subject_of<detail::PadOp>(
      p, text("before ", p.before, ", after ", p.after, ", mode ", number(p.mode), ", value ", p.value));
}

Subject batch_to_space(const BatchToSpaceParams& p) {
  return subject_of<detail::BatchToSpaceOp>(p,
                                            text("block ", describe(p.block), ", crops ", describe(p.crops)));
}

Subject space_to_batch(const SpaceToBatchParams& p) {
  return subject_of<detail::SpaceToBatchOp>(
      p, text("block ", describe(p.block), ", padding ", describe(p.padding)));
}

Subject depth_to_space(const DepthToSpaceParams& p) {
  return subject_of<detail::DepthToSpaceOp>(p, text("block ", p.block_size, ", mode ", number(p.mode)));
}

Subject space_to_depth(const SpaceToDepthParams& p) {
  return subject_of<detail::SpaceToDepthOp>(p, text("block ", p.block_size));
}

Subject concat(const ConcatParams& p) {
  return subject_of<detail::ConcatOp>(p, text("axis ", p.axis), Accuracy::Selection);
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

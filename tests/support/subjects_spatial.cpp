#include "adapted_subject.hpp"

namespace nnkern::test::subject {

Subject pool2d(const Pool2dParams& p) {
  return subject_of<detail::Pool2dOp>(
      p,
      text("function ", number(p.function), ", window ", describe(p.window), ", stride ", describe(p.stride),
           ", padding ", describe(p.padding), ", count_padding ", p.count_padding, ", ceil_mode ",
           p.ceil_mode, ", clamp ", describe(p.clamp)),
      p.function == PoolFunction::Max ? Accuracy::Selection : Accuracy::General);
}

Subject resize(const ResizeParams& p) {
  return subject_of<detail::ResizeOp>(
      p,
      text("size ", describe(p.size), ", method ", number(p.method), ", coordinates ", number(p.coordinates)),
      p.method == ResizeMethod::Nearest ? Accuracy::Selection : Accuracy::Bilinear);
}

Subject reduce(const ReduceParams& p) {
  const bool selects = p.function == ReduceFunction::Max || p.function == ReduceFunction::Min;
  return subject_of<detail::ReduceOp>(
      p, text("function ", number(p.function), ", axes ", p.axes, ", keep_dims ", p.keep_dims),
      selects ? Accuracy::Selection : Accuracy::General);
}

Subject arg_max(const ArgMaxParams& p, DataType index_type) {
  Subject s = subject_of<detail::ArgMaxOp>(p, text("axis ", p.axis, ", keep_dims ", p.keep_dims));
  s.output_type = index_type;
  return s;
}

}  // namespace nnkern::test::subject

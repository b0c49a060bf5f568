#include "nnkern/ops/arg_max.hpp"
#include "nnkern/ops/pool2d.hpp"
#include "nnkern/ops/reduce.hpp"
#include "nnkern/ops/resize.hpp"
#include "nnkern/ref/pool2d.hpp"
#include "nnkern/ref/reduce.hpp"
#include "nnkern/ref/resize.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {

Subject pool2d(const Pool2dParams& p) {
  Subject s{text("pool2d: function ", number(p.function), ", window ", describe(p.window), ", stride ",
                 describe(p.stride), ", padding ", describe(p.padding), ", count_padding ", p.count_padding,
                 ", ceil_mode ", p.ceil_mode, ", clamp ", describe(p.clamp)),
            p.function == PoolFunction::Max ? Accuracy::Selection : Accuracy::General};
  s.reference = [p](const Call& c) {
    return c.pick(ref::pool2d<NCHW>, ref::pool2d<NHWC>)(c.inputs[0], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout(
        [&]<DataType D, Layout L>() { return nnkern::pool2d<L>(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  s.shape = [p](const Call& c) { return c.pick(pool2d_shape<NCHW>, pool2d_shape<NHWC>)(c.shape(), p); };
  s.scratch = [p](const Call& c) {
    return c.pick(pool2d_scratch_size<NCHW>, pool2d_scratch_size<NHWC>)(c.type(), c.shape(), p,
                                                                        c.context.threads());
  };
  return s;
}

Subject resize(const ResizeParams& p) {
  Subject s{text("resize: size ", describe(p.size), ", method ", number(p.method), ", coordinates ",
                 number(p.coordinates)),
            p.method == ResizeMethod::Nearest ? Accuracy::Selection : Accuracy::Bilinear};
  s.reference = [p](const Call& c) {
    return c.pick(ref::resize<NCHW>, ref::resize<NHWC>)(c.inputs[0], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout(
        [&]<DataType D, Layout L>() { return nnkern::resize<L>(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  s.shape = [p](const Call& c) { return c.pick(resize_shape<NCHW>, resize_shape<NHWC>)(c.shape(), p); };
  s.scratch = [p](const Call& c) {
    return c.pick(resize_scratch_size<NCHW>, resize_scratch_size<NHWC>)(c.type(), c.shape(), p,
                                                                        c.context.threads());
  };
  return s;
}

Subject reduce(const ReduceParams& p) {
  const bool selects = p.function == ReduceFunction::Max || p.function == ReduceFunction::Min;
  Subject s{text("reduce: function ", number(p.function), ", axes ", p.axes, ", keep_dims ", p.keep_dims),
            selects ? Accuracy::Selection : Accuracy::General};
  s.reference = [p](const Call& c) { return ref::reduce(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() { return nnkern::reduce(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  s.shape = [p](const Call& c) { return reduce_shape(c.shape(), p); };
  return s;
}

Subject arg_max(const ArgMaxParams& p, DataType index_type) {
  Subject s{.name = text("arg_max: axis ", p.axis, ", keep_dims ", p.keep_dims), .output_type = index_type};
  s.reference = [p](const Call& c) { return ref::arg_max(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() {
      return c.output.type() == Int32 ? nnkern::arg_max(c.in<D>(0), c.out<Int32>(), p, c.context)
                                      : nnkern::arg_max(c.in<D>(0), c.out<Int64>(), p, c.context);
    });
  };
  s.shape = [p](const Call& c) { return arg_max_shape(c.shape(), p); };
  return s;
}

}  // namespace nnkern::test::subject

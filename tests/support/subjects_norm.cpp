#include "nnkern/ops/batch_norm.hpp"
#include "nnkern/ops/instance_norm.hpp"
#include "nnkern/ops/l2_norm.hpp"
#include "nnkern/ops/layer_norm.hpp"
#include "nnkern/ops/lrn.hpp"
#include "nnkern/ops/softmax.hpp"
#include "nnkern/ref/norm.hpp"
#include "nnkern/ref/softmax.hpp"
#include "subjects.hpp"

namespace nnkern::test::subject {
namespace {

Subject normalization(std::string name, Accuracy accuracy = Accuracy::General) {
  return {.name = std::move(name), .accuracy = accuracy, .in_place = 1};
}

bool has_coefficients(const Call& c) { return c.inputs[1].present() || c.inputs[2].present(); }

}  // namespace

Subject batch_norm(const BatchNormParams& p) {
  Subject s = normalization(text("batch_norm: epsilon ", p.epsilon));
  s.reference = [p](const Call& c) {
    const auto reference = c.pick(ref::batch_norm<NCHW>, ref::batch_norm<NHWC>);
    return reference(c.inputs[0], c.inputs[1], c.inputs[2], c.inputs[3], c.inputs[4], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout([&]<DataType D, Layout L>() {
      return nnkern::batch_norm<L>(c.in<D>(0), c.inputs[1], c.inputs[2], c.inputs[3], c.inputs[4], c.out<D>(),
                                   p, c.context);
    });
  };
  s.scratch = [p](const Call& c) {
    return c.pick(batch_norm_scratch_size<NCHW>, batch_norm_scratch_size<NHWC>)(c.type(), c.shape(), p,
                                                                                c.context.threads());
  };
  return s;
}

Subject instance_norm(const InstanceNormParams& p) {
  Subject s =
      normalization(text("instance_norm: gamma ", p.gamma, ", beta ", p.beta, ", epsilon ", p.epsilon));
  s.reference = [p](const Call& c) {
    return c.layout == NCHW
               ? ref::instance_norm<NCHW>(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe)
               : ref::instance_norm<NHWC>(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout([&]<DataType D, Layout L>() {
      if (!has_coefficients(c)) return nnkern::instance_norm<L>(c.in<D>(0), c.out<D>(), p, c.context);
      return nnkern::instance_norm<L>(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.scratch = [p](const Call& c) {
    const auto size = c.pick(instance_norm_scratch_size<NCHW>, instance_norm_scratch_size<NHWC>);
    return size(c.type(), c.shape(), p, c.context.threads());
  };
  return s;
}

Subject layer_norm(const LayerNormParams& p) {
  Subject s = normalization(text("layer_norm: axis ", p.axis, ", epsilon ", p.epsilon));
  s.reference = [p](const Call& c) {
    return ref::layer_norm(c.inputs[0], c.inputs[1], c.inputs[2], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() {
      if (!has_coefficients(c)) return nnkern::layer_norm(c.in<D>(0), c.out<D>(), p, c.context);
      return nnkern::layer_norm(c.in<D>(0), c.inputs[1], c.inputs[2], c.out<D>(), p, c.context);
    });
  };
  s.scratch = [p](const Call& c) {
    return layer_norm_scratch_size(c.type(), c.shape(), p, c.context.threads());
  };
  return s;
}

Subject l2_norm(const L2NormParams& p) {
  Subject s = normalization(text("l2_norm: axis ", p.axis, ", epsilon ", p.epsilon), Accuracy::RelativeOnly);
  s.reference = [p](const Call& c) { return ref::l2_norm(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() { return nnkern::l2_norm(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  return s;
}

Subject lrn(const LrnParams& p) {
  Subject s = normalization(text("lrn: mode ", number(p.mode), ", size ", p.size, ", alpha ", p.alpha,
                                 ", beta ", p.beta, ", k ", p.k),
                            Accuracy::RelativeOnly);
  s.reference = [p](const Call& c) {
    return c.pick(ref::lrn<NCHW>, ref::lrn<NHWC>)(c.inputs[0], c.output, p, c.probe);
  };
  s.run = [p](const Call& c) {
    return c.with_type_and_layout(
        [&]<DataType D, Layout L>() { return nnkern::lrn<L>(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  s.scratch = [p](const Call& c) {
    return c.pick(lrn_scratch_size<NCHW>, lrn_scratch_size<NHWC>)(c.type(), c.shape(), p,
                                                                  c.context.threads());
  };
  s.same_bits = false;
  return s;
}

Subject softmax(const SoftmaxParams& p) {
  Subject s = normalization(text("softmax: beta ", p.beta, ", axis ", p.axis), Accuracy::Softmax);
  s.reference = [p](const Call& c) { return ref::softmax(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type([&]<DataType D>() { return nnkern::softmax(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  return s;
}

Subject log_softmax(const SoftmaxParams& p) {
  Subject s = normalization(text("log_softmax: beta ", p.beta, ", axis ", p.axis));
  s.reference = [p](const Call& c) { return ref::log_softmax(c.inputs[0], c.output, p, c.probe); };
  s.run = [p](const Call& c) {
    return c.with_type(
        [&]<DataType D>() { return nnkern::log_softmax(c.in<D>(0), c.out<D>(), p, c.context); });
  };
  return s;
}

}  // namespace nnkern::test::subject

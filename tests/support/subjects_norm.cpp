#include "adapted_subject.hpp"

namespace nnkern::test::subject {

Subject batch_norm(const BatchNormParams& p) {
  return subject_of<detail::BatchNormOp>(p, text("epsilon ", p.epsilon), Accuracy::General);
}

Subject instance_norm(const InstanceNormParams& p) {
  return subject_of<detail::InstanceNormOp>(
      p, text("gamma ", p.gamma, ", beta ", p.beta, ", epsilon ", p.epsilon), Accuracy::General);
}

Subject layer_norm(const LayerNormParams& p) {
  return subject_of<detail::LayerNormOp>(p, text("axis ", p.axis, ", epsilon ", p.epsilon),
                                         Accuracy::General);
}

Subject l2_norm(const L2NormParams& p) {
  return subject_of<detail::L2NormOp>(p, text("axis ", p.axis, ", epsilon ", p.epsilon),
                                      Accuracy::RelativeOnly);
}

Subject lrn(const LrnParams& p) {
  Subject s = subject_of<detail::LrnOp>(
      p,
      text("mode ", number(p.mode), ", size ", p.size, ", alpha ", p.alpha, ", beta ", p.beta, ", k ", p.k),
      Accuracy::RelativeOnly);
  s.in_place = 1;
  s.same_bits = false;
  return s;
}

Subject softmax(const SoftmaxParams& p) {
  return subject_of<detail::SoftmaxOp<false>>(p, text("beta ", p.beta, ", axis ", p.axis), Accuracy::Softmax);
}

Subject log_softmax(const SoftmaxParams& p) {
  return subject_of<detail::SoftmaxOp<true>>(p, text("beta ", p.beta, ", axis ", p.axis), Accuracy::General);
}

}  // namespace nnkern::test::subject

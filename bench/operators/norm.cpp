#include "nnkern/ref/norm.hpp"

#include "../operators.hpp"
#include "../workload.hpp"
#include "nnkern/ops/batch_norm.hpp"
#include "nnkern/ops/instance_norm.hpp"
#include "nnkern/ops/l2_norm.hpp"
#include "nnkern/ops/layer_norm.hpp"
#include "nnkern/ops/lrn.hpp"
#include "nnkern/ops/softmax.hpp"
#include "nnkern/ref/softmax.hpp"

namespace nnkern::bench {
namespace {

AnyConstView add_factors(Workload& w, Index count) { return w.add_input({count}, {0.5F, 2}, Float32); }
AnyConstView add_offsets(Workload& w, Index count) { return w.add_input({count}, {-1, 1}, Float32); }

void prepare_batch_norm(Workload& w) {
  const AnyConstView input = w.add_input(w.shape());
  const AnyConstView mean = add_offsets(w, w.layer.c_in);
  const AnyConstView variance = add_factors(w, w.layer.c_in);
  const AnyConstView gamma = add_factors(w, w.layer.c_in);
  const AnyConstView beta = add_offsets(w, w.layer.c_in);
  w.with_layout([&]<Layout L>() {
    w.expect({w.shape()}, [&](auto& y, auto& probe) {
      return ref::batch_norm<L>(input, mean, variance, gamma, beta, y, {}, probe);
    });
    w.bind([=](auto& x, auto& y, Context& c) {
      return batch_norm<L>(x, mean, variance, gamma, beta, y, {}, c);
    });
  });
}

void prepare_instance_norm(Workload& w) {
  const AnyConstView input = w.add_input(w.shape());
  const AnyConstView gamma = add_factors(w, w.layer.c_in);
  const AnyConstView beta = add_offsets(w, w.layer.c_in);
  w.with_layout([&]<Layout L>() {
    w.expect({w.shape()},
             [&](auto& y, auto& probe) { return ref::instance_norm<L>(input, gamma, beta, y, {}, probe); });
    w.bind([=](auto& x, auto& y, Context& c) { return instance_norm<L>(x, gamma, beta, y, {}, c); });
  });
}

void prepare_layer_norm(Workload& w) {
  const AnyConstView input = w.add_input(w.shape());
  const AnyConstView gamma = add_factors(w, w.shape()[input.rank() - 1]);
  const AnyConstView beta = add_offsets(w, gamma.shape()[0]);
  w.expect({w.shape()},
           [&](auto& y, auto& probe) { return ref::layer_norm(input, gamma, beta, y, {}, probe); });
  w.bind([=](auto& x, auto& y, Context& c) { return layer_norm(x, gamma, beta, y, {}, c); });
}

void prepare_l2_norm(Workload& w) {
  const L2NormParams params{.axis = w.channel_axis()};
  const AnyConstView input = w.add_input(w.shape());
  w.expect({.shape = w.shape(), .accuracy = Accuracy::RelativeOnly, .range = Range{-1, 1}},
           [&](auto& y, auto& probe) { return ref::l2_norm(input, y, params, probe); });
  w.bind([=](auto& x, auto& y, Context& c) { return l2_norm(x, y, params, c); });
}

void prepare_lrn(Workload& w, LrnMode mode) {
  const LrnParams params{.mode = mode, .size = w.layer.kernel, .alpha = lrn_alpha};
  const AnyConstView input = w.add_input(w.shape());
  w.with_layout([&]<Layout L>() {
    w.expect({w.shape(), Accuracy::RelativeOnly},
             [&](auto& y, auto& probe) { return ref::lrn<L>(input, y, params, probe); });
    w.bind([=](auto& x, auto& y, Context& c) { return lrn<L>(x, y, params, c); });
  });
}

void prepare_softmax(Workload& w) {
  const SoftmaxParams params{.axis = w.channel_axis()};
  const AnyConstView input = w.add_input(w.shape());
  w.expect({.shape = w.shape(), .accuracy = Accuracy::Softmax, .range = Range{0, 1}},
           [&](auto& y, auto& probe) { return ref::softmax(input, y, params, probe); });
  w.bind([=](auto& x, auto& y, Context& c) { return softmax(x, y, params, c); });
}

void prepare_log_softmax(Workload& w) {
  const SoftmaxParams params{.axis = w.channel_axis()};
  const AnyConstView input = w.add_input(w.shape());
  w.expect({w.shape()}, [&](auto& y, auto& probe) { return ref::log_softmax(input, y, params, probe); });
  w.bind([=](auto& x, auto& y, Context& c) { return log_softmax(x, y, params, c); });
}

}  // namespace

std::vector<Operator> norm_operators() {
  return {{"batch_norm", "norm", prepare_batch_norm},
          {"instance_norm", "norm", prepare_instance_norm},
          {"layer_norm", "norm", prepare_layer_norm},
          {"l2_norm", "norm", prepare_l2_norm},
          {"lrn", "norm", [](Workload& w) { prepare_lrn(w, LrnMode::Across); }},
          {"lrn_within", "norm", [](Workload& w) { prepare_lrn(w, LrnMode::Within); }},
          {"softmax", "softmax", prepare_softmax},
          {"log_softmax", "softmax", prepare_log_softmax}};
}

}  // namespace nnkern::bench

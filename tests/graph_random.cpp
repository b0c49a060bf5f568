// Random graphs, with the passes against without.
#include "graph_support.hpp"
#include "nnkern/thread_pool.hpp"

namespace graph_tests {

/// Grows a graph of images. Most layers read the latest one, so that chains form for the passes to work on.
template <Layout L>
class RandomGraph {
 public:
  RandomGraph(DataType type, std::uint64_t seed, int layers) : net(type, seed), random_(seed ^ 0xABC) {
    const Index side = random_.one_in(16) ? 40 : 6;
    const detail::ImageExtents x{random_.between(1, 2), random_.pick({3, 8, 35}), random_.between(2, side),
                                 random_.between(2, side)};
    pool_ = {net.in(x.in(L)), net.in(x.in(L))};
    for (int i = 0; i < layers; ++i) {
      const Value from = random_.one_in(4) ? any() : pool_.back();
      const Index family = random_.between(0, 9);
      const Value y = family < 2   ? weighted(from)
                      : family < 5 ? elementwise(from)
                      : family < 9 ? moved(from)
                                   : statistic(from);
      pool_.push_back(y.shape().elements() < 100'000 ? y : from);
    }
    net.output(pool_.back());
    while (random_.one_in(2)) net.output(any());
  }

  Net net;

 private:
  Value any() { return pool_[to_size(random_.between(0, std::ssize(pool_) - 1))]; }

  /// An earlier value that has x's shape, but for any extent on `axis`; x itself if none turns up.
  Value partner(const Value& x, int axis = -1) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      Value other = any();
      Shape shape = other.shape();
      if (axis >= 0) shape[axis] = x.shape()[axis];
      if (shape == x.shape()) return other;
    }
    return x;
  }

  /// Few choices, so that neighbours often have the same.
  LayerOptions range() { return {random_.one_in(3) ? spanning(net.type, 3, 5) : spanning(net.type, 2)}; }

  Value weighted(const Value& x) {
    const detail::ImageExtents in = detail::image_extents(L, x.shape());
    const Index outputs = random_.pick<Index>({in.c, 4, 19});
    const Index window = random_.pick({1, 3});
    const Index stride = random_.pick({1, 1, 2});
    const Clamp clamp = random_.one_in(4) ? Clamp{-0.5F, 1.25F} : Clamp{};
    const Value bias = net.bias(outputs);
    const LayerOptions options = range();
    switch (random_.between(0, 5)) {
      case 0: {
        const Value weights = net.weights(L == NHWC ? Shape{1, 3, 3, in.c} : Shape{in.c, 1, 3, 3}, 9);
        return net.depthwise_conv2d<L>(x, weights, {}, {.stride = stride, .padding = 1, .clamp = clamp},
                                       options);
      }
      case 1: {
        const Value weights =
            net.weights(detail::ImageExtents{outputs, in.c, window, 2}.in(L), in.c * window);
        return net.transpose_conv2d<L>(x, weights, bias, {.stride = stride, .clamp = clamp}, options);
      }
      case 2: {
        const Value y =
            net.fully_connected(x, net.weights({outputs, x.shape()[3]}, x.shape()[3]), bias, {}, options);
        return net.reshape(net.mul(y, net.values({y.shape()[0], 1}), {}, options),
                           {{x.shape()[0], x.shape()[1], x.shape()[2], -1}});
      }
      default:
        return net.conv<L>(x, outputs, window, {.stride = stride, .padding = window / 2, .clamp = clamp});
    }
  }

  Value elementwise(const Value& x) {
    Shape stretched = x.shape();
    for (int axis = 0; axis < 4; ++axis) stretched[axis] = random_.one_in(2) ? 1 : stretched[axis];
    const Value other = random_.one_in(3) ? net.values(stretched) : partner(x);
    const LayerOptions options = range();
    switch (random_.between(0, 7)) {
      case 0: return net.relu(x);
      case 1: return net.activation(x, {Activation::BoundedRelu, random_.real(0, 2), random_.real(-1, 0)});
      case 2:
        return net.activation(x, {random_.pick({Activation::Relu, Activation::Tanh, Activation::HardSwish})},
                              options);
      case 3: return net.add(x, other, {}, options);
      case 4: return net.sub(other, x, {{-1, 1}}, options);
      case 5: return net.mul(x, other, {}, options);
      case 6: return net.prelu(x, other, {}, options);
      default:
        return net.convert(net.convert(x, random_.pick({Float32, net.type}), {}, options), net.type, {},
                           options);
    }
  }

  Value moved(const Value& x) {
    const int axis = static_cast<int>(random_.between(0, 3));
    const Shape& shape = x.shape();
    const Index cut = random_.between(0, shape[axis] - 1);
    switch (random_.between(0, 6)) {
      case 0:
        return net.reshape(x, {random_.one_in(2) ? Shape{shape[0], shape[2], shape[1], shape[3]}
                                                 : Shape{1, -1, shape[2], shape[3]}});
      case 1: return net.permute(x, {random_.pick<Indices>({{0, 2, 1, 3}, {0, 3, 1, 2}, {0, 1, 3, 2}})});
      case 2: {
        StridedSliceParams params{{0, 0, 0, 0}, {0, 0, 0, 0}, {1, 1, 1, 1}, 15, 15};
        params.stride[axis] = random_.pick({-2, -1, 2});
        return net.strided_slice(x, params);
      }
      case 3: {
        const Indices sides(
            detail::ImageExtents{0, random_.one_in(4) ? 1 : 0, random_.between(0, 2), 1}.in(L));
        return net.pad(x, {sides, sides});
      }
      case 4: {
        const std::vector<Value> parts = net.split(x, {{cut, shape[axis] - cut}, axis});
        if (cut > 0) pool_.push_back(parts[0]);
        return random_.one_in(3) ? net.concat(parts, {axis}) : parts[1];
      }
      default:
        return net.concat(std::vector{partner(x, axis), x}, {axis},
                          random_.one_in(4) ? range() : LayerOptions{});
    }
  }

  Value statistic(const Value& x) {
    const Shape channels{detail::image_extents(L, x.shape()).c};
    const int axis = static_cast<int>(random_.between(1, 3));
    const LayerOptions options = range();
    switch (random_.between(0, 10)) {
      case 0: return net.softmax(x, {.axis = axis}, net.range(1));
      case 1: return net.l2_norm(x, {axis, 1}, net.range(1));
      case 2: return net.layer_norm(x, {}, {}, {axis, 1}, options);
      case 3: return net.instance_norm<L>(x, net.values(channels), {}, {.epsilon = 1}, options);
      case 4: return net.lrn<L>(x, {.size = 3, .alpha = 0.5F}, options);
      case 5: return net.reduce(x, {ReduceFunction::Mean, {axis}, true});
      case 6: return net.pool2d<L>(x, {random_.pick({PoolFunction::Max, PoolFunction::Average}), 3, 1, 1});
      case 7: return net.resize<L>(x, {{5, 7}});
      default: {
        const std::array c{net.values(channels), net.values(channels, 1, 2), net.values(channels),
                           net.values(channels)};
        return net.batch_norm<L>(random_.one_in(2) ? x : net.conv<L>(x, channels[0]), c[0], c[1], c[2], c[3],
                                 {}, options);
      }
    }
  }

  Random random_;
  std::vector<Value> pool_;
};

template <Layout L>
void check_random_graphs(DataType type, std::uint64_t count) {
  constexpr int layers = 14;
  // Each layer may be off by a weighted sum's allowance, in Float16 by a unit in the last place.
  const double allowed = is_quantized(type) ? 0 : layers * (type == Float16 ? 0x1p-10 : 3e-5);
  ThreadPool pool(2);
  std::size_t steps_with = 0;
  std::size_t steps_without = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    INFO(name_of(type) << ' ' << name_of(L) << " seed " << seed);
    const RandomGraph<L> graph(type, seed * 8 + static_cast<std::uint64_t>(type), layers);
    const Plan plain = compiled(graph.net, {.optimize = false});
    const Plan plan = compiled(graph.net);
    steps_with += steps_of(plan).size();
    steps_without += steps_of(plain).size();
    const std::vector<Data> inputs = random_inputs(plan, Random(seed));
    const std::vector<Data> expected = outputs_of(plain, inputs);
    const std::vector<Data> got = outputs_of(plan, inputs, 0, seed % 2 == 0 ? &pool : nullptr);
    const std::vector<Data> spread = outputs_of(plan, {inputs[0].with_gaps(), inputs[1]}, 1);
    for (std::size_t i = 0; i < got.size(); ++i) {
      CHECK(distance(got[i], expected[i]) <= allowed);
      CHECK(distance(spread[i], expected[i]) <= allowed);
    }
  }
  CHECK(steps_with < steps_without * 9 / 10);
}

TEST_CASE("the passes keep the results of random graphs", "[graph][passes]") {
  for (const DataType type : value_types) {
    check_random_graphs<NHWC>(type, 40);
    check_random_graphs<NCHW>(type, 40);
  }
}

TEST_CASE("the passes keep the results of many more random graphs", "[.many_graphs]") {
  for (const DataType type : value_types) {
    check_random_graphs<NHWC>(type, 3000);
    check_random_graphs<NCHW>(type, 3000);
  }
}

}  // namespace graph_tests

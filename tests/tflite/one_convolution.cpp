// A graph of one convolution, whose program must hold no other operator's code.
#include "nnkern/graph.hpp"

int main() {
  using namespace nnkern;
  const float weights[] = {2, 3};
  const float x[] = {10, 100};
  float y[1] = {};
  Graph graph;
  graph.output(graph.conv2d<NHWC>(graph.input({Float32, {1, 1, 1, 2}}),
                                  graph.constant(ConstView<Float32>(weights, {1, 1, 1, 2}))));
  const Result<Plan> plan = graph.compile();
  if (!plan || !plan->run({ConstView<Float32>(x, {1, 1, 1, 2})}, {View<Float32>(y, {1, 1, 1, 1})})) return 1;
  return y[0] == 320 ? 0 : 1;
}

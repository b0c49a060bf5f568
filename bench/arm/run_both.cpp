// Runs each layer on the standard input once with nnkern and once with XNNPACK, between the marks that
// counter.cpp looks for, and fails unless their results agree. count.py is its only caller.
#include <dlfcn.h>
#include <unistd.h>
#include <xnnpack.h>

#include <cstdio>
#include <random>
#include <stdexcept>
#include <vector>

#include "nnkern/ops/conv2d.hpp"
#include "nnkern/ops/depthwise_conv2d.hpp"

namespace {
using namespace nnkern;

struct Layer {
  unsigned depthwise, n, h, w, c_in, c_out, kernel, stride, dilation, pad, groups;
};

void require(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("XNNPACK refuses the layer");
}

template <class T>
T require(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

template <class F>
void counted(const F& f) {
  std::fflush(stdout);
  getppid();
  const auto status = f();
  getppid();
  require(status);
}

/// Whole numbers within 127 of `middle`, with the room after them that XNNPACK reads.
template <class T>
std::vector<T> random_values(Index count, int middle) {
  std::minstd_rand random(static_cast<unsigned>(count));
  std::vector<T> values(static_cast<std::size_t>(count) + XNN_EXTRA_BYTES);
  for (T& value : values) value = static_cast<T>(middle + static_cast<int>(random() % 255) - 127);
  return values;
}

/// The types are those of TFLite models: QAsymm8 weights per tensor, or QSymm8 weights per channel.
template <DataType D>
void run_both(const Layer& l) {
  using T = Element<D>;
  using Bias = std::conditional_t<D == Float32, float, std::int32_t>;
  const Index inputs = l.c_in / l.groups;
  const auto extent = [&](unsigned size) {
    return (size + 2 * l.pad - (l.kernel - 1) * l.dilation - 1) / l.stride + 1;
  };
  const Shape x_shape{l.n, l.h, l.w, l.c_in};
  const Shape y_shape{l.n, extent(l.h), extent(l.w), l.c_out};
  const Shape w_shape =
      l.depthwise != 0 ? Shape{1, l.kernel, l.kernel, l.c_out} : Shape{l.c_out, l.kernel, l.kernel, inputs};
  constexpr int middle = D == QAsymm8 ? 128 : 0;
  const auto x = random_values<T>(x_shape.elements(), middle);
  const auto weights = random_values<T>(w_shape.elements(), middle);
  const auto bias = random_values<Bias>(l.c_out, 0);
  const std::vector<float> scales(l.c_out, 1);
  std::vector<T> ours(static_cast<std::size_t>(y_shape.elements()));
  std::vector<T> theirs(ours.size());

  // Three standard deviations of a sum fill half the range.
  const float step = 128 * std::sqrt(static_cast<float>(inputs * l.kernel * l.kernel));
  constexpr int x_zero = middle - 5;
  constexpr int w_zero = middle - 6;
  WeightedSetup setup{.input_shape = x_shape};
  Quantization of_weights;
  if (D != Float32) {
    setup.input = {.scale = 1, .zero_point = x_zero};
    setup.output = {.scale = step, .zero_point = middle};
    of_weights = D == QAsymm8 ? Quantization{.scale = 1, .zero_point = w_zero}
                              : Quantization{.scales = scales, .axis = l.depthwise != 0 ? 3 : 0};
  }
  setup.weights = AnyConstView(D == QAsymmS8 ? QSymm8 : D, weights.data(), w_shape, of_weights);
  setup.bias = AnyConstView(D == Float32 ? Float32 : Int32, bias.data(), {l.c_out});

  // Both libraries clamp, as in a network with ReLU6, here so widely that it changes nothing.
  constexpr float bound = 1e30F;
  const auto run_ours = [&](const auto& op) {
    Context context;
    require(context.reserve(require(op.scratch_size(x_shape))));
    const ConstView<D> from(x.data(), x_shape, setup.input);
    const View<D> to(ours.data(), y_shape, setup.output);
    counted([&] { return op.run(from, to, context); });
  };
  if (l.depthwise != 0) {
    const DepthwiseConv2dParams params{l.stride, l.dilation, l.pad, l.c_out / l.c_in, {-bound, bound}};
    run_ours(require(DepthwiseConv2d<D, NHWC>::create(setup, params)));
  } else {
    const Conv2dParams params{l.stride, l.dilation, l.pad, l.groups, {-bound, bound}};
    run_ours(require(Conv2d<D, NHWC>::create(setup, params)));
  }

  xnn_operator_t op = nullptr;
  const auto run_theirs = [&](auto create, auto set_up, auto... arguments) {
    require(create(l.pad, l.pad, l.pad, l.pad, l.kernel, l.kernel, l.stride, l.stride, l.dilation, l.dilation,
                   l.groups, l.c_in / l.groups, l.c_out / l.groups, l.c_in, l.c_out, arguments...,
                   l.depthwise != 0 ? XNN_FLAG_DEPTHWISE_CONVOLUTION : 0, &op));
    require(set_up(op, l.n, l.h, l.w, x.data(), theirs.data(), nullptr));
    counted([&] { return xnn_run_operator(op, nullptr); });
    require(xnn_delete_operator(op));
  };
  if constexpr (D == Float32) {
    run_theirs(xnn_create_convolution2d_nhwc_f32, xnn_setup_convolution2d_nhwc_f32, weights.data(),
               bias.data(), -bound, bound);
  } else if constexpr (D == QAsymm8) {
    run_theirs(xnn_create_convolution2d_nhwc_qu8, xnn_setup_convolution2d_nhwc_qu8, T{x_zero}, 1.F, T{w_zero},
               1.F, weights.data(), bias.data(), T{middle}, step, T{0}, T{255});
  } else {
    run_theirs(xnn_create_convolution2d_nhwc_qc8, xnn_setup_convolution2d_nhwc_qc8, T{x_zero}, 1.F,
               scales.data(), weights.data(), bias.data(), T{middle}, step, T{-128}, T{127});
  }

  const float allowed = D == Float32 ? step / 128 : 1;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (!(std::abs(static_cast<float>(ours[i] - theirs[i])) <= allowed))
      throw std::runtime_error("the results differ");
  }
}

}  // namespace

int main() try {
  require(xnn_initialize(nullptr));
  Dl_info library{};
  dladdr(dlsym(RTLD_NEXT, "xnn_run_operator"), &library);
  std::printf("library %p\n", library.dli_fbase);
  Layer l{};
  for (char type[16];
       std::scanf("%15s %u %u %u %u %u %u %u %u %u %u %u", type, &l.depthwise, &l.n, &l.h, &l.w, &l.c_in,
                  &l.c_out, &l.kernel, &l.stride, &l.dilation, &l.pad, &l.groups) == 12;) {
    const std::string_view name = type;
    name == "float32"   ? run_both<Float32>(l)
    : name == "qasymm8" ? run_both<QAsymm8>(l)
                        : run_both<QAsymmS8>(l);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

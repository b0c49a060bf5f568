// Every kernel that this CPU can run, whichever it would choose: each multiply of bytes, with the loads of
// each pipeline. A layer that is asked for one runs that or returns an error, and its name has to say so.
#include <set>

#include "support/convolutions.hpp"
#include "support/requests.hpp"

namespace weighted_variants_tests {
using namespace nnkern;
using namespace nnkern::test;
using detail::ByteMultiply;
using detail::Pipeline;

struct Variant {
  Request request;
  std::string kernel;
};

/// Weights as most models have them: signed, without a zero point, and with the whole range of their type.
Weights symmetric(Trial& trial, const Shape& shape, Index outputs) {
  if (is_float(trial.type())) return {trial.values(shape, {-1, 1}), trial.values({outputs})};
  Weights weights{trial.values(QSymm8, shape, {.scale = 1.0F / 128}, {-1, 1}), Sample(Int32, {outputs})};
  for (Index o = 0; o < outputs; ++o) weights.bias.store(o, static_cast<double>(trial.between(-9000, 9000)));
  return weights;
}

Weights pointwise_weights(Trial& trial, Index outputs, Index inputs) {
  return symmetric(trial, detail::ImageExtents{outputs, inputs, 1, 1}.in(trial.layout()), outputs);
}

Weights depthwise_weights(Trial& trial, const Sample& x, Index channels, Size2d window) {
  return symmetric(trial, trial.depthwise_filters(x, channels, window).values.shape(), channels);
}

/// One request for each kernel of an algorithm that takes this layer.
template <class Make>
std::vector<Variant> variants_of(Trial& trial, Algorithm algorithm, const Make& make, const Inputs& inputs) {
  std::vector<Variant> found;
  for (const Request& request : all_requests(trial.type(), "conv2d")) {
    const Subject subject = make(request);
    if (request.algorithm != algorithm || !trial.run(subject, inputs).result) continue;
    if (std::ranges::count(found, subject.kernel(), &Variant::kernel) == 0)
      found.push_back({request, subject.kernel()});
  }
  REQUIRE(!found.empty());
  return found;
}

std::vector<Variant> dot_variants(Trial& trial) {
  const Sample x = trial.image({1, 4, 1, 1});
  const auto make = [](const Request& request) { return subject::conv2d_by(request, {}); };
  return variants_of(trial, Algorithm::Direct, make, {x, pointwise_weights(trial, 16, 4)});
}

std::vector<Variant> sliding_variants(Trial& trial) {
  const Sample x = trial.image({1, 16, 3, 12});
  const auto make = [](const Request& request) { return subject::depthwise_conv2d_by(request, {}); };
  return variants_of(trial, Algorithm::Sliding, make, {x, depthwise_weights(trial, x, 16, 3)});
}

/// Runs one layer by each variant. They must all give the same bits.
template <class Make>
void check_all(Trial& trial, const std::vector<Variant>& variants, const Make& make, const Inputs& inputs,
               Options options = {}) {
  Sample first;
  for (const Variant& variant : variants) {
    CAPTURE(variant.kernel);
    const Subject subject = make(variant.request);
    const Sample y = trial.check(subject, inputs, options);
    REQUIRE(subject.kernel() == variant.kernel);
    if (!first.present()) first = y;
    REQUIRE(y.bytes() == first.bytes());
    options.output = y.quantization();
    options.dense_only = true;
  }
}

auto convolution(const Conv2dParams& params = {}) {
  return [params](const Request& request) { return subject::conv2d_by(request, params); };
}

auto depthwise(const DepthwiseConv2dParams& params = {}) {
  return [params](const Request& request) { return subject::depthwise_conv2d_by(request, params); };
}

NNKERN_TYPED_TEST(ValueTypes, "AArch64 has tiles for each multiply and each pipeline", "[variants]") {
  std::set<std::string> names;
  for (const Variant& variant : dot_variants(trial)) names.insert(variant.kernel);
  const std::string own = dot_kernel(trial);
  CHECK(names.contains(own));
  if (subject::isa() != std::string_view("neon")) return;
  const std::string wide = is_float(trial.type()) ? "dot f32" : "dot i16";
  std::set<std::string> expected{wide, wide + ", A53", wide + ", A55"};
  if (element_size(trial.type()) == 1) {
    expected.insert({"dot i8 smull", "dot i8 smull, A53"});
    if (!own.starts_with("dot i8 smull")) expected.insert({"dot i8 sdot", "dot i8 sdot, A55"});
    if (own == "dot i8 i8mm") expected.insert(own);
  }
  CHECK(names == expected);
}

NNKERN_IMAGE_TEST(ValueTypes, "every variant of the dot tiles, at every height and depth", "[variants]") {
  const std::vector<Variant> variants = dot_variants(trial);
  const Index panel = subject::panel_channels();
  // The inputs end at a guard page, so that a pass which loads for another shows.
  for (Index depth = 1; depth <= 36; ++depth) {
    const Sample x = trial.image({1, depth, 1, depth % 12 + 1});
    check_all(trial, variants, convolution({.clamp = trial.clamp()}),
              {x, pointwise_weights(trial, trial.pick({panel + panel / 2, panel + panel / 2, 5 * panel + 1}),
                                    depth)});
  }
  const Sample x = trial.image({1, 44, 4, 5});  // floats have subtotals, which end within a tap
  check_all(trial, variants, convolution({.padding = 1}),
            {x, symmetric(trial, detail::ImageExtents{24, 44, 3, 3}.in(trial.layout()), 24)});
  if (trial.type() != QAsymm8) return;
  for (const Index depth : {2, 7, 26, 48}) {  // weights with a zero point
    const Sample bytes = trial.image({1, depth, 2, 7});
    const Shape shape = detail::ImageExtents{24, depth, 1, 1}.in(trial.layout());
    check_all(trial, variants, convolution(),
              {bytes, Weights{trial.values(QAsymm8, shape, {0.01F, 93}, {-2, 2})}});
  }
}

NNKERN_IMAGE_TEST(FloatTypes, "a deep sum has the same bits whether it is taken whole or by blocks",
                  "[variants]") {
  // Arm takes many pixels by blocks, and one pixel whole.
  for (const Size2d window : {Size2d(1), Size2d(3), Size2d(9, 1)}) {
    const Index inputs = window.height == 1 ? 1100 : 128;
    const std::vector<double> pixel = trial.values({inputs}).stored();
    const auto flat_image = [&](Index width) {
      Sample nchw(trial.type(), {1, inputs, window.height, width});
      for (Index i = 0; i < nchw.size(); ++i)
        nchw.store(i, pixel[detail::to_size(i / (window.height * width))]);
      return trial.arranged(nchw);
    };
    const Weights weights = symmetric(
        trial, detail::ImageExtents{24, inputs, window.height, window.width}.in(trial.layout()), 24);
    const Subject subject = subject::conv2d_by(Algorithm::Direct, {.clamp = {-20, 30}});
    const std::vector<double> many = trial.check(subject, {flat_image(window.width + 12), weights}).stored();
    const std::vector<double> alone = trial.check(subject, {flat_image(window.width), weights}).stored();
    for (std::size_t i = 0; i < many.size(); ++i)
      REQUIRE(many[i] == alone[trial.layout() == NHWC ? i % 24 : i / 13]);
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "every variant of the sliding tiles, at every width", "[variants]") {
  if (trial.type() == QSymm16) return;  // it has one
  const std::vector<Variant> variants = sliding_variants(trial);
  const bool neon = subject::isa() == std::string_view("neon");
  const std::size_t signed_ones = dot_kernel(trial).starts_with("dot i8 smull") ? 2 : 3;
  CHECK(variants.size() == (neon && trial.type() == QAsymmS8 ? signed_ones : 1));
  for (const Index window : {3, 5}) {
    for (Index width = neon ? 3 : 5; width <= 15; ++width) {
      for (const Index stride : {1, 2}) {
        const Padding padding = trial.padding(window / 2);
        const Size2d size{trial.between(std::max(padding.top, padding.bottom) + 1, window == 3 ? 3 : 7),
                          window};
        const Index channels = trial.between(8, 25);
        const Sample x = trial.image({1, channels, size.height + trial.between(0, 3),
                                      (width - 1) * stride + window - padding.left - padding.right});
        Weights weights = depthwise_weights(trial, x, channels, size);
        const std::vector<double> values = weights.values.stored();
        for (Index i = 0; i < weights.values.size(); ++i)
          weights.values.store(i, std::max(values[detail::to_size(i)], -127.0));
        check_all(trial, variants, depthwise({.stride = stride, .padding = padding, .clamp = trial.clamp()}),
                  {x, weights});
      }
    }
  }
}

/// The lowest stored value everywhere.
Sample lowest_image(Trial& trial, Image size) {
  Sample x = trial.image(size);
  x.fill(detail::lowest_stored(trial.type()));
  return x;
}

NNKERN_IMAGE_TEST(QuantizedTypes, "products of -128 and -128 are summed exactly", "[variants][extremes]") {
  const std::vector<Variant> variants = dot_variants(trial);
  for (const Index pixels : {1, 9}) {
    const Sample x = lowest_image(trial, {1, 12, 1, pixels});
    for (const Index channel : {0, 21, 47}) {  // one panel at a time has them
      Weights weights = pointwise_weights(trial, 48, 12);
      for (Index k = 0; k < 12; ++k) weights.values.store(12 * channel + k, -128);
      check_all(trial, variants, convolution(), {x, weights});
    }
  }
  if (trial.type() == QSymm16) return;
  for (const Index window : {3, 5}) {
    const Sample x = lowest_image(trial, {1, 16, 6, 12});
    Weights weights = depthwise_weights(trial, x, 16, window);
    for (Index i = 0; i < weights.values.size(); i += 2) weights.values.store(i, -128);
    for (const Variant& variant : sliding_variants(trial))
      trial.check(depthwise()(variant.request), {x, weights});
  }
}

NNKERN_IMAGE_TEST(QuantizedTypes, "sums on both sides of the bounds for shifting them",
                  "[variants][extremes]") {
  if (trial.type() == QSymm16) return;  // its sums are never shifted
  const std::vector<Variant> variants = dot_variants(trial);
  const auto zero = static_cast<std::int32_t>(detail::highest_stored(trial.type()));
  const auto layer = [&](Index depth, double bias, float output_scale) {
    const Sample x = lowest_image(trial, {1, depth, 1, 5}).with_quantization({1, zero});
    Weights weights{Sample(QSymm8, detail::ImageExtents{16, depth, 1, 1}.in(trial.layout()), {.scale = 1}),
                    Sample(Int32, {16})};
    for (Index i = 0; i < 16 * depth; ++i) weights.values.store(i, i / depth % 2 == 0 ? 127 : -127);
    for (Index o = 0; o < 16; ++o)
      weights.bias.store(o, (o < 8 ? bias : -bias) + static_cast<double>(37 * o));
    check_all(trial, variants, convolution(), {x, weights},
              {.output = Quantization{output_scale, zero - 127}});
  };
  for (const Index depth : {129, 130, 200}) layer(depth, 0, 60'000);  // 129 products stay within 2^22
  for (const float scale : {4.1F, 3.9F, 2.2F}) layer(4, 0, scale);  // the first gives outputs within 16 bits
  layer(4, 2e9, 2e7F);                                              // a bias has no such bound
}

}  // namespace weighted_variants_tests

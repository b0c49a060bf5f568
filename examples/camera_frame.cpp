// From a camera's buffer to a network's input. The rows of a frame are often further apart than its width
// (the pitch), and a view describes that as it is: no copy is made to crop, or to turn BGR into RGB planes.
#include <cmath>
#include <cstdio>
#include <vector>

#include "nnkern/ops/convert.hpp"
#include "nnkern/ops/resize.hpp"

using namespace nnkern;

namespace {

constexpr int width = 640;
constexpr int height = 480;
constexpr int pitch = 2048;  // bytes from one row to the next
constexpr int side = 224;    // of the network's input

/// Pixels 0 to 255 stand for the real values -1 to almost 1, so converting also normalises.
constexpr Quantization pixels{.scale = 1.F / 128, .zero_point = 128};

/// The centre square of a BGR frame, scaled down, as the planes [1, 3, side, side] of red, green and blue.
Result<> to_network_input(std::span<const std::uint8_t> frame, View<QAsymm8> thumbnail, View<Float32> input,
                          Context& context) {
  const ConstView<QAsymm8> image(frame, {1, height, width, 3}, Strides{0, pitch, 3, 1}, pixels);
  const ConstView<QAsymm8> square = image.slice(2, (width - height) / 2, (width + height) / 2);
  const ResizeParams scaling{.size = side, .coordinates = ResizeCoordinates::HalfPixel};
  if (Result<> scaled = resize<NHWC>(square, thumbnail, scaling, context); !scaled) return scaled;
  return convert(thumbnail.slice(3, 2, -1, -1).permute({0, 3, 1, 2}), input, {}, context);
}

}  // namespace

int main() {
  // An orange square, with white beside it and in the gaps between rows.
  std::vector<std::uint8_t> frame(std::size_t{height} * pitch, 255);
  const View<QAsymm8> canvas(frame, {height, width, 3}, Strides{pitch, 3, 1});
  for (int row = 0; row < height; ++row) {
    for (int column = (width - height) / 2; column < (width + height) / 2; ++column) {
      canvas(row, column, 0) = 0;
      canvas(row, column, 1) = 128;
      canvas(row, column, 2) = 224;
    }
  }

  constexpr std::size_t plane = std::size_t{side} * side;
  std::vector<std::uint8_t> thumbnail(3 * plane);
  std::vector<float> input(3 * plane);
  Context context;
  const Result<> done =
      to_network_input(frame, {thumbnail, {1, side, side, 3}, pixels}, {input, {1, 3, side, side}}, context);
  if (!done) {
    std::puts(done.error().message());
    return 1;
  }

  const float orange[] = {0.75F, 0, -1};
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < input.size(); ++i)
    wrong += std::abs(input[i] - orange[i / plane]) < 1e-6F ? 0U : 1U;
  std::printf("red %g, green %g, blue %g; %zu values are wrong\n", input[0], input[plane], input[2 * plane],
              wrong);
  return wrong == 0 ? 0 : 1;
}

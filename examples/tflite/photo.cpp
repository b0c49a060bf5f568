#include "photo.hpp"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <memory>
#include <vector>

#include "bad_input.hpp"
#include "elements.hpp"

namespace nnkern::tflite {
void read_photo(std::string_view file, const PixelRange& range, const AnyView& to) {
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) == 0) {
    throw BadInput("neither a .npy file nor a readable JPEG, PNG or BMP photo");
  }
  const Shape& shape = to.shape();
  if (shape.size() != 4 || shape[0] != 1 || shape[3] > 4 || shape.elements() == 0 ||
      !is_value_type(to.type())) {
    throw BadInput("a photo needs an input of shape [1, H, W, 1 to 4], but the model takes {} {}", to.type(),
                   shape);
  }
  if (std::abs(Index{width} * height) > most_photo_pixels) {
    throw BadInput("the photo has {} x {} pixels, but the limit is {} in all", width, height,
                   most_photo_pixels);
  }
  const auto channels = static_cast<int>(shape[3]);
  const std::unique_ptr<stbi_uc, void (*)(void*)> photo(
      stbi_load_from_memory(bytes, size, &width, &height, nullptr, channels), stbi_image_free);
  if (!photo || width < 1 || height < 1) {
    throw BadInput("the photo is damaged or truncated ({})", photo ? "no pixels" : stbi_failure_reason());
  }

  const auto columns = static_cast<int>(std::clamp<Index>(height * shape[2] / shape[1], 1, width));
  const auto rows = static_cast<int>(std::clamp<Index>(width * shape[1] / shape[2], 1, height));
  const Index corner = (Index{(height - rows) / 2} * width + (width - columns) / 2) * channels;
  std::vector<stbi_uc> pixels(static_cast<std::size_t>(shape.elements()));
  if (stbir_resize_uint8_generic(photo.get() + corner, columns, rows, width * channels, pixels.data(),
                                 static_cast<int>(shape[2]), static_cast<int>(shape[1]), 0, channels,
                                 STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE,
                                 STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    throw BadInput("there is not enough memory to resize the photo");
  }
  const std::pair ends = range.value_or(std::pair(0.0, 1.0));
  with_type(to.type(), [&]<DataType D>() {
    std::transform(pixels.begin(), pixels.end(), to.as<D>().data(), [&](stbi_uc pixel) {
      if (!range && element_size(D) == 1) return quantize<D>(pixel - (D == QAsymmS8 ? 128 : 0));
      return quantize<D>(std::lerp(ends.first, ends.second, pixel / 255.0), to.quantization());
    });
  });
}

}  // namespace nnkern::tflite

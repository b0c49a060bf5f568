// What a model's metadata says about the pixels that it wants.
#pragma once

#include "model.hpp"
#include "photo.hpp"

namespace nnkern::tflite {

/// From the mean and deviation of input number `input`, which has `channels` channels: one range if all are
/// alike, else one for each, or none if the model does not tell.
std::vector<PixelRange> pixel_ranges(const Model& model, std::size_t input, Index channels);

}  // namespace nnkern::tflite

#include "metadata.hpp"

#include <cmath>
#include <cstring>

namespace nnkern::tflite {
namespace {

/// A pixel becomes `(pixel - mean) / deviation`. Each list has one value for all channels, or one for each.
std::vector<PixelRange> ranges_of(const schema::Normalization& normalization, Index channels) {
  const auto of_channel = [&](const flatbuffers::Vector<float>* given, Index channel) -> double {
    const auto& list = listed(given);
    if (list.size() != 1 && list.size() != channels)
      throw BadInput("the metadata has {} means or deviations for {} channels: give --pixel-range",
                     list.size(), channels);
    return list[static_cast<flatbuffers::uoffset_t>(channel) % list.size()];
  };
  std::vector<PixelRange> ranges;
  for (Index channel = 0; channel < channels; ++channel) {
    const double mean = of_channel(normalization.mean(), channel);
    const double deviation = of_channel(normalization.deviation(), channel);
    if (!std::isfinite(mean) || !std::isnormal(deviation))
      throw BadInput("the metadata has the mean {} and the deviation {}: give --pixel-range", mean,
                     deviation);
    ranges.push_back({-mean / deviation, (255 - mean) / deviation});
  }
  if (!ranges.empty() && std::count(ranges.begin(), ranges.end(), ranges[0]) == channels) ranges.resize(1);
  return ranges;
}

}  // namespace

std::vector<PixelRange> pixel_ranges(const Model& model, std::size_t input, Index channels) {
  const std::string_view bytes = model.metadata("TFLITE_METADATA");
  if (bytes.empty()) return {};
  // The metadata is a FlatBuffer of its own, which the file need not have aligned.
  std::vector<std::uint64_t> copy(bytes.size() / 8 + 1);
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(copy.data()), bytes.size());
  if (!verifier.VerifyBuffer<schema::Description>("M001"))
    throw BadInput("the metadata is damaged: give --pixel-range");
  const auto& subgraphs = listed(flatbuffers::GetRoot<schema::Description>(copy.data())->subgraphs());
  if (subgraphs.size() == 0 || input >= listed(subgraphs[0]->inputs()).size()) return {};
  for (const schema::Processing* step :
       listed(subgraphs[0]->inputs()->Get(static_cast<flatbuffers::uoffset_t>(input))->steps())) {
    if (const schema::Normalization* normalization = step->options_as_Normalization())
      return ranges_of(*normalization, channels);
  }
  return {};
}

}  // namespace nnkern::tflite

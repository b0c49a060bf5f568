// Random numbers that are the same everywhere, which the standard distributions are not.
#pragma once

#include <initializer_list>
#include <string_view>

#include "nnkern/core/data_type.hpp"

namespace nnkern::test {

/// SplitMix64. Draw in separate statements or inside braces: compilers evaluate arguments in different
/// orders.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
  }

  /// Both bounds are included, and at most 2^32 apart.
  Index between(Index lowest, Index highest) {
    const auto count = static_cast<std::uint64_t>(highest - lowest) + 1;
    return lowest + static_cast<Index>(((bits() >> 32) * count) >> 32);
  }

  bool one_in(Index count) { return between(1, count) == 1; }

  /// The product of two 24-bit numbers is exact in a double, so fusing it with the sum changes nothing.
  float real(float lowest, float highest) {
    const double fraction = static_cast<double>(static_cast<std::int32_t>(bits() >> 40)) * 0x1p-24;
    return static_cast<float>(fraction * static_cast<double>(highest - lowest) + lowest);
  }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<Index>(choices.size()) - 1)];
  }

 private:
  std::uint64_t state_;
};

/// FNV-1a, continued from `digest`.
constexpr std::uint64_t hashed(std::string_view bytes, std::uint64_t digest = 0xCBF29CE484222325U) {
  for (const char byte : bytes) digest = (digest ^ static_cast<std::uint8_t>(byte)) * 0x100000001B3U;
  return digest;
}

}  // namespace nnkern::test

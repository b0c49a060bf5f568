// IEEE binary16 as a storage type. Compilers disagree on `_Float16` and `__fp16`, so it is our own struct.
#pragma once

#include <bit>
#include <cstdint>

#include "nnkern/core/linkage.hpp"

namespace nnkern {

class Half {
 public:
  Half() = default;

  /// Rounds to nearest, ties to even. Overflow gives infinity and subnormals are kept.
  constexpr explicit Half(float value) : bits_(narrow(std::bit_cast<std::uint32_t>(value))) {}

  /// Exact.
  constexpr operator float() const {
    const std::uint32_t sign = (bits_ & 0x8000U) << 16;
    const std::uint32_t rest = bits_ & 0x7FFFU;
    if (rest >= 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | (rest << 13));
    if (rest >= 0x0400U) return std::bit_cast<float>(sign | ((rest << 13) + rebias));
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F));
  }

  static constexpr Half from_bits(std::uint16_t bits) { return std::bit_cast<Half>(bits); }
  constexpr std::uint16_t bits() const { return bits_; }

 private:
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  static constexpr std::uint32_t shift_to_even(std::uint32_t value, std::uint32_t shift) {
    return (value + (1U << (shift - 1)) - 1 + ((value >> shift) & 1U)) >> shift;
  }

  static constexpr std::uint16_t narrow(std::uint32_t bits) {
    const std::uint32_t rest = bits & 0x7FFFFFFFU;
    std::uint32_t magnitude = 0;
    if (rest > 0x7F800000U) {
      magnitude = 0x7E00U;
    } else if (rest >= 0x47800000U) {  // 2^16
      magnitude = 0x7C00U;
    } else if (rest >= 0x38800000U) {  // 2^-14, the smallest normal half
      magnitude = shift_to_even(rest - rebias, 13);
    } else if (rest >= 0x33000000U) {  // 2^-25, half of the smallest subnormal
      magnitude = shift_to_even((rest & 0x7FFFFFU) | 0x800000U, 126U - (rest >> 23));
    }
    return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | magnitude);
  }

  std::uint16_t bits_;
};

}  // namespace nnkern

// The multiplies of the weighted sums in portable forms, which x86 uses too. dot.hpp explains the three
// kinds.
//
// The functions are templates, so that a plain one of the same name in x86/dot.hpp wins.
#pragma once

#include "nnkern/simd/partial.hpp"
#include "nnkern/simd/tiles.hpp"
#include "nnkern/simd/x86/dot.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `multiply_add`, with the result in the register of `sum`.
template <class = void>
NNKERN_INLINE F32 multiply_add_in_place(F32 a, F32 b, F32 sum) {
  return multiply_add(a, b, sum);
}

/// `sum + dot_pairs(a, b)`, modulo 2^32.
template <class = void>
NNKERN_INLINE I32 add_pairs(I32 sum, I16 a, I16 b) {
  return wrapping_add(sum, dot_pairs(a, b));
}

/// Half a vector from memory, in both halves of a whole one.
template <class = void>
NNKERN_INLINE I16 load_twice(const Byte* from) {
  const auto half = load<ByteVector<vector_bytes / 2>>(from);
  const std::array both{half, half};
  return load<I16>(both.data());
}

/// A vector of bytes, XORed with `flip` and less `zero_point`, to two vectors of int16.
template <class = void>
NNKERN_INLINE void widen_to_i16(Byte* to, const Byte* from, std::int32_t flip, std::int32_t zero_point) {
  unroll<2>([&](int half) NNKERN_LAMBDA {
    const I16 x = load_u8_as_i16(from + half * vector_bytes / 2);
    store(to + half * vector_bytes, (x ^ splat<I16>(flip)) - splat<I16>(zero_point));
  });
}

/// Floats, with each input broadcast to all lanes.
struct BroadcastFloatDot {
  static constexpr const char* name = "dot f32";
  static constexpr TileFormat format{.mr = mr, .nr = nr};
  static constexpr int input_lanes = 1;
  static constexpr int sums_per_weights = 1;
  using Sum = F32;
  using Weights = F32;

  template <int Lanes>
  NNKERN_INLINE static F32 load_input(const Byte* from) {
    return F32(load<float>(from));
  }
  template <int Lane>
  NNKERN_INLINE static F32 add(F32 sum, F32 weights, F32 input, int /*v*/) {
    return multiply_add(weights, input, sum);
  }
};

/// Exact products of int16 values, summed in int32, `kr` at a time.
constexpr TileFormat short_format(int height, Index channels, Index kr) {
  return {.input = Scalar::Short,
          .weights = Scalar::Short,
          .accumulator = Scalar::Int,
          .mr = height,
          .nr = channels,
          .kr = kr};
}

/// int16, two neighbouring inputs at a time.
struct PairDot {
  static constexpr const char* name = "dot i16";
  static constexpr TileFormat format = short_format(mr, nr, 2);
  static constexpr int input_lanes = 1;
  static constexpr int sums_per_weights = 1;
  using Sum = I32;
  using Weights = I16;

  template <int Lanes>
  NNKERN_INLINE static I16 load_input(const Byte* from) {
    return cast<I16>(splat<I32>(load<std::int32_t>(from)));
  }
  template <int Lane>
  NNKERN_INLINE static I32 add(I32 sum, I16 weights, I16 input, int /*v*/) {
    return add_pairs(sum, weights, input);
  }
};

struct FloatTaps {
  static constexpr const char* name = "depthwise f32";
  static constexpr TileFormat format{.mr = std::min(mr, 6), .nr = channel_nr};
  using Sum = F32;
  using Weights = std::array<F32, 2>;

  template <bool Inwards>
  NNKERN_INLINE static void turn(F32* /*sums*/) {}

  NNKERN_INLINE static Weights load_weights(const Byte* row) {
    return {load<F32>(row), load<F32>(row + (channel_vectors - 1) * vector_bytes)};
  }
  template <bool Half>
  NNKERN_INLINE static void add(F32* sums, const Byte* tap, const Byte* /*next*/, const Weights& weights) {
    using Access = std::conditional_t<Half && channel_vectors == 1, HalfVectors, WholeVectors>;
    unroll<Half ? 1 : channel_vectors>([&](std::size_t v) NNKERN_LAMBDA {
      sums[v] = multiply_add(Access::template load<F32>(tap + v * vector_bytes), weights[v], sums[v]);
    });
  }
};

/// A vector of int16 at each of two taps, as a pair for each channel. The first vector of the result has the
/// low half of each lane128, and the second the high half.
NNKERN_INLINE std::array<I16, 2> pair_taps(const Byte* first, const Byte* second) {
  const U8 a = load<U8>(first);
  const U8 b = load<U8>(second);
  return {cast<I16>(zip<2, 0>(a, b)), cast<I16>(zip<2, 1>(a, b))};
}

/// int16, two taps at a time, where a panel is two vectors of sums.
struct PairTaps {
  static constexpr const char* name = "depthwise i16";
  /// Pairing the taps takes the registers of a sixth pixel.
  static constexpr TileFormat format = short_format(std::min(mr, 5), channel_nr, 2);
  using Sum = I32;
  using Weights = std::array<I16, 2>;

  template <bool Inwards>
  NNKERN_INLINE static void turn([[maybe_unused]] I32* sums) {
    if constexpr (lanes128 == 2) {
      const U8 a = cast<U8>(sums[0]);
      const U8 b = cast<U8>(sums[1]);
      sums[0] = cast<I32>(shuffle<8, alternate_source<0, 2>>(a, b));
      sums[1] = cast<I32>(shuffle<8, alternate_source<1, 2>>(a, b));
    }
  }

  NNKERN_INLINE static Weights load_weights(const Byte* row) {
    return {load<I16>(row), load<I16>(row + vector_bytes)};
  }
  template <bool Half>
  NNKERN_INLINE static void add(I32* sums, const Byte* tap, const Byte* next, const Weights& weights) {
    const auto pairs = pair_taps(tap, next);
    unroll<2>([&](std::size_t v) NNKERN_LAMBDA { sums[v] = add_pairs(sums[v], pairs[v], weights[v]); });
  }
};

/// int16, where a panel is one vector of sums. Pairing taps would take more shuffles than it saves
/// multiplies. So a tap is loaded into both halves of a vector. In the low half the weights of the odd
/// channels are zero, and in the high half those of the even ones.
struct SplitTaps {
  static constexpr const char* name = "depthwise i16";
  static constexpr TileFormat format = short_format(std::min(mr, 6), channel_nr, 1);
  using Sum = I32;

  template <bool Inwards>
  NNKERN_INLINE static void turn(I32* sums) {
    constexpr Index rows = Inwards ? lanes / 2 : 2;
    sums[0] = shuffle<4, transposed_source<rows, lanes / rows>>(sums[0], sums[0]);
  }

  template <class = void>
  NNKERN_INLINE static I16 load_weights(const Byte* row) {
    return load_twice(row) & cast<I16>((lane_numbers() >= int{lanes / 2}) ^ 0xFFFF);
  }
  template <bool Half>
  NNKERN_INLINE static void add(I32* sums, const Byte* tap, const Byte* /*next*/, I16 weights) {
    sums[0] = add_pairs(sums[0], load_twice(tap), weights);
  }
};

/// A sliding tile has `Vectors` vectors of channels.
template <int Vectors>
struct FloatRowsOf {
  static constexpr const char* name = "depthwise f32, sliding";
  static constexpr TileFormat format{.mr = tuning.sliding_widths[0], .nr = Vectors * lanes};
  using Sum = F32;
  using Values = std::array<F32, std::size_t{Vectors}>;

  template <class Access>
  NNKERN_INLINE static Values load_values(const Byte* from) {
    Values values;
    unroll<Vectors>([&](std::size_t v)
                        NNKERN_LAMBDA { values[v] = Access::template load<F32>(from + v * vector_bytes); });
    return values;
  }
  NNKERN_INLINE static void add(F32* sums, const Values& input, const Values& weights) {
    unroll<Vectors>([&](std::size_t v)
                        NNKERN_LAMBDA { sums[v] = multiply_add_in_place(input[v], weights[v], sums[v]); });
  }
};

/// int16, two rows at a time.
struct PairRows {
  static constexpr const char* name = "depthwise i16, sliding";
  static constexpr TileFormat format = short_format(tuning.sliding_widths[0], lanes, 2);
  using Sum = I32;
  using Values = I16;

  template <class Access>
  NNKERN_INLINE static I16 load_values(const Byte* from) {
    return Access::template load<I16>(from);
  }
  NNKERN_INLINE static void add(I32* sums, I16 input, I16 weights) {
    sums[0] = add_pairs(sums[0], input, weights);
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// AArch64's multiplies for depthwise windows of bytes that are read where they lie. Each takes eight channels
// of one column of the window, in `Rows` rows at once, and has these members:
//
// - `begin` and `finish` turn those rows into a `Column`. They are two steps so that other work can go
// between.
// - `add` adds a column times one tap's weights to two vectors of sums. It may leave products in `Pending`,
//   which `settle` adds once the column's other multiplies have been issued.
// - `place` tells where the weight of a row and a channel lies among the `tap_bytes` of a tap.
#pragma once

#include "nnkern/simd/arm/byte_dots.hpp"

#if NNKERN_NEON == 64
namespace nnkern::detail::inline NNKERN_ISA {

NNKERN_INLINE int8x8_t low_bytes(U8 x) { return vget_low_s8(cast<int8x16_t>(x)); }

/// Loads eight bytes, and moves on by `step`.
NNKERN_INLINE U8 load_low_half_and_step(const Byte*& from, Index step) {
  U8 vector;
  const Byte* next = from;
  asm volatile("ld1 {%0.8b}, [%1], %2"
               : "=w"(vector), "+r"(next)
               : "r"(step), "m"(*reinterpret_cast<const EightBytes*>(from)));
  from = next;
  return vector;
}

/// What makes a stored byte a number of steps: `(byte ^ flip) - zero`.
struct ByteOrigin {
  U8 flip;
  U8 zero;
};

/// For multiplies that add at once.
struct NothingPending {
  struct Pending {};
  template <int Tap>
  NNKERN_INLINE static void settle(I32 (&/*sums*/)[2], Pending& /*pending*/) {}
};

/// Signed bytes by `sdot`. The rows of each channel are zipped into a word.
template <int Taps>
struct DotColumns : NothingPending {
  static constexpr const char* name = "depthwise i8 sdot, sliding";
  static constexpr int rows = Taps == 3 ? 3 : 4;
  static constexpr int widest = Taps == 3 ? 7 : 5;
  static constexpr int lookahead = 2;
  static constexpr Index tap_bytes = 32;
  static constexpr bool widens = false;
  using Rows = std::array<U8, rows>;
  using Column = std::array<U8, 2>;
  using Weights = std::array<U8, 2>;

  static constexpr Index place(Index row, Index channel) { return 4 * channel + row; }
  NNKERN_INLINE static Weights load_weights(const Byte* from) {
    return {load<U8>(from), load<U8>(from + 16)};
  }

  NNKERN_INLINE static Column begin(const Rows& x, const ByteOrigin& /*origin*/) {
    const U8 upper = here(vzip1q_u8(x[0], x[1]));
    const U8 lower = here(vzip1q_u8(x[2], x[rows - 1]));  // a fourth row that is not there has no weight
    return {upper, lower};
  }
  NNKERN_INLINE static Column finish(const Column& pairs, const ByteOrigin& /*origin*/) {
    const auto upper = cast<U16>(pairs[0]);
    const auto lower = cast<U16>(pairs[1]);
    return {cast<U8>(here(vzip1q_u16(upper, lower))), cast<U8>(here(vzip2q_u16(upper, lower)))};
  }
  template <int Tap>
  NNKERN_INLINE static void add(I32 (&sums)[2], Pending& /*pending*/, const Column& x, const Weights& w) {
    NNKERN_UNROLL
    for (std::size_t v = 0; v < 2; ++v) {
      I32 sum = sums[v];  // given an element of an array, g++ would keep all of it in memory
      asm volatile(NNKERN_EXTENDED "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x[v]), "w"(w[v]));
      sums[v] = sum;
    }
  }
};

/// Signed bytes by `smull` and `smlal`, as in `PairsDot`. The products of an output are numbered by tap and
/// then by row. An even one is summed with the next in 16 bits, so their weights must not both be -128.
template <int Taps>
struct PairColumns {
  static constexpr const char* name = "depthwise i8 smull, sliding";
  static constexpr int rows = Taps == 3 ? 3 : 2;
  static constexpr int widest = 5;
  static constexpr int lookahead = 1;
  static constexpr Index tap_bytes = 8 * rows;
  static constexpr bool widens = false;
  using Rows = std::array<U8, rows>;
  using Column = Rows;
  using Weights = std::array<int8x8_t, rows>;
  using Pending = std::array<I16, (Taps * rows + 1) / 2>;

  static constexpr Index place(Index row, Index channel) { return 8 * row + channel; }
  NNKERN_INLINE static Weights load_weights(const Byte* from) {
    Weights w;
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      w[r] = vld1_s8(reinterpret_cast<const std::int8_t*>(from) + 8 * r);
    }
    return w;
  }

  NNKERN_INLINE static Column begin(const Rows& x, const ByteOrigin& /*origin*/) { return x; }
  NNKERN_INLINE static Column finish(const Column& x, const ByteOrigin& /*origin*/) { return x; }

  template <int Tap>
  NNKERN_INLINE static void add(I32 (&/*sums*/)[2], Pending& pending, const Column& x, const Weights& w) {
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      I16& pair = pending[(Tap * rows + r) / 2];
      pair = here((Tap * rows + r) % 2 == 0 ? vmull_s8(low_bytes(x[r]), w[r])
                                            : vmlal_s8(pair, low_bytes(x[r]), w[r]));
    }
  }
  template <int Tap>
  NNKERN_INLINE static void settle(I32 (&sums)[2], Pending& pending) {
    constexpr std::size_t end = Tap + 1 == Taps ? std::tuple_size_v<Pending> : (Tap + 1) * rows / 2;
    NNKERN_UNROLL
    for (std::size_t i = Tap * rows / 2; i < end; ++i) {
      sums[0] = here(vaddw_s16(sums[0], vget_low_s16(pending[i])));
      sums[1] = here(vaddw_high_s16(sums[1], pending[i]));
    }
  }
};

/// Any bytes, with any zero points. They are widened as they are loaded, and the weights when they are
/// packed.
template <int Taps>
struct WideningColumns : NothingPending {
  static constexpr const char* name = "depthwise i8 widened, sliding";
  static constexpr int rows = Taps == 3 ? 3 : 1;
  static constexpr int widest = Taps == 3 ? 5 : 7;
  static constexpr int lookahead = 2;
  static constexpr Index tap_bytes = 16 * rows;
  static constexpr bool widens = true;
  using Rows = std::array<U8, rows>;
  using Column = std::array<I16, rows>;
  using Weights = Column;

  static constexpr Index place(Index row, Index channel) { return 16 * row + 2 * channel; }
  NNKERN_INLINE static Weights load_weights(const Byte* from) {
    Weights w;
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      w[r] = load<I16>(from + 16 * r);
    }
    return w;
  }

  using Flipped = std::array<uint8x8_t, rows>;

  NNKERN_INLINE static Flipped begin(const Rows& x, const ByteOrigin& origin) {
    Flipped flipped;
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      flipped[r] = here(vget_low_u8(x[r]) ^ vget_low_u8(origin.flip));
    }
    return flipped;
  }
  NNKERN_INLINE static Column finish(const Flipped& x, const ByteOrigin& origin) {
    Column column;
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      column[r] = cast<I16>(here(vsubl_u8(x[r], vget_low_u8(origin.zero))));
    }
    return column;
  }
  template <int Tap>
  NNKERN_INLINE static void add(I32 (&sums)[2], Pending& /*pending*/, const Column& x, const Weights& w) {
    NNKERN_UNROLL
    for (std::size_t r = 0; r < rows; ++r) {
      add_widened(sums, x[r], w[r]);
      sums[0] = here(sums[0]), sums[1] = here(sums[1]);
    }
  }
};

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

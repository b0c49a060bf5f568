// The arithmetic of sums and extremes, for each stored type. multi_line.hpp walks the lines.
//
// A reducer has a `Vector` that holds `unit` values, and these members:
//
// - `read(from, position, slot)` loads a vector. The slot is the number of its row or vector of columns.
// - `any_order` tells whether a value may be read twice, and under a position that is not its own.
// - `neutral` is a stored value for the lanes that cannot be loaded.
// - `combine` joins two or three vectors, lane by lane.
// - `masked(x, mask)` drops lanes from a sum.
// - `floats(x, part)` widens `lanes` of the values.
// - `row_floats(x)` widens all of them, and joins neighbours if there are more than `lanes`.
// - `finish(x, count)` takes the zero point out of the result of `count` values.
#pragma once

#include "nnkern/kernels/base/storage.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

enum class Reduction : std::uint8_t { Sum, Squares, Max, Min };

constexpr bool is_sum(Reduction r) { return r == Reduction::Sum || r == Reduction::Squares; }

/// The bits of a stored value that wins no maximum or minimum. For a sum they are zero.
template <Storage S, Reduction R>
Unsigned<size_of(S)> neutral_value(const StorageParams& format) {
  constexpr bool max = R == Reduction::Max;
  const std::int64_t bits = is_sum(R)            ? 0
                            : in_steps(S)        ? (max ? format.flip : ~format.flip)
                            : S == Storage::Half ? (max ? 0xFC00 : 0x7C00)
                                                 : (max ? 0xFF800000 : 0x7F800000);
  return static_cast<Unsigned<size_of(S)>>(bits);
}

/// Reduces any stored type as floats.
template <Storage S, Reduction R>
class FloatReducer {
 public:
  using Vector = F32;
  static constexpr Index unit = lanes;
  static constexpr Index size = size_of(S);
  static constexpr Reduction reduction = R;
  static constexpr bool any_order = !is_sum(R);

  NNKERN_INLINE explicit FloatReducer(const StorageParams& format = {})
      : neutral(neutral_value<S, R>(format)), read_(format) {}

  NNKERN_INLINE F32 read(const Byte* from, Index /*position*/, Index /*slot*/) const {
    const F32 x = read_(from);
    return R == Reduction::Squares ? x * x : x;
  }

  /// NaN wins. Steps have none, which saves the test.
  template <class... Rest>
  NNKERN_INLINE static F32 combine(F32 a, Rest... rest) {
    if constexpr (is_sum(R)) {
      return a + (... + rest);
    } else if constexpr (in_steps(S)) {
      return ((a = R == Reduction::Max ? at_least(a, rest) : at_most(a, rest)), ...);
    } else {
      return R == Reduction::Max ? maximum(a, rest...) : minimum(a, rest...);
    }
  }

  NNKERN_INLINE static F32 masked(F32 x, U8 mask) { return from_bits(to_bits(x) & cast<I32>(mask)); }
  NNKERN_INLINE static F32 floats(F32 x, int /*part*/) { return x; }
  NNKERN_INLINE static F32 row_floats(F32 x) { return x; }
  NNKERN_INLINE static F32 finish(F32 x, Index /*count*/) { return x; }

  Unsigned<size> neutral;

 private:
  Reader<S> read_;
};

/// Reduces stored integers in 16 bits, made unsigned, which takes half as many vectors as floats do.
template <Storage S, Reduction R>
class ShortReducer {
 public:
  using Vector = U16;
  static constexpr Index unit = 2 * lanes;
  static constexpr Index size = size_of(S);
  static constexpr Reduction reduction = R;
  static constexpr bool any_order = !is_sum(R);

  NNKERN_INLINE explicit ShortReducer(const StorageParams& format)
      : neutral(neutral_value<S, R>(format)), flip_(splat<U16>(format.flip)), zero_(format.zero) {}

  NNKERN_INLINE U16 read(const Byte* from, Index /*position*/, Index /*slot*/) const {
    return (S == Storage::Quant8 ? cast<U16>(load_u8_as_i16(from)) : load<U16>(from)) ^ flip_;
  }

  template <class V, class... Rest>
  NNKERN_INLINE static V combine(V a, Rest... rest) {
    return ((a = is_sum(R) ? a + rest : R == Reduction::Max ? larger(a, rest) : smaller(a, rest)), ...);
  }

  NNKERN_INLINE static U16 masked(U16 x, U8 mask) { return x & cast<U16>(mask); }
  NNKERN_INLINE static F32 floats(U16 x, int part) { return to_float(widened_half(x, part)); }
  NNKERN_INLINE static F32 row_floats(U16 x) {
    if constexpr (is_sum(R)) return to_float(dot_pairs(cast<I16>(x), splat<I16>(1)));
    return to_float(cast<I32>(combine(x, cast<U16>(cast<U32>(x) << 16))) >> 16 & 0xFFFF);
  }
  NNKERN_INLINE F32 finish(F32 x, Index count) const {
    return x - F32(static_cast<float>((is_sum(R) ? count : 1) * zero_));
  }

  Unsigned<size> neutral;

 private:
  U16 flip_;
  std::int32_t zero_;
};

template <Storage S, Reduction R>
using Reducer = std::conditional_t<(S == Storage::Quant8 && R != Reduction::Squares) ||
                                       (S == Storage::Quant16 && !is_sum(R)),
                                   ShortReducer<S, R>, FloatReducer<S, R>>;

}  // namespace nnkern::detail::inline NNKERN_ISA

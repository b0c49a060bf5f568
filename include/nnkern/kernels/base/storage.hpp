// Loads any stored type as float vectors and stores it back, so that kernels need not know the type.
//
// Quantised values travel as "steps", `stored - zero_point`, which floats hold exactly. An operator folds
// the scales into its own constants.
#pragma once

#include <cfloat>
#include <limits>

#include "nnkern/core/params.hpp"
#include "nnkern/quant/rounding.hpp"
#include "nnkern/simd/shuffle.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// Signed and unsigned bytes share their kernels: flipping the top bit turns one into the other.
enum class Storage : std::uint8_t { Float, Half, Quant8, Quant16 };

constexpr Storage storage_of(DataType type) {
  if (is_float(type)) return type == Float32 ? Storage::Float : Storage::Half;
  return type == QSymm16 ? Storage::Quant16 : Storage::Quant8;
}
constexpr Index size_of(Storage storage) {
  return storage == Storage::Float ? 4 : storage == Storage::Quant8 ? 1 : 2;
}
constexpr bool in_steps(Storage storage) { return storage >= Storage::Quant8; }

/// A ratio of scales as a float. It becomes neither zero nor infinite, so that no product with it is NaN.
inline float factor(double ratio) { return static_cast<float>(std::clamp<double>(ratio, FLT_MIN, FLT_MAX)); }

/// How one tensor is stored, in scalars.
struct StorageParams {
  StorageParams() = default;
  StorageParams(DataType type, const Quantization& quantization, const Clamp& clamp = {})
      : lower(clamp.lower), upper(clamp.upper) {
    if (!is_quantized(type)) return;
    scale = quantization.scales.empty() ? quantization.scale : 1;
    flip = -lowest_stored(type);
    zero = quantization.zero_point + flip;
    const auto bound = [&](float real) {
      return static_cast<float>(quantize_to(type, real, quantization.scale, quantization.zero_point) -
                                quantization.zero_point);
    };
    lower = bound(lower);
    upper = bound(upper);
  }
  explicit StorageParams(const AnyConstView& view, const Clamp& clamp = {})
      : StorageParams(view.type(), view.quantization(), clamp) {}

  double scale = 1;
  std::int32_t flip = 0;    ///< XORed with a stored value, makes it unsigned
  std::int32_t zero = 0;    ///< the zero point, made unsigned
  float lower = -infinity;  ///< the clamp, in steps if quantised
  float upper = infinity;
};

/// One Float32 or Float16 element, which its size tells apart.
inline float load_float(const Byte* from, Index size) {
  return size == 2 ? static_cast<float>(load<Half>(from)) : load<float>(from);
}

/// Four vectors: they narrow to one vector of bytes, and give the CPU four independent chains.
inline constexpr int block_vectors = 4;
inline constexpr Index block = block_vectors * lanes;

struct Block {
  F32 v[block_vectors];

  NNKERN_INLINE F32 operator[](int i) const { return v[i]; }

  /// Unlike `=`, which g++ does in pieces that are too small to be read back at once.
  NNKERN_INLINE void assign(const Block& other) {
    unroll<block_vectors>([&](int i) NNKERN_LAMBDA { store(&v[i], other[i]); });
  }
};

/// The block of `f(0)` to `f(3)`.
template <class F>
NNKERN_INLINE Block make_block(const F& f) {
  return {{f(0), f(1), f(2), f(3)}};
}
NNKERN_INLINE Block make_block(F32 all) { return {{all, all, all, all}}; }

/// Combines all values with `f`, and leaves the result everywhere.
template <class F>
NNKERN_INLINE Block across_block(const Block& x, const F& f) {
  return make_block(across_lanes(f(f(x[0], x[1]), f(x[2], x[3])), f));
}

template <Storage S>
class Reader {
 public:
  static constexpr Index size = size_of(S);

  NNKERN_INLINE explicit Reader(const StorageParams& format = {})
      : bits_(splat<I32>(0x4B000000 | format.flip)), zero_(0x1p23F + static_cast<float>(format.zero)) {}

  /// Vector `i` from `from`.
  NNKERN_INLINE F32 operator()(const Byte* from, Index i = 0) const {
    from += i * lanes * size;
    if constexpr (S == Storage::Float) return load<F32>(from);
    if constexpr (S == Storage::Half) return load_halves(from);
    // One XOR flips the sign and puts the value into the mantissa of 2^23.
    return from_bits((S == Storage::Quant8 ? load_u8_as_i32(from) : load_u16_as_i32(from)) ^ bits_) - zero_;
  }

 private:
  I32 bits_;
  F32 zero_;
};

/// What a writer has to guard against. Each level costs an instruction or two for every vector.
enum class Guard : std::uint8_t {
  Range,  ///< floats are stored as they are; steps are finite or infinite, and saturate at the clamp
  Clamp,  ///< floats are clamped too
  Nan     ///< as `Range`, and steps may be NaN, which gives the zero point
};

template <Storage S, Guard G = Guard::Range>
class Writer {
 public:
  static constexpr Index size = size_of(S);

  NNKERN_INLINE explicit Writer(const StorageParams& format = {})
      : lower_(format.lower),
        upper_(format.upper),
        zero_(splat<I32>(format.zero - format.flip)),
        whole_range_(format.lower == INT16_MIN && format.upper == INT16_MAX) {}

  NNKERN_INLINE void operator()(Byte* to, const Block& values) const {
    if constexpr (S == Storage::Quant16) {
      if (whole_range_ && store_as_i16(to, values[0], values[1], values[2], values[3])) [[likely]]
        return;
      const auto stored = [&](int i) NNKERN_LAMBDA {
        const F32 x = G == Guard::Nan ? from_bits(to_bits(values[i]) & is_number(values[i])) : values[i];
        return round_to_int(clamped(x, lower_, upper_)) + zero_;
      };
      store(to, narrow_to_i16(stored(0), stored(1)));
      store(to + vector_bytes, narrow_to_i16(stored(2), stored(3)));
    } else {
      NNKERN_UNROLL
      for (int i = 0; i < block_vectors; ++i, to += lanes * size) {
        const F32 x = G == Guard::Clamp ? clamped(values[i], lower_, upper_) : values[i];
        S == Storage::Float ? store(to, x) : store_halves(to, x);
      }
    }
  }

 private:
  F32 lower_;
  F32 upper_;
  I32 zero_;
  bool whole_range_;  ///< of int16, around a zero point of 0
};

/// Bytes are clamped once they are narrow, a block at a time.
template <Guard G>
class Writer<Storage::Quant8, G> {
 public:
  static constexpr Index size = 1;

  NNKERN_INLINE explicit Writer(const StorageParams& format)
      : zero_(splat<I16>(format.zero)),
        lower_(splat<U8>(static_cast<std::int32_t>(format.lower) + format.zero)),
        upper_(splat<U8>(static_cast<std::int32_t>(format.upper) + format.zero)),
        flip_(splat<U8>(format.flip)) {}

  NNKERN_INLINE void operator()(Byte* to, const Block& steps) const {
    put(to, G == Guard::Nan ? round_any_to_u8(steps[0], steps[1], steps[2], steps[3], zero_)
                            : round_to_u8(steps[0], steps[1], steps[2], steps[3], zero_));
  }
  NNKERN_INLINE void operator()(Byte* to, I32 a, I32 b, I32 c, I32 d) const {
    put(to, narrow_to_u8(a, b, c, d, zero_));
  }

 private:
  NNKERN_INLINE void put(Byte* to, U8 x) const { store(to, smaller(larger(x, lower_), upper_) ^ flip_); }

  I16 zero_;
  U8 lower_;
  U8 upper_;
  U8 flip_;
};

/// `a * b`, never fused with a later sum where the bits of `S` are promised.
template <Storage S>
NNKERN_INLINE F32 times(F32 a, F32 b) {
  if constexpr (S == Storage::Quant8) return no_contract(a * b);
  return a * b;
}

/// `a * b + c`, likewise.
template <Storage S>
NNKERN_INLINE F32 times_plus(F32 a, F32 b, F32 c) {
  if constexpr (S == Storage::Quant8) return no_contract(a * b) + c;
  return multiply_add(a, b, c);
}

/// Applies a ratio of scales. Floats have none.
template <Storage S>
NNKERN_INLINE F32 scaled(F32 x, F32 ratio) {
  if constexpr (in_steps(S)) return times<S>(x, ratio);
  return x;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

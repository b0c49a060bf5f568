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

/// The quantisation and the clamp of one tensor, as its `Reader` and `Writer` need them.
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

/// Loads one Float32 or Float16 element; `size` tells which.
inline float load_float(const Byte* from, Index size) {
  return size == 2 ? static_cast<float>(load<Half>(from)) : load<float>(from);
}

/// Kernels work on a block of four vectors at a time: those narrow to one vector of bytes, and give the CPU
/// four independent chains. `block` counts its elements.
inline constexpr int block_vectors = 4;
inline constexpr Index block = block_vectors * lanes;

/// Kernels that walk the rows or the pixels of an image take a short block instead, of at most 32 elements.
/// Such runs often have fewer than 64, and a run below a block takes a detour through a buffer.
inline constexpr Index short_block = std::min<Index>(block, 32);
inline constexpr int short_block_vectors = short_block / lanes;

template <int N>
struct BlockOf {
  F32 v[N];

  NNKERN_INLINE F32 operator[](int i) const { return v[i]; }

  /// Copies `other` vector by vector. g++ would do `=` in pieces that are too small to be read back at once.
  NNKERN_INLINE void assign(const BlockOf& other) {
    unroll<N>([&](int i) NNKERN_LAMBDA { store(&v[i], other[i]); });
  }
};
using Block = BlockOf<block_vectors>;
using ShortBlock = BlockOf<short_block_vectors>;

/// The block whose vector i is `f(i)`, or `f` itself if that is a vector.
template <int N = block_vectors, class F>
NNKERN_INLINE BlockOf<N> make_block(const F& f) {
  static_assert(N == 2 || N == 4);
  if constexpr (std::is_same_v<F, F32>) {
    return make_block<N>([&](int /*i*/) NNKERN_LAMBDA { return f; });
  } else if constexpr (N == 2) {
    return {{f(0), f(1)}};
  } else {
    return {{f(0), f(1), f(2), f(3)}};
  }
}
template <class F>
NNKERN_INLINE ShortBlock make_short_block(const F& f) {
  return make_block<short_block_vectors>(f);
}

/// Stores as much of `x` as a block of N vectors narrows to.
template <int N>
NNKERN_INLINE void store_block_bytes(Byte* to, U8 x) {
  if constexpr (N == block_vectors) {
    store(to, x);
  } else {
    store(to, low_half(x));
  }
}

/// Combines all values with `f`, and leaves the result everywhere.
template <class F>
NNKERN_INLINE Block across_block(const Block& x, const F& f) {
  return make_block(across_lanes(f(f(x[0], x[1]), f(x[2], x[3])), f));
}

/// Loads stored values as floats, which are steps if they are quantised.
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

/// Rounds a block of floats to the stored type, and stores it.
template <Storage S, Guard G = Guard::Range>
class Writer {
 public:
  static constexpr Index size = size_of(S);

  NNKERN_INLINE explicit Writer(const StorageParams& format = {})
      : lower_(format.lower),
        upper_(format.upper),
        zero_(splat<I32>(format.zero - format.flip)),
        whole_range_(format.lower == INT16_MIN && format.upper == INT16_MAX) {}

  template <int N = block_vectors>
  NNKERN_INLINE void operator()(Byte* to, const BlockOf<N>& values) const {
    if constexpr (S == Storage::Quant16) {
      if (whole_range_ && store_as_i16(to, values.v)) [[likely]]
        return;
      const auto stored = [&](int i) NNKERN_LAMBDA {
        const F32 x = G == Guard::Nan ? from_bits(to_bits(values[i]) & is_number(values[i])) : values[i];
        return round_to_int(clamped(x, lower_, upper_)) + zero_;
      };
      unroll<N / 2>([&](int i) NNKERN_LAMBDA {
        store(to + i * vector_bytes, narrow_to_i16(stored(2 * i), stored(2 * i + 1)));
      });
    } else {
      NNKERN_UNROLL
      for (int i = 0; i < N; ++i, to += lanes * size) {
        const F32 x = G == Guard::Clamp ? clamped(values[i], lower_, upper_) : values[i];
        S == Storage::Float ? store(to, x) : store_halves(to, x);
      }
    }
  }

 private:
  F32 lower_;
  F32 upper_;
  I32 zero_;
  bool whole_range_;  ///< whether the clamp is that of int16, around a zero point of 0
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

  template <int N = block_vectors>
  NNKERN_INLINE void operator()(Byte* to, const BlockOf<N>& x) const {
    store_block_bytes<N>(to, finish(G == Guard::Nan ? round_any_to_u8(x[0], x[1], x[N - 2], x[N - 1], zero_)
                                                    : round_to_u8(x[0], x[1], x[N - 2], x[N - 1], zero_)));
  }
  /// For steps that are whole already.
  NNKERN_INLINE void operator()(Byte* to, I32 a, I32 b, I32 c, I32 d) const {
    store(to, finish(narrow_to_u8(a, b, c, d, zero_)));
  }

 private:
  NNKERN_INLINE U8 finish(U8 x) const { return smaller(larger(x, lower_), upper_) ^ flip_; }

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

/// `a * b + c`, rounded twice on every CPU where the bits of `S` are promised.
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

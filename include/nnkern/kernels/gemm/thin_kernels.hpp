// Multiplies a few vectors by a matrix that is read where it lies. Packing it for the tiles would take longer
// than these products do.
//
// Either the outputs or the depth of the matrix are contiguous, and each case has its kernel. Both read the
// matrix once, a few rows at a time, and pass over those rows for each vector while they are in the cache.
#pragma once

#include "nnkern/kernels/gemm/kernel_set.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The deepest sum of one call. No float then passes through more than 260 additions.
inline constexpr Index thin_depth = 1024;

/// The rows of the matrix that `thin_across` takes at a time.
inline constexpr int thin_rows = 4;

/// `sums[v][o]` becomes the sum over k of `vectors[v][k] * matrix[k][o]`.
struct ThinJob {
  const Byte* vectors = nullptr;  ///< floats, or int16 without a zero point
  Index vector_stride = 0;
  Index count = 0;
  const Byte* matrix = nullptr;  ///< as stored
  Index matrix_stride = 0;       ///< along the axis that is not contiguous
  StorageParams format = {};
  Index depth = 0;
  Index outputs = 0;
  const Byte* zeros = nullptr;  ///< a row of the matrix that stands for those beyond the depth
  Byte* sums = nullptr;         ///< floats or int32, with room to round the outputs up to a whole `unit`
  Index sums_stride = 0;
};

/// The arithmetic of the thin kernels, for floats of either size.
template <Storage S>
struct ThinMath {
  using Values = F32;
  using Sum = F32;
  static constexpr Index unit = lanes;  ///< the elements in `Values`
  static constexpr int kr = 1;          ///< the products that `add` adds to each lane

  NNKERN_INLINE explicit ThinMath(const StorageParams& /*format*/) {}
  NNKERN_INLINE F32 read(const Byte* from) const { return Reader<S>()(from); }
  NNKERN_INLINE static F32 zero() { return F32(0.0F); }
  NNKERN_INLINE static F32 broadcast(const Byte* from) { return F32(load<float>(from)); }
  NNKERN_INLINE static F32 masked(F32 x, U8 mask) { return from_bits(to_bits(x) & cast<I32>(mask)); }
  NNKERN_INLINE static F32 add(F32 sum, F32 a, F32 b) { return multiply_add(a, b, sum); }
};

/// For bytes, which are multiplied as pairs of int16.
template <>
struct ThinMath<Storage::Quant8> {
  using Values = I16;
  using Sum = I32;
  static constexpr Index unit = 2 * lanes;
  static constexpr int kr = 2;

  NNKERN_INLINE explicit ThinMath(const StorageParams& format)
      : flip(splat<I16>(format.flip)), zero_point(splat<I16>(format.zero)) {}
  NNKERN_INLINE I16 read(const Byte* from) const { return (load_u8_as_i16(from) ^ flip) - zero_point; }
  NNKERN_INLINE static I32 zero() { return I32{}; }
  NNKERN_INLINE static I16 broadcast(const Byte* from) {
    return cast<I16>(splat<I32>(load<std::int32_t>(from)));
  }
  NNKERN_INLINE static I16 masked(I16 x, U8 mask) { return x & cast<I16>(mask); }
  NNKERN_INLINE static I32 add(I32 sum, I16 a, I16 b) { return add_pairs(sum, a, b); }

  I16 flip;
  I16 zero_point;
};

/// For at least a `unit` of contiguous outputs. Each vector is filled up with zeros to a multiple of
/// `thin_rows`. The sums stay in memory, so that the rows of the matrix are read from end to end.
template <Storage S>
NNKERN_KERNEL void thin_across(const ThinJob& given) {
  using Math = ThinMath<S>;
  using Sum = typename Math::Sum;
  using Values = typename Math::Values;
  constexpr int kr = Math::kr;
  constexpr Index unit = Math::unit;
  const ThinJob job = given;
  const Math math(job.format);
  // The last unit steps back in the matrix, but has a place of its own among the sums until they are
  // complete.
  const Index last = job.outputs - unit;
  const Index last_place = round_up(last, unit);
  std::memset(job.sums, 0, to_size(job.count * job.sums_stride));
  for (Index k = 0; k < job.depth; k += thin_rows) {
    const Byte* row[thin_rows];
    unroll<thin_rows>([&](int r) NNKERN_LAMBDA {
      row[r] = k + r < job.depth ? job.matrix + (k + r) * job.matrix_stride : job.zeros;
    });
    for (Index v = 0; v < job.count; ++v) {
      Values factors[thin_rows / kr];
      unroll<thin_rows / kr>([&](int i) NNKERN_LAMBDA {
        factors[i] = Math::broadcast(job.vectors + v * job.vector_stride + k * 4 / kr + i * 4);
      });
      Byte* const sums = job.sums + v * job.sums_stride;
      const auto add_unit = [&](Index output, Index place) NNKERN_LAMBDA {
        Values x[thin_rows];
        unroll<thin_rows>([&](int r) NNKERN_LAMBDA { x[r] = math.read(row[r] + output * size_of(S)); });
        unroll<kr>([&](auto half) NNKERN_LAMBDA {
          Sum sum = Math::zero();
          unroll<thin_rows / kr>([&](int i) NNKERN_LAMBDA {
            if constexpr (kr == 1) {
              sum = Math::add(sum, x[i], factors[i]);
            } else {
              const U8 pairs = zip<2, decltype(half)::value>(cast<U8>(x[2 * i]), cast<U8>(x[2 * i + 1]));
              sum = Math::add(sum, cast<I16>(pairs), factors[i]);
            }
          });
          Byte* const total = sums + place * 4 + half * vector_bytes;
          store(total, load<Sum>(total) + sum);
        });
      };
      for (Index output = 0; output < last_place; output += unit) add_unit(output, output);
      add_unit(last, last_place);
    }
  }
  for (Index v = 0; v < job.count; ++v) {
    Byte* const sums = job.sums + v * job.sums_stride;
    for (Index place = kr == 1 ? last_place : 0; place <= last_place; place += unit) {
      U8 parts[kr];
      unroll<kr>([&](int i) NNKERN_LAMBDA { parts[i] = load<U8>(sums + place * 4 + i * vector_bytes); });
      // Zipping the rows has dealt out the lane128s of a unit in turn.
      unroll<kr>([&](int i) NNKERN_LAMBDA {
        store_lanes128(sums + std::min(place, last) * 4 + i * 16, kr * 16, parts[i]);
      });
    }
  }
}

/// For a contiguous depth of at least a `unit`. Each of `lanes` outputs has a vector of sums, and those are
/// added up across their lanes at the end.
template <Storage S>
NNKERN_KERNEL void thin_along(const ThinJob& given) {
  using Math = ThinMath<S>;
  using Sum = typename Math::Sum;
  using Values = typename Math::Values;
  constexpr Index value_bytes = 4 / Math::kr;
  const ThinJob job = given;
  const Math math(job.format);
  const Index rest = job.depth % Math::unit;
  const U8 fresh = last_bytes(rest * value_bytes);  // in a last unit that steps back
  for (Index output = 0; output < job.outputs; output += lanes) {
    const Byte* row[lanes];
    unroll<lanes>([&](int r) NNKERN_LAMBDA {
      row[r] = job.matrix + std::min(output + r, job.outputs - 1) * job.matrix_stride;
    });
    for (Index v = 0; v < job.count; ++v) {
      const Byte* const vector = job.vectors + v * job.vector_stride;
      Sum sums[lanes];
      unroll<lanes>([&](int r) NNKERN_LAMBDA { sums[r] = Math::zero(); });
      const auto add_unit = [&](Index k, const auto& mask) NNKERN_LAMBDA {
        const Values factors = mask(load<Values>(vector + k * value_bytes));
        unroll<lanes>([&](int r) NNKERN_LAMBDA {
          sums[r] = Math::add(sums[r], mask(math.read(row[r] + k * size_of(S))), factors);
        });
      };
      for (Index k = 0; k < job.depth - rest; k += Math::unit)
        add_unit(k, [](Values x) NNKERN_LAMBDA { return x; });
      if (rest > 0)
        add_unit(job.depth - Math::unit, [&](Values x) NNKERN_LAMBDA { return Math::masked(x, fresh); });
      store(job.sums + v * job.sums_stride + output * 4,
            across_each(sums, [](Sum a, Sum b) NNKERN_LAMBDA { return a + b; }));
    }
  }
}

/// Adds the sums of one part of the depth to those of the parts before.
template <class Sum>
NNKERN_KERNEL void add_thin_sums(Byte* totals, const Byte* sums, Index bytes) {
  for (Index at = 0; at < bytes; at += vector_bytes)
    store(totals + at, load<Sum>(totals + at) + load<Sum>(sums + at));
}

/// Turns int32 sums into bytes, as the tiles do. `format.scale` is their multiplier.
NNKERN_KERNEL inline void requantize_thin_sums(const Rows& rows, const StorageParams& format) {
  const Writer<Storage::Quant8> write(format);
  const F32 scale(static_cast<float>(format.scale));
  sweep<short_block, 1, 4>(rows, [&](Byte* to, const Byte* from, Index) NNKERN_LAMBDA {
    write(to, make_short_block([&](int i) NNKERN_LAMBDA {
            return no_contract(to_float(load<I32>(from + i * vector_bytes)) * scale);
          }));
  });
}

/// The thin kernels of one type.
struct ThinKernels {
  Index unit = 0;
  Index kr = 0;  ///< the elements of `ThinJob::vectors` in 32 bits
  void (*across)(const ThinJob&) = nullptr;
  void (*along)(const ThinJob&) = nullptr;
  void (*add)(Byte*, const Byte*, Index) = nullptr;
  RowKernel convert = nullptr;  ///< from the stored type to that of the vectors, unless they are the same
  RowKernel finish = nullptr;   ///< and from sums to the stored type
};

template <Storage S>
inline constexpr ThinKernels thin_kernels = [] {
  ThinKernels kernels{.unit = ThinMath<S>::unit,
                      .kr = ThinMath<S>::kr,
                      .across = thin_across<S>,
                      .along = thin_along<S>,
                      .add = add_thin_sums<typename ThinMath<S>::Sum>};
  if constexpr (S == Storage::Half) kernels.convert = decode_rows<S>, kernels.finish = encode_rows<S>;
  if constexpr (S == Storage::Quant8) kernels.convert = widen_bytes, kernels.finish = requantize_thin_sums;
  return kernels;
}();

}  // namespace nnkern::detail::inline NNKERN_ISA

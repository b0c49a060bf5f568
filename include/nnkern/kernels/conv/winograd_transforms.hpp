// Winograd's transforms. A square of `side` inputs and a window of weights are each evaluated at `side`
// points per axis; the products there interpolate to a square of `outputs` results.
#pragma once

#include "nnkern/kernels/conv/winograd_guard.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Floats, at 0, 1, -1, b, -b and infinity. This b loses the least accuracy of those that were tried.
///
/// Every point but 1 is computed from differences of inputs. A constant therefore reaches that point alone,
/// and from there all outputs with the factor 1: a flat square gives equal results, to the last bit.
template <int Taps>
struct FloatPoints {
  using Value = F32;
  using Sum = F32;
  static constexpr int side = float_square_side;
  static constexpr int taps = Taps;
  static constexpr int outputs = side + 1 - Taps;
  static constexpr float b = 0.5625F;

  NNKERN_INLINE static void input(F32 (&d)[side]) {
    const F32 even = d[4] - d[2];
    const F32 odd = d[3] - d[1];
    const F32 at_minus_one = multiply_add(d[2] - d[1], F32(-b * b), d[4] - d[3]);
    d[0] = multiply_add(d[0] - d[2], F32(b * b), even);
    d[5] = multiply_add(odd, F32(-b * b), d[5] - d[3]);
    d[1] = multiply_add(multiply_add(d[1], F32(-b * b), d[3]), F32(2), at_minus_one);
    d[2] = at_minus_one;
    d[3] = multiply_add(odd, F32(b), even);
    d[4] = multiply_add(odd, F32(-b), even);
  }

  /// The first `taps` hold the weights, as the coefficients of a polynomial.
  static void weights(F32 (&g)[side]) {
    const auto at = [&](float point) {
      F32 sum = g[taps - 1];
      for (int k = taps - 2; k >= 0; --k) sum = multiply_add(sum, F32(point), g[k]);
      return sum;
    };
    const F32 values[side] = {g[0], at(1), at(-1), at(b), at(-b), g[taps - 1]};
    std::copy_n(values, side, g);
  }

  /// Divides by the interpolation's denominators. That comes last, so that the weights of an edge filter
  /// first add up to their exact zero, and an image's brightness stays out of the results.
  static F32 normalized(F32 weight, int row, int column) {
    constexpr double of_one = 2 * (1 - b * b);
    constexpr double divisors[side] = {b * b, of_one, of_one, -b * b * of_one, -b * b * of_one, 1};
    return weight * F32(static_cast<float>(1 / (divisors[row] * divisors[column])));
  }

  /// Leaves the results in the first `outputs`.
  NNKERN_INLINE static void output(F32 (&m)[side]) {
    const F32 sum_one = m[1] + m[2];
    const F32 difference_one = m[1] - m[2];
    const F32 sum_b = m[3] + m[4];
    const F32 difference_b = m[3] - m[4];
    m[0] = m[0] + sum_b + sum_one;
    m[1] = outputs == 2 ? multiply_add(difference_b, F32(b), m[5]) + difference_one
                        : multiply_add(difference_b, F32(b), difference_one);
    m[2] = multiply_add(sum_b, F32(b * b), sum_one);
    m[3] = multiply_add(difference_b, F32(b * b * b), m[5]) + difference_one;
  }

  NNKERN_INLINE static F32 result(F32 sum, F32 bias, Clamp clamp) {
    return clamped(sum + bias, F32(clamp.lower), F32(clamp.upper));
  }
};

/// Exact integers, at 0, +-1 and infinity. Doubling the weights on each axis avoids the halves. From 9-bit
/// values, inputs grow to 11 bits and weights to 13; sums may wrap, since four times the result fits.
struct IntegerPoints {
  using Value = I16;
  using Sum = U32;
  static constexpr int side = 4;
  static constexpr int taps = 3;
  static constexpr int outputs = 2;

  NNKERN_INLINE static void input(I16 (&d)[side]) {
    const I16 second = d[1];
    d[0] -= d[2];
    d[3] -= second;
    d[1] = second + d[2];
    d[2] -= second;
  }

  static void weights(I16 (&g)[side]) {
    const I16 values[side] = {g[0] + g[0], g[0] + g[1] + g[2], g[0] - g[1] + g[2], g[2] + g[2]};
    std::copy_n(values, side, g);
  }

  static I16 normalized(I16 weight, int /*row*/, int /*column*/) { return weight; }

  NNKERN_INLINE static void output(U32 (&m)[side]) {
    m[0] += m[1] + m[2];
    m[1] += m[3] - m[2];
  }

  NNKERN_INLINE static I32 result(U32 sum, U32 bias, Clamp /*clamp*/) {
    return wrapping_add(cast<I32>(sum) >> 2, cast<I32>(bias));
  }
};

/// Exact integers, at 0, +-1, +-2 and infinity. Each axis is scaled by 24, which avoids the fractions. From
/// 9-bit values, inputs grow at most 100 times and weights 49 times, so both fit int16. Sums wrap, and give
/// 576 times the result modulo 2^32. The odd factor 9 has an inverse there, so only 64 times the result has
/// to fit.
struct SixIntegerPoints {
  using Value = I16;
  using Sum = U32;
  static constexpr int side = 6;
  static constexpr int taps = 3;
  static constexpr int outputs = 4;
  static constexpr Index sum_limit = Index{1} << 25;

  NNKERN_INLINE static void input(I16 (&d)[side]) {
    const I16 even = d[4] - d[2];
    const I16 odd = d[3] - d[1];
    const I16 even_at_one = d[4] - d[2] * 4;
    const I16 odd_at_one = d[3] - d[1] * 4;
    d[0] = (d[0] - d[2]) * 4 + even;
    d[5] = d[5] - d[3] - odd * 4;
    d[1] = even_at_one + odd_at_one;
    d[2] = even_at_one - odd_at_one;
    d[3] = even + odd * 2;
    d[4] = even - odd * 2;
  }

  /// The values at +-1 lack a factor of 2 and that at infinity one of 4, which `output` makes up for.
  static void weights(I16 (&g)[side]) {
    const I16 values[side] = {g[0] * 6,
                              (g[0] + g[1] + g[2]) * -2,
                              (g[0] - g[1] + g[2]) * -2,
                              g[0] + g[1] * 2 + g[2] * 4,
                              g[0] - g[1] * 2 + g[2] * 4,
                              g[2] * 6};
    std::copy_n(values, side, g);
  }

  static I16 normalized(I16 weight, int /*row*/, int /*column*/) { return weight; }

  NNKERN_INLINE static void output(U32 (&m)[side]) {
    const U32 sum_one = (m[1] + m[2]) * 2;
    const U32 difference_one = (m[1] - m[2]) * 2;
    const U32 sum_two = m[3] + m[4];
    const U32 difference_two = (m[3] - m[4]) * 2;
    m[0] += sum_one + sum_two;
    m[1] = difference_one + difference_two;
    m[2] = sum_one + sum_two * 4;
    m[3] = difference_one + (difference_two + m[5]) * 4;
  }

  NNKERN_INLINE static I32 result(U32 sum, U32 bias, Clamp /*clamp*/) {
    constexpr std::uint32_t ninth = 0x38E38E39;
    static_assert(ninth * 9 == 1);
    // Were the factor known, compilers would make eight shifts and additions of it.
    return wrapping_add(cast<I32>(sum * (U32{} + in_order(ninth))) >> 6, cast<I32>(bias));
  }
};

/// Squares that lie side by side in an image, and their transforms. Strides are in bytes.
template <class ImageByte, class PointByte>
struct SquareRun {
  GridOf<ImageByte> image;
  GridOf<PointByte> points;  ///< a row for each point, and a column for each square
  Index squares;
  Index bytes;  ///< of the channels; at least `least_transformed_bytes`
};

/// Applies `transform` down the columns of `Inputs` x `Inputs` vectors, then along the rows of the result.
template <class V, int Side, int Inputs, int Outputs, class Get, class Transform, class Put>
NNKERN_INLINE void transform_square(const Get& get, const Transform& transform, const Put& put) {
  V rows[Outputs][Side];
  for (int j = 0; j < Inputs; ++j) {
    V column[Side];
    unroll<Inputs>([&](int i) NNKERN_LAMBDA { column[i] = get(i, j); });
    transform(column);
    unroll<Outputs>([&](int i) NNKERN_LAMBDA { rows[i][j] = column[i]; });
  }
  for (int i = 0; i < Outputs; ++i) {
    V row[Side];
    unroll<Inputs>([&](int j) NNKERN_LAMBDA { row[j] = rows[i][j]; });
    transform(row);
    unroll<Outputs>([&](int j) NNKERN_LAMBDA { put(i, j, row[j]); });
  }
}

/// Transforms the vector of channels that lies `at` bytes into each pixel of a square, and shows `see` each
/// input.
template <class P, class Access, class See>
NNKERN_INLINE void transform_input_vector(const SquareRun<const Byte, Byte>& run, Index square, Index at,
                                          const Access& access, const See& see) {
  using V = typename P::Value;
  const Byte* from = run.image.at(0, square * P::outputs) + at;
  Byte* to = run.points.at(0, square) + at;
  transform_square<V, P::side, P::side, P::side>(
      [&](int i, int j) NNKERN_LAMBDA {
        const V x = access.template load<V>(from + j * run.image.column_stride + i * run.image.row_stride);
        see(i, x);
        return x;
      },
      [](auto& values) NNKERN_LAMBDA { P::input(values); },
      [&](int, int, V value)
          NNKERN_LAMBDA { access.store(std::exchange(to, to + run.points.row_stride), value); });
}

/// The first four floats of the result are the sums of the lanes of these.
NNKERN_INLINE U8 sum_each_of_four(const F32 (&v)[4]) {
  const auto add = [](F32 a, F32 b) NNKERN_LAMBDA { return a + b; };
  U8 sums = combine_vectors<4>(v, add);
  unroll<lanes128 / 2>([&](auto round) NNKERN_LAMBDA {
    const U8 other = shuffle<8, swap_source<8, 2 << decltype(round)::value>>(sums, sums);
    sums = as_bytes(from_bytes<F32>(sums) + from_bytes<F32>(other));
  });
  return sums;
}

/// Floats are measured on the way, group by group, for the quick test of winograd_guard.hpp.
template <class P>
NNKERN_KERNEL void transform_inputs(SquareRun<const Byte, Byte> run, [[maybe_unused]] SquareMeasure measure) {
  if constexpr (std::is_same_v<typename P::Value, F32>) {
    const Index group_bytes = run.bytes / measure.groups;
    for (Index square = 0; square < run.squares; ++square) {
      const Index start = square * P::outputs;
      const auto [top, bottom] = witness_lines(P::taps, std::max<Index>(measure.rows, 1));
      const auto [left, right] =
          witness_lines(P::taps, std::clamp<Index>(measure.columns - start, 1, P::outputs));
      const ConstGrid witnesses{run.image.at(top, start + left), (bottom - top) * run.image.row_stride,
                                (right - left) * run.image.column_stride};
      for (Index first = 0; first < run.bytes; first += group_bytes, measure.margins += 4) {
        F32 margins[4] = {F32(0), F32(0), F32(0), F32(0)};
        cover_channels(group_bytes, [&](Index offset, const auto& access) NNKERN_LAMBDA {
          const Index at = first + offset;
          F32 energy[2] = {F32(0), F32(0)};  // two, to hide the latency
          transform_input_vector<P>(run, square, at, access, [&](int i, F32 x) NNKERN_LAMBDA {
            energy[i % 2] = multiply_add(x, x, energy[i % 2]);
          });
          const F32 importance =
              access.template load<F32>(reinterpret_cast<const Byte*>(measure.importance) + at);
          const F32 share = importance * importance;
          const F32 owed = (energy[0] + energy[1]) * F32(-1 / energy_ratio);
          unroll<4>([&](int k) NNKERN_LAMBDA {
            const F32 x = access.template load<F32>(witnesses.at(k / 2, k % 2) + at);
            margins[k] = multiply_add(multiply_add(x, x, owed), share, margins[k]);
          });
        });
        store_start<16>(reinterpret_cast<Byte*>(measure.margins), sum_each_of_four(margins));
      }
    }
  } else {
    for (Index square = 0; square < run.squares; ++square) {
      cover_channels(run.bytes, [&](Index at, const auto& access) NNKERN_LAMBDA {
        transform_input_vector<P>(run, square, at, access, [](int, auto) {});
      });
    }
  }
}

template <class P>
NNKERN_KERNEL void transform_outputs(SquareRun<Byte, const Byte> run, const Byte* biases, Clamp clamp) {
  using V = typename P::Sum;
  for (Index square = 0; square < run.squares; ++square) {
    cover_channels(run.bytes, [&](Index at, const auto& access) NNKERN_LAMBDA {
      const Byte* from = run.points.at(0, square) + at;
      Byte* to = run.image.at(0, square * P::outputs) + at;
      const V bias = load<V>(biases + at);
      transform_square<V, P::side, P::side, P::outputs>(
          [&](int i, int j)
              NNKERN_LAMBDA { return load<V>(from + (j + i * P::side) * run.points.row_stride); },
          [](auto& values) NNKERN_LAMBDA { P::output(values); },
          [&](int i, int j, V sum) NNKERN_LAMBDA {
            access.store(to + i * run.image.row_stride + j * run.image.column_stride,
                         P::result(sum, bias, clamp));
          });
    });
  }
}

/// From `bytes` of weights at each tap, to as many at each point.
template <class P>
void transform_weights(Byte* to, Index point_stride, const Byte* from, Index bytes) {
  using V = typename P::Value;
  for (Index at = 0; at < bytes; at += vector_bytes) {
    transform_square<V, P::side, P::taps, P::side>(
        [&](int i, int j) { return load<V>(from + (i * P::taps + j) * bytes + at); },
        [](auto& values) { P::weights(values); },
        [&](int i, int j, V value) {
          store(to + (i * P::side + j) * point_stride + at, P::normalized(value, i, j));
        });
  }
}

/// The transforms of one choice of points.
struct WinogradScheme {
  Index side;
  Index outputs;
  void (*transform_inputs)(SquareRun<const Byte, Byte>, SquareMeasure);
  void (*transform_outputs)(SquareRun<Byte, const Byte>, const Byte*, Clamp);
  void (*transform_weights)(Byte*, Index, const Byte*, Index);
};

template <class P>
inline constexpr WinogradScheme winograd_scheme{.side = P::side,
                                                .outputs = P::outputs,
                                                .transform_inputs = transform_inputs<P>,
                                                .transform_outputs = transform_outputs<P>,
                                                .transform_weights = transform_weights<P>};

}  // namespace nnkern::detail::inline NNKERN_ISA

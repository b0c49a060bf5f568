// Winograd's transforms. A square of `side` inputs and a window of weights are each evaluated at `side`
// points per axis; the products there interpolate to a square of `outputs` results.
#pragma once

#include "nnkern/kernels/codec.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Floats, at 0, +-a, +-b and infinity. These points lose several times less accuracy than +-1 and +-2.
template <int Taps>
struct FloatPoints {
  using Value = F32;
  using Sum = F32;
  static constexpr const char* name = "winograd f32";
  static constexpr int side = 6;
  static constexpr int taps = Taps;
  static constexpr int outputs = side + 1 - Taps;
  static constexpr float a = 0.625F;
  static constexpr float b = 1.5F;

  NNKERN_INLINE static void input(F32 (&d)[side]) {
    const auto end = [](F32 x, F32 y, F32 z) NNKERN_LAMBDA {
      return multiply_add(x, F32(a * a * b * b), multiply_add(y, F32(-a * a - b * b), z));
    };
    const F32 even_a = multiply_add(d[2], F32(-b * b), d[4]);
    const F32 odd_a = multiply_add(d[1], F32(-b * b), d[3]) * F32(a);
    const F32 even_b = multiply_add(d[2], F32(-a * a), d[4]);
    const F32 odd_b = multiply_add(d[1], F32(-a * a), d[3]) * F32(b);
    d[0] = end(d[0], d[2], d[4]);
    d[5] = end(d[1], d[3], d[5]);
    d[1] = even_a + odd_a;
    d[2] = even_a - odd_a;
    d[3] = even_b + odd_b;
    d[4] = even_b - odd_b;
  }

  /// The first `taps` hold the weights.
  static void weights(F32 (&g)[side]) {
    const auto at = [&](double p, double divisor) {
      F32 sum(0);
      for (int k = 0; k < taps; ++k, divisor /= p)
        sum = multiply_add(g[k], F32(static_cast<float>(1 / divisor)), sum);
      return sum;
    };
    constexpr double of_a = 2.0 * a * a * (a * a - b * b);
    constexpr double of_b = 2.0 * b * b * (b * b - a * a);
    const F32 values[side] = {
        g[0] * F32(1 / (a * a * b * b)), at(a, of_a), at(-a, of_a), at(b, of_b), at(-b, of_b), g[taps - 1]};
    std::copy_n(values, side, g);
  }

  /// Leaves the results in the first `outputs`.
  NNKERN_INLINE static void output(F32 (&m)[side]) {
    const F32 sum_a = m[1] + m[2];
    const F32 difference_a = m[1] - m[2];
    const F32 sum_b = m[3] + m[4];
    const F32 difference_b = m[3] - m[4];
    m[0] = m[0] + sum_a + sum_b;
    m[1] = multiply_add(difference_a, F32(a),
                        outputs == 2 ? multiply_add(difference_b, F32(b), m[5]) : difference_b * F32(b));
    m[2] = multiply_add(sum_a, F32(a * a), sum_b * F32(b * b));
    m[3] = multiply_add(difference_a, F32(a * a * a), multiply_add(difference_b, F32(b * b * b), m[5]));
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
  static constexpr const char* name = "winograd i16";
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

  NNKERN_INLINE static void output(U32 (&m)[side]) {
    m[0] += m[1] + m[2];
    m[1] += m[3] - m[2];
  }

  NNKERN_INLINE static I32 result(U32 sum, U32 bias, Clamp /*clamp*/) {
    return wrapping_add(cast<I32>(sum) >> 2, cast<I32>(bias));
  }
};

/// Squares that lie side by side in an image, and their transforms. Strides are in bytes.
template <class ImageByte, class PointByte>
struct SquareRun {
  GridOf<ImageByte> image;
  GridOf<PointByte> points;  ///< a row for each point, and a column for each square
  Index squares;
  Index bytes;  ///< of the channels; at least a vector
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

template <class P>
NNKERN_KERNEL void transform_inputs(SquareRun<const Byte, Byte> run) {
  using V = typename P::Value;
  for (Index square = 0; square < run.squares; ++square) {
    cover(run.bytes, vector_bytes, [&](Index at) NNKERN_LAMBDA {
      const Byte* from = run.image.at(0, square * P::outputs) + at;
      Byte* to = run.points.at(0, square) + at;
      transform_square<V, P::side, P::side, P::side>(
          [&](int i, int j) NNKERN_LAMBDA {
            return load<V>(from + j * run.image.column_stride + i * run.image.row_stride);
          },
          [](auto& values) NNKERN_LAMBDA { P::input(values); },
          [&](int, int, V value)
              NNKERN_LAMBDA { store(std::exchange(to, to + run.points.row_stride), value); });
    });
  }
}

template <class P>
NNKERN_KERNEL void transform_outputs(SquareRun<Byte, const Byte> run, const Byte* biases, Clamp clamp) {
  using V = typename P::Sum;
  for (Index square = 0; square < run.squares; ++square) {
    cover(run.bytes, vector_bytes, [&](Index at) NNKERN_LAMBDA {
      const Byte* from = run.points.at(0, square) + at;
      Byte* to = run.image.at(0, square * P::outputs) + at;
      const V bias = load<V>(biases + at);
      transform_square<V, P::side, P::side, P::outputs>(
          [&](int i, int j)
              NNKERN_LAMBDA { return load<V>(from + (j + i * P::side) * run.points.row_stride); },
          [](auto& values) NNKERN_LAMBDA { P::output(values); },
          [&](int i, int j, V sum) NNKERN_LAMBDA {
            store(to + i * run.image.row_stride + j * run.image.column_stride, P::result(sum, bias, clamp));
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
        [&](int i, int j, V value) { store(to + (i * P::side + j) * point_stride + at, value); });
  }
}

/// The transforms of one choice of points.
struct WinogradScheme {
  const char* name;
  Index side;
  Index outputs;
  void (*transform_inputs)(SquareRun<const Byte, Byte>);
  void (*transform_outputs)(SquareRun<Byte, const Byte>, const Byte*, Clamp);
  void (*transform_weights)(Byte*, Index, const Byte*, Index);
};

template <class P>
inline constexpr WinogradScheme winograd_scheme{
    P::name, P::side, P::outputs, transform_inputs<P>, transform_outputs<P>, transform_weights<P>};

}  // namespace nnkern::detail::inline NNKERN_ISA

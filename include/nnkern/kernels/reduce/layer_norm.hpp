// The kernel of `layer_norm`.
#pragma once

#include "nnkern/core/view.hpp"
#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/reduce/moments.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// `k[0]` is epsilon, in squared steps of x. `data` holds gamma and beta, or null for neither.
template <Storage S>
NNKERN_KERNEL void layer_norm_lines(const Lines& lines, Index begin, Index end,
                                    const LineArguments& arguments) {
  const Writer<S, Guard::Nan> write(arguments.y);
  const F32 to_steps(factor(1 / arguments.y.scale));
  const float* const gamma = arguments.data[0];
  const float* const beta = arguments.data[1];
  const bool along = lines.along;
  float values[3][block] = {};
  for (Line<S> line(lines, begin, arguments.x); begin < end; ++begin) {
    line.next();
    find_moments(line, [&](Index k, const Moments& moments) {
      const Affine affine(moments.mean(), 1 / std::sqrt(moments.variance() + arguments.k[0]), 0);
      values[0][k] = affine.pivot;
      values[1][k] = affine.gain;
      values[2][k] = affine.shift;
    });
    const auto spread = [&](const float* v) NNKERN_LAMBDA {
      return make_block([&](int i) NNKERN_LAMBDA { return along ? F32(v[0]) : load<F32>(v + i * lanes); });
    };
    const Block pivot = spread(values[0]);
    const Block gain = spread(values[1]);
    const Block shift = spread(values[2]);
    const auto normalize = [&](const auto& finish) NNKERN_LAMBDA {
      line.transform(write, [&](int i, F32 x, Index at) NNKERN_LAMBDA {
        return scaled<S>(finish(times_plus<S>(x - pivot[i], gain[i], shift[i]), at, i * lanes), to_steps);
      });
    };
    if (gamma == nullptr) {
      normalize([](F32 x, Index, Index) NNKERN_LAMBDA { return x; });
    } else if (along) {
      normalize([&](F32 x, Index at, Index lane) NNKERN_LAMBDA {
        return times_plus<S>(x, load<F32>(gamma + at + lane), load<F32>(beta + at + lane));
      });
    } else {
      normalize([&](F32 x, Index at, Index)
                    NNKERN_LAMBDA { return times_plus<S>(x, F32(gamma[at]), F32(beta[at])); });
    }
  }
}

/// For gamma and beta as floats, each with a block before it that a short line reads.
inline Index layer_norm_bytes(Index length) { return size_product({size_sum(length, block), 8}); }

inline Shape axes_from(const Shape& x, int axis) {
  return Shape(std::span(x.begin() + normal_axis(axis, x.size()), x.end()));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

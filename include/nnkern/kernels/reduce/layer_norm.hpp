// The kernel of `layer_norm`.
#pragma once

#include "nnkern/kernels/elementwise/affine.hpp"
#include "nnkern/kernels/elementwise/convert.hpp"
#include "nnkern/kernels/reduce/moments.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

template <Storage S>
NNKERN_KERNEL void layer_norm_lines(const Lines& lines, Index begin, Index end,
                                    const LineArguments& arguments) {
  const Writer<S, Guard::Nan> write(arguments.y);
  const F32 to_steps(factor(1 / arguments.y.scale));
  const float* const gamma = arguments.gamma;
  const float* const beta = arguments.beta;
  const bool along = lines.along;
  float values[3][block] = {};
  Index count = 0;
  for (Line<S> line(lines, begin, arguments.x); begin < end; begin += count) {
    // Either the batch or the group has a single line, so each line has a place of its own in `values`.
    count = line.next_batch(end - begin);
    for (Index b = 0; b < count; ++b) {
      line.visit(b);
      find_moments(line, [&](Index k, const Moments& moments) {
        const Affine affine(moments.mean(), 1 / std::sqrt(moments.variance() + arguments.epsilon), 0);
        values[0][b + k] = affine.pivot;
        values[1][b + k] = affine.gain;
        values[2][b + k] = affine.shift;
      });
    }
    for (Index b = 0; b < count; ++b) {
      line.visit(b);
      const auto spread = [&](const float* v) NNKERN_LAMBDA {
        return make_block([&](int i) NNKERN_LAMBDA { return along ? F32(v[b]) : load<F32>(v + i * lanes); });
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
}

inline Shape normalized_shape(const LayerNormParams& params, const Shape& x) {
  return Shape(std::span(x.begin() + normal_axis(params.axis, x.size()), x.end()));
}

/// For the table of `LayerNormWithCoefficients`.
inline Index layer_norm_scratch_bytes(const LayerNormParams& params, const Call& call) {
  return size_product({size_sum(normalized_shape(params, call.y.shape()).elements(), block), 8});
}

/// Its table holds gamma and beta as floats, each after a block that a short line reads into.
struct LayerNormWithCoefficients {
  void fill_table(const Frame& frame, Byte* table) const {
    for (std::size_t i = 0; i < 2; ++i) {
      float* const start = reinterpret_cast<float*>(table) + static_cast<Index>(i) * (length + block);
      std::fill_n(start, to_floats[i] ? block : block + length, i == 0 ? 1.0F : 0.0F);
      if (to_floats[i])
        to_floats[i]->run(
            {.y = reinterpret_cast<Byte*>(start + block), .x = frame.x + 1 + i, .threads = frame.threads});
    }
  }

  void run(const Frame& frame) const {
    LineArguments arguments = lines.arguments;
    arguments.gamma = reinterpret_cast<const float*>(frame.table) + block;
    arguments.beta = arguments.gamma + length + block;
    lines.run(frame.y, frame.x[0], arguments, frame.threads);
  }

  BoundLines lines;
  Index length;
  std::array<std::optional<BoundMap<ConvertConstants>>, 2> to_floats;  ///< of gamma and beta, if given
};

template <DataType D>
void bind_layer_norm(const LayerNormParams& params, const Call& call, Emit emit) {
  constexpr Storage s = storage_of(D);
  const Lines lines(call.x[0], ~0U << normal_axis(params.axis, call.y.rank()), call.y);
  const BoundLines plain(lines, layer_norm_lines<s>, line_arguments(call, params.epsilon), 16);
  if (!call.x[1].present() && !call.x[2].present()) return emit(Bound(plain));
  const AnyView floats = phantom(Float32, normalized_shape(params, call.y.shape()));
  const auto to_floats = [&](const AnyConstView& given) -> std::optional<BoundMap<ConvertConstants>> {
    if (!given.present()) return {};
    return given.type() == Float32 ? conversion<Storage::Float, Storage::Float>(given, floats)
                                   : conversion<s, Storage::Float>(given, floats);
  };
  emit(Bound(LayerNormWithCoefficients{plain, lines.length, {to_floats(call.x[1]), to_floats(call.x[2])}},
             layer_norm_scratch_bytes(params, call)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

// `lrn`. A box of x that holds whole windows is copied into floats, with zeros around it; y may then be x.
#pragma once

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/base/math.hpp"
#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/copy/strided_copy.hpp"
#include "nnkern/spec/norm.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

struct LrnRows {
  Rows rows = {};               ///< from floats, and at least a short block long
  const Byte* terms = nullptr;  ///< the first tap of each window, laid out like `rows.from`
  Index taps = 0;
  Index tap_stride = 0;
  bool squared = false;  ///< whether the terms are squares already
  float alpha = 0;
  float beta = 0;
  float k = 0;
  float ratio = 0;
};

/// `t^(-3/4)` within 2e-6, for a normal t. Its bits give the fourth root within 4%, and a series
/// the rest.
NNKERN_INLINE F32 inverse_three_quarters(F32 t) {
  const F32 root = from_bits(0x4F580000 - (to_bits(t) >> 2));
  const F32 cube = root * root * root;
  const F32 error = multiply_add(t * root, cube, F32(-1));
  return cube * polynomial<Storage::Float>(error, 1.00000012F, -0.749959528F, 0.656134129F, -0.612024724F,
                                           0.580384672F);
}

/// A longer window is summed in pieces, so that its rounding errors do not pile up.
inline constexpr Index lrn_piece = 64;

/// Applies `add(value, sum)` to the blocks at `taps` addresses. Unless `Long`, those are one piece.
template <bool Long, class Add>
NNKERN_INLINE ShortBlock sum_window(const Byte* from, Index taps, Index stride, const Add& add) {
  ShortBlock sums = make_short_block(F32(0));
  if constexpr (Long) {
    for (Index first = 0; first < taps; first += lrn_piece) {
      const ShortBlock piece =
          sum_window<false>(from + first * stride, std::min(taps - first, lrn_piece), stride, add);
      sums = make_short_block([&](int i) NNKERN_LAMBDA { return sums[i] + piece[i]; });
    }
  } else {
    for (Index tap = 0; tap < taps; ++tap, from += stride)
      sums = make_short_block([&](int i)
                                  NNKERN_LAMBDA { return add(load<F32>(from + i * vector_bytes), sums[i]); });
  }
  return sums;
}

template <bool Long>
NNKERN_INLINE ShortBlock sum_squares(const Byte* from, Index taps, Index stride) {
  return sum_window<Long>(from, taps, stride,
                          [](F32 x, F32 sum) NNKERN_LAMBDA { return multiply_add(x, x, sum); });
}

/// `Usual` is for a beta of 3/4 and a short window. It hands rows with an infinite sum on to the general
/// form.
template <Storage S, bool Usual>
NNKERN_KERNEL void lrn_rows(const LrnRows& job, const StorageParams& format) {
  const Writer<S, Guard::Nan> write(format);
  const LrnRows j = job;
  // A negative base has a power only if that is whole.
  const bool whole = j.beta == std::nearbyint(j.beta);
  const I32 odd_sign = splat<I32>(whole && std::fmod(j.beta, 2.0F) != 0 ? INT32_MIN : 0);
  const auto power = [&](F32 t) NNKERN_LAMBDA {
    if constexpr (Usual) return inverse_three_quarters(t);
    const F32 size = exp_of<Storage::Float>(log_of<Storage::Float>(whole ? magnitude(t) : t) * F32(-j.beta));
    return j.beta == 0 ? F32(1) : from_bits(to_bits(size) | (to_bits(t) & odd_sign));
  };
  constexpr bool watched = Usual && !in_steps(S);
  [[maybe_unused]] F32 all(0);
  for (Index r = 0; r < j.rows.count; ++r) {
    cover(j.rows.length, short_block, [&](Index at) NNKERN_LAMBDA {
      const Index offset = r * j.rows.from_stride + at * 4;
      ShortBlock sums;
      if (j.squared) {
        sums = sum_window<!Usual>(j.terms + offset, j.taps, j.tap_stride,
                                  [](F32 x, F32 sum) NNKERN_LAMBDA { return sum + x; });
      } else {
        sums = sum_squares<!Usual>(j.terms + offset, j.taps, j.tap_stride);
      }
      if constexpr (watched) {
        F32 sum = sums[0] + sums[1];
        if constexpr (short_block_vectors == 4) sum = sum + (sums[2] + sums[3]);
        all = all + sum;
      }
      write(j.rows.to + r * j.rows.to_stride + at * size_of(S), make_short_block([&](int i) NNKERN_LAMBDA {
              const F32 x = scaled<S>(load<F32>(j.rows.from + offset + i * vector_bytes), F32(j.ratio));
              return x * power(multiply_add(sums[i], F32(j.alpha), F32(j.k)));
            }));
    });
  }
  if constexpr (watched) {
    if (any_not_finite(all * F32(j.alpha))) lrn_rows<S, false>(job, format);
  }
}

/// `to[i]` is the sum of the squares of `from[i + tap * stride]`, over whole blocks.
template <bool Long>
NNKERN_KERNEL void sum_squares_down(float* to, const float* from, Index length, Index taps, Index stride) {
  for (Index at = 0; at < length; at += short_block) {
    Writer<Storage::Float>()(reinterpret_cast<Byte*>(to + at),
                             sum_squares<Long>(reinterpret_cast<const Byte*>(from + at), taps, stride * 4));
  }
}

/// The box is `[outer][middle][inner]`. Windows run along the middle axis, and in `Within` mode the outer
/// too.
struct LrnBox {
  LrnBox(Layout layout, const ImageExtents& x, const LrnParams& params)
      : within(params.mode == LrnMode::Within), middle(within ? x.w : x.c) {
    const Index pixels = std::min(x.h * x.w, std::max<Index>(4096 / x.c / short_block, 1) * short_block);
    outer = within ? x.h : layout == NHWC ? pixels : 1;
    inner = within           ? (layout == NHWC ? std::min(x.c, short_block) : 1)
            : layout == NHWC ? 1
                             : std::min(x.h * x.w, std::max(pixels, 2 * short_block));
    outer_reach = within ? std::min(params.size / 2, outer - 1) : 0;
    middle_reach = std::min(params.size / 2, middle - 1);
    pitch = (middle + 2 * middle_reach) * inner;
    floats = round_up(size_product({outer + 2 * outer_reach + 1, pitch}) + 4 * short_block, short_block);
    work = x.n * x.c * x.h * x.w;
  }

  Index worker_bytes() const { return size_product({floats, 8}); }
  Index bytes(int threads) const { return size_product({workers_for(threads, work), worker_bytes()}); }

  bool within;
  Index middle;
  Index outer;
  Index inner;
  Index outer_reach;
  Index middle_reach;
  Index pitch;
  Index floats;
  Index work;
};

struct LrnJob {
  using Axis = LoopNest<2>::Axis;  ///< operand 0 is x

  void run(const Byte* x, Byte* y, Axis outer, Axis middle, Axis inner, Byte* memory) const {
    float* const top = reinterpret_cast<float*>(memory) + box.pitch + 2 * short_block;
    Byte* const raw = memory + box.floats * 4;
    auto* const first =
        reinterpret_cast<Byte*>(top + box.outer_reach * box.pitch + box.middle_reach * box.inner);
    // Runs are the innermost axis that the box has, and come in one grid, or one for each outer index.
    const bool deep = box.inner > 1;
    const Axis run = deep ? inner : middle;
    const Axis runs = deep ? middle : outer;
    const Index run_pitch = (deep ? box.inner : box.pitch) * 4;
    const Index grids = deep ? outer.extent : 1;
    for (Index g = 0; g < grids; ++g) {
      ConstGrid from{x + g * outer.stride[0], runs.stride[0], run.stride[0]};
      if (run.stride[0] != size) {
        copy_grid({raw, run.extent * size, size}, from, runs.extent, run.extent, size);
        from = {raw, run.extent * size, size};
      }
      decode({first + g * box.pitch * 4, run_pitch, from.data, from.row_stride, runs.extent, run.extent},
             input);
    }
    const bool direct = run.stride[1] == size && run.extent >= short_block;
    // A call for each short row costs more than its arithmetic. Outputs that go straight to y leave `raw`
    // free for the sums of all rows.
    const Index step = deep || (box.within && !direct) ? 1 : outer.extent;
    for (Index o = 0; o < outer.extent; o += step) {
      LrnRows job = constants;
      const Index count = deep ? runs.extent : step;
      Byte* const to = y + o * outer.stride[1];
      job.rows = {direct ? to : raw,
                  direct ? runs.stride[1] : run.extent * size,
                  first + o * box.pitch * 4,
                  run_pitch,
                  count,
                  std::max(run.extent, short_block)};
      job.terms = job.rows.from - box.middle_reach * box.inner * 4;
      if (box.within) {
        const Index taps = 2 * box.outer_reach + 1;
        const auto sum_down = taps > lrn_piece ? sum_squares_down<true> : sum_squares_down<false>;
        Byte* const terms = step > 1 ? raw : memory;
        sum_down(reinterpret_cast<float*>(terms), top + o * box.pitch, step * box.pitch, taps, box.pitch);
        job.terms = terms;
      }
      kernel(job, output);
      if (!direct)
        copy_grid({to, runs.stride[1], run.stride[1]}, {raw, run.extent * size, size}, count, run.extent,
                  size);
    }
  }

  LrnBox box;
  Index size;
  RowKernel decode;
  void (*kernel)(const LrnRows&, const StorageParams&);
  StorageParams input;
  StorageParams output;
  LrnRows constants = {};
};

/// Cuts the images into boxes: along the channels in `Within` mode, and otherwise along the pixels.
class BoundLrn {
 public:
  BoundLrn(const LrnJob& job, Layout layout, const ConstImage& x, const Image& y)
      : job_(job),
        channels_{x.channels, {x.channel_stride, y.channel_stride}},
        columns_{x.width, {x.pixel_stride, y.pixel_stride}},
        rows_{x.height, {x.row_stride, y.row_stride}},
        cuts_outer_(!job.box.within && layout == NHWC) {
    if (!job.box.within) {
      rest_.wrap(columns_.extent, columns_.stride);
      rest_.wrap(rows_.extent, rows_.stride);
    }
    rest_.wrap(x.batch, {x.batch_stride, y.batch_stride});
    rest_.join();
    cut_ = job.box.within ? channels_ : rest_.take(0);
  }

  void run(const Frame& frame) const {
    const LrnBox& box = job_.box;
    const Index size = cuts_outer_ ? box.outer : box.inner;
    const Index parts = ceil_div(cut_.extent, size);
    run_workers(frame.threads, workers_for(frame.threads.count, box.work), rest_.count() * parts,
                [&](TaskQueue& queue, int worker) {
                  Byte* const memory = frame.scratch + worker * box.worker_bytes();
                  std::memset(memory, 0, to_size(box.floats * 4));
                  for (Index task = 0; queue.claim(task);) {
                    const auto at = rest_.offsets(task / parts);
                    const Index first = task % parts * size;
                    const Axis part{std::min(size, cut_.extent - first), cut_.stride};
                    const Axis one{1, {}};
                    const Axis outer = box.within ? rows_ : cuts_outer_ ? part : one;
                    job_.run(frame.x[0] + at[0] + first * cut_.stride[0],
                             frame.y + at[1] + first * cut_.stride[1], outer,
                             box.within ? columns_ : channels_, cuts_outer_ ? one : part, memory);
                  }
                });
  }

 private:
  using Axis = LrnJob::Axis;

  LrnJob job_;
  Axis channels_;
  Axis columns_;
  Axis rows_;
  bool cuts_outer_;  ///< whether the axis that is cut is the box's outer one, and not its inner
  Axis cut_ = {};
  LoopNest<2> rest_;
};

inline Index lrn_scratch_bytes(const LrnParams& params, const Call& call) {
  return LrnBox(call.layout, image_extents(call.layout, call.y.shape()), params).bytes(call.threads);
}

template <DataType D>
void bind_lrn(const LrnParams& params, const Call& call, Emit emit) {
  constexpr Storage s = storage_of(D);
  const bool usual =
      params.beta == 0.75F && params.k >= FLT_MIN && params.alpha >= 0 && params.size <= lrn_piece;
  LrnJob job{.box = {call.layout, image_extents(call.layout, call.y.shape()), params},
             .size = size_of(s),
             .decode = decode_rows<s>,
             .kernel = usual ? lrn_rows<s, true> : lrn_rows<s, false>,
             .input = StorageParams(call.x[0]),
             .output = StorageParams(call.y)};
  job.constants = {.taps = 2 * job.box.middle_reach + 1,
                   .tap_stride = job.box.inner * 4,
                   .squared = job.box.within,
                   .alpha = static_cast<float>(params.alpha * job.input.scale * job.input.scale),
                   .beta = params.beta,
                   .k = params.k,
                   .ratio = factor(job.input.scale / job.output.scale)};
  emit(Bound(BoundLrn(job, call.layout, {call.x[0], call.layout}, {call.y, call.layout}),
             job.box.bytes(call.threads)));
}

}  // namespace nnkern::detail::inline NNKERN_ISA

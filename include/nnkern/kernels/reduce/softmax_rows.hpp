// The kernel of `softmax` for contiguous lines of moderate length. It takes up to as many rows together as a
// vector has lanes, so that one round of shuffles finds all their maxima, another all their sums, and one
// division serves all.
#pragma once

#include <numbers>

#include "nnkern/kernels/base/math.hpp"
#include "nnkern/kernels/base/rows.hpp"
#include "nnkern/kernels/reduce/driver.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The exponentials of a group of rows, which wait on the stack.
inline constexpr Index softmax_group_values = 4096;

/// The rows of a group.
inline Index softmax_group_rows(Index length) {
  return std::min(lanes, softmax_group_values / round_up(length, lanes));
}

/// `exp(beta * (x - top))`, for an x of at most `top`.
template <Storage S, bool Log>
NNKERN_INLINE F32 softmax_weight(F32 x, F32 top, F32 beta_in_bits) {
  return PowerOfTwo<S, (S == Storage::Quant8 && !Log)>(at_least(times<S>(x - top, beta_in_bits), F32(-127)))
      .value();
}

/// Says whether `softmax_rows` suits `lines`, and if so cuts it into groups of rows.
inline bool cut_into_softmax_rows(Lines& lines) {
  // Shorter rows are better transposed. In longer ones, the float sum of a lane would drift.
  if (lines.run.stride[0] != lines.size || lines.run.stride[1] != lines.size || lines.length < 16 ||
      lines.length > 128 * lanes)
    return false;
  lines.groups = ceil_div(lines.lines.extent, softmax_group_rows(lines.length));
  return true;
}

/// `scale` is beta times x's scale. 8-bit results have the bits of `softmax_lines`.
template <Storage S>
NNKERN_KERNEL void softmax_rows(const Lines& lines, Index begin, Index end, const LineArguments& arguments) {
  const Reader<S> read(arguments.x);
  const F32 beta_in_bits(factor(arguments.scale * std::numbers::log2e));
  const F32 to_steps(factor(1 / arguments.y.scale));
  const Index length = lines.length;
  const Index last = length - lanes;  // the last vector of a row steps back to here
  const I32 fresh = cast<I32>(last_bytes(((length - 1) % lanes + 1) * 4));
  const Index x_stride = lines.lines.stride[0];
  const Index y_stride = lines.lines.stride[1];
  const Index pitch = round_up(length, lanes);
  const Index group_rows = softmax_group_rows(length);
  const auto add_floats = [](F32 a, F32 b) NNKERN_LAMBDA { return a + b; };
  const auto add_integers = [](I32 a, I32 b) NNKERN_LAMBDA { return a + b; };
  // A NaN that is lost here comes back in the sum.
  const auto larger_of = [](F32 a, F32 b) NNKERN_LAMBDA { return at_least(a, b); };
  alignas(alignment) float kept[softmax_group_values];
  F32 partial[lanes];
  I32 coarse[lanes];
  I32 fine[lanes];
  unroll<lanes>([&](int r) NNKERN_LAMBDA { partial[r] = F32(1), coarse[r] = fine[r] = splat<I32>(1); });
  Index grid = begin / lines.groups;
  Index group = begin - grid * lines.groups;
  for (auto base = lines.outer.offsets(grid); begin < end; ++begin, ++group) {
    if (group == lines.groups) group = 0, base = lines.outer.offsets(++grid);
    const Index first = group * group_rows;
    const Index rows = std::min(group_rows, lines.lines.extent - first);
    const Byte* const x = lines.x + base[0] + first * x_stride;
    Byte* const y = lines.y + base[1] + first * y_stride;
    float of_row[lanes];

    for (Index r = 0; r < rows; ++r) {
      const Byte* const row = x + r * x_stride;
      F32 best = read(row + last * size_of(S));
      Index at = 0;
      for (; at + block <= length; at += block) {
        const Block v = make_block([&](int i) NNKERN_LAMBDA { return read(row + at * size_of(S), i); });
        best = larger_of(best, larger_of(larger_of(v[0], v[1]), larger_of(v[2], v[3])));
      }
      for (; at < last; at += lanes) best = larger_of(best, read(row + at * size_of(S)));
      partial[r] = best;
    }
    store(of_row, across_each(partial, larger_of));

    for (Index r = 0; r < rows; ++r) {
      const Byte* const row = x + r * x_stride;
      float* const own = kept + r * pitch;
      const F32 top(of_row[r]);
      F32 sum(0);
      U32 high{};
      U32 low{};
      // As in `sum_of_fractions`, but the multiples of 2^-16 and of 2^-33 are counted in the low bits of the
      // floats that round to them.
      const F32 high_shifter(0x1p7F);
      const F32 low_shifter(0x1.8p-10F);
      const auto add = [&](F32 term) NNKERN_LAMBDA {
        if constexpr (S == Storage::Quant8) {
          const F32 shifted = no_contract(term + high_shifter);
          high += cast<U32>(to_bits(shifted));
          low += cast<U32>(to_bits(term - (shifted - high_shifter) + low_shifter));
        } else {
          sum = sum + term;
        }
      };
      const auto term = [&](Index position, float* to) NNKERN_LAMBDA {
        const F32 e = softmax_weight<S, false>(read(row + position * size_of(S)), top, beta_in_bits);
        store(to, e);
        return e;
      };
      // The other steps would only wait for memory, so this one asks for the next group's x and this one's y.
      const Byte* const next = r + rows < lines.lines.extent - first ? row + rows * x_stride : row;
      const Byte* const target = y + r * y_stride;
      Index at = 0;
      for (; at + lanes < last; at += 2 * lanes) {
        __builtin_prefetch(next + at * size_of(S));
        __builtin_prefetch(target + at * size_of(S));
        add(term(at, own + at));
        add(term(at + lanes, own + at + lanes));
      }
      if (at < last) add(term(at, own + at));
      __builtin_prefetch(next + last * size_of(S));
      __builtin_prefetch(target + last * size_of(S));
      add(from_bits(to_bits(term(last, own + pitch - lanes)) & fresh));
      if constexpr (S == Storage::Quant8) {
        const auto terms = static_cast<std::uint32_t>(pitch / lanes);
        coarse[r] = cast<I32>(high - cast<U32>(to_bits(high_shifter)) * terms);
        fine[r] = cast<I32>(low - cast<U32>(to_bits(low_shifter)) * terms);
      } else {
        partial[r] = sum;
      }
    }
    if constexpr (S == Storage::Quant8) {
      const auto total = [&](const I32(&parts)[lanes], float unit) NNKERN_LAMBDA {
        return no_contract(to_float(across_each(parts, add_integers)) * F32(unit));
      };
      store(of_row, divide(to_steps, total(coarse, 0x1p-16F) + total(fine, 0x1p-33F)));
    } else {
      store(of_row, divide(to_steps, across_each(partial, add_floats)));
    }

    // Floats go straight to y. Other types are first packed at the front of `kept`.
    constexpr bool direct = S == Storage::Float;
    Byte* const packed = reinterpret_cast<Byte*>(kept);
    for (Index r = 0; r < rows; ++r) {
      const float* const own = kept + r * pitch;
      Byte* const to = direct ? y + r * y_stride : packed + r * length * 4;
      const F32 share(of_row[r]);
      const F32 tail = load<F32>(own + pitch - lanes) * share;
      const auto put = [&](Index position)
                           NNKERN_LAMBDA { store(to + position * 4, load<F32>(own + position) * share); };
      Index at = 0;
      for (; at + block <= length; at += block)
        unroll<block_vectors>([&](int i) NNKERN_LAMBDA { put(at + i * lanes); });
      for (; at < last; at += lanes) put(at);
      store(to + last * 4, tail);
    }
    if constexpr (!direct) {
      encode_rows<S>({.to = y,
                      .to_stride = y_stride,
                      .from = packed,
                      .from_stride = length * 4,
                      .count = rows,
                      .length = length},
                     arguments.y);
    }
  }
}

}  // namespace nnkern::detail::inline NNKERN_ISA

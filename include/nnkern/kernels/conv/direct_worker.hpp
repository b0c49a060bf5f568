// The driver of every weighted sum: stage a region of the input, run the tiles over it, and finish
// their sums while they are in the first-level cache.
#pragma once

#include "nnkern/kernels/conv/direct_plan.hpp"
#include "nnkern/kernels/conv/stray_nan.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Makes outputs of rows of sums, whose first is for `channel`. `spare` has room for them.
inline void finish_sums(const PackedWeights& filter, Rows rows, Index channel, const Image& y, Byte* spare,
                        Index merged_pixels = 1) {
  const Grid to{rows.to, rows.to_stride, y.channel_stride};
  const KernelSet& kernel_set = filter.kernel_set;
  if (kernel_set.encode != nullptr) {
    // Short rows with gaps would each be padded to a block, so they are converted as one list instead.
    const bool few = rows.length < block && rows.to_stride != rows.length * y.size;
    if (y.channel_stride != y.size || merged_pixels > 1 || few) {
      rows.to = spare;
      rows.to_stride = rows.length * y.size;
    }
    if (kernel_set.requantize != nullptr && !filter.wide) {
      kernel_set.requantize(rows, {filter.multipliers, filter.groups * filter.outputs}, channel,
                            filter.output);
    } else {
      kernel_set.encode(rows, filter.output);
    }
    if (rows.to == to.data) return;
    rows.from = rows.to;
    rows.from_stride = rows.to_stride;
  }
  if (merged_pixels == 1)
    return copy_grid(to, {rows.from, rows.from_stride, y.size}, rows.count, rows.length, y.size);
  LoopNest<2> nest;
  nest.wrap(y.channels, {y.channel_stride, y.size});
  nest.wrap(merged_pixels, {to.row_stride / merged_pixels, y.channels * y.size});
  nest.wrap(rows.count, {to.row_stride, rows.from_stride});
  copy_nest(to.data, rows.from, nest, y.size);
}

/// One worker's share of a job.
class DirectWorker {
 public:
  DirectWorker(const ConvJob& job, const DirectPlan& plan, Byte* scratch)
      : job_(job),
        plan_(plan),
        filter_(*job.filter),
        kernel_set_(filter_.kernel_set),
        tiles_(*kernel_set_.tiles),
        scratch_(scratch) {}

  ImageRegion run(Index task) {
    const Index region = task / plan_.channel_parts;
    Index rest = task;
    const auto next = [&](Index parts, Index size, Index extent) {
      const Index begin = parts == 1 ? 0 : rest % parts * size;
      if (parts > 1) rest /= parts;
      return Interval{begin, std::min(begin + size, extent)};
    };
    const Interval channels = next(plan_.channel_parts, plan_.channels, filter_.outputs);
    const Index group = next(filter_.groups, 1, filter_.groups).begin;
    const Interval columns = next(plan_.column_parts, plan_.columns, job_.y.width);
    const Interval rows = next(plan_.row_parts, plan_.rows, job_.y.height);
    const bool located = std::exchange(staged_region_, region) == region && !tiles_.depthwise;
    run(rest, group, rows, columns, channels, located);
    return {rest,
            rows.begin,
            rows.count(),
            columns.begin,
            columns.count(),
            group_ * filter_.outputs + channels.begin,
            channels.count()};
  }

  /// Computes any part of image `n` that is no larger than a task. `channels` count within the group, and
  /// start with a panel. `located` says that the call before read the same input.
  void run(Index n, Index group, Interval rows, Interval columns, Interval channels, bool located = false) {
    group_ = group;
    if (!located) {
      locate_input(n, rows, columns, channels);
      if (filter_.term_weights != nullptr) find_terms(rows.count() * columns.count());
    }
    compute(n, rows, columns, channels);
  }

 private:
  /// Points `input_`, the pixels and the taps at the caller's image if the tiles can read it, or at a copy.
  void locate_input(Index n, Interval rows, Interval columns, Interval channels) {
    const ConstImage& x = job_.x;
    const Interval read =
        tiles_.depthwise ? channels : Interval{group_ * filter_.inputs, (group_ + 1) * filter_.inputs};
    const Index pixel = DirectPlan::pixel_bytes(filter_, channels.count());
    const Index run = filter_.joined ? filter_.width * filter_.inputs : filter_.inputs;
    const bool direct = kernel_set_.widen_input == nullptr && x.channel_stride == x.size &&
                        filter_.taps > 0 &&
                        (tiles_.depthwise ? pixel == read.count() * x.size : run % tiles_.word == 0) &&
                        (run == filter_.inputs || x.pixel_stride == pixel) &&
                        !plan_.down.padded(rows, x.height) && !plan_.across.padded(columns, x.width);
    const Window& v = plan_.down.window;
    const Window& h = plan_.across.window;
    if (direct) {
      input_ = x.at(n, v.origin(rows.begin), h.origin(columns.begin), read.begin);
      tabulate_pixels({rows.count(), v.stride * x.row_stride, columns.count(), h.stride * x.pixel_stride});
      return tabulate_taps(v.dilation * x.row_stride, h.dilation * x.pixel_stride);
    }
    const InputPacker pack_input{plan_.down,    plan_.across,         kernel_set_.widen_input,
                                 filter_.input, tiles_.element_bytes, filter_.padding};
    if (filter_.taps > 0)
      pack_input(x, n, rows, columns, read, plan_.staged.in(scratch_), pixel, plan_.raw.in(scratch_));
    input_ = plan_.staged.in(scratch_);
    const Index row = plan_.across.length(columns.count()) * pixel;
    tabulate_pixels(
        {rows.count(), plan_.down.output_step() * row, columns.count(), plan_.across.output_step() * pixel});
    tabulate_taps(plan_.down.tap_step() * row, plan_.across.tap_step() * pixel);
  }

  [[gnu::noinline]] static void tabulate(Index* table, Index rows, Index row_step, Index columns,
                                         Index column_step) {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) *table++ = r * row_step + c * column_step;
    }
  }

  /// Most tasks have the same table as the one before.
  void tabulate_pixels(const std::array<Index, 4>& grid) {
    if (std::exchange(pixel_grid_, grid) != grid)
      tabulate(plan_.pixel_offsets.in(scratch_), grid[0], grid[1], grid[2], grid[3]);
  }

  void tabulate_taps(Index row_step, Index column_step) const {
    tabulate(plan_.tap_offsets.in(scratch_), filter_.height, row_step, filter_.joined ? 1 : filter_.width,
             column_step);
    plan_.tap_offsets.in(scratch_)[filter_.taps] =
        0;  // the partner of an odd last tap, whose weights are zero
  }

  /// The weights' zero point times the sum of each pixel's window.
  void find_terms(Index pixels) const {
    const Byte* zeros = filter_.bias + 4 * filter_.groups * filter_.outputs;
    const TileJob job{input_,
                      plan_.pixel_offsets.in(scratch_),
                      pixels,
                      plan_.tap_offsets.in(scratch_),
                      filter_.steps,
                      filter_.words,
                      filter_.term_weights,
                      0,
                      0,
                      zeros,
                      plan_.terms.in(scratch_),
                      term_bytes};
    tiles_.terms != nullptr ? tiles_.terms(job) : multiply(tiles_, job, nr / 2, false);
  }

  void compute(Index n, Interval rows, Interval columns, Interval channels) const {
    const Image& y = job_.y;
    const Index pixels = rows.count() * columns.count();
    const Index line = y.row_stride == columns.count() * y.pixel_stride ? pixels : columns.count();
    const bool widen = filter_.compact && pixels > most_compact_pixels;
    alignas(alignment) Checksum checksum{};
    for (Index first = channels.begin; first < channels.end; first += plan_.channel_block) {
      Part part{.channel = group_ * filter_.outputs + first,
                .channels = std::min(plan_.channel_block, channels.end - first),
                .compact = filter_.compact && !widen};
      part.padded = round_up(part.channels, part.compact ? tiles_.panel : tiles_.panel / 2);
      for (int limb = 0; limb < filter_.limbs; ++limb) {
        part.weights[limb] = filter_.panel(limb, group_, first);
        if (!widen) continue;
        const Index elements = ceil_div(part.channels, nr) * filter_.panel_elements;
        Byte* widened = plan_.weights.in(scratch_) + limb * elements * tiles_.element_bytes;
        StorageParams format = filter_.limb_format[to_size(limb)];
        format.flip = 0;
        kernel_set_.widen_weights({widened, 0, part.weights[limb], 0, 1, elements}, format);
        part.weights[limb] = widened;
      }
      TileJob job{input_ + (tiles_.depthwise ? (first - channels.begin) * tiles_.element_bytes : 0),
                  nullptr,
                  0,
                  plan_.tap_offsets.in(scratch_),
                  filter_.steps,
                  filter_.words,
                  part.weights[0],
                  filter_.panel_bytes * (widen ? 2 : 1),
                  0,
                  filter_.bias + 4 * part.channel,
                  nullptr,
                  0,
                  {filter_.output.lower, filter_.output.upper},
                  filter_.limb_format[0].zero};
      job.block_words = filter_.block_words;
      if (filter_.has_merging_zeros) job.checksum = reinterpret_cast<Byte*>(checksum.data());
      const bool contiguous = y.channel_stride == y.size && job_.merged_pixels == 1;
      const bool in_place =
          kernel_set_.encode == nullptr && contiguous && part.padded == part.channels && !filter_.in_doubles;
      // Transposes want longer runs of pixels, in whole vectors.
      Index chunk = in_place ? line : (contiguous ? near_sums / 2 : near_sums) / part.padded;
      const Index tall = tiles_.height;
      if (!in_place)
        chunk -= chunk % (tall * (contiguous || chunk < tall * 8 ? 1 : chunk < tall * 16 ? 8 : 16));
      const bool apart = part.compact || filter_.wide || filter_.in_doubles;
      job.sums_stride = in_place ? y.pixel_stride : (apart ? part.padded : part.channels) * 4;
      Byte* const corner = y.at(n, rows.begin, columns.begin, part.channel);
      // Tiles run on across the end of a line, unless they write the output themselves.
      for (Index start = 0, row = 0, column = 0; start < pixels; start += job.rows) {
        job.pixels = plan_.pixel_offsets.in(scratch_) + start;
        if (filter_.term_weights != nullptr) job.terms = plan_.terms.in(scratch_) + start * term_bytes;
        job.rows = std::min(chunk, pixels - start);
        // The last chunk is kept long enough for its tiles and transposes.
        if (const Index left = pixels - start; left > chunk && left < chunk + chunk / 2)
          job.rows = round_up(left / 2, tall);
        job.sums = in_place ? corner + row++ * y.row_stride : plan_.sums.in(scratch_);
        if (filter_.wide) {
          multiply_wide(job, part);
        } else if (filter_.in_doubles) {
          multiply_in_doubles(tiles_, job, part.channels, part.compact, plan_.totals.in(scratch_));
        } else {
          multiply(tiles_, job, part.channels, part.compact);
        }
        if (filter_.non_finite || (job.checksum != nullptr && !all_finite(checksum))) [[unlikely]] {
          checksum = {};
          replace_stray_nans(
              job_,
              {n, rows.begin, rows.count(), columns.begin, columns.count(), part.channel, part.channels},
              {start, start + job.rows}, {job.sums, job.sums_stride, 4});
        }
        for (Index done = 0; done < job.rows && !in_place;) {
          const Index count = std::min(job.rows - done, line - column);
          finish_sums(filter_,
                      {corner + row * y.row_stride + column * y.pixel_stride, y.pixel_stride,
                       job.sums + done * job.sums_stride, job.sums_stride, count, part.channels},
                      part.channel, y, plan_.outputs.in(scratch_), job_.merged_pixels);
          done += count;
          column += count;
          if (column == line) ++row, column = 0;
        }
      }
    }
  }

  /// A block of output channels.
  struct Part {
    Index channel = 0;
    Index channels = 0;
    Index padded = 0;  ///< as many as the tiles write
    bool compact = false;
    const Byte* weights[2] = {};
  };

  /// Sums as many products at a time as int32 holds, adds those up in int64, and leaves scaled floats.
  void multiply_wide(const TileJob& job, const Part& part) const {
    if (filter_.limbs == 2 && job.tap_count * job.words <= filter_.safe_words) {
      TileJob upper = job;
      upper.weights = part.weights[1];
      upper.weight_zero = filter_.limb_format[1].zero;
      upper.sums = plan_.totals.in(scratch_);
      multiply(tiles_, job, part.channels, part.compact);
      multiply(tiles_, upper, part.channels, part.compact);
      return kernel_set_.join(job.sums, upper.sums, job.rows, part.padded, filter_.wide_bias + part.channel,
                              filter_.multipliers + part.channel);
    }
    const Index row_bytes = part.padded * 8;
    copy_rows({plan_.totals.in(scratch_), row_bytes, 8},
              {reinterpret_cast<const Byte*>(filter_.wide_bias + part.channel), 0, 8}, job.rows, row_bytes);
    for (int limb = 0; limb < filter_.limbs; ++limb) {
      TileJob of_limb = job;
      of_limb.weights = part.weights[limb];
      of_limb.weight_zero = filter_.limb_format[to_size(limb)].zero;
      for_each_depth_part(tiles_, of_limb, filter_.safe_words, part.compact, [&](const TileJob& piece) {
        multiply(tiles_, piece, part.channels, part.compact);
        add_to_totals(plan_.totals.in(scratch_), job.sums, job.rows * part.padded, 8 * limb);
      });
    }
    for (Index row = 0; row < job.rows; ++row) {
      scale_totals(job.sums + row * job.sums_stride, plan_.totals.in(scratch_) + row * row_bytes,
                   filter_.multipliers + part.channel, part.padded);
    }
  }

  const ConvJob& job_;
  const DirectPlan& plan_;
  const PackedWeights& filter_;
  const KernelSet& kernel_set_;
  const Tiles& tiles_;
  Byte* scratch_;
  const Byte* input_ = nullptr;
  std::array<Index, 4> pixel_grid_{};
  Index group_ = 0;
  Index staged_region_ = -1;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// Computes the tasks of the direct algorithm. For each it finds or stages the input, and then runs the tiles
// over all its pixels once for every `nc` output channels, whose weights stay in the first-level cache
// meanwhile.
//
// The tiles store into y wherever they can. Otherwise they store a chunk of pixels into scratch, which goes
// on to y while it is in that cache too.
#pragma once

#include <numeric>

#include "nnkern/kernels/conv/direct_plan.hpp"
#include "nnkern/kernels/conv/finish.hpp"
#include "nnkern/kernels/conv/stray_nan.hpp"
#include "nnkern/kernels/conv/zones.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether dot tiles can read these inputs where they are, padding apart.
inline bool reads_in_place(const PackedWeights& filter, const ConstImage& x) {
  const Index run = filter.joined ? filter.width * filter.inputs : filter.inputs;
  return !filter.converts_input && x.channel_stride == x.size && filter.taps > 0 && run == filter.run &&
         (run == filter.inputs || x.pixel_stride == filter.inputs * x.size);
}

/// Fills `table` with the offsets of a grid, row by row.
inline void tabulate(Index* table, Index rows, Index row_stride, Index columns, Index column_stride) {
  constexpr Index count = vector_bytes / 8;
  Vector<Index> first{};
  unroll<count>([&](int i) NNKERN_LAMBDA { first[i] = i * column_stride; });
  for (Index r = 0; r < rows; ++r, first += row_stride, table += columns) {
    Index c = 0;
    for (Vector<Index> next = first; c + count <= columns; c += count, next += count * column_stride)
      store(table + c, next);
    for (; c < columns; ++c) table[c] = r * row_stride + c * column_stride;
  }
}

class DirectWorker {
 public:
  DirectWorker(const ConvJob& job, const DirectPlan& plan, Byte* scratch)
      : job_(job),
        plan_(plan),
        filter_(*job.filter),
        depthwise_(filter_.tiles().depthwise),
        pipeline_(resolved(filter_.kernel_set.pipeline)),
        scratch_(scratch) {}

  /// Returns the part of y that the task has computed.
  ImageRegion run(Index task) {
    Index rest = task;
    const auto next = [&](Index parts, Index size, Index extent) {
      const Index begin = parts == 1 ? 0 : rest % parts * size;
      if (parts > 1) rest /= parts;
      return Interval{begin, std::min(begin + size, extent)};
    };
    const Interval channels = next(plan_.channel_parts, plan_.channels, filter_.outputs);
    const bool located = std::exchange(located_, rest) == rest && !depthwise_;
    const Index group = next(filter_.groups, 1, filter_.groups).begin;
    const Interval columns = next(plan_.column_parts, plan_.columns, job_.y.width);
    const Interval rows = next(plan_.row_parts, plan_.rows, job_.y.height);
    ImageRegion region = region_of(rest, rows, columns, channels);
    if (job_.zoning.crops) {
      for_each_zone(job_, job_.zoning, rows, columns, [&](Interval down, Interval across) {
        run(region_of(rest, down, across, channels), group);
      });
    } else {
      run(region, group, located);
    }
    region.channel += group * filter_.outputs;
    return region;
  }

  /// Computes any region that is no larger than a task. Its channels count within the group, and start with a
  /// panel. `located` says that the call before read the same input.
  void run(const ImageRegion& region, Index group, bool located = false) {
    if (!located) {
      locate_input(region, group);
      if (filter_.has_row_sums) find_row_sums(region.rows * region.columns);
    }
    // The last channels go first, since their tiles may store over the first ones of the next pixel.
    const Index nc = channels_per_pass(region);
    const Index last = region.channels <= nc ? 0 : (region.channels - 1) / nc * nc;
    for (Index done = last; done >= 0; done -= nc) {
      ChannelPass pass = begin_pass(region, group, done, nc);
      const Index in_place = pixels_in_place(pass, region.channels);
      if (in_place > 0) store_in_place(pass, in_place);
      if (in_place < pass.pixels()) store_through_scratch(pass, in_place);
    }
  }

 private:
  /// One pass over the pixels of a task.
  struct ChannelPass {
    Index pixels() const { return region.rows * region.columns; }

    ImageRegion region;  ///< with the channels of this pass, counted through all groups
    const Tiles* tiles;
    TileJob job;
    const Byte* upper_weights;  ///< the second limb of 16-bit weights
    Index line;                 ///< so many pixels at a time are evenly spaced in y
  };

  /// A zone of one pixel reads no weight twice, and its tiles need several panels at once. So it takes as
  /// many channels as the scratch of a task's pixels holds.
  Index channels_per_pass(const ImageRegion& region) const {
    if (!job_.zoning.crops || region.rows * region.columns > 1) return plan_.nc;
    return plan_.nc * std::min(plan_.rows * plan_.columns, most_channels / plan_.nc);
  }

  /// Points `input_`, the pixels and the taps at the caller's image if the tiles can read it, or at a copy.
  void locate_input(const ImageRegion& region, Index group) {
    const ConstImage& x = job_.x;
    const Interval rows{region.row, region.row + region.rows};
    const Interval columns{region.column, region.column + region.columns};
    const Interval channels = depthwise_ ? Interval{region.channel, region.channel + region.channels}
                                         : Interval{group * filter_.inputs, (group + 1) * filter_.inputs};
    Index pixel = DirectPlan::pixel_bytes(filter_, region.channels);
    const bool readable = depthwise_ ? !filter_.converts_input && x.channel_stride == x.size &&
                                           pixel == region.channels * x.size
                                     : reads_in_place(filter_, x);
    StagedAxis down = plan_.down;
    StagedAxis across = plan_.across;
    if (job_.zoning.crops) {
      tap_rows_ = taps_inside(down.window, rows, x.height);
      if (crops_columns(filter_)) tap_columns_ = taps_inside(across.window, columns, x.width);
      if (tap_columns_.count() == 0) tap_rows_ = {0, 0};
      down.window = cropped(down.window, tap_rows_);
      across.window = cropped(across.window, tap_columns_);
    }
    if (readable && !down.padded(rows, x.height) && !across.padded(columns, x.width)) {
      const Window& v = down.window;
      const Window& h = across.window;
      input_ = x.at(region.batch, v.origin(rows.begin), h.origin(columns.begin), channels.begin);
      tabulate_pixels({region.rows, v.stride * x.row_stride, region.columns, h.stride * x.pixel_stride});
      return tabulate_taps(v.dilation * x.row_stride, h.dilation * x.pixel_stride);
    }
    // A few channels are staged far sooner without gaps. Their spare lanes then read the next pixels.
    if (depthwise_ && region.channels < channel_nr) pixel = region.channels * filter_.format().input_bytes();
    Byte* const staged = plan_.staged.in(scratch_);
    if (tap_rows_.count() > 0)
      InputPacker(filter_, down, across)(x, region.batch, rows, columns, channels, staged, pixel,
                                         plan_.raw.in(scratch_));
    input_ = staged;
    const Index row = across.length(region.columns) * pixel;
    tabulate_pixels(
        {region.rows, down.output_stride() * row, region.columns, across.output_stride() * pixel});
    tabulate_taps(down.tap_stride() * row, across.tap_stride() * pixel);
  }

  /// Most tasks have the same table as the one before.
  void tabulate_pixels(const std::array<Index, 4>& grid) {
    if (std::exchange(pixel_grid_, grid) != grid)
      tabulate(plan_.pixel_offsets.in(scratch_), grid[0], grid[1], grid[2], grid[3]);
  }

  void tabulate_taps(Index row_stride, Index column_stride) const {
    Index* const taps = plan_.tap_offsets.in(scratch_);
    tabulate(taps, tap_rows_.count(), row_stride, filter_.joined ? 1 : tap_columns_.count(), column_stride);
    taps[filter_.taps] = 0;  // the partner of an odd last tap, whose weights are zero
    if (job_.zoning.crops) tabulate_skips(taps + filter_.taps + 1, filter_, tap_rows_, tap_columns_);
  }

  void find_row_sums(Index pixels) {
    Byte* const zero_points = plan_.zero_points.in(scratch_);
    if (!std::exchange(has_zero_points_, true))
      std::memset(zero_points, filter_.limb_format[0].zero ^ 128,
                  to_size(DirectPlan::zero_point_bytes(filter_)));
    filter_.tiles().row_sums({.input = input_,
                              .pixels = plan_.pixel_offsets.in(scratch_),
                              .rows = pixels,
                              .taps = plan_.tap_offsets.in(scratch_),
                              .tap_count = filter_.taps,
                              .run = filter_.run,
                              .weights = zero_points,
                              .panels = 1,
                              .bias = no_bias.data(),
                              .output = plan_.row_sums.in(scratch_),
                              .output_stride = vector_bytes});
  }

  /// The pass that starts `done` channels into a task. Compact weights are widened if it has the pixels for
  /// that.
  ChannelPass begin_pass(const ImageRegion& task, Index group, Index done, Index nc) {
    const Index first = task.channel + done;
    const bool joins = job_.y.row_stride == task.columns * job_.y.pixel_stride;
    ChannelPass pass{.region = task,
                     .tiles = filter_.kernel_set.packed_tiles,
                     .job = filter_.tile_job(group, first),
                     .upper_weights = filter_.limbs == 2 ? filter_.panel(1, group, first) : nullptr,
                     .line = joins ? task.rows * task.columns : task.columns};
    pass.region.channel = group * filter_.outputs + first;
    pass.region.channels = std::min(nc, task.channels - done);
    TileJob& job = pass.job;
    job.input = input_ + (depthwise_ ? done * filter_.format().input_bytes() : 0);
    job.taps = plan_.tap_offsets.in(scratch_);
    if (job_.zoning.crops) crop_job(job, filter_, tap_rows_, tap_columns_);
    job.has_row_sums = filter_.has_row_sums;
    job.pipeline = pipeline_;
    job.has_checksum = filter_.has_merging_zeros;
    job.checksum = reinterpret_cast<Byte*>(checksum_.data());
    if (job.has_checksum) checksum_ = {};
    // Where the two kinds of tiles round differently, a last small task must do as the others do.
    const Index pixels = filter_.kernel_set.dequantizes() ? plan_.rows * plan_.columns : pass.pixels();
    if (!filter_.widens_for(pixels)) return pass;

    pass.tiles = &filter_.tiles();
    job.panel_bytes = filter_.widened_panel_bytes();
    const Index panels = ceil_div(pass.region.channels, filter_.format().nr);
    const auto widen = [&](int limb) {
      Byte* const to = plan_.weights.in(scratch_) + limb * panels * job.panel_bytes;
      filter_.widen(to, limb, group, first, panels);
      return to;
    };
    job.weights = widen(0);
    if (filter_.limbs == 2) pass.upper_weights = widen(1);
    return pass;
  }

  Byte* corner_of(const ImageRegion& region) const {
    return job_.y.at(region.batch, region.row, region.column, region.channel);
  }

  /// How many pixels of the pass, from the first on, the tiles can store into y.
  Index pixels_in_place(const ChannelPass& pass, Index task_channels) const {
    const Image& y = job_.y;
    // Tiles that store in place end with each line. A copy costs less than many low tiles where the outputs
    // are few for the work: bytes, all the more of deep sums, and merged pixels.
    const bool bytes = filter_.stage.type == Scalar::UnsignedByte;
    const bool deep = filter_.depth >= 128 * filter_.format().kr;
    const bool has_few_outputs = bytes || job_.merged_pixels > 1 || job_.zoning.crops;
    const int least_tiles = deep && has_few_outputs ? 8 : bytes ? 2 : 0;
    const bool short_lines = pass.line < pass.pixels() && pass.line < least_tiles * mr && pass.line % mr != 0;
    if (!filter_.tiles_finish() || filter_.in_doubles || !has_dense_channels(y, job_.merged_pixels) ||
        short_lines)
      return 0;
    const Index excess = stored_channels(filter_.format(), pass.region.channels) - pass.region.channels;
    if (excess == 0) return pass.pixels();
    // Channels that are stored beyond a pixel's do no harm where this task has yet to store the next one's.
    const bool one_list = pass.line == pass.pixels() && y.pixel_stride == task_channels * y.size;
    if (!one_list || pass.pixels() < least_pixels) return 0;
    return (pass.pixels() - ceil_div(excess, task_channels)) / (2 * mr) * (2 * mr);
  }

  /// Makes the tiles apply the job's output layers.
  void add_layers(ChannelPass& pass, const OutputLayers& layers) const {
    pass.job.stage.layers = &layers;
    if (layers.slopes != nullptr) pass.job.scales = layers.slopes + pass.region.channel;
  }

  void store_in_place(ChannelPass& pass, Index pixels) {
    const Image& y = job_.y;
    if (job_.output_layers != nullptr) add_layers(pass, *job_.output_layers);
    // A last panel that is not full reads the pixels once more, which should find them in the first-level
    // cache.
    Index chunk = pass.line;
    if (pass.region.channels > nr && pass.region.channels % nr != 0 && pass.line > least_pixels) {
      const Index pixel_bytes = std::max<Index>(filter_.depth * filter_.format().input_bytes(), 1);
      chunk = round_up(std::max(near_bytes() / pixel_bytes, least_pixels), Index{2} * mr);
    }
    pass.job.output_stride = y.pixel_stride;
    Byte* const corner = corner_of(pass.region);
    for (Index start = 0, row = 0; start < pixels; start += pass.line, ++row) {
      const Index line = std::min(pass.line, pixels - start);
      for (Index column = 0; column < line; column += chunk) {
        pass.job.output = corner + row * y.row_stride + column * y.pixel_stride;
        sum(pass, start + column, std::min(chunk, line - column));
      }
    }
  }

  /// For the pixels from `first` on.
  void store_through_scratch(ChannelPass& pass, Index first) {
    const Image& y = job_.y;
    TileJob& job = pass.job;
    const Index channels = pass.region.channels;
    const Index padded = round_up(channels, std::max(filter_.format().nr / 2, lanes));
    const bool dense = has_dense_channels(y, job_.merged_pixels);
    // Transposes want longer runs of pixels, in whole vectors. With 16 lanes, that matters more than whole
    // tiles.
    const Index tall = lanes == 16 && !dense ? lanes : filter_.tiles().for_job(job).format.mr;
    Index chunk = std::max((dense ? near_sums / 2 : near_sums) / padded, tall);
    chunk -= chunk % (dense ? tall : transposed_unit(chunk, tall));
    const bool whole_vectors = filter_.wide || filter_.in_doubles;
    job.output = plan_.sums.in(scratch_);
    job.output_stride = (whole_vectors ? padded : channels) * size_of(job.stage.type);
    // Addends are staged as the sums are.
    Byte* const spare = plan_.outputs.in(scratch_);
    const std::uintptr_t to_addend = job_.output_layers != nullptr ? job_.output_layers->to_addend : 0;
    OutputLayers layers;
    if (job_.output_layers != nullptr) {
      layers = *job_.output_layers;
      layers.to_addend = displacement(job.output, spare);
      add_layers(pass, layers);
    }
    for (Index start = first; start < pass.pixels(); start += job.rows) {
      // The last chunk is kept long enough for its tiles and transposes.
      const Index left = pass.pixels() - start;
      const Index count =
          left > chunk && left < chunk + chunk / 2 ? round_up(left / 2, tall) : std::min(chunk, left);
      if (to_addend != 0) {
        for_each_line(pass, start, count, [&](const Rows& rows) {
          copy_grid({spare + (rows.from - job.output), rows.from_stride, 4},
                    {displaced(rows.to, to_addend), y.pixel_stride, y.channel_stride}, rows.count, channels,
                    4);
        });
      }
      sum(pass, start, count);
      for_each_line(pass, start, count, [&](const Rows& rows) {
        if (filter_.tiles_finish()) return scatter_outputs(rows, y, job_.merged_pixels);
        finish_sums(filter_, rows, pass.region.channel, y, spare, job_.merged_pixels);
      });
    }
    job.stage.layers = nullptr;
  }

  /// Cuts a chunk of pixels where their lines end, and calls `f` with the rows that lead from scratch to y.
  template <class F>
  void for_each_line(const ChannelPass& pass, Index start, Index count, const F& f) const {
    const Image& y = job_.y;
    Byte* const corner = corner_of(pass.region);
    Index row = start < pass.line ? 0 : start / pass.line;
    for (Index done = 0, column = start - row * pass.line; done < count; ++row, column = 0) {
      const Rows rows{.to = corner + row * y.row_stride + column * y.pixel_stride,
                      .to_stride = y.pixel_stride,
                      .from = pass.job.output + done * pass.job.output_stride,
                      .from_stride = pass.job.output_stride,
                      .count = std::min(count - done, pass.line - column),
                      .length = pass.region.channels};
      f(rows);
      done += rows.count;
    }
  }

  /// A multiple of the tiles' height and, as far as `chunk` has room for that, of 16.
  static Index transposed_unit(Index chunk, Index tall) {
    for (const Index run : {16, 8}) {
      if (const Index both = std::lcm(tall, run); both <= chunk) return both;
    }
    return tall;
  }

  /// Runs the tiles over `count` of the pass's pixels, from `start` on.
  void sum(ChannelPass& pass, Index start, Index count) {
    TileJob& job = pass.job;
    job.pixels = plan_.pixel_offsets.in(scratch_) + start;
    job.rows = count;
    if (job.has_row_sums) job.row_sums = plan_.row_sums.in(scratch_) + start * vector_bytes;
    if (filter_.wide) return multiply_wide(pass);
    if (filter_.in_doubles) {
      multiply_in_doubles(*pass.tiles, job, pass.region.channels, plan_.totals.in(scratch_));
    } else if (!tuning.has_third_level && filter_.depth_block != 0 && count > mr &&
               stored_channels(filter_.format(), pass.region.channels) == pass.region.channels) {
      multiply_by_blocks(*pass.tiles, job, pass.region.channels, filter_.depth_block);
    } else {
      multiply(*pass.tiles, job, pass.region.channels);
    }
    if (filter_.non_finite || (job.has_checksum && !all_finite(checksum_))) [[unlikely]] {
      checksum_ = {};
      replace_stray_nans(job_, pass.region, {start, start + count}, {job.output, job.output_stride, 4});
    }
  }

  /// Sums as many products at a time as int32 holds, adds those up in int64, and leaves scaled floats.
  void multiply_wide(ChannelPass& pass) const {
    TileJob& job = pass.job;
    const Tiles& tiles = *pass.tiles;
    const Index channels = pass.region.channels;
    const Index padded = job.output_stride / 4;
    const std::int64_t* const bias = filter_.wide_bias + pass.region.channel;
    Byte* const totals = plan_.totals.in(scratch_);
    TileJob upper = job;
    upper.weights = pass.upper_weights;
    upper.weight_zero = filter_.limb_format[1].zero;
    if (filter_.limbs == 2 && filter_.depth <= filter_.safe_depth) {
      upper.output = totals;
      multiply(tiles, job, channels);
      multiply(tiles, upper, channels);
      return filter_.kernel_set.join(job.output, totals, job.rows, padded, bias, job.scales);
    }
    const Index row_bytes = padded * 8;
    copy_rows({totals, row_bytes, 8}, {reinterpret_cast<const Byte*>(bias), 0, 8}, job.rows, row_bytes);
    for (int limb = 0; limb < filter_.limbs; ++limb) {
      for_each_depth_part(tiles.format, limb == 0 ? job : upper, filter_.safe_depth, [&](TileJob& part) {
        multiply(tiles, part, channels);
        add_to_totals(totals, job.output, job.rows * padded, 8 * limb);
      });
    }
    for (Index row = 0; row < job.rows; ++row)
      scale_totals(job.output + row * job.output_stride, totals + row * row_bytes, job.scales, padded);
  }

  Checksum checksum_;
  const ConvJob& job_;
  const DirectPlan& plan_;
  const PackedWeights& filter_;
  bool depthwise_;
  Pipeline pipeline_;
  Byte* scratch_;
  bool has_zero_points_ = false;          ///< whether `DirectPlan::zero_points` is filled
  Interval tap_rows_{0, filter_.height};  ///< the part of the window that `input_` is for
  Interval tap_columns_{0, filter_.width};
  const Byte* input_ = nullptr;
  std::array<Index, 4> pixel_grid_{};  ///< the arguments with which the pixels were last tabulated
  Index located_ = -1;                 ///< numbers the image, the pixels and the group that `input_` is for
};

}  // namespace nnkern::detail::inline NNKERN_ISA

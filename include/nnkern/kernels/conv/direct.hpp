// The direct algorithm: each output is the sum of its own products. It suits every convolution, and
// `fully_connected`, `batch_matmul`, transposed convolutions and merged pixels are all put in its terms.
//
// direct_plan.hpp cuts the output into tasks, and direct_worker.hpp computes one.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/direct_worker.hpp"
#include "nnkern/kernels/conv/one_pixel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Whether each output pixel reads one input pixel, and its neighbour the next.
inline bool is_pointwise(const ConvJob& job) {
  const auto plain = [](const Window& w) { return w.kernel == 1 && w.stride == 1; };
  return plain(job.vertical) && plain(job.horizontal);
}

/// Makes one long row of all the rows of a pointwise job.
inline void join_rows(ConvJob& job) {
  job.joined_width = job.y.width;
  job.x.width = job.y.width *= job.y.height;
  job.x.height = job.y.height = 1;
}

/// Scratch for a job of which only y's extents are known.
inline Index direct_scratch_bytes(ConvJob job, int threads) {
  if (job.y.batch == 0 || job.y.height == 0 || job.y.width == 0 || job.filter->outputs == 0) return 0;
  const Index bytes = DirectPlan(job, threads).cut.scratch_bytes();
  if (!is_pointwise(job) || job.y.height == 1) return bytes;
  join_rows(job);
  return std::max(bytes, DirectPlan(job, threads).cut.scratch_bytes());
}

/// Hands the epilogue a region of joined rows as up to three rectangles.
inline void report(const Epilogue& epilogue, ImageRegion region, Index joined_width) {
  if (joined_width == 0) return epilogue(region);
  for (Index at = region.column, end = at + region.columns; at < end; at += region.rows * region.columns) {
    region.row = at / joined_width;
    region.column = at % joined_width;
    region.columns = std::min(joined_width - region.column, end - at);
    region.rows = region.columns == joined_width ? (end - at) / joined_width : 1;
    epilogue(region);
  }
}

inline void run_direct(const ConvJob& job, const DirectPlan& plan, Byte* scratch, const Threads& threads,
                       const Epilogue* epilogue = nullptr) {
  plan.cut.run(scratch, threads, [&](TaskQueue& queue, Byte* own) {
    DirectWorker worker(job, plan, own);
    for (Index task = 0; queue.claim(task);) {
      const ImageRegion region = worker.run(task);
      if (epilogue != nullptr) report(*epilogue, region, job.joined_width);
    }
  });
}

/// The state of a job that is computed directly. Its output is not empty.
class BoundDirect {
 public:
  BoundDirect(const ConvJob& job, int threads) : job_(with_rows_joined(job)), plan_(job_, threads) {
    job_.zoning = choose_zoning(job_, plan_.cut.work());
  }

  /// For a job that gives only some of the operator's outputs, the first of them `y_offset` bytes into y.
  /// It leaves the epilogue to a `ReportAll`.
  BoundDirect(const ConvJob& job, int threads, Index y_offset) : BoundDirect(job, threads) {
    y_offset_ = y_offset;
    reports_ = false;
  }

  Index scratch_bytes() const { return plan_.cut.scratch_bytes(); }

  void run(const Frame& frame) const {
    ConvJob job = job_.at(frame.x[0], frame.y + y_offset_);
    const Epilogue* epilogue = reports_ ? frame.epilogue : nullptr;
    if (epilogue != nullptr && frame.output_layers != nullptr && takes_output_layers()) {
      job.output_layers = frame.output_layers;
      epilogue = nullptr;
    }
    if (plan_.cut.suits(frame.threads)) return run_direct(job, plan_, frame.scratch, frame.threads, epilogue);
    run_direct(job, DirectPlan(job, frame.threads.count), frame.scratch, frame.threads, epilogue);
  }

 private:
  /// Whether the tiles give finished floats, and have no scales that the slopes would displace.
  bool takes_output_layers() const {
    const PackedWeights& filter = *job_.filter;
    return filter.type == Float32 && !filter.in_doubles && !filter.non_finite && !filter.has_merging_zeros &&
           (!filter.kernel_set.dequantizes() || job_.y.height * job_.y.width > most_compact_pixels);
  }

  /// Long rows have fewer ends at which tiles are left part empty.
  static ConvJob with_rows_joined(ConvJob job) {
    const auto dense_rows = [&](const auto& image) {
      return image.height == job.y.height && image.width == job.y.width &&
             image.row_stride == image.width * image.pixel_stride;
    };
    const bool aligned = job.vertical.before == 0 && job.horizontal.before == 0;
    if (is_pointwise(job) && aligned && job.y.height > 1 && dense_rows(job.x) && dense_rows(job.y))
      join_rows(job);
    // The pixels of a single column are evenly spaced too.
    if (job.y.width == 1 && job.y.height > 1 && job.merged_pixels == 1) job.y.pixel_stride = job.y.row_stride;
    return job;
  }

  ConvJob job_;
  DirectPlan plan_;
  Index y_offset_ = 0;
  bool reports_ = true;
};

/// A batch of images that are one row high, as the rows of one image. A task never leaves its image, so each
/// short sequence would otherwise fetch all the weights for its few pixels.
struct BatchAsRows {
  /// It reads only y's extents and the window.
  static bool may_suit(const ConvJob& job) {
    return job.y.batch > 1 && job.y.height == 1 && job.vertical.kernel == 1;
  }
  static bool suits(const ConvJob& job) {
    return may_suit(job) && job.vertical.before == 0 && job.x.height > 0;
  }

  static ConvJob stacked(ConvJob job) {
    job.vertical = {.kernel = 1};
    job.x.height = job.y.height = job.y.batch;
    job.x.batch = job.y.batch = 1;
    job.x.row_stride = job.x.batch_stride;
    job.y.row_stride = job.y.batch_stride;
    return job;
  }

  void run(const Frame& frame) const {
    const auto by_image = [&](ImageRegion region) {
      const Interval images{region.row, region.row + region.rows};
      region.row = 0;
      region.rows = 1;
      for (region.batch = images.begin; region.batch < images.end; ++region.batch) (*frame.epilogue)(region);
    };
    const Epilogue epilogue = by_image;
    Frame own = frame;
    if (frame.epilogue != nullptr) own.epilogue = &epilogue;
    direct.run(own);
  }

  BoundDirect direct;
};

class Direct final : public Algorithm {
 public:
  /// `weights` has its sizes, and is not yet packed.
  explicit Direct(const PackedWeights& weights) : Algorithm(weights.kernel_set.name()), filter(weights) {}

  Result<> pack(const ConvJob& /*job*/, const WeightsSource& source) override {
    return filter.pack(source, memory);
  }

  Index scratch_bytes(const ConvJob& job, int threads) const override {
    const Index stacked =
        BatchAsRows::may_suit(job) ? direct_scratch_bytes(BatchAsRows::stacked(job), threads) : 0;
    return std::max(direct_scratch_bytes(job, threads), stacked);
  }

  void bind(const ConvJob& job, int threads, Emit emit) const override {
    if (BoundPixel::can_run(job)) {
      const BoundPixel state(job);
      return emit_state(state, state.scratch_bytes(), name, emit);
    }
    if (BatchAsRows::suits(job)) {
      const BatchAsRows state{{BatchAsRows::stacked(job), threads}};
      return emit_state(state, state.direct.scratch_bytes(), name, emit);
    }
    const BoundDirect state(job, threads);
    emit_state(state, state.scratch_bytes(), name, emit);
  }

  PackedWeights filter;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

// `batch_matmul` where a has few rows or b few columns. Those are the *vectors* of gemm/thin_kernels.hpp, and
// the other operand is their matrix, which is not packed.
//
// A task is some outputs of one product. It converts the vectors, sums the depth in parts, and turns the sums
// into outputs. The two kernels add in different orders, so the shapes alone choose between them. A matrix
// whose strides do not suit that kernel is staged, a few outputs at a time.
#pragma once

#include "nnkern/kernels/conv/algorithm.hpp"
#include "nnkern/kernels/conv/matmul_batches.hpp"
#include "nnkern/kernels/gemm/thin_kernels.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// With more rows of floats, the tiles win back the time that packing b takes. Bytes pack twice as fast.
inline constexpr Index most_thin_rows = 8;
/// More columns of b fill enough of a tile.
inline constexpr Index most_thin_columns = std::min<Index>(lanes / 2, 4);

struct ThinPlan {
  /// Sizes are for the widest type, so that they depend on the shapes alone.
  ThinPlan(Index products, Index count, Index depth, Index all_outputs, bool stages, int threads)
      : cut(threads, size_product({products, count + 1, depth + 8, all_outputs + 16}) / 12) {
    constexpr Index unit = 2 * lanes;
    // The sums of all the vectors share the first-level cache with a few rows of the matrix.
    vector_stride = round_up(std::min(depth, thin_depth), thin_rows) * 4;
    const Index most = std::max(
        this_cpu().l1_bytes / std::max(4 * (count + thin_rows + 2), stages ? vector_stride : 0), unit);
    const Index wanted = std::max(ceil_div(all_outputs, most), ceil_div(cut.workers(), products));
    outputs = round_up(ceil_div(all_outputs, wanted), unit);
    parts = ceil_div(all_outputs, outputs);
    cut.set_tasks(products * parts);
    raw = cut.reserve(count * vector_stride);
    vectors = cut.reserve(count * vector_stride);
    totals = cut.reserve((count * outputs + short_block) * 4);
    sums = cut.reserve((count * outputs + short_block) * 4);
    zeroed_bytes = outputs * 4 + (stages ? outputs * vector_stride : 0);
    zeroed = cut.reserve(zeroed_bytes);
  }

  TaskCut cut;
  Index outputs = 0;  ///< of one task
  Index parts = 0;    ///< the tasks of one product
  Index vector_stride = 0;
  Index zeroed_bytes = 0;
  ScratchPart<> raw;  ///< the vectors on their way to being converted
  ScratchPart<> vectors;
  ScratchPart<> totals;
  ScratchPart<> sums;    ///< of a later part of the depth, and then the outputs on their way to y
  ScratchPart<> zeroed;  ///< `ThinJob::zeros`, and then the staged matrix
};

class BoundThinMatmul {
 public:
  /// Emits the state if the call, whose operands are of one type and whose sums fit 32 bits, is thin.
  static bool bind(const Call& call, const BatchMatmulParams& params, const MatmulBatches& batches,
                   const ThinKernels& kernels, float multiplier, Emit emit) {
    const Index rows = batches.y.width * batches.uses_of_b;
    const Index columns = batches.y.channels;
    const Index depth = batches.a.channels;
    // Beyond this, the parts of the depth are too many to add up in floats.
    if (depth > 64 * thin_depth) return false;
    const bool few_rows = rows <= most_thin_rows / kernels.kr;
    const bool few_columns =
        columns <= most_thin_columns / kernels.kr && (depth >= 2 * kernels.unit || params.transpose_a);
    if (!few_rows && !few_columns) return false;
    const bool swaps = !few_rows || (few_columns && columns < rows);
    const Index outputs = call.y.shape()[call.y.rank() - (swaps ? 2 : 1)];
    const bool depth_is_last = swaps ? !params.transpose_a : params.transpose_b;
    const bool along = depth >= kernels.unit && (depth_is_last || outputs < kernels.unit);
    const BoundThinMatmul state(call, batches, kernels, multiplier, swaps, along);
    emit_state(state, state.plan_.cut.scratch_bytes(), along ? "thin, along" : "thin, across", emit);
    return true;
  }

  static Index scratch_bytes(Index products, Index rows, Index depth, Index columns, int threads) {
    Index bytes = 0;
    const auto consider = [&](Index count, Index outputs) {
      for (const bool stages : {false, true})
        bytes =
            std::max(bytes, ThinPlan(products, count, depth, outputs, stages, threads).cut.scratch_bytes());
    };
    if (rows <= most_thin_rows) consider(rows, columns);
    if (columns <= most_thin_columns) consider(columns, rows);
    return bytes;
  }

  void run(const Frame& frame) const {
    if (plan_.cut.suits(frame.threads)) return compute(plan_, frame);
    compute({nest_.count(), count_, depth_, outputs_, stages_, frame.threads.count}, frame);
  }

 private:
  /// With `swaps`, the vectors are the columns of b, and it computes the transpose of y.
  BoundThinMatmul(const Call& call, const MatmulBatches& batches, const ThinKernels& kernels,
                  float multiplier, bool swaps, bool along)
      : kernels_(&kernels),
        nest_(batches.nest),
        vectors_operand_(swaps ? 1 : 0),
        size_(batches.y.size),
        count_(swaps ? batches.y.channels : batches.y.width),
        depth_(batches.a.channels),
        outputs_(swaps ? batches.y.width : batches.y.channels),
        vectors_format_(call.x[vectors_operand_]),
        matrix_format_(call.x[1 - vectors_operand_]),
        output_format_(call.y),
        vectors_(swaps ? grid_of(batches.b).transposed() : grid_of(batches.a)),
        matrix_(swaps ? grid_of(batches.a).transposed() : grid_of(batches.b)),
        y_(swaps ? grid_of(batches.y).transposed() : grid_of(batches.y)),
        along_(along),
        stages_(along ? matrix_.row_stride != size_
                      : matrix_.column_stride != size_ || outputs_ < kernels.unit),
        plan_(nest_.count(), count_, depth_, outputs_, stages_, call.threads) {
    output_format_.scale = multiplier;
  }

  template <class T>
  static GridOf<T> grid_of(const ImageOf<T>& matrix) {
    return {nullptr, matrix.pixel_stride, matrix.channel_stride};
  }

  void compute(const ThinPlan& plan, const Frame& frame) const {
    plan.cut.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      if (!along_) std::memset(plan.zeroed.in(scratch), 0, to_size(plan.zeroed_bytes));
      for (Index task = 0; queue.claim(task);) {
        const Index product = plan.parts == 1 ? task : task / plan.parts;
        const Index first = (task - product * plan.parts) * plan.outputs;
        const auto at = nest_.offsets(product);
        const auto operand = [&](std::size_t i) { return frame.x[i] + at[1 + i]; };
        const Index outputs = std::min(plan.outputs, outputs_ - first);
        // A last task with less than a unit of outputs starts earlier, and drops what is not its own.
        const Index early = along_ || stages_ ? 0 : std::max<Index>(kernels_->unit - outputs, 0);
        sum(plan, scratch, operand(vectors_operand_),
            operand(1 - vectors_operand_) + (first - early) * matrix_.column_stride, early + outputs);
        store_outputs({.to = frame.y + at[0] + first * y_.column_stride,
                       .to_stride = y_.row_stride,
                       .from = plan.totals.in(scratch) + early * 4,
                       .from_stride = plan.outputs * 4,
                       .count = count_,
                       .length = outputs},
                      plan.sums.in(scratch));
      }
    });
  }

  /// Fills `plan.totals`.
  void sum(const ThinPlan& plan, Byte* scratch, const Byte* vectors, const Byte* matrix,
           Index outputs) const {
    ThinJob job{.vectors = plan.vectors.in(scratch),
                .vector_stride = plan.vector_stride,
                .count = count_,
                .matrix_stride = along_ ? matrix_.column_stride : matrix_.row_stride,
                .format = matrix_format_,
                .outputs = along_ ? outputs : std::max(outputs, kernels_->unit),
                .zeros = plan.zeroed.in(scratch),
                .sums_stride = plan.outputs * 4};
    for (Index k = 0; k < depth_; k += job.depth) {
      // The last two parts share what is left, so that neither has less than a unit.
      const Index left = depth_ - k;
      job.depth = left <= thin_depth                   ? left
                  : left < thin_depth + kernels_->unit ? thin_depth / 2
                                                       : thin_depth;
      convert_vectors(plan, scratch, vectors + k * vectors_.column_stride, job.depth);
      job.matrix = matrix + k * matrix_.row_stride;
      if (stages_) {
        job.matrix_stride = (along_ ? job.depth : plan.outputs) * size_;
        const Grid lines{plan.zeroed.in(scratch) + plan.outputs * 4, job.matrix_stride, size_};
        const Grid staged = along_ ? lines.transposed() : lines;
        copy_grid(staged, {job.matrix, matrix_.row_stride, matrix_.column_stride}, job.depth, outputs, size_);
        job.matrix = staged.data;
      }
      job.sums = (k == 0 ? plan.totals : plan.sums).in(scratch);
      if (along_ && depth_ > thin_depth) std::memset(job.sums, 0, to_size(count_ * job.sums_stride));
      (along_ ? kernels_->along : kernels_->across)(job);
      if (k > 0) kernels_->add(plan.totals.in(scratch), job.sums, count_ * job.sums_stride);
    }
  }

  void convert_vectors(const ThinPlan& plan, Byte* scratch, const Byte* from, Index depth) const {
    const Index bytes = 4 / kernels_->kr;
    Rows rows{.to = plan.vectors.in(scratch),
              .to_stride = plan.vector_stride,
              .from = from,
              .from_stride = vectors_.row_stride,
              .count = count_,
              .length = depth};
    for (Index v = 0; v < count_ && depth % thin_rows != 0; ++v)
      store(rows.to + v * rows.to_stride + (depth & -thin_rows) * bytes, ByteVector<4 * thin_rows>{});
    if (kernels_->convert == nullptr || vectors_.column_stride != size_) {
      Byte* const dense = kernels_->convert == nullptr ? rows.to : plan.raw.in(scratch);
      copy_grid({dense, rows.to_stride, size_}, {from, vectors_.row_stride, vectors_.column_stride}, count_,
                depth, size_);
      rows.from = dense;
      rows.from_stride = rows.to_stride;
    }
    if (kernels_->convert != nullptr) kernels_->convert(rows, vectors_format_);
  }

  void store_outputs(Rows rows, Byte* spare) const {
    if (kernels_->finish != nullptr) {
      if (y_.column_stride == size_ && rows.length >= short_block)
        return kernels_->finish(rows, output_format_);
      // Short rows are converted as one list, gaps and all.
      const Index pitch = rows.from_stride / 4;
      kernels_->finish(
          one_row(spare, rows.from, std::max((rows.count - 1) * pitch + rows.length, short_block)),
          output_format_);
      rows.from = spare;
      rows.from_stride = pitch * size_;
    }
    copy_grid({rows.to, rows.to_stride, y_.column_stride}, {rows.from, rows.from_stride, size_}, rows.count,
              rows.length, size_);
  }

  const ThinKernels* kernels_;
  LoopNest<3> nest_;
  std::size_t vectors_operand_;
  Index size_;   ///< of an element
  Index count_;  ///< of the vectors
  Index depth_;
  Index outputs_;  ///< of each vector
  StorageParams vectors_format_;
  StorageParams matrix_format_;
  StorageParams output_format_;
  // The strides alone.
  ConstGrid vectors_;  ///< by vector and depth
  ConstGrid matrix_;   ///< by depth and output
  Grid y_;             ///< by vector and output
  bool along_;
  bool stages_;  ///< whether the kernel cannot read the matrix where it is
  ThinPlan plan_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

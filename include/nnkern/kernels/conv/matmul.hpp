// `batch_matmul`: each matrix of b is packed into scratch, and then serves as the weights of a convolution.
#pragma once

#include "nnkern/kernels/conv/prepared.hpp"
#include "nnkern/spec/batch_matmul.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Threads take whole products if there are enough of them, and otherwise share each one.
class MatmulPlan {
 public:
  MatmulPlan(const KernelSet& kernel_set, DataType type, const Shape& y, Index depth, int threads)
      : filter_(kernel_set, type, {y[y.size() - 1], 1, 1, depth}, 1, true), rows_(y[y.size() - 2]) {
    const Index products = y.elements() / rows_ / filter_.outputs;
    const int worth = workers_for(threads, size_product({y.elements(), depth + 8}) / 16);
    teams_ = products >= Index{4} * worth || products % worth == 0 ? worth : 1;
    team_threads_ = teams_ > 1 ? 1 : threads;
    ScratchLayout parts;
    filter_.lay_out(parts);
    packed_bytes_ = parts.size();
    const ConvPlan plan = plan_for(filter_);
    team_bytes_ = size_sum(packed_bytes_,
                           std::max(plan.bytes(), size_product({plan.workers, filter_.workspace_bytes()})));
  }

  Index bytes() const { return size_product({teams_, team_bytes_}); }

  /// `nest` walks y, a and b from one matrix to the next; `job` and `source` describe the first.
  void run(const ConvJob& job, const WeightsSource& source, const LoopNest<3>& nest, Byte* scratch,
           const ContextRef& context) const {
    run_workers(context, teams_, nest.count(), [&](TaskQueue& queue, int team) {
      PackedWeights filter = filter_;
      ScratchLayout parts(scratch + team * team_bytes_);
      filter.lay_out(parts);
      Byte* const shared = scratch + team * team_bytes_ + packed_bytes_;
      const ConvPlan plan = plan_for(filter);
      WeightsSource packed = source;
      packed.weights = {};
      for (Index task = 0; queue.claim(task);) {
        const auto at = nest.offsets(task);
        const AnyConstView& b = source.weights;
        if (const Byte* matrix = static_cast<const Byte*>(b.data()) + at[2];
            matrix != packed.weights.data()) {
          packed.weights = {b.type(), matrix, b.shape(), b.strides(), b.quantization()};
          filter.begin(packed);
          run_ranges(context, plan.workers, filter.panels, [&](Index begin, Index end, int worker) {
            for (; begin < end; ++begin)
              filter.pack_panel(packed, begin, shared + worker * filter.workspace_bytes());
          });
        }
        ConvJob one = job;
        one.filter = &filter;
        one.y.data += at[0];
        one.x.data += at[1];
        run_conv(one, plan, shared, context);
      }
    });
  }

 private:
  ConvPlan plan_for(const PackedWeights& filter) const {
    return {filter, {}, {}, 1, 1, rows_, team_threads_};
  }

  PackedWeights filter_;
  Index rows_;
  int teams_ = 1;
  int team_threads_ = 1;
  Index packed_bytes_ = 0;
  Index team_bytes_ = 0;
};

inline Result<> run_matmul(const AnyConstView& a, const AnyConstView& b, const AnyView& y,
                           const BatchMatmulParams& params, KernelSetChoice choose,
                           const ContextRef& context) {
  NNKERN_TRY(check_batch_matmul(a, b, y, params));
  if (y.shape().elements() == 0) return {};
  const int depth_axis = b.rank() - (params.transpose_b ? 1 : 2);
  const WeightsSource source{filter_view(b, {2 * b.rank() - 3 - depth_axis, -1, -1, depth_axis}),
                             {},
                             StorageParams(a),
                             StorageParams(y)};
  const MatmulPlan plan(choose(source.wide()), b.type(), y.shape(), source.depth(), context.threads());
  const Result<Byte*> scratch = context.scratch(plan.bytes());
  NNKERN_TRY(scratch);
  LoopNest<3> nest;
  for (int back = 3; back <= y.rank(); ++back) {
    const auto stride = [&](const AnyConstView& view) {
      const int axis = view.rank() - back;
      return axis >= 0 && view.shape()[axis] != 1 ? byte_stride(view, axis) : 0;
    };
    nest.wrap(y.shape()[y.rank() - back], {stride(y), stride(a), stride(b)});
  }
  plan.run({nullptr, {}, {}, ConstImage::of_matrix(a, params.transpose_a), Image::of_matrix(y)}, source, nest,
           *scratch, context);
  return {};
}

}  // namespace nnkern::detail::inline NNKERN_ISA

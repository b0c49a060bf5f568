// batch_matmul: each matrix of b is packed into scratch, and then serves as a layer's weights.
#pragma once

#include "nnkern/ops/prepared.hpp"
#include "nnkern/spec/batch_matmul.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Threads take whole products if there are enough of them, and otherwise share each one.
class MatmulPlan {
 public:
  MatmulPlan(const Engine& engine, DataType type, const Shape& y, Index depth, int threads)
      : filter_(engine, type, {y[y.size() - 1], 1, 1, depth}, 1, true), rows_(y[y.size() - 2]) {
    const Index products = y.elements() / rows_ / filter_.outputs;
    const int worth = workers_for(threads, size_product({y.elements(), depth + 8}) / 16);
    teams_ = products >= Index{4} * worth || products % worth == 0 ? worth : 1;
    team_threads_ = teams_ > 1 ? 1 : threads;
    Carver carver;
    filter_.carve(carver);
    packed_bytes_ = carver.size();
    const ConvPlan plan = plan_for(filter_);
    team_bytes_ = size_sum(packed_bytes_,
                           std::max(plan.bytes(), size_product({plan.workers, filter_.workspace_bytes()})));
  }

  Index bytes() const { return size_product({teams_, team_bytes_}); }

  /// `nest` walks y, a and b from one matrix to the next; `job` and `source` describe the first.
  void run(const ConvJob& job, const FilterSource& source, const Nest<3>& nest, Byte* scratch,
           const ContextRef& context) const {
    run_workers(context, teams_, nest.count(), [&](TaskQueue& queue, int team) {
      Filter filter = filter_;
      Carver carver(scratch + team * team_bytes_);
      filter.carve(carver);
      Byte* const shared = scratch + team * team_bytes_ + packed_bytes_;
      const ConvPlan plan = plan_for(filter);
      FilterSource packed = source;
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
  ConvPlan plan_for(const Filter& filter) const { return {filter, {}, {}, 1, 1, rows_, team_threads_}; }

  Filter filter_;
  Index rows_;
  int teams_ = 1;
  int team_threads_ = 1;
  Index packed_bytes_ = 0;
  Index team_bytes_ = 0;
};

inline Result<> run_matmul(const AnyConstView& a, const AnyConstView& b, const AnyView& y,
                           const BatchMatmulParams& params, EngineChoice choose, const ContextRef& context) {
  NNKERN_TRY(check_batch_matmul(a, b, y, params));
  if (y.shape().elements() == 0) return {};
  const int depth_axis = b.rank() - (params.transpose_b ? 1 : 2);
  const FilterSource source{
      filter_view(b, {2 * b.rank() - 3 - depth_axis, -1, -1, depth_axis}), {}, Format(a), Format(y)};
  const MatmulPlan plan(choose(source.wide()), b.type(), y.shape(), source.depth(), context.threads());
  const Result<Byte*> scratch = context.scratch(plan.bytes());
  NNKERN_TRY(scratch);
  Nest<3> nest;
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

namespace nnkern::inline NNKERN_ISA {

/// `[..., M, K]` times `[..., K, N]`. The leading axes broadcast, and quantised sums are exact.
template <DataType D>
Result<> batch_matmul(const ConstView<D>& a, const ConstView<D>& b, const View<D>& y,
                      const BatchMatmulParams& params = {}, detail::ContextRef context = {}) {
  using namespace detail;
  return run_matmul(a, b, y, params, choose_engine<storage_of(D), TileKind::Dot>, context);
}

inline Result<Index> batch_matmul_scratch_size(DataType type, const Shape& a, const Shape& b,
                                               const BatchMatmulParams& params = {}, int threads = 1) {
  using namespace detail;
  NNKERN_TRY(check_value_type("batch_matmul", "a", type));
  const Result<Shape> y = batch_matmul_shape(a, b, params);
  NNKERN_TRY(y);
  if (y->elements() == 0) return Index{0};
  // Sizes depend on the form of the tiles, not on their code, which would be linked for every type.
  const auto bytes = [&](Tiles form) {
    const Index depth = b[b.size() - (params.transpose_b ? 1 : 2)];
    return MatmulPlan({.tiles = &form}, type, *y, depth, std::max(threads, 1)).bytes();
  };
  if (is_float(type)) return ContextRef::scratch_request(bytes(form_of<FloatPolicy>));
  const Tiles* detected = detected_byte_tiles();
  const Index narrow = type == QSymm16 ? 0 : bytes(detected != nullptr ? *detected : form_of<BytePolicy>);
  return ContextRef::scratch_request(std::max(narrow, bytes(form_of<ShortPolicy>)));
}

}  // namespace nnkern::inline NNKERN_ISA

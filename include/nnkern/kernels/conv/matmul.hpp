// `batch_matmul`: each matrix of b is packed into scratch, and then serves as the weights of a pointwise
// convolution whose pixels are the rows of a. Products with too few rows or columns to pay for that go to
// thin_matmul.hpp.
#pragma once

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/kernels/conv/thin_matmul.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// How the products are shared out. If there are enough of them, each worker takes whole products. Otherwise
/// there is one such worker, and the threads share each of its products.
struct MatmulPlan {
  /// `filter` has the sizes of one matrix of b.
  MatmulPlan(const PackedWeights& filter, Index products, Index rows, int threads)
      : whole(threads, size_product({products, rows, filter.outputs, filter.inputs + 8}) / 16),
        apart(whole.workers() > 1 &&
              (products >= Index{4} * whole.workers() || products % whole.workers() == 0)),
        each(ConvJob{.filter = &filter}.sized(1, 1, rows), apart ? 1 : threads) {
    whole.set_tasks(products, apart ? whole.workers() : 1);
    packed = whole.reserve(filter.bytes());
    shared = whole.reserve(
        std::max(each.cut.scratch_bytes(), size_product({each.cut.workers(), filter.workspace_bytes()})));
  }

  bool suits(const Threads& threads) const {
    return whole.suits(threads) && (apart || each.cut.suits(threads));
  }

  TaskCut whole;  ///< a task is a product
  bool apart;     ///< whether each product stays with one thread
  DirectPlan each;
  ScratchPart<> packed;  ///< a matrix of b
  ScratchPart<> shared;  ///< first for packing it, and then for the product
};

/// The state of a `batch_matmul` whose output is not empty.
class BoundMatmul {
 public:
  /// `source` is one matrix of b, at no address.
  BoundMatmul(const MatmulBatches& batches, const WeightsSource& source, const KernelSet& kernel_set,
              int threads)
      : source_(source),
        filter_(kernel_set, source_.weights.type(), source_.weights.shape(), 1, true),
        job_{.x = batches.a, .y = batches.y},
        nest_(batches.nest),
        plan_(filter_, nest_.count(), job_.y.width, threads) {}

  void emit_to(Emit emit) const {
    emit_state(*this, plan_.whole.scratch_bytes(), filter_.kernel_set.name(), emit);
  }

  void run(const Frame& frame) const {
    if (plan_.suits(frame.threads)) return compute(plan_, frame);
    compute({filter_, nest_.count(), job_.y.width, frame.threads.count}, frame);
  }

 private:
  void compute(const MatmulPlan& plan, const Frame& frame) const {
    plan.whole.run(frame.scratch, frame.threads, [&](TaskQueue& queue, Byte* scratch) {
      PackedWeights filter = filter_;
      filter.place_at(plan.packed.in(scratch));
      Byte* const shared = plan.shared.in(scratch);
      WeightsSource source = source_;
      bool packed = false;
      for (Index task = 0; queue.claim(task);) {
        const auto [y, a, b] = nest_.offsets(task);
        if (const Byte* matrix = frame.x[1] + b; !packed || matrix != source.weights.data()) {
          const AnyConstView& like = source_.weights;
          source.weights = {like.type(), matrix, like.shape(), like.strides(), like.quantization()};
          // The bias and the scales serve all matrices, unless packing folds the input's zero point into
          // them.
          if (!std::exchange(packed, true) || filter.padding != 0) filter.begin(source);
          run_ranges(frame.threads, plan.each.cut.workers(), filter.panels,
                     [&](Index begin, Index end, int worker) {
                       for (; begin < end; ++begin)
                         filter.pack_panel(source, begin, shared + worker * filter.workspace_bytes());
                     });
        }
        ConvJob job = job_.at(frame.x[0] + a, frame.y + y);
        job.filter = &filter;
        run_direct(job, plan.each, shared, frame.threads);
      }
    });
  }

  WeightsSource source_;
  PackedWeights filter_;  ///< with its sizes alone
  ConvJob job_;
  LoopNest<3> nest_;
  MatmulPlan plan_;
};

/// For a checked call.
template <DataType D>
void bind_batch_matmul(const Call& call, const BatchMatmulParams& params, Emit emit) {
  if (call.y.shape().elements() == 0) return;
  constexpr Storage s = storage_of(D);
  const AnyConstView& b = call.x[1];
  const int depth_axis = b.rank() - (params.transpose_b ? 1 : 2);
  const WeightsSource source{
      .type = D,
      .weights = filter_view(b, {2 * b.rank() - 3 - depth_axis, -1, -1, depth_axis}, nullptr),
      .input = StorageParams(call.x[0]),
      .output = StorageParams(call.y)};
  const MatmulBatches batches(call, params);
  const bool wide = source.wide();
  if constexpr (s != Storage::Quant16) {
    if (b.type() == D && !wide &&
        BoundThinMatmul::bind(call, params, batches, thin_kernels<s>, source.multiplier(0), emit))
      return;
  }
  const KernelSet kernel_set =
      choose_kernel_set<s, TileKind::Dot>({.wide = wide, .byte_weights = source.byte_weights()});
  BoundMatmul(batches, source, kernel_set, call.threads).emit_to(emit);
}

/// Enough for any strides and quantisations. It reads the tiles' formats alone, so that it links no tiles.
template <class = void>
Index batch_matmul_scratch_bytes(DataType type, const Shape& /*a*/, const Shape& b, const Shape& y,
                                 const BatchMatmulParams& params, int threads) {
  if (y.elements() == 0) return 0;
  const Shape weights{y[y.size() - 1], 1, 1, b[b.size() - (params.transpose_b ? 1 : 2)]};
  Index most = 0;
  const auto consider = [&](auto dot, bool byte_weights = false) {
    const Tiles form{.format = decltype(dot)::format};
    Tiles packed = form;
    if (byte_weights) packed.format.weights = Scalar::SignedByte;
    const PackedWeights filter(set_of(form, packed), byte_weights ? QSymm8 : type, weights, 1, true);
    for_each_stacking(b, y, [&](Index products, Index rows) {
      most = std::max({most, MatmulPlan(filter, products, rows, threads).whole.scratch_bytes(),
                       BoundThinMatmul::scratch_bytes(products, rows, weights[3], weights[0], threads)});
    });
  };
  is_float(type) ? consider(FloatDot{}) : consider(ShortDot{});
  if (is_float(type)) consider(FloatDot{}, true);
  if (storage_of(type) == Storage::Quant8) with_byte_dot(ByteMultiply::Fastest, consider);
  return most;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

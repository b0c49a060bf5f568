// `fully_connected`, as a pointwise convolution of one row of pixels: each row of the matrix is a pixel.
#pragma once

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/spec/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class Dense final : public Prepared {
 public:
  static PreparedResult prepare(DataType type, const WeightedSetup& setup, const FullyConnectedParams& params,
                                const KernelRequest& request, KernelSetChoice choose) {
    NNKERN_TRY(check_request("fully_connected", request));
    const int axis = output_axis(params);
    const WeightsSource source = WeightsSource::of(type, setup, {axis, -1, -1, 1 - axis}, params);
    auto dense =
        std::make_unique<Dense>(type, setup, params,
                                PackedWeights(choose({.wide = source.wide(),
                                                      .halves = source.halves,
                                                      .byte_weights = source.byte_weights(),
                                                      .half_weights = source.weights.type() == Float16,
                                                      .request = request}),
                                              source.weights.type(), source.weights.shape(), 1, true));
    NNKERN_TRY(dense->direct_.pack({}, source));
    return std::unique_ptr<const Prepared>(std::move(dense));
  }

  Dense(DataType value_type, const WeightedSetup& setup, const FullyConnectedParams& params,
        const PackedWeights& filter)
      : Prepared("fully_connected", value_type, setup),
        weights_(setup.weights.shape()),
        params_(params),
        direct_(filter) {
    kernel = direct_.name;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    return fully_connected_shape(x, weights_, params_);
  }

  Result<> bind(const Call& call, const Padding& /*padding*/, Emit emit) const override {
    const AnyConstView& x = call.x[0];
    const Shape matrix{call.y.shape()[0], direct_.filter.inputs};
    Strides strides = x.strides();
    const bool copies = x.shape() != matrix && restride(x.shape(), x.strides(), matrix, strides);
    if (copies) strides = dense_strides(matrix);
    ConvJob job{.filter = &direct_.filter, .y = without_address(Image::of_matrix(call.y))};
    job.x.size = job.y.size;
    job.x.batch = job.x.height = 1;
    job.x.width = matrix[0];
    job.x.channels = matrix[1];
    job.x.pixel_stride = strides[0] * job.x.size;
    job.x.channel_stride = (matrix[1] == 1 ? 1 : strides[1]) * job.x.size;
    if (!copies) {
      direct_.bind(job, call.threads, emit);
      return {};
    }
    AfterCopy state{.direct = {job, call.threads}, .size = job.x.size, .copy_bytes = copy_bytes(x.shape())};
    Index dense = job.x.size;
    for (int axis = x.rank() - 1; axis >= 0; dense *= x.shape()[axis--])
      state.nest.wrap(x.shape()[axis], {dense, byte_stride(x, axis)});
    emit_state(state, size_sum(state.copy_bytes, state.direct.scratch_bytes()), kernel, emit);
    return {};
  }

  Index scratch_bytes(const Shape& x, const Shape& y, int threads) const override {
    const bool is_matrix = x == Shape{y[0], direct_.filter.inputs};
    return size_sum(direct_.scratch_bytes(ConvJob{.filter = &direct_.filter}.sized(1, 1, y[0]), threads),
                    is_matrix ? 0 : copy_bytes(x));
  }

  void for_each_memory(FunctionRef<void(const Memory&)> visit) const override { visit(direct_.memory); }

 private:
  /// The state for an input whose strides do not read as a matrix. It is copied to the start of the scratch.
  struct AfterCopy {
    void run(const Frame& frame) const {
      copy_nest(frame.scratch, frame.x[0], nest, size, frame.threads);
      const Byte* const rows = frame.scratch;
      Frame rest = frame;
      rest.x = &rows;
      rest.scratch += copy_bytes;
      direct.run(rest);
    }

    BoundDirect direct;
    LoopNest<2> nest = {};
    Index size = 0;  ///< of an element
    Index copy_bytes = 0;
  };

  Index copy_bytes(const Shape& x) const {
    return aligned_size(size_product({x.elements(), element_size(type)}));
  }

  Shape weights_;
  FullyConnectedParams params_;
  Direct direct_;
};

/// For checked arguments.
template <DataType D>
PreparedResult prepare_fully_connected(const WeightedSetup& setup, const FullyConnectedParams& params,
                                       const KernelRequest& request) {
  return Dense::prepare(D, setup, params, request, choose_kernel_set<storage_of(D), TileKind::CompactDot>);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

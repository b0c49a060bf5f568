// Transposed convolutions, as ordinary ones. Outputs that lie a stride apart form a phase: they all
// meet the same taps, so no multiply is spent on the zeros between the inputs.
#pragma once

#include <numeric>
#include <vector>

#include "nnkern/kernels/conv/byte_weights.hpp"
#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/spec/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of a phase.
struct AxisPhase {
  Window window;
  Index first_output;
  Index output_stride;
  Index last_tap;  ///< the taps run backwards from here
  Index tap_stride;

  /// The phase whose first tap is `tap`.
  static AxisPhase of(const Window& whole, Index tap) {
    const Index common = std::gcd(whole.stride, whole.dilation);
    const Index period = whole.stride / common;
    const Index taps = ceil_div(whole.kernel - tap, period);
    const Index reached = tap * whole.dilation - whole.before;  // by input 0
    const Index first = (reached % whole.stride + whole.stride) % whole.stride;
    const Index dilation = whole.dilation / common;
    return {.window = {.kernel = taps,
                       .dilation = dilation,
                       .before = (taps - 1) * dilation + (reached - first) / whole.stride},
            .first_output = first,
            .output_stride = whole.stride,
            .last_tap = tap + (taps - 1) * period,
            .tap_stride = period};
  }

  /// How many phases have a tap.
  static Index count(const Window& whole) {
    return std::min(whole.kernel, whole.stride / std::gcd(whole.stride, whole.dilation));
  }

  Index outputs(Index extent) const { return ceil_div(extent - first_output, output_stride); }
};

class TransposedConvolution final : public Prepared {
 public:
  static PreparedResult prepare(Layout layout, DataType type, const WeightedSetup& setup,
                                const TransposeConv2dParams& params, const KernelRequest& request,
                                KernelSetChoice choose) {
    NNKERN_TRY(check_request("transpose_conv2d", request));
    auto made = std::make_unique<TransposedConvolution>(layout, type, setup, params);
    WeightsSource whole =
        WeightsSource::of(type, setup, layout == NHWC ? Indices{0, 1, 2, 3} : Indices{0, 2, 3, 1}, params);
    Result<Memory> floats = Memory();
    if (whole.byte_weights() != ByteWeightsKind::Absent &&
        !can_keep_bytes(whole, params.groups, request.prefer))
      floats = dequantize_weights(whole);
    NNKERN_TRY(floats);
    const Shape& shape = whole.weights.shape();
    const KernelSet kernel_set = choose({.wide = whole.wide(),
                                         .halves = suits_halves(whole, params.groups),
                                         .byte_weights = whole.byte_weights(),
                                         .half_weights = whole.weights.type() == Float16,
                                         .request = granted(request, whole)});
    const Window v{.kernel = shape[1],
                   .stride = params.stride.height,
                   .dilation = params.dilation.height,
                   .before = params.padding.top};
    const Window h{.kernel = shape[2],
                   .stride = params.stride.width,
                   .dilation = params.dilation.width,
                   .before = params.padding.left};
    const auto add = [&](const AxisPhase& down, const AxisPhase& across) {
      const Shape taps{shape[0], down.window.kernel, across.window.kernel, shape[3]};
      made->phases_.push_back({down, across,
                               PackedWeights(kernel_set, whole.weights.type(), taps, params.groups,
                                             across.window.dilation == 1)});
    };
    if (AxisPhase::count(v) < v.stride || AxisPhase::count(h) < h.stride) {
      // This one comes first, and gives the bias to the outputs that no tap reaches.
      const AxisPhase bias_only{
          .window = {.kernel = 0}, .first_output = 0, .output_stride = 1, .last_tap = -1, .tap_stride = 1};
      add(bias_only, bias_only);
    }
    for (Index i = 0; i < AxisPhase::count(v) && shape.elements() > 0; ++i) {
      for (Index j = 0; j < AxisPhase::count(h); ++j) add(AxisPhase::of(v, i), AxisPhase::of(h, j));
    }
    made->kernel = kernel_set.name();
    NNKERN_TRY(made->pack_phases(whole));
    return std::unique_ptr<const Prepared>(std::move(made));
  }

  TransposedConvolution(Layout layout, DataType value_type, const WeightedSetup& setup,
                        const TransposeConv2dParams& params)
      : Prepared("transpose_conv2d", value_type, setup),
        layout_(layout),
        weights_(setup.weights.shape()),
        params_(params) {}

  Result<Shape> output_shape(const Shape& x) const override {
    return transpose_conv2d_shape(layout_, x, weights_, params_);
  }

  /// Each phase is a `Bound` of its own.
  Result<> bind(const Call& call, const Padding& /*padding*/, Emit emit) const override {
    const Index scratch = scratch_bytes(call.x[0].shape(), call.y.shape(), call.threads);
    const Image y = without_address(Image(call.y, layout_));
    for (const auto& [down, across, filter] : phases_) {
      ConvJob job{.filter = &filter,
                  .vertical = down.window,
                  .horizontal = across.window,
                  .x = without_address(ConstImage(call.x[0], layout_)),
                  .y = y};
      job.y.height = down.outputs(y.height);
      job.y.width = across.outputs(y.width);
      if (job.y.height == 0 || job.y.width == 0) continue;
      if (job.y.height > 1) job.y.row_stride *= down.output_stride;
      if (job.y.width > 1) job.y.pixel_stride *= across.output_stride;
      const Index first = down.first_output * y.row_stride + across.first_output * y.pixel_stride;
      emit_state(BoundDirect(job, call.threads, first), scratch, kernel, emit);
    }
    emit_state(ReportAll(y), 0, kernel, emit);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ImageExtents out = image_extents(layout_, y);
    Index bytes = 0;
    for (const auto& [down, across, filter] : phases_) {
      const ConvJob job{.filter = &filter, .vertical = down.window, .horizontal = across.window};
      bytes = std::max(
          bytes, direct_scratch_bytes(job.sized(out.n, down.outputs(out.h), across.outputs(out.w)), threads));
    }
    return bytes;
  }

  void for_each_memory(FunctionRef<void(const Memory&)> visit) const override { visit(memory_); }

 private:
  struct Phase {
    AxisPhase down;
    AxisPhase across;
    PackedWeights filter;
  };

  Result<> pack_phases(const WeightsSource& whole) {
    Index bytes = 0;
    Index workspace_bytes = 0;
    for (Phase& phase : phases_) {
      WeightsSource as_deep = whole;
      as_deep.weights = whole.weights.slice(1, 0, phase.filter.height).slice(2, 0, phase.filter.width);
      phase.filter.trim_for(as_deep);
      bytes = size_sum(bytes, phase.filter.bytes());
      workspace_bytes = std::max(workspace_bytes, phase.filter.workspace_bytes());
    }
    Result<Memory> memory = Memory::allocate(bytes, "weights");
    NNKERN_TRY(memory);
    const Result<Memory> workspace = Memory::allocate(workspace_bytes, "packing weights");
    NNKERN_TRY(workspace);
    memory_ = std::move(*memory);
    Byte* next = memory_.data();
    for (auto& [down, across, filter] : phases_) {
      WeightsSource part = whole;
      part.weights = whole.weights.slice(1, down.last_tap, -1, -down.tap_stride)
                         .slice(2, across.last_tap, -1, -across.tap_stride);
      next += filter.place_at(next);
      filter.fill(part, workspace->data());
      filter.look_for_non_finite();
    }
    return {};
  }

  Layout layout_;
  Shape weights_;
  TransposeConv2dParams params_;
  std::vector<Phase> phases_;
  Memory memory_;
};

/// For checked arguments.
template <DataType D>
PreparedResult prepare_transpose_conv2d(Layout layout, const WeightedSetup& setup,
                                        const TransposeConv2dParams& params, const KernelRequest& request) {
  return TransposedConvolution::prepare(layout, D, setup, params, request,
                                        choose_kernel_set<storage_of(D), TileKind::Dot>);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

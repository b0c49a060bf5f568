// Transposed convolutions, as ordinary ones. Outputs that lie a stride apart form a phase: they all
// meet the same taps, so no multiply is spent on the zeros between the inputs.
#pragma once

#include <numeric>
#include <vector>

#include "nnkern/kernels/conv/prepared.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// One axis of a phase.
struct AxisPhase {
  Window window;
  Index first_output;
  Index output_step;
  Index last_tap;  ///< the taps run backwards from here
  Index tap_step;

  /// The phase whose first tap is `tap`.
  static AxisPhase of(const Window& whole, Index tap) {
    const Index common = std::gcd(whole.stride, whole.dilation);
    const Index step = whole.stride / common;
    const Index taps = ceil_div(whole.kernel - tap, step);
    const Index reached = tap * whole.dilation - whole.before;  // by input 0
    const Index first = (reached % whole.stride + whole.stride) % whole.stride;
    const Index dilation = whole.dilation / common;
    return {{taps, 1, dilation, (taps - 1) * dilation + (reached - first) / whole.stride},
            first,
            whole.stride,
            tap + (taps - 1) * step,
            step};
  }

  /// How many phases have a tap.
  static Index count(const Window& whole) {
    return std::min(whole.kernel, whole.stride / std::gcd(whole.stride, whole.dilation));
  }

  Index outputs(Index extent) const { return ceil_div(extent - first_output, output_step); }
};

class TransposedConvolution final : public WeightedOperator {
 public:
  static Result<TransposedConvolution> create(Layout layout, DataType type, const WeightedSetup& setup,
                                              const TransposeConv2dParams& params, KernelSetChoice choose) {
    TransposedConvolution layer(layout, type, setup, params);
    const WeightsSource whole = layer.source(as_nhwc(setup.weights, layout), setup.bias, params.clamp);
    const Shape& shape = whole.weights.shape();
    const KernelSet kernel_set = choose(whole.wide());
    const Window v{shape[1], params.stride.height, params.dilation.height, params.padding.top};
    const Window h{shape[2], params.stride.width, params.dilation.width, params.padding.left};
    const auto add = [&](const AxisPhase& down, const AxisPhase& across) {
      const Shape taps{shape[0], down.window.kernel, across.window.kernel, shape[3]};
      layer.phases_.push_back({down, across,
                               PackedWeights(kernel_set, whole.weights.type(), taps, params.groups,
                                             across.window.dilation == 1)});
    };
    if (AxisPhase::count(v) < v.stride || AxisPhase::count(h) < h.stride) {
      const AxisPhase bias_only{{.kernel = 0}, 0, 1, -1, 1};  // first, for the cells that no tap reaches
      add(bias_only, bias_only);
    }
    for (Index i = 0; i < AxisPhase::count(v) && shape.elements() > 0; ++i) {
      for (Index j = 0; j < AxisPhase::count(h); ++j) add(AxisPhase::of(v, i), AxisPhase::of(h, j));
    }
    layer.kernel_ = kernel_set.tiles->name;
    NNKERN_TRY(layer.pack_phases(whole));
    return layer;
  }

  Result<Shape> output_shape(const Shape& x) const override {
    return transpose_conv2d_shape(layout_, x, weights_, params_);
  }

 private:
  struct Phase {
    AxisPhase down;
    AxisPhase across;
    PackedWeights filter;
  };

  TransposedConvolution(Layout layout, DataType type, const WeightedSetup& setup,
                        const TransposeConv2dParams& params)
      : WeightedOperator("transpose_conv2d", type, setup),
        layout_(layout),
        weights_(setup.weights.shape()),
        params_(params) {}

  Result<> pack_phases(const WeightsSource& whole) {
    ScratchLayout measure;
    Index workspace_bytes = 0;
    for (Phase& phase : phases_) {
      phase.filter.lay_out(measure);
      workspace_bytes = std::max(workspace_bytes, phase.filter.workspace_bytes());
    }
    Result<Memory> memory = Memory::allocate(measure.size(), "weights");
    NNKERN_TRY(memory);
    const Result<Memory> workspace = Memory::allocate(workspace_bytes, "packing weights");
    NNKERN_TRY(workspace);
    memory_ = std::move(*memory);
    ScratchLayout parts(memory_.data());
    for (auto& [down, across, filter] : phases_) {
      WeightsSource part = whole;
      part.weights = whole.weights.slice(1, down.last_tap, -1, -down.tap_step)
                         .slice(2, across.last_tap, -1, -across.tap_step);
      filter.lay_out(parts);
      filter.begin(part);
      for (Index panel = 0; panel < filter.groups * filter.panels; ++panel)
        filter.pack_panel(part, panel, workspace->data());
      filter.look_for_non_finite();
    }
    return {};
  }

  Result<> compute(const AnyConstView& x, const AnyView& y, const ContextRef& context,
                   const Epilogue* epilogue) const override {
    const Result<Byte*> scratch = context.scratch(scratch_bytes(x.shape(), y.shape(), context.threads()));
    NNKERN_TRY(scratch);
    const Image whole(y, layout_);
    for (const auto& [down, across, filter] : phases_) {
      ConvJob job{&filter, down.window, across.window, {x, layout_}, whole};
      job.y.height = down.outputs(whole.height);
      job.y.width = across.outputs(whole.width);
      if (job.y.height == 0 || job.y.width == 0) continue;
      job.y.data = whole.at(0, down.first_output, across.first_output, 0);
      if (job.y.height > 1) job.y.row_stride *= down.output_step;
      if (job.y.width > 1) job.y.pixel_stride *= across.output_step;
      const ConvPlan plan = plan_conv(job, context.threads());
      run_conv(job, plan, *scratch, context);
    }
    report_all(epilogue, whole, context);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& y, int threads) const override {
    const ImageExtents out = image_extents(layout_, y);
    Index bytes = 0;
    for (const auto& [down, across, filter] : phases_) {
      bytes = std::max(bytes, conv_scratch_bytes(filter, down.window, across.window, out.n,
                                                 down.outputs(out.h), across.outputs(out.w), threads));
    }
    return bytes;
  }

  Layout layout_;
  Shape weights_;
  TransposeConv2dParams params_;
  std::vector<Phase> phases_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

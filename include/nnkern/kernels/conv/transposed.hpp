// Transposed convolutions, as ordinary ones. Outputs that lie a stride apart form a phase: they all
// meet the same taps, so no multiply is spent on the zeros between the inputs.
//
// Where the output channels are few, the phases of a row become the channels of one, if all have equally many
// taps. That, and an output whose channels are not contiguous, go by way of a *draft*: all phases compute a
// band of rows into scratch, with contiguous channels and whole periods of the stride, and it is then copied.
#pragma once

#include <numeric>
#include <vector>

#include "nnkern/kernels/conv/byte_weights.hpp"
#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/kernels/conv/repeated_outputs.hpp"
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
    Window v{.kernel = shape[1],
             .stride = params.stride.height,
             .dilation = params.dilation.height,
             .before = params.padding.top};
    Window h{.kernel = shape[2],
             .stride = params.stride.width,
             .dilation = params.dilation.width,
             .before = params.padding.left};
    const auto merges = [&](const Window& w) {
      return params.groups == 1 && shape[0] <= nr / 2 && shape.elements() > 0 && w.stride > 1 &&
             w.dilation == 1 && w.kernel % w.stride == 0;
    };
    made->sideways_ = h.kernel == 1 && merges(v);
    if (made->sideways_) {
      std::swap(v, h);
      whole.weights = whole.weights.permute({0, 2, 1, 3});
    }
    made->stride_ = {v.stride, h.stride};
    if (merges(h)) {
      made->merged_ = h.stride;
      made->margin_ = h.before % h.stride;
      h.before -= made->margin_;
    }
    const auto add = [&](const AxisPhase& down, const AxisPhase& across) {
      const Index copies = across.window.kernel > 0 ? made->merged_ : 1;
      const Shape taps{copies * shape[0], down.window.kernel, across.window.kernel, shape[3]};
      made->phases_.push_back(
          {down, across,
           PackedWeights(kernel_set, whole.weights.type(), taps,
                         kernel_set.tiles->depthwise ? 1 : params.groups, across.window.dilation == 1)});
    };
    if (AxisPhase::count(v) < v.stride || AxisPhase::count(h) < h.stride) {
      // This one comes first, and gives the bias to the outputs that no tap reaches.
      const AxisPhase bias_only{
          .window = {.kernel = 0}, .first_output = 0, .output_stride = 1, .last_tap = -1, .tap_stride = 1};
      add(bias_only, bias_only);
    }
    for (Index i = 0; i < AxisPhase::count(v) && shape.elements() > 0; ++i) {
      for (Index j = 0; j < AxisPhase::count(h); j += made->merged_)
        add(AxisPhase::of(v, i), AxisPhase::of(h, j));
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

  /// Without a draft, each phase is a `Bound` of its own.
  Result<> bind(const Call& call, const Padding& /*padding*/, Emit emit) const override {
    const ConstImage x = upright(without_address(ConstImage(call.x[0], layout_)));
    const Image y = upright(without_address(Image(call.y, layout_)));
    if (merged_ > 1 || (has_gaps(y) && y.channel_stride != y.size)) {
      emit_state(ByDrafts{this, x, y}, draft_scratch_bytes(y, call.threads), kernel, emit);
      return {};
    }
    const Index scratch = phase_scratch_bytes(y, call.threads);
    for_each_phase(x, y, 0, [&](const ConvJob& job, Index offset) {
      emit_state(BoundDirect(job, call.threads, offset), scratch, kernel, emit);
    });
    emit_state(ReportAll(y), 0, kernel, emit);
    return {};
  }

  Index scratch_bytes(const Shape& /*x*/, const Shape& shape, int threads) const override {
    if (shape.elements() > INT64_MAX / 64) return INT64_MAX;  // the strides would overflow
    const Image y = upright(Image(phantom(type, shape), layout_));
    return std::max(merged_ > 1 || has_gaps(y) ? draft_scratch_bytes(y, threads) : 0,
                    merged_ > 1 ? 0 : phase_scratch_bytes(y, threads));
  }

  void for_each_memory(FunctionRef<void(const Memory&)> visit) const override { visit(memory_); }

 private:
  struct Phase {
    AxisPhase down;
    AxisPhase across;
    PackedWeights filter;
  };

  /// The state that computes y a band at a time, by way of a draft.
  struct ByDrafts {
    void run(const Frame& frame) const {
      const Index rows = self->draft_rows(y);
      Image whole = y;
      whole.data = frame.y;
      for (Index n = 0; n < y.batch; ++n) {
        const Byte* const input = frame.x[0] + n * x.batch_stride;
        for (Index row = 0; row < y.height; row += rows) {
          Image draft = self->draft_of(y, std::min(rows, y.height - row));
          const Frame inner{.y = frame.scratch,
                            .x = &input,
                            .scratch = frame.scratch + bytes_of(draft),
                            .threads = frame.threads};
          self->for_each_phase(x, draft, row, [&](const ConvJob& job, Index offset) {
            BoundDirect(job, frame.threads.count, offset).run(inner);
          });
          draft.data = frame.scratch + self->margin_ * draft.pixel_stride;
          const int workers = workers_for(frame.threads.count, bytes_of(draft) / 4);
          run_ranges(frame.threads, workers, draft.height, [&](Index begin, Index end, int /*worker*/) {
            ImageRegion part = region_of(n, {row + begin, row + end}, {0, y.width}, {0, y.channels});
            copy_image(draft.part(region_of(0, {begin, end}, {0, y.width}, {0, y.channels})),
                       whole.part(part));
            if (self->sideways_) std::swap(part.row, part.column), std::swap(part.rows, part.columns);
            if (frame.epilogue != nullptr) (*frame.epilogue)(part);
          });
        }
      }
    }

    const TransposedConvolution* self;
    ConstImage x;
    Image y;
  };

  /// Whether the outputs of a phase are not neighbours in their rows, and a draft may close those gaps. With
  /// weights that stay bytes, a last small band would round otherwise.
  bool has_gaps(const Image& y) const {
    return stride_.width > 1 && y.width > 1 && !phases_.empty() &&
           !phases_[0].filter.kernel_set.dequantizes();
  }

  /// An image as the phases see it.
  template <class T>
  ImageOf<T> upright(const ImageOf<T>& image) const {
    return sideways_ ? turned(image) : image;
  }

  /// The draft of so many rows of y, at no address.
  Image draft_of(Image y, Index rows) const {
    y.height = rows;
    y.width = round_up(margin_ + y.width, merged_);
    return y.dense_at<Byte>(nullptr);
  }

  static Index bytes_of(const Image& draft) {
    return aligned_size(size_product({draft.height, draft.row_stride}));
  }

  /// The rows of a band: whole periods of the stride, which stay in the second-level cache if that leaves
  /// each phase enough pixels.
  Index draft_rows(const Image& y) const {
    const Index periods = std::max(region_bytes() / stride_.height / bytes_of(draft_of(y, 1)),
                                   ceil_div(2 * least_pixels, ceil_div(y.width, stride_.width)));
    return std::min(periods * stride_.height, y.height);
  }

  Index draft_scratch_bytes(const Image& y, int threads) const {
    const auto bytes = [&](Index rows) {
      const Image draft = draft_of(y, rows);
      return size_sum(bytes_of(draft), phase_scratch_bytes(draft, threads));
    };
    const Index rows = draft_rows(y);
    return std::max(bytes(rows), bytes(y.height % rows));
  }

  Index phase_scratch_bytes(const Image& y, int threads) const {
    Index bytes = 0;
    for_each_phase({}, y, 0, [&](const ConvJob& job, Index /*offset*/) {
      bytes = std::max(bytes, direct_scratch_bytes(job, threads));
    });
    return bytes;
  }

  /// Calls `f` with the job of each phase that has outputs in `y`, and with the bytes before the first of
  /// them. `y` has the rows of the whole output from `row` on, which starts a period.
  void for_each_phase(const ConstImage& x, const Image& y, Index row,
                      FunctionRef<void(const ConvJob&, Index)> f) const {
    for (const auto& [down, across, filter] : phases_) {
      ConvJob job{.filter = &filter, .vertical = down.window, .horizontal = across.window, .x = x, .y = y};
      job.vertical.before -= row / down.output_stride;
      job.y.height = down.outputs(y.height);
      job.y.width = across.outputs(y.width);
      if (job.y.height == 0 || job.y.width == 0) continue;
      if (job.y.height > 1) job.y.row_stride *= down.output_stride;
      if (job.y.width > 1) job.y.pixel_stride *= across.output_stride;
      f(job, down.first_output * y.row_stride + across.first_output * y.pixel_stride);
    }
  }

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
      Result<Memory> copies = Memory();
      if (merged_ > 1 && filter.taps > 0)
        copies = repeat_outputs(part, {.copies = merged_, .bytes_later = byte_stride(whole.weights, 2)});
      NNKERN_TRY(copies);
      next += filter.place_at(next);
      filter.fill(part, workspace->data());
      filter.look_for_non_finite();
    }
    return {};
  }

  Layout layout_;
  Shape weights_;
  TransposeConv2dParams params_;
  bool sideways_ = false;  ///< whether rows and columns are swapped, so that the phases of a column merge
  Size2d stride_ = 1;      ///< after that
  Index merged_ = 1;       ///< the phases of a row that are the channels of one
  Index margin_ = 0;       ///< the columns of a draft before those of y
  std::vector<Phase> phases_;
  Memory memory_;
};

/// For checked arguments.
template <DataType D>
PreparedResult prepare_transpose_conv2d(Layout layout, const WeightedSetup& setup,
                                        const TransposeConv2dParams& params, const KernelRequest& request) {
  constexpr Storage s = storage_of(D);
  const ImageExtents weights = image_extents(layout, setup.weights.shape());
  const bool depthwise = params.groups > 1 && weights.n == params.groups && weights.c == 1;
  return TransposedConvolution::prepare(
      layout, D, setup, params, request,
      depthwise ? choose_kernel_set<s, TileKind::Depthwise> : choose_kernel_set<s, TileKind::Dot>);
}

}  // namespace nnkern::detail::inline NNKERN_ISA

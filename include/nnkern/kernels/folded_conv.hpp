// For convolutions with too few output channels to fill a vector: several neighbouring outputs become one
// pixel. Its window is the union of theirs, and each channel has zero weights outside its own.
#pragma once

#include "nnkern/kernels/method.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class FoldedConv final : public ConvMethod {
 public:
  explicit FoldedConv(Index fold) : fold_(fold) {}

  /// The best number of outputs to a pixel, or 1 if none saves a quarter of the time.
  static Index best_fold(const ConvJob& job, const FilterSource& source) {
    const Filter& filter = *job.filter;
    const Window& h = job.horizontal;
    const bool grouped = filter.groups * filter.inputs != source.weights.shape()[3];
    if (grouped || h.dilation != 1 || h.stride >= h.kernel) return 1;
    // A tile of half a panel takes two thirds of the time of a whole one.
    const auto cost = [&](Index fold) {
      return static_cast<double>(h.span(fold) * (fold * filter.outputs <= nr / 2 ? 2 : 3)) /
             static_cast<double>(fold);
    };
    Index best = 1;
    for (Index fold = 2; fold * filter.outputs <= nr; ++fold) {
      if (cost(fold) < cost(best) && cost(fold) < 0.75 * cost(1)) best = fold;
    }
    // Byte tiles were chosen for sums that fit int32, and the longer window must keep to that.
    const double longer = static_cast<double>(h.span(best)) / static_cast<double>(h.kernel);
    return filter.engine.tiles->element_bytes == 1 && best > 1 && source.wide(longer) ? 1 : best;
  }

  Result<> pack(const ConvJob& job, const FilterSource& source) override {
    const AnyConstView& weights = source.weights;
    const Index outputs = weights.shape()[0];
    const Shape shape{fold_ * outputs, weights.shape()[1], job.horizontal.span(fold_), weights.shape()[3]};
    const Result<Memory> values =
        Memory::allocate(size_product({shape.elements(), element_size(weights.type())}), "packing weights");
    NNKERN_TRY(values);
    std::array<float, nr> scales{};
    std::array<std::int64_t, nr> biases{};
    Quantization quantization = weights.quantization();
    for (Index o = 0; o < shape[0] && !quantization.scales.empty(); ++o)
      scales[to_size(o)] = quantization.scales[to_size(o % outputs)];
    if (!quantization.scales.empty()) quantization.scales = std::span(scales).first(to_size(shape[0]));
    const AnyView spread(weights.type(), values->data(), shape, quantization);
    const AnyView bias(source.bias.type(), biases.data(), {shape[0]});
    fill_view(spread, 0, {});
    for (Index k = 0; k < fold_; ++k) {
      const Index column = k * job.horizontal.stride;
      copy_view(weights,
                spread.slice(0, k * outputs, (k + 1) * outputs).slice(2, column, column + weights.shape()[2]),
                {});
      if (source.bias.present()) copy_view(source.bias, bias.slice(0, k * outputs, (k + 1) * outputs), {});
    }
    const FilterSource folded{spread, source.bias.present() ? bias : AnyView(), source.input, source.output};
    filter_ = Filter(job.filter->engine, weights.type(), shape, 1, true);
    Result<Memory> memory = filter_.pack(folded);
    NNKERN_TRY(memory);
    memory_ = std::move(*memory);
    return {};
  }

  bool suits(const ConvJob& /*job*/, const ImageSize& size) const override { return size.width >= 2 * fold_; }

  Index scratch_bytes(const ConvJob& job, const ImageSize& size, int threads) const override {
    const auto bytes = [&](const ConvJob& part, Index width) {
      return conv_scratch_bytes(*part.filter, part.vertical, part.horizontal, size.batch, size.height, width,
                                threads);
    };
    return std::max(bytes(folded(job), size.width / fold_), bytes(job, size.width % fold_));
  }

  void run(const ConvJob& job, Byte* scratch, const ContextRef& context,
           const Epilogue* epilogue) const override {
    ConvJob most = folded(job);
    most.y.width /= fold_;
    most.y.pixel_stride *= fold_;
    run_conv(most, plan_conv(most, context.threads()), scratch, context);
    if (const Index done = most.y.width * fold_; done < job.y.width) {
      ConvJob rest = job;
      rest.y.data = job.y.at(0, 0, done, 0);
      rest.y.width -= done;
      rest.horizontal.before -= done * job.horizontal.stride;
      run_conv(rest, plan_conv(rest, context.threads()), scratch, context);
    }
    report_all(epilogue, job.y, context);
  }

  const char* name() const override { return "dot, folded pixels"; }

 private:
  ConvJob folded(ConvJob job) const {
    job.filter = &filter_;
    job.horizontal = {job.horizontal.span(fold_), job.horizontal.stride * fold_, 1, job.horizontal.before};
    job.fold = fold_;
    return job;
  }

  Index fold_;
  Filter filter_;
  Memory memory_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

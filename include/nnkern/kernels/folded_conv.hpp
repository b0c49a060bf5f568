// For convolutions with too few output channels to fill a vector: several neighbouring outputs become one
// pixel. Its window is the union of theirs, and each channel has zero weights outside its own.
#pragma once

#include "nnkern/kernels/method.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class FoldedConv final : public ConvMethod {
 public:
  explicit FoldedConv(Index fold) : fold_(fold) {}

  /// The best number of outputs to a pixel, or 1 if none saves a quarter of the time.
  [[gnu::cold]] static Index best_fold(const ConvJob& job, const FilterSource& source) {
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

  [[gnu::cold]] Result<> pack(const ConvJob& job, const FilterSource& source) override {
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
    const Index size = element_size(weights.type());
    const std::int32_t zero = quantization.zero_point;
    fill_grid({values->data(), 0, size}, &zero, 1, shape.elements(), size);
    Nest<2> nest;
    for (int axis = 3; axis >= 0; --axis)
      nest.wrap(weights.shape()[axis], {byte_stride(spread, axis), byte_stride(weights, axis)});
    nest.wrap(fold_, {outputs * byte_stride(spread, 0) + job.horizontal.stride * byte_stride(spread, 2), 0});
    copy_nest(values->data(), static_cast<const Byte*>(weights.data()), nest, size);
    if (source.bias.present()) {
      const Index bytes = element_size(bias.type());
      copy_grid({static_cast<Byte*>(bias.data()), outputs * bytes, bytes},
                {static_cast<const Byte*>(source.bias.data()), 0, byte_stride(source.bias, 0)}, fold_,
                outputs, bytes);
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
    const Index done = most.y.width * fold_;
    plan_and_run(most, scratch, context);
    if (done < job.y.width) {
      ConvJob rest = job;
      rest.y.data = job.y.at(0, 0, done, 0);
      rest.y.width -= done;
      rest.horizontal.before -= done * job.horizontal.stride;
      plan_and_run(rest, scratch, context);
    }
    report_all(epilogue, job.y, context);
  }

  const char* name() const override { return "dot, folded pixels"; }

 private:
  [[gnu::noinline]] static void plan_and_run(ConvJob& job, Byte* scratch, const ContextRef& context) {
    run_conv(job, plan_conv(job, context.threads()), scratch, context);
  }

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

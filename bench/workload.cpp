#include "workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "../tests/support/requests.hpp"
#include "nnkern/quant/calibrate.hpp"

namespace nnkern::bench {
namespace {

constexpr Index most_elements = Index{1} << 28;
constexpr Index sample_size = 1000;

/// Shares no factor with the element count, so that the sample meets every channel, row and column alike.
Index sampling_step(Index elements) {
  Index step = std::max<Index>(elements / sample_size, 1);
  while (std::gcd(step, elements) != 1) ++step;
  return step;
}

/// Powers of two, as in TFLite models.
Quantization unit_quantization(DataType type, Range range) {
  if (type == QSymm16) return {.scale = 1.0F / 32768};
  return {.scale = (range.highest - range.lowest) / 256,
          .zero_point = detail::lowest_stored(type) + (range.lowest < 0 ? 128 : 0)};
}

/// Draws from a table, since rounding each of 40 million weights would take longer than timing them.
template <DataType D>
void fill(std::span<Element<D>> elements, Range range, const Quantization& q, std::minstd_rand& random) {
  std::uniform_real_distribution<double> real(range.lowest, range.highest);
  std::vector<Element<D>> table(std::min<std::size_t>(elements.size(), 4096));
  for (Element<D>& entry : table) entry = quantize<D>(real(random), q);
  auto state = static_cast<std::uint32_t>(random());
  for (Element<D>& element : elements) {
    state = state * 1664525U + 1013904223U;
    element = table[((state >> 16U) * table.size()) >> 16U];
  }
}

}  // namespace

Workload::Workload(Layer described, Precision chosen, Layout order, bool every_kernel)
    : layer(std::move(described)), precision(chosen), layout(order), every_kernel_(every_kernel) {}

Shape Workload::shape() const { return layer.h > 0 ? image().in(layout) : Shape{layer.n, layer.c_in}; }

Shape Workload::channel_shape() const {
  return layer.h > 0 ? detail::ImageExtents{1, layer.c_in, 1, 1}.in(layout) : Shape{1, layer.c_in};
}

detail::ImageExtents Workload::image() const {
  if (layer.h == 0) throw BadInput(layer.op + " needs h and w");
  return {layer.n, layer.c_in, layer.h, layer.w};
}

std::byte* Workload::allocate(DataType type, const Shape& extents) {
  if (extents.elements() <= 0 || extents.elements() > most_elements) {
    throw BadInput(fmt::format("a tensor of shape [{}] is empty or over the limit of 2^28 elements",
                               fmt::join(extents, ", ")));
  }
  const Index size = extents.elements() * element_size(type);
  bytes += size;
  return buffers_.emplace_back(require(detail::Memory::allocate(size, "a tensor"))).data();
}

AnyConstView Workload::add_input(const Shape& extents, Range range, std::optional<DataType> type, int axis) {
  const DataType stored = type.value_or(precision.type);
  std::byte* data = allocate(stored, extents);
  Quantization q = choose_quantization(stored, range.lowest, range.highest);
  detail::with_any_type(stored, [&]<DataType D>(detail::TypeTag<D>) {
    fill<D>({reinterpret_cast<Element<D>*>(data), detail::to_size(extents.elements())}, range, q, random_);
  });
  if (stored == QSymm8) {
    std::uniform_real_distribution<float> scale(q.scale / 2, q.scale);
    std::vector<float>& scales = scales_.emplace_back(detail::to_size(extents[axis]));
    for (float& entry : scales) entry = scale(random_);
    q = {.scales = scales, .axis = axis};
  }
  extent_.largest_input = std::max<double>({extent_.largest_input, -range.lowest, range.highest});
  return inputs.emplace_back(stored, data, extents, q);
}

void Workload::use(test::Adapter adapter, const Outcome& outcome) {
  adapter = adapter.in(layout);
  expect(require(adapter.shape(inputs)), outcome,
         [&](const AnyView& y, const Probe& probe) { return adapter.reference(inputs, y, probe); });
  if (!adapter.operation.has_weights()) {
    variants.push_back(
        {[adapter, x = inputs, y = output](Context& context) { return adapter.run(x, y, context); }});
    return;
  }
  require(add_variant(adapter, {}));
  if (!every_kernel_) return;
  for (const detail::KernelRequest& request :
       test::all_requests(precision.type, adapter.operation.traits().name))
    static_cast<void>(add_variant(adapter, request));  // most are not for this CPU or this layer
  if (precision.type != Float16) return;
  *adapter.operation.accumulation() = Accumulation::Half;
  for (const detail::KernelRequest& request : test::all_requests(Float16, adapter.operation.traits().name))
    static_cast<void>(add_variant(adapter, request));
}

/// Adds nothing if a variant with that kernel is there.
Result<bool> Workload::add_variant(test::Adapter adapter, const detail::KernelRequest& request) {
  const WeightedSetup setup{.input = inputs[0].quantization(),
                            .output = output.quantization(),
                            .weights = inputs[1],
                            .bias = inputs[2],
                            .input_shape = inputs[0].shape()};
  test::Adapter::Created made = adapter.create(precision.type, setup, request);
  NNKERN_TRY(made);
  const std::shared_ptr<const test::AnyPrepared> prepared = std::move(*made);
  if (std::ranges::count(variants, prepared->kernel(), &Variant::kernel) > 0) return false;
  variants.push_back({.run = [prepared, x = inputs[0],
                              y = output](Context& context) { return prepared->run(x, y, context); },
                      .kernel = prepared->kernel(),
                      .sums_halves = *adapter.operation.accumulation() == Accumulation::Half,
                      .chosen = variants.empty()});
  return true;
}

void Workload::expect(const Shape& extents, const Outcome& outcome, const Reference& reference) {
  if (macs > 1e12) throw BadInput(fmt::format("{:.2g} multiplications are over the limit of 10^12", macs));
  const DataType type = outcome.type.value_or(precision.type);

  std::byte* data = allocate(type, extents);
  const Index elements = extents.elements();

  // Only the sampled pages of this are ever touched.
  const detail::Memory exact = require(detail::Memory::allocate(elements * 8, "the reference"));
  const Probe probe{{exact.as<double>(), detail::to_size(elements)}, sampling_step(elements)};
  Quantization q = outcome.keeps_quantization ? inputs[0].quantization() : Quantization{};
  if (const Result<> done = reference({type, data, extents, q}, probe); !done) {
    throw BadInput(done.error().message());
  }
  for (Index i = 0; i < elements; i += probe.step) samples.push_back({i, exact.as<double>()[i]});

  const auto [least, most] = std::ranges::minmax(samples, {}, &Sample::exact);
  if (outcome.range) {
    q = unit_quantization(type, *outcome.range);
  } else if (!outcome.keeps_quantization) {
    q = choose_quantization(type, static_cast<float>(least.exact), static_cast<float>(most.exact));
  }
  output = AnyView(type, data, extents, q);
  accuracy_ = outcome.accuracy;
  extent_.largest_result = std::max(-least.exact, most.exact);
  extent_.keeps_quantization = outcome.keeps_quantization;
}

void Workload::verify(const Variant& variant, std::span<Context* const> contexts) const {
  const test::Allowance allowance(variant.sums_halves ? Accuracy::HalfSum : accuracy_, output.type(),
                                  output.quantization(), extent_);
  const Index width = element_size(output.type());
  const std::string_view result(static_cast<const char*>(output.data()),
                                detail::to_size(output.shape().elements() * width));
  std::optional<std::size_t> first_digest;
  for (Context* context : contexts) {
    std::memset(output.data(), 0x55, result.size());
    if (const Result<> done = variant.run(*context); !done) throw WrongResult(done.error().message());
    for (const auto& [index, exact] : samples) {
      const double stored = detail::load_real(output.type(), result.data() + index * width, 1, 0);
      if (allowance.permits(exact, stored)) continue;
      throw WrongResult(fmt::format("element {} is {}, not {}", index, stored, allowance.rounded(exact)));
    }
    const std::size_t digest = std::hash<std::string_view>{}(result);
    if (digest != first_digest.value_or(digest)) {
      throw WrongResult(fmt::format("the bits change on {} threads", context->threads()));
    }
    first_digest = digest;
  }
}

void Workload::release_weights() {
  for (; inputs.size() > 1; inputs.pop_back()) buffers_[inputs.size() - 1] = {};
}

}  // namespace nnkern::bench

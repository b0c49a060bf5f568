// One layer in one type and layout: its tensors, a sample of the reference's result, and the call to time.
#pragma once

#include <functional>
#include <random>

#include "../tests/support/adapter.hpp"
#include "../tests/support/allowance.hpp"
#include "layer.hpp"

namespace nnkern::bench {

using test::Accuracy;

/// A value type and the kind of its weights.
struct Precision {
  const char* name = "float32";
  DataType type = Float32;
  bool wide_weights = false;
  bool centered_weights = false;  ///< QAsymm8 weights have zero point 128, so that int8 can hold them too
};

inline constexpr std::array<Precision, 6> precisions{{{"float32", Float32},
                                                      {"float16", Float16},
                                                      {"qasymm8", QAsymm8},
                                                      {"qasymms8", QAsymmS8},
                                                      {"qsymm16", QSymm16},
                                                      {"qsymm16_w16", QSymm16, true}}};

/// Large enough for the sum of squares to show in an 8-bit result.
inline constexpr float lrn_alpha = 0.02F;

/// The library's mistake, which ends the program with exit code 1.
struct WrongResult : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The value, or `BadInput` with the library's message.
template <class T>
T require(Result<T> result) {
  if (!result) throw BadInput(result.error().message());
  return *std::move(result);
}

/// Real values, which fill a quantised type's whole range.
struct Range {
  float lowest = -3;
  float highest = 5;
};

/// What the output is like.
struct Outcome {
  Accuracy accuracy = Accuracy::General;
  bool keeps_quantization = false;  ///< else it is chosen to suit the result
  std::optional<Range> range = {};  ///< [0, 1] or [-1, 1], for the quantisation that model files give these
  std::optional<DataType> type = {};
};

class Workload {
 public:
  using Probe = detail::Probe;
  using Reference = std::function<Result<>(const AnyView& y, const Probe& probe)>;

  /// One way to compute the layer.
  struct Variant {
    std::function<Result<>(Context&)> run;
    std::string kernel = {};
    bool sums_halves = false;
    bool chosen = true;  ///< whether the library takes it when it is not told otherwise
  };

  /// With `every_kernel`, a layer with weights gets a variant for each kernel that this CPU can run it with.
  Workload(Layer described, Precision chosen, Layout order, bool every_kernel = false);

  /// The input's shape: an image in the layout, or a matrix.
  Shape shape() const;
  int channel_axis() const { return layer.h > 0 && layout == NHWC ? 3 : 1; }

  /// Ones, but for `c_in` on the channel axis.
  Shape channel_shape() const;

  /// Throws `BadInput` if the input is a matrix.
  detail::ImageExtents image() const;

  /// Adds to `inputs` a tensor of seeded random values. QSymm8 gets a scale for each index of `axis`.
  AnyConstView add_input(const Shape& extents, Range range = {}, std::optional<DataType> type = {},
                         int axis = 0);

  /// Makes the layer this operator on `inputs`: makes `output`, keeps a sample of what the reference
  /// computes, and adds its variants. Weights are packed now.
  void use(test::Adapter adapter, const Outcome& outcome);
  template <class Op>
  void use(const typename Op::Params& params, const Outcome& outcome = {}) {
    use(test::adapter<Op>(params), outcome);
  }

  /// The first half of that, for an operator without an adapter.
  void expect(const Shape& extents, const Outcome& outcome, const Reference& reference);

  /// Throws `WrongResult` unless the variant gives the reference's result, with the same bits in every
  /// context.
  void verify(const Variant& variant, std::span<Context* const> contexts) const;

  /// Frees the weights and the bias, once they are packed.
  void release_weights();

  struct Sample {
    Index index = 0;  ///< row-major
    double exact = 0;
  };

  Layer layer;
  Precision precision;
  Layout layout;
  std::vector<AnyConstView> inputs;
  AnyView output;
  std::vector<Sample> samples;
  std::vector<Variant> variants;  ///< the chosen one first
  double macs = 0;
  Index bytes = 0;  ///< read and written

 private:
  std::byte* allocate(DataType type, const Shape& extents);

  Result<bool> add_variant(test::Adapter adapter, const detail::KernelRequest& request);

  bool every_kernel_;
  std::vector<detail::Memory> buffers_;
  std::vector<std::vector<float>> scales_;
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run times the same data
  Accuracy accuracy_ = Accuracy::Exact;
  test::Extent extent_;
};

}  // namespace nnkern::bench

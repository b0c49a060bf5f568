// A faster way to run some convolutions. The direct filter stays, for the sizes that a method does not suit.
#pragma once

#include <memory>

#include "nnkern/kernels/conv/direct.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The batch, height and width of a convolution's output.
struct ImageSize {
  Index batch = 0;
  Index height = 0;
  Index width = 0;
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  /// `job` has its filter and windows, and in `run` its images too.
  virtual Result<> pack(const ConvJob& job, const WeightsSource& source) = 0;
  /// Whether it can compute an output of this size at all, and whether it then beats the direct way.
  virtual bool fits(const ConvJob& /*job*/, const ImageSize& /*size*/) const { return true; }
  virtual bool pays(const ConvJob& /*job*/, const ImageSize& /*size*/) const { return true; }
  virtual Index scratch_bytes(const ConvJob& job, const ImageSize& size, int threads) const = 0;
  virtual void run(const ConvJob& job, Byte* scratch, const ContextRef& context,
                   const Epilogue* epilogue) const = 0;
  virtual const char* name() const = 0;
};

/// The method that can run a filter, not yet packed, or null.
using AlgorithmChoice = std::unique_ptr<Algorithm> (*)(const ConvJob&, const WeightsSource&, const Padding&,
                                                       ConvAlgorithm wanted);

/// Whether a layer that was asked for `wanted` may take `algorithm`.
constexpr bool allows(ConvAlgorithm wanted, ConvAlgorithm algorithm) {
  return wanted == ConvAlgorithm::Fastest || wanted == algorithm;
}

}  // namespace nnkern::detail::inline NNKERN_ISA

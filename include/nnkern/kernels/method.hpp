// A faster way to run some convolutions. The direct filter stays, for the sizes that a method does not suit.
#pragma once

#include <memory>

#include "nnkern/kernels/conv.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Of an output.
struct ImageSize {
  Index batch = 0;
  Index height = 0;
  Index width = 0;
};

/// At stride 1, every d-th output from `phase` on reads only every d-th input, where d is the dilation.
/// Narrows one axis of the input to those, and returns the plain window over them.
inline Window enter_phase(const Window& window, Index phase, const Byte*& data, Index& extent,
                          Index& stride) {
  const Index shift = window.origin(phase);
  const Index first = (shift % window.dilation + window.dilation) % window.dilation;
  extent = ceil_div(extent - first, window.dilation);
  if (extent > 0) data += first * stride;
  if (extent > 1) stride *= window.dilation;
  return {window.kernel, window.stride, 1, (first - shift) / window.dilation};
}

class ConvMethod {
 public:
  virtual ~ConvMethod() = default;

  /// `job` has its filter and windows, and in `run` its images too.
  virtual Result<> pack(const ConvJob& job, const FilterSource& source) = 0;
  virtual bool suits(const ConvJob& job, const ImageSize& size) const = 0;
  virtual Index scratch_bytes(const ConvJob& job, const ImageSize& size, int threads) const = 0;
  virtual void run(const ConvJob& job, Byte* scratch, const ContextRef& context,
                   const Epilogue* epilogue) const = 0;
  virtual const char* name() const = 0;
};

/// The method that can run a filter, not yet packed, or null.
using MethodChoice = std::unique_ptr<ConvMethod> (*)(const ConvJob&, const FilterSource&, const Padding&);

}  // namespace nnkern::detail::inline NNKERN_ISA

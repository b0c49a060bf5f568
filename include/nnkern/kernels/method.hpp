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

// What the machine can do at most, measured while the layers are.
#pragma once

#include "nnkern/core/context.hpp"
#include "timer.hpp"

namespace nnkern::bench {

/// A loop of multiplications on registers alone, on every thread of an executor.
class MultiplyLimit {
 public:
  /// For Float32, or for the exact 8-bit dot product.
  MultiplyLimit(Executor& executor, bool quantized);

  void take_turn() { timer_.take_turn(Seconds(1e-3)); }
  double macs_per_second() const { return macs_ / timer_.best(); }

 private:
  Timer timer_{{}};
  double macs_ = 0;
};

/// Times a `memcpy` within `buffer` that reads and writes `bytes` in all.
Timer copy_timer(Executor& executor, const detail::Memory& buffer, Index bytes);

/// A buffer for copies of up to `bytes`.
detail::Memory copy_buffer(Index bytes);

/// The instruction set and compiler that the kernels were built with.
std::string build_name();

}  // namespace nnkern::bench

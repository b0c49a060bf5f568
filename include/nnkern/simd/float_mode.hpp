// A thread's floating-point mode: how it rounds, whether it flushes subnormals to zero, and what traps.
#pragma once

#include <cfenv>
#include <cstdint>

#include "nnkern/simd/target.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// The control register without its record of past exceptions. This follows the CPU and not the back end,
/// since portable code obeys the same register.
using FloatMode = std::uintptr_t;

#if defined(__SSE__)

inline FloatMode float_mode() {
  std::uint32_t mxcsr = 0;
  asm volatile("stmxcsr %0" : "=m"(mxcsr));
  return mxcsr & ~0x3FU;
}
inline void set_float_mode(FloatMode mode) {
  const auto mxcsr = static_cast<std::uint32_t>(mode);
  asm volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
}

#elif defined(__aarch64__)

inline FloatMode float_mode() {
  FloatMode fpcr = 0;
  asm volatile("mrs %0, fpcr" : "=r"(fpcr));
  return fpcr;
}
inline void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

#elif defined(__arm__) && defined(__ARM_FP)

inline FloatMode float_mode() {
  FloatMode fpscr = 0;
  asm volatile("vmrs %0, fpscr" : "=r"(fpscr));
  return fpscr & 0x07FFFF00U;
}
inline void set_float_mode(FloatMode mode) { asm volatile("vmsr fpscr, %0" : : "r"(mode) : "memory", "cc"); }

#else

inline FloatMode float_mode() { return static_cast<FloatMode>(std::fegetround()); }
inline void set_float_mode(FloatMode mode) { std::fesetround(static_cast<int>(mode)); }

#endif

/// Puts this thread into `mode` until the end of the scope. Writing the register is slow, and seldom needed.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode) : own_(float_mode()), differs_(mode != own_) {
    if (differs_) set_float_mode(mode);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() {
    if (differs_) set_float_mode(own_);
  }

 private:
  FloatMode own_;
  bool differs_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

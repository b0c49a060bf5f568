// Counts the heap allocations of the test program, and makes them fail.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define NNKERN_SANITIZER_ALLOCATES
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define NNKERN_SANITIZER_ALLOCATES
#endif
#endif

namespace nnkern::test {

/// How many allocations all threads have made so far.
std::size_t allocations();

/// While it lives, only `granted` more blocks that are over-aligned or larger than 4 KB can be allocated.
/// Smaller ones count as bookkeeping and succeed. It has no effect on a sanitizer's allocator.
class AllocationLimit {
 public:
  static constexpr int none = -1;

  explicit AllocationLimit(int granted);
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;
  ~AllocationLimit();
};

}  // namespace nnkern::test

#include "allocations.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace nnkern::test {
namespace {

std::atomic<std::size_t> allocation_count{0};
std::atomic<int> blocks_left{AllocationLimit::none};

}  // namespace

std::size_t allocations() { return allocation_count.load(std::memory_order_relaxed); }

AllocationLimit::AllocationLimit(int granted) { blocks_left = granted; }
AllocationLimit::~AllocationLimit() { blocks_left = none; }

}  // namespace nnkern::test

#ifdef NNKERN_SANITIZER_ALLOCATES

// A sanitizer keeps its own allocator, and calls this after each allocation.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's name
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*bytes*/) {
  nnkern::test::allocation_count.fetch_add(1, std::memory_order_relaxed);
}

#else

// The array and nothrow forms call these. Out of line, or g++ takes `new` and `free` for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  nnkern::test::allocation_count.fetch_add(1, std::memory_order_relaxed);
  const auto boundary = static_cast<std::size_t>(alignment);
  if (boundary > alignof(std::max_align_t) || bytes > 4096) {
    if (nnkern::test::blocks_left == 0) throw std::bad_alloc();
    if (nnkern::test::blocks_left > 0) --nnkern::test::blocks_left;
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, boundary < sizeof(void*) ? sizeof(void*) : boundary, bytes > 0 ? bytes : 1) !=
      0) {
    throw std::bad_alloc();
  }
  return memory;
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  return operator new (bytes, std::align_val_t{alignof(std::max_align_t)});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  std::free(memory);
}

#endif

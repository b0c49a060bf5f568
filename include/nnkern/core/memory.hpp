// Owned, aligned bytes whose allocation may fail.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "nnkern/core/result.hpp"

namespace nnkern::detail {

/// A cache line, which is also enough for every vector.
inline constexpr Index alignment = 64;

/// Sizes that stick at the largest `Index`, which no allocation can satisfy, instead of overflowing.
constexpr Index size_product(std::initializer_list<Index> factors) {
  Index product = 1;
  for (const Index factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) return INT64_MAX;
  }
  return product;
}
constexpr Index size_sum(Index a, Index b) { return a > INT64_MAX - b ? INT64_MAX : a + b; }
constexpr Index aligned_size(Index bytes) { return size_sum(bytes, alignment - 1) & -alignment; }

class Memory {
 public:
  /// Uninitialised. `purpose` goes into the error message.
  static Result<Memory> allocate(Index bytes, const char* purpose) {
    Memory memory;
    if (bytes >= 0 && bytes < PTRDIFF_MAX / 2) {
      memory.data_.reset(static_cast<std::byte*>(::operator new(to_size(bytes), align, std::nothrow)));
    }
    if (!memory.data_)
      return make_error(ErrorCode::OutOfMemory, {"cannot allocate ", bytes, " bytes for ", purpose});
    memory.size_ = bytes;
    return memory;
  }

  std::byte* data() const { return data_.get(); }
  Index size() const { return data_ ? size_ : 0; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  static constexpr std::align_val_t align{alignment};

  struct Release {
    void operator()(std::byte* data) const { ::operator delete(data, align); }
  };

  std::unique_ptr<std::byte, Release> data_;
  Index size_ = 0;
};

/// Hands out aligned parts of one buffer. Without a buffer it only adds up their sizes.
class ScratchLayout {
 public:
  explicit ScratchLayout(std::byte* buffer = nullptr) : buffer_(buffer) {}

  template <class T = std::byte>
  T* take(Index count) {
    return reinterpret_cast<T*>(take_bytes(size_product({count, Index{sizeof(T)}})));
  }

  Index size() const { return size_; }

 private:
  std::byte* take_bytes(Index bytes) {
    std::byte* part = buffer_ != nullptr ? buffer_ + size_ : nullptr;
    size_ = size_sum(size_, aligned_size(bytes));
    return part;
  }

  std::byte* buffer_;
  Index size_ = 0;
};

}  // namespace nnkern::detail

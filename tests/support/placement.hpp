// Memory that shows a kernel's stray reads and writes: a guard page on one side, known bytes in every gap.
#pragma once

#include "random.hpp"
#include "sample.hpp"

namespace nnkern::test {

/// Bytes that begin or end at an inaccessible page. All start as `filler`, as does a margin on the other
/// side.
class GuardedBuffer {
 public:
  enum class Guard : std::uint8_t { Before, After };

  /// `skew` bytes are left between the buffer and the guard page.
  GuardedBuffer(Index bytes, Guard guard, Index skew, std::uint8_t filler);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::span<std::byte> bytes() const { return bytes_; }

  /// Refills the buffer itself, but not its margins.
  void wipe() const;

  /// Whether the buffer and its margins hold nothing but the filler.
  bool blank() const;

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> filled_;
  std::span<std::byte> bytes_;
  std::uint8_t filler_;
};

enum class Arrangement : std::uint8_t {
  DenseToGuard,    ///< ends at a guard page
  DenseFromGuard,  ///< starts at one
  Scattered        ///< any mix of gaps, reordered and reversed axes and a misaligned start
};

/// Room for a tensor like `sample` in a guarded buffer.
class Placement {
 public:
  Placement(const Sample& sample, Arrangement arrangement, Random& random);

  const AnyView& view() const { return view_; }

  /// Overwrites the elements with the filler, and per-channel scales with NaN.
  void wipe();

  /// Whether every byte around and between the elements is as it was. Wipes the elements.
  bool gaps_untouched();

  /// Whether nothing at all has been written.
  bool blank() const { return buffer_.blank(); }

 private:
  struct Plan;
  static Plan plan(const Sample& sample, Arrangement arrangement, Random& random);
  Placement(const Sample& sample, const Plan& plan);

  GuardedBuffer buffer_;
  std::vector<float> scales_;
  AnyView view_;
  std::uint8_t filler_;
};

}  // namespace nnkern::test

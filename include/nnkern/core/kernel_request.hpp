// What a plan tells a weighted operator about its use, and how tests and the benchmark ask it for one kernel
// in place of the fastest.
#pragma once

#include <cstdint>

#include "nnkern/core/params.hpp"

namespace nnkern::detail {

enum class ConvAlgorithm : std::uint8_t { Fastest, Direct, Winograd, Sliding, MergedPixels, FlatRows };

/// How 8-bit values are multiplied. On AArch64, a CPU that has one of these has all before it.
enum class ByteMultiply : std::uint8_t {
  Fastest,
  Widened,  ///< as int16
  Pairs,    ///< two products summed in 16 bits, and those in 32: NEON's `smull`, `smlal` and `sadalp`
  Dot,      ///< four products at once: `sdot` or VNNI
  Matrix    ///< two pixels by two channels by eight products: i8mm
};

/// How a core issues instructions, which decides how a tile should load its operands. All of them run the
/// tiles of all the others, with the same results.
enum class Pipeline : std::uint8_t {
  OutOfOrder,
  A53,  ///< in order; loading into a vector register stops the multiplies
  A55,  ///< in order; only a load of 128 bits does
  Own   ///< that of the core which each thread is on
};

/// A layer that is given an algorithm runs that or returns an error, and so it does if the CPU lacks the
/// multiply or the pipeline. A kernel that has no such variant, or weights that it cannot take, get another:
/// the kernel's name tells which.
struct KernelRequest {
  constexpr KernelRequest(ConvAlgorithm wanted = ConvAlgorithm::Fastest,
                          ByteMultiply bytes = ByteMultiply::Fastest, Pipeline core = Pipeline::Own)
      : algorithm(wanted), multiply(bytes), pipeline(core) {}

  ConvAlgorithm algorithm;
  ByteMultiply multiply;
  Pipeline pipeline;
  Prefer prefer = Prefer::Speed;
  /// Whether the operator only ever runs the algorithm that suits `WeightedSetup::input_shape`, and so needs
  /// no weights for another.
  bool one_shape = false;
};

}  // namespace nnkern::detail

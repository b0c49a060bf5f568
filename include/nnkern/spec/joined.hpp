// Several element-wise layers as one operator, which a graph makes of them
// (graph/passes/join_elementwise.hpp).
#pragma once

#include <string>
#include <vector>

#include "nnkern/core/bound.hpp"

namespace nnkern::detail {

/// The layers, each already bound to its kernel, and where each finds its operands. All outputs have one
/// shape.
struct JoinedLayers {
  static constexpr std::size_t most_inputs = 4;   ///< besides the constants of one element
  static constexpr std::size_t most_buffers = 6;  ///< for the values between the layers
  static constexpr Index buffer_bytes = 2048;

  enum class Source : std::uint8_t { Input, Buffer, Constant };

  struct Operand {
    Source source = Source::Input;
    std::size_t number = 0;  ///< among those of its source
    Index size = 0;          ///< of an element
  };

  struct Member {
    BlockKernel kernel = {};
    std::size_t inputs = 0;
    std::array<Operand, 3> x = {};  ///< in the kernel's order
    Operand y = {};                 ///< a buffer, unless this is the last member
  };

  /// Copies of a constant's one element: a block of the widest type, at the widest vectors.
  struct alignas(alignment) Repeated {
    Byte bytes[512];
  };

  std::string name = {};    ///< such as "mul+add"
  bool keeps_type = false;  ///< whether all inputs have the output's type
  bool in_place = false;    ///< whether the last member may write over an input
  int rank = 0;             ///< of the output
  Index strip = 0;          ///< the elements that every buffer has room for
  std::vector<Member> members = {};
  std::vector<Repeated> constants = {};
};

struct JoinedParams {
  const JoinedLayers* layers = nullptr;
};

}  // namespace nnkern::detail

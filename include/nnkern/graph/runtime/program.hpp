// What a plan consists of: steps, whose operands lie in the arena, in constants, in the caller's buffers or
// in the caller's `State`.
#pragma once

#include <atomic>

#include "nnkern/graph/network.hpp"
#include "nnkern/graph/origin.hpp"
#include "nnkern/graph/runtime/arena.hpp"
#include "nnkern/graph/runtime/chain.hpp"

namespace nnkern::detail::graph {

enum class Home : std::uint8_t { Absent, Arena, Constant, Input, Output, State, NextState };

/// A place in a buffer. The position takes the caller's buffers to be contiguous.
struct Place {
  Home home = Home::Absent;
  std::size_t buffer = 0;  ///< which of the buffers of that home
  Position at = {};

  bool shares_buffer_with(const Place& other) const { return home == other.home && buffer == other.buffer; }
};

struct Operand {
  TensorInfo info = {};
  Place place = {};
};

/// Where an operand's first element is in a run: `offset` bytes from one of the run's base addresses. Those
/// are zero, for constants, then the arena's, those of the two halves of the state, and then those of the
/// plan's inputs and outputs.
struct Address {
  static constexpr std::size_t absolute = 0;
  static constexpr std::size_t arena = 1;
  static constexpr std::size_t state = 2;
  static constexpr std::size_t next_state = 3;
  static constexpr std::size_t first_port = 4;

  std::size_t base = absolute;
  std::uintptr_t offset = 0;
};

/// A layer that runs, with the element-wise layers that are fused into it.
struct Step {
  Layer layer = {};
  std::string name = {};
  std::vector<Follower> followers = {};
  std::vector<Operand> x = {};
  Operand y = {};
  bool turned = false;  ///< whether an NCHW layer runs as an NHWC one, with x[0] and y permuted to match
};

/// The followers of a step, as `OutputLayers` refers to them.
struct FusedLayers {
  std::vector<OutputLayer> layers = {};
  std::vector<float> slopes = {};
  std::size_t addend = absent;  ///< which of the step's inputs
};

/// All that a run needs of a step.
struct BoundStep {
  BoundOperator layer = {};
  std::vector<BoundOperator> followers = {};
  FusedLayers fused = {};
  const Chain* chain = nullptr;  ///< the one that starts with this step
  bool uses_ports = false;  ///< whether an operand is one of the caller's views, with whatever strides it has
  bool checks_indices = false;  ///< whether it has indices that are not constants
  std::size_t inputs = 0;
  Address y = {};
  std::array<Address, most_inputs> x = {};
};

/// An input or output of the plan.
struct Port {
  std::string name = {};
  std::string label = {};  ///< for errors, such as `input 0 "image"`
  /// Negative if every step uses the caller's view as a whole, whatever its strides. Otherwise the offset
  /// in the scratch of a contiguous stand-in, for when the caller's view is not contiguous.
  Index stand_in = -1;
  Strides dense = {};  ///< the strides that were bound
  Index bytes = 0;

  /// The next of `ports`, which are the plan's inputs or its outputs, as `kind` says.
  static void append(std::vector<Port>& ports, const char* kind, const Node& node) {
    const std::string label = std::string(kind)
                                  .append(" ")
                                  .append(std::to_string(ports.size()))
                                  .append(" ")
                                  .append(quoted_name(node.name));
    ports.push_back({.name = node.name,
                     .label = label,
                     .dense = dense_strides(node.info.shape),
                     .bytes = bytes_of(node.info)});
  }
};

/// One state that the plan updates.
struct StateSlot {
  std::shared_ptr<const Memory> initial = {};
  Index offset = 0;  ///< in either half of a `State`
};

struct Program {
  std::vector<Step> steps = {};
  std::vector<BoundStep> bound_steps = {};  ///< one for each
  std::vector<Chain> chains = {};
  ShareTasks share_tasks = nullptr;
  std::vector<TensorInfo> inputs = {};
  std::vector<TensorInfo> outputs = {};
  std::vector<Port> input_ports = {};
  std::vector<Port> output_ports = {};
  std::vector<PinnedInput> pinned = {};
  std::vector<std::shared_ptr<const Memory>> constants = {};
  std::vector<Index> arena_offsets = {};  ///< those of the values within chains are beyond `tensor_bytes`
  Index arena_bytes = 0;
  Index tensor_bytes = 0;                                              ///< the arena and the stand-ins
  std::vector<std::shared_ptr<const std::vector<float>>> scales = {};  ///< to which quantisations refer
  Index weights_bytes = 0;
  bool has_state = false;  ///< also if no state is ever updated
  std::vector<StateSlot> states = {};
  Index state_bytes = 0;  ///< in one half of a `State`
  /// The steps' scratch for each number of threads, plus 1; 0 until it is first asked for.
  mutable std::array<std::atomic<Index>, 65> known_scratch = {};

  /// Lets tests see where a plan has put its tensors.
  template <class Plan>
  static const Program& of(const Plan& plan) {
    return *plan.program_;
  }
};

}  // namespace nnkern::detail::graph

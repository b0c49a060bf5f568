// A compiled graph.
#pragma once

#include <string>
#include <vector>

#include "nnkern/core/context.hpp"
#include "nnkern/graph/state.hpp"
#include "nnkern/graph/value.hpp"
#include "nnkern/spec/view_list.hpp"

namespace nnkern {

namespace detail::graph {
struct Program;
}  // namespace detail::graph

/// One step of a plan and its time. Layers that became views or were folded away have none.
struct LayerProfile {
  std::string name = {};
  std::string op = {};      ///< such as "conv2d", or "conv2d+add" for layers that run as one
  const char* kernel = "";  ///< the algorithm of a weighted layer, otherwise the instruction set
  Shape shape = {};         ///< of the output
  double seconds = 0;       ///< the best of the runs
  double share = 0;         ///< of the sum of all steps' seconds
};

/// Made by `Graph::compile`, and independent of the graph from then on. It never changes: any number of
/// threads may run it at once, each with its own context and state. Copies share the prepared weights.
class Plan {
 public:
  Plan(const Plan&) = default;  // and no move, which would leave an empty plan behind
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  /// In the order in which the graph was given them.
  std::span<const TensorInfo> inputs() const;
  std::span<const TensorInfo> outputs() const;

  /// The bytes of its packed weights and constants. Other plans of the same graph share them, and report them
  /// too.
  Index weights_size() const;

  /// The bytes that the tensors between the layers take up. They are part of the scratch.
  Index arena_size() const;

  /// All the memory that a run needs, with any strides. With so much in its context, it does not allocate.
  Result<Index> scratch_size(int threads = 1) const;

  /// Whether the graph has a `state`. Every run then needs a `State`.
  bool has_state() const;

  /// The state of a new stream, with the initial values. A plan without state gives an empty one, and accepts
  /// it.
  Result<State> create_state() const;

  /// Takes braced lists or arrays of views that match `inputs()` and `outputs()`, with any strides.
  /// An output's address range may not meet another view's. An index out of range is found only when its
  /// layer's turn comes, so after that error the outputs may be partly written.
  Result<> run(const detail::InputList& inputs, const detail::OutputList& outputs,
               detail::ContextRef context = {}) const;

  /// The next run of a stream. If it fails, `state` stays as it was.
  Result<> run(const detail::InputList& inputs, const detail::OutputList& outputs, State& state,
               detail::ContextRef context = {}) const;

  /// Runs the plan `runs` times, and times each step.
  Result<std::vector<LayerProfile>> profile(const detail::InputList& inputs,
                                            const detail::OutputList& outputs, int runs = 1,
                                            detail::ContextRef context = {}) const;

  /// Each of the runs advances `state`.
  Result<std::vector<LayerProfile>> profile(const detail::InputList& inputs,
                                            const detail::OutputList& outputs, State& state, int runs = 1,
                                            detail::ContextRef context = {}) const;

 private:
  friend class Graph;
  friend struct detail::graph::Program;

  explicit Plan(std::shared_ptr<const detail::graph::Program> program) : program_(std::move(program)) {}

  /// In these two, `state` may be null.
  Result<> run_steps(const detail::InputList& inputs, const detail::OutputList& outputs, State* state,
                     const detail::ContextRef& context) const;
  Result<std::vector<LayerProfile>> time_steps(const detail::InputList& inputs,
                                               const detail::OutputList& outputs, State* state, int runs,
                                               const detail::ContextRef& context) const;

  std::shared_ptr<const detail::graph::Program> program_;
};

}  // namespace nnkern

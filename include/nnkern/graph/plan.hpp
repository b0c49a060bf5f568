// A compiled graph.
#pragma once

#include <atomic>
#include <chrono>

#include "nnkern/graph/runtime/execution.hpp"

namespace nnkern::inline NNKERN_ISA {

/// One step of a plan and its time. Layers that became views or were folded away have none.
struct LayerProfile {
  std::string name = {};
  std::string op = {};      ///< such as "conv2d", or "conv2d+add" with a layer fused into it
  const char* kernel = "";  ///< the algorithm of a weighted layer, otherwise the instruction set
  Shape shape = {};         ///< of the output
  double seconds = 0;       ///< the best of the runs
  double share = 0;         ///< of the sum of all steps' seconds
};

/// Made by `Graph::compile`, and independent of the graph from then on. It never changes: any number of
/// threads may run it at once, each with its own context. Copies share the prepared weights.
class Plan {
 public:
  Plan(const Plan&) = default;  // and no move, which would leave an empty plan behind
  Plan& operator=(const Plan&) = default;
  ~Plan() = default;

  /// In the order in which the graph was given them.
  std::span<const TensorInfo> inputs() const { return shared_->program.inputs; }
  std::span<const TensorInfo> outputs() const { return shared_->program.outputs; }

  /// The bytes that the tensors between the layers take up. They are part of the scratch.
  Index arena_size() const { return shared_->program.arena_bytes; }

  /// All the memory that a run needs, with any strides. With so much in its context, it does not allocate.
  Result<Index> scratch_size(int threads = 1) const {
    const Result<Index> bytes = step_scratch(std::max(threads, 1));
    NNKERN_TRY(bytes);
    return detail::ContextRef::scratch_request(detail::size_sum(shared_->program.tensor_bytes, *bytes));
  }

  /// Takes braced lists or arrays of views that match `inputs()` and `outputs()`, with any strides.
  /// An output's address range may not meet another view's.
  Result<> run(const detail::InputList& inputs, const detail::OutputList& outputs,
               detail::ContextRef context = {}) const {
    return execute(inputs, outputs, context, [](std::size_t /*step*/) {});
  }

  /// Runs the plan `runs` times, and times each step.
  Result<std::vector<LayerProfile>> profile(const detail::InputList& inputs,
                                            const detail::OutputList& outputs, int runs = 1,
                                            detail::ContextRef context = {}) const {
    using Clock = std::chrono::steady_clock;
    if (runs < 1) return detail::invalid("profile: runs is ", runs, ", but must be at least 1");
    std::vector<LayerProfile> layers;
    for (const detail::graph::Step& step : shared_->program.steps) {
      layers.push_back({step.name, step.layer.op, step.layer.kernel, step.y.info.shape});
      for (const auto& follower : step.followers) layers.back().op.append("+").append(follower.layer.op);
    }
    for (int pass = 0; pass < runs; ++pass) {
      Clock::time_point start = Clock::now();
      NNKERN_TRY(execute(inputs, outputs, context, [&](std::size_t step) {
        const Clock::time_point end = Clock::now();
        const double seconds = std::chrono::duration<double>(end - std::exchange(start, end)).count();
        layers[step].seconds = pass == 0 ? seconds : std::min(layers[step].seconds, seconds);
      }));
    }
    double total = std::numeric_limits<double>::min();
    for (const LayerProfile& layer : layers) total += layer.seconds;
    for (LayerProfile& layer : layers) layer.share = layer.seconds / total;
    return layers;
  }

 private:
  friend class Graph;
  friend struct detail::graph::Program;

  struct Shared {
    detail::graph::Program program;
    /// The steps' scratch for each number of threads, plus 1; 0 until it is first asked for. Working it
    /// out plans every layer, which would double the overhead of a small network's run.
    mutable std::array<std::atomic<Index>, 65> known_scratch{};
  };

  explicit Plan(std::shared_ptr<const Shared> shared) : shared_(std::move(shared)) {}

  Result<Index> step_scratch(int threads) const {
    if (threads >= std::ssize(shared_->known_scratch)) return step_scratch_bytes(shared_->program, threads);
    std::atomic<Index>& known = shared_->known_scratch[detail::to_size(threads)];
    if (const Index bytes = known.load(std::memory_order_relaxed); bytes > 0) return bytes - 1;
    Result<Index> bytes = step_scratch_bytes(shared_->program, threads);
    if (bytes) known.store(detail::size_sum(*bytes, 1), std::memory_order_relaxed);
    return bytes;
  }

  template <class F>
  Result<> execute(const detail::InputList& inputs, const detail::OutputList& outputs,
                   const detail::ContextRef& context, const F& finished) const {
    const detail::graph::Program& program = shared_->program;
    NNKERN_TRY(check_ports(program, inputs, outputs));
    const Result<Index> bytes = step_scratch(context.threads());
    NNKERN_TRY(bytes);
    const Result<std::byte*> memory = context.scratch(detail::size_sum(program.tensor_bytes, *bytes));
    NNKERN_TRY(memory);
    return detail::graph::Execution(program, inputs, outputs, context, *memory, *bytes).run(finished);
  }

  std::shared_ptr<const Shared> shared_;
};

}  // namespace nnkern::inline NNKERN_ISA

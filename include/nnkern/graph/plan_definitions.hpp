// Defines the members of `Plan` and `State`.
#pragma once

#include <chrono>

#include "nnkern/graph/plan.hpp"
#include "nnkern/graph/runtime/execution.hpp"

namespace nnkern {

NNKERN_DEFINITION std::span<const TensorInfo> Plan::inputs() const { return program_->inputs; }
NNKERN_DEFINITION std::span<const TensorInfo> Plan::outputs() const { return program_->outputs; }
NNKERN_DEFINITION Index Plan::weights_size() const { return program_->weights_bytes; }
NNKERN_DEFINITION Index Plan::arena_size() const { return program_->arena_bytes; }

NNKERN_DEFINITION Result<Index> Plan::scratch_size(int threads) const {
  using namespace detail::graph;
  threads = std::max(threads, 1);
  return detail::ContextRef::scratch_request(
      run_scratch_bytes(*program_, tensor_bytes(*program_, threads), step_scratch_bytes(*program_, threads)));
}

NNKERN_DEFINITION bool Plan::has_state() const { return program_->has_state; }

NNKERN_DEFINITION Result<State> Plan::create_state() const {
  Result<detail::Memory> memory =
      detail::Memory::allocate(detail::size_product({2, program_->state_bytes}), "a state");
  NNKERN_TRY(memory);
  State state;
  state.program_ = program_;
  state.memory_ = std::move(*memory);
  state.reset();
  return state;
}

NNKERN_DEFINITION void State::reset() {
  if (!program_) return;
  second_is_current_ = false;
  for (const detail::graph::StateSlot& slot : program_->states)
    std::memcpy(memory_.data() + slot.offset, slot.initial->data(), detail::to_size(slot.initial->size()));
}

NNKERN_DEFINITION Result<> Plan::run(const detail::InputList& inputs, const detail::OutputList& outputs,
                                     detail::ContextRef context) const {
  return run_steps(inputs, outputs, nullptr, context);
}

NNKERN_DEFINITION Result<> Plan::run(const detail::InputList& inputs, const detail::OutputList& outputs,
                                     State& state, detail::ContextRef context) const {
  return run_steps(inputs, outputs, &state, context);
}

NNKERN_DEFINITION Result<> Plan::run_steps(const detail::InputList& inputs, const detail::OutputList& outputs,
                                           State* state, const detail::ContextRef& context) const {
  return detail::graph::Execution::run(*program_, inputs, outputs, state, context,
                                       [](std::size_t /*step*/) {});
}

NNKERN_DEFINITION Result<std::vector<LayerProfile>> Plan::profile(const detail::InputList& inputs,
                                                                  const detail::OutputList& outputs, int runs,
                                                                  detail::ContextRef context) const {
  return time_steps(inputs, outputs, nullptr, runs, context);
}

NNKERN_DEFINITION Result<std::vector<LayerProfile>> Plan::profile(const detail::InputList& inputs,
                                                                  const detail::OutputList& outputs,
                                                                  State& state, int runs,
                                                                  detail::ContextRef context) const {
  return time_steps(inputs, outputs, &state, runs, context);
}

NNKERN_DEFINITION Result<std::vector<LayerProfile>> Plan::time_steps(
    const detail::InputList& inputs, const detail::OutputList& outputs, State* state, int runs,
    const detail::ContextRef& context) const {
  using Clock = std::chrono::steady_clock;
  if (runs < 1) return detail::invalid("profile: runs is ", runs, ", but must be at least 1");
  std::vector<LayerProfile> layers;
  for (const detail::graph::Step& step : program_->steps) {
    const char* const algorithm = program_->bound_steps[layers.size()].layer.kernel();
    layers.push_back(
        {.name = step.name,
         .op = step.layer.traits.name,
         .kernel = algorithm != nullptr && step.layer.prepared ? algorithm : step.layer.op->instructions(),
         .shape = step.y.info.shape});
    if (step.turned) layers.back().shape = detail::image_extents(NHWC, step.y.info.shape).in(NCHW);
    for (const auto& follower : step.followers)
      layers.back().op.append("+").append(follower.layer.traits.name);
  }
  std::vector<double> seconds;
  for (int pass = 0; pass < runs; ++pass) {
    seconds.assign(layers.size(), 0);
    Clock::time_point start = Clock::now();
    NNKERN_TRY(
        detail::graph::Execution::run(*program_, inputs, outputs, state, context, [&](std::size_t step) {
          const Clock::time_point end = Clock::now();
          seconds[step] += std::chrono::duration<double>(end - std::exchange(start, end)).count();
        }));
    for (std::size_t i = 0; i < layers.size(); ++i)
      layers[i].seconds = pass == 0 ? seconds[i] : std::min(layers[i].seconds, seconds[i]);
  }
  double total = std::numeric_limits<double>::min();
  for (const LayerProfile& layer : layers) total += layer.seconds;
  for (LayerProfile& layer : layers) layer.share = layer.seconds / total;
  return layers;
}

}  // namespace nnkern

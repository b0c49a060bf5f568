// One run of a program, on the caller's buffers and scratch.
//
// Steps were bound for contiguous inputs and outputs. Where the caller's view has other strides, the steps
// that use it as a whole are bound again, on the stack; for any others it is copied to or from a stand-in.
#pragma once

#include "nnkern/graph/runtime/chain_run.hpp"
#include "nnkern/graph/runtime/ports.hpp"
#include "nnkern/graph/state.hpp"
#include "nnkern/spec/image.hpp"

namespace nnkern::detail::graph {

/// All the scratch of a run: the tensors, the notes of `Ports`, and what the steps need.
inline Index run_scratch_bytes(const Program& program, Index tensors, Index step_scratch) {
  return size_sum(size_sum(tensors, Ports::scratch_bytes(program)), step_scratch);
}

class Execution {
 public:
  /// Calls `finished(step number)` after each step, or each band of one. `state` is null if the caller gave
  /// none.
  template <class F>
  static Result<> run(const Program& program, const InputList& inputs, const OutputList& outputs,
                      State* state, const ContextRef& context, const F& finished) {
    if (state == nullptr && program.has_state)
      return invalid("plan: the plan has state, so a run needs a State from its create_state");
    if (state != nullptr && state->program_.get() != &program)
      return invalid("plan: the State was not made by this plan's create_state");
    const Threads threads = context;
    const Index step_scratch = step_scratch_bytes(program, threads.count);
    const Index tensors = tensor_bytes(program, threads.count);
    const Index bytes = run_scratch_bytes(program, tensors, step_scratch);
    const Result<Byte*> memory = context.scratch(bytes);
    if (!memory) NNKERN_TRY(Ports::check_views(program, inputs, outputs));  // the more telling error
    NNKERN_TRY(memory);
    Ports ports(program, inputs, outputs, *memory, *memory + tensors);
    NNKERN_TRY(ports.check());
    if (state != nullptr) {
      const Index current = state->second_is_current_ ? program.state_bytes : 0;
      ports.set_state(state->memory_.data() + current,
                      state->memory_.data() + (program.state_bytes - current));
    }
    const Execution execution(program, ports, {*memory + (bytes - step_scratch), to_size(step_scratch)},
                              threads);
    NNKERN_TRY(execution.run_steps(finished));
    if (state != nullptr) state->second_is_current_ = !state->second_is_current_;
    return {};
  }

 private:
  Execution(const Program& program, const Ports& ports, std::span<Byte> scratch, const Threads& threads)
      : program_(program), ports_(ports), scratch_(scratch), threads_(threads) {}

  template <class F>
  Result<> run_steps(const F& finished) const {
    const bool strided = ports_.any_strided();
    if (strided) NNKERN_TRY(copy_stand_ins(false));
    const std::uintptr_t* const bases = ports_.bases();
    std::array<const Byte*, most_inputs> x;
    Frame frame{.x = x.data(), .scratch = scratch_.data(), .threads = threads_};
    const std::span<const BoundStep> steps = program_.bound_steps;
    for (std::size_t number = 0; number < steps.size();) {
      const BoundStep& step = steps[number];
      if (step.chain != nullptr && step.chain->suits(threads_.count)) [[unlikely]] {
        run_chain(program_, *step.chain, bases, frame, finished);
        number += step.chain->steps.size();
        finished(number - 1);
        continue;
      }
      if (strided && step.uses_ports && meets_strides(step)) [[unlikely]] {
        NNKERN_TRY(bind_and_run(program_.steps[number]));
      } else {
        frame.y = resolve(step.y, bases);
        for (std::size_t i = 0; i < step.inputs; ++i) x[i] = resolve(step.x[i], bases);
        if (step.checks_indices) [[unlikely]]
          NNKERN_TRY(check_indices(number, frame));
        step.followers.empty() ? step.layer.run(frame)
                               : run_with_followers(program_.steps[number], step, step.layer, frame);
      }
      finished(number++);
    }
    if (strided) NNKERN_TRY(copy_stand_ins(true));
    return {};
  }

  [[gnu::noinline]] Result<> check_indices(std::size_t number, const Frame& frame) const {
    return about_step(program_.steps[number], program_.bound_steps[number].layer.check_indices(frame));
  }

  static Result<> about_step(const Step& step, const Result<>& result) {
    if (result) return {};
    return named_error(step.name, result.error());
  }

  /// Whether an address is that of a caller's view which the steps use as it is, and which is not contiguous.
  bool is_strided(const Address& address) const {
    if (address.base < Address::first_port) return false;
    const std::size_t number = address.base - Address::first_port;
    return ports_.port(number).stand_in < 0 && !ports_.view(number).contiguous();
  }

  bool meets_strides(const BoundStep& step) const {
    return is_strided(step.y) ||
           std::any_of(step.x.begin(), step.x.end(), [&](const Address& x) { return is_strided(x); });
  }

  Result<> bind_and_run(const Step& step) const {
    const auto view = [&](const Operand& operand) -> AnyView {
      const TensorInfo& info = operand.info;
      const Address address = address_of(program_, operand);
      const Strides strides = is_strided(address) ? ports_.view(address.base - Address::first_port).strides()
                                                  : operand.place.at.strides;
      return {info.type, resolve(address, ports_.bases()), info.shape, strides, info.quantization};
    };
    const Result<> result =
        StepCalls(step, view).for_each(threads_.count, [&](const Layer& layer, const Call& call) {
          return bind_and_run(layer, call);
        });
    return about_step(step, result);
  }

  Result<> bind_and_run(const Operation& operation, const Call& call) const {
    std::array<const Byte*, most_inputs> x;
    for (std::size_t i = 0; i < call.x.size(); ++i) x[i] = static_cast<const Byte*>(call.x[i].data());
    Frame frame{.y = static_cast<Byte*>(call.y.data()),
                .x = x.data(),
                .scratch = scratch_.data(),
                .threads = threads_};
    Result<> checked;
    NNKERN_TRY(operation.bind(call, [&](const Bound& bound) {
      if (checked && bound.check_indices != nullptr) checked = bound.check_indices(bound.state, frame);
      if (checked) run_with_table(bound, frame);
    }));
    return checked;
  }

  /// Fills the stand-ins of strided inputs, or empties those of strided outputs.
  Result<> copy_stand_ins(bool outputs) const {
    for (std::size_t number = 0; number < ports_.count(); ++number) {
      if (ports_.is_output(number) != outputs || ports_.port(number).stand_in < 0) continue;
      const AnyView given = ports_.view(number);
      if (given.contiguous()) continue;
      const AnyView stand_in(given.type(), resolve({Address::first_port + number}, ports_.bases()),
                             given.shape(), given.quantization());
      const AnyConstView& from = outputs ? stand_in : given;
      NNKERN_TRY(bind_and_run(copy_layer(),
                              {.x = {&from, 1}, .y = outputs ? given : stand_in, .threads = threads_.count}));
    }
    return {};
  }

  const Program& program_;
  const Ports& ports_;
  std::span<Byte> scratch_;
  Threads threads_;
};

}  // namespace nnkern::detail::graph

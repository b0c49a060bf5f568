// Binds every step of a program, for the strides that placement gave its operands.
#pragma once

#include "nnkern/graph/runtime/chain_binding.hpp"
#include "nnkern/graph/runtime/followers.hpp"

namespace nnkern::detail::graph {

/// A step as calls of its operators: the layer's own, and then one for each follower, in place.
class StepCalls {
 public:
  /// `view(operand)` gives the view of each operand that is there.
  StepCalls(const Step& step, FunctionRef<AnyView(const Operand&)> view) : step_(step), y_(view(step.y)) {
    for (std::size_t i = 0; i < step.x.size(); ++i) {
      if (step.x[i].place.home != Home::Absent) x_[i] = view(step.x[i]);
    }
  }

  /// Calls `f(layer, call)` for each in turn, until one fails.
  Result<> for_each(int threads, FunctionRef<Result<>(const Layer&, const Call&)> f) const {
    const Layer& layer = step_.layer;
    NNKERN_TRY(f(layer, {.x = {x_.data(), step_.x.size()},
                         .y = output_before(0),
                         .threads = threads,
                         .prepared = layer.prepared.get()}));
    for (std::size_t i = 0; i < step_.followers.size(); ++i) {
      const Follower& follower = step_.followers[i];
      std::array<AnyConstView, 2> x{output_before(i), output_before(i)};
      if (follower.other != absent) x[follower.other_first ? 0 : 1] = x_[follower.other];
      NNKERN_TRY(f(follower.layer, {.x = {x.data(), follower.other != absent ? 2U : 1U},
                                    .y = output_before(i + 1),
                                    .threads = threads}));
    }
    return {};
  }

 private:
  /// The step's output, in the quantisation that it has before that follower runs.
  AnyView output_before(std::size_t follower) const {
    if (follower == step_.followers.size()) return y_;
    return {y_.type(), y_.data(), y_.shape(), y_.strides(), step_.followers[follower].input};
  }

  const Step& step_;
  AnyView y_;
  std::array<AnyConstView, most_inputs> x_;
};

inline AnyView phantom_operand(const Operand& operand) { return phantom(operand.info, operand.place.at); }

inline Address address_of(const Program& program, const Operand& operand) {
  const Place& place = operand.place;
  const auto offset = static_cast<std::uintptr_t>(place.at.offset * element_size(operand.info.type));
  switch (place.home) {
    case Home::Arena:
      return {Address::arena, offset + static_cast<std::uintptr_t>(program.arena_offsets[place.buffer])};
    case Home::Constant:
      return {Address::absolute,
              offset + reinterpret_cast<std::uintptr_t>(program.constants[place.buffer]->data())};
    case Home::Input: return {Address::first_port + place.buffer, offset};
    case Home::Output: return {Address::first_port + program.inputs.size() + place.buffer, offset};
    case Home::State:
    case Home::NextState:
      return {place.home == Home::State ? Address::state : Address::next_state,
              offset + static_cast<std::uintptr_t>(program.states[place.buffer].offset)};
    default: return {};
  }
}

inline Byte* resolve(const Address& address, const std::uintptr_t* bases) {
  return reinterpret_cast<Byte*>(bases[address.base] + address.offset);  // NOLINT(performance-no-int-to-ptr)
}

inline Result<> bind_step(const Program& program, const Step& step, BoundStep& bound) {
  const auto is_given = [&](const Operand& operand) {
    const Place& place = operand.place;
    return (place.home == Home::Input && program.input_ports[place.buffer].stand_in < 0) ||
           (place.home == Home::Output && program.output_ports[place.buffer].stand_in < 0);
  };
  bound.uses_ports = is_given(step.y) || std::any_of(step.x.begin(), step.x.end(), is_given);
  bound.inputs = step.x.size();
  bound.y = address_of(program, step.y);
  for (std::size_t i = 0; i < step.x.size(); ++i) bound.x[i] = address_of(program, step.x[i]);

  const auto bind = [&](const Layer& layer, const Call& call) -> Result<> {
    Result<BoundOperator> one = BoundOperator::bind(layer, call);
    NNKERN_TRY(one);
    (&layer == &step.layer ? bound.layer : bound.followers.emplace_back()) = std::move(*one);
    return {};
  };
  const StepCalls calls(step, [](const Operand& operand) { return phantom_operand(operand); });
  NNKERN_TRY(calls.for_each(1, bind));
  bound.fused = fuse_into_tiles(program, step);

  std::array<const Byte*, most_inputs> constants{};
  std::size_t known = 1;  // the inputs from 1 to before this one are constants
  for (const std::uintptr_t zero = 0; known < bound.inputs && bound.x[known].base == Address::absolute;
       ++known)
    constants[known] = resolve(bound.x[known], &zero);
  const Frame frame{.x = constants.data()};
  bound.checks_indices = known == 1 && bound.layer.has_indices();
  if (known > 1) NNKERN_TRY(bound.layer.check_indices(frame));
  return known < bound.inputs ? Result<>() : bound.layer.keep_tables(frame);
}

/// The bytes of the packed weights and the constants, each counted once.
inline Index weights_bytes(const Program& program) {
  std::vector<const Memory*> all;
  for (const auto& constant : program.constants) all.push_back(constant.get());
  for (const Step& step : program.steps) {
    if (step.layer.prepared)
      step.layer.prepared->for_each_memory([&](const Memory& memory) { all.push_back(&memory); });
  }
  std::sort(all.begin(), all.end(), std::less<>());
  Index bytes = 0;
  for (std::size_t i = 0; i < all.size(); ++i) bytes += i > 0 && all[i] == all[i - 1] ? 0 : all[i]->size();
  return bytes;
}

inline Result<> bind_steps(Program& program) {
  program.bound_steps.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    const Result<> bound = bind_step(program, step, program.bound_steps.emplace_back());
    if (!bound) return named_error(step.name, bound.error());
  }
  for (Chain& chain : program.chains) {
    program.bound_steps[chain.first].chain = &chain;
    for (std::size_t i = 0; i < chain.steps.size(); ++i) {
      const Step& step = program.steps[chain.first + i];
      if (const Result<> bound = bind_bands(chain, i, step); !bound)
        return named_error(step.name, bound.error());
    }
  }
  program.weights_bytes = weights_bytes(program);
  return {};
}

/// The bytes of the tensors: the arena, the stand-ins, and the values within chains that these threads run
/// whole.
inline Index tensor_bytes(const Program& program, int threads) {
  Index within = 0;
  for (const Chain& chain : program.chains)
    within = std::max(within, chain.suits(threads) ? 0 : chain.whole_bytes);
  return size_sum(program.tensor_bytes, within);
}

/// The most scratch that any step or chain needs, with any strides.
inline Index step_scratch_bytes(const Program& program, int threads) {
  const bool remembered = threads < std::ssize(program.known_scratch);
  if (const Index known =
          remembered ? program.known_scratch[to_size(threads)].load(std::memory_order_relaxed) : 0;
      known > 0)
    return known - 1;
  Index most = 0;
  for (std::size_t number = 0; number < program.steps.size(); ++number) {
    if (const Chain* chain = program.bound_steps[number].chain; chain != nullptr && chain->suits(threads)) {
      const Index each = size_sum(chain->scratch_bytes, chain->buffer_bytes);
      most = std::max(most, size_sum(chain->scratch_bytes, size_product({threads - 1, each})));
      number += chain->steps.size() - 1;
      continue;
    }
    const Step& step = program.steps[number];
    if (step.layer.op->scratch_bytes == nullptr) continue;  // followers need none
    std::array<AnyConstView, most_inputs> x;
    for (std::size_t i = 0; i < step.x.size(); ++i) {
      if (step.x[i].place.home != Home::Absent) x[i] = phantom_operand(step.x[i]);
    }
    most = std::max(most, step.layer.scratch_bytes({.x = x,
                                                    .y = phantom_operand(step.y),
                                                    .threads = threads,
                                                    .prepared = step.layer.prepared.get()}));
  }
  if (remembered) program.known_scratch[to_size(threads)].store(size_sum(most, 1), std::memory_order_relaxed);
  return most;
}

}  // namespace nnkern::detail::graph

// One run of a program, on the caller's buffers and scratch.
#pragma once

#include "nnkern/graph/passes/fuse.hpp"
#include "nnkern/graph/runtime/program.hpp"
#include "nnkern/spec/view_list.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// The most scratch that any step needs.
inline Result<Index> step_scratch_bytes(const Program& program, int threads) {
  Index most = 0;
  for (const Step& step : program.steps) {
    if (step.layer.scratch == nullptr) continue;
    std::array<AnyConstView, most_inputs> x;
    for (std::size_t i = 0; i < step.x.size(); ++i) x[i] = phantom_input(step.x[i].info);
    const Result<Index> bytes = step.layer.scratch(step.layer, x, threads);
    if (!bytes) return named_error(step.name, bytes.error());
    most = std::max(most, *bytes);
  }
  return most;
}

/// After this no step can refuse its operands.
inline Result<> check_ports(const Program& program, const InputList& inputs, const OutputList& outputs) {
  if (inputs.size() != std::ssize(program.inputs) || outputs.size() != std::ssize(program.outputs)) {
    return invalid("plan: there are ", inputs.size(), " inputs and ", outputs.size(), " outputs, expected ",
                   program.inputs.size(), " and ", program.outputs.size());
  }
  const auto check = [](const Port& port, const AnyConstView& view, const TensorInfo& info) -> Result<> {
    NNKERN_TRY(check_typed("plan", port.label.c_str(), view, info.type));
    NNKERN_TRY(check_shaped("plan", port.label.c_str(), view, info.shape));
    return check_same_quantization("plan", port.label.c_str(), view.quantization(), info.quantization);
  };
  for (Index i = 0; i < inputs.size(); ++i)
    NNKERN_TRY(check(program.input_ports[to_size(i)], inputs[i], program.inputs[to_size(i)]));
  for (Index o = 0; o < outputs.size(); ++o) {
    const AnyView y = outputs[o];
    const Port& port = program.output_ports[to_size(o)];
    NNKERN_TRY(check(port, y, program.outputs[to_size(o)]));
    NNKERN_TRY(check_writable("plan", port.label.c_str(), y));
    const AddressRange written = address_range(y);
    for (Index i = 0; i < inputs.size() + o; ++i) {
      const bool is_input = i < inputs.size();
      const Index number = is_input ? i : i - inputs.size();
      const AddressRange other = address_range(is_input ? inputs[number] : outputs[number]);
      if (other.end <= written.begin || written.end <= other.begin) continue;
      return invalid("plan: the addresses of ", port.label.c_str(), " meet those of ",
                     (is_input ? program.input_ports : program.output_ports)[to_size(number)].label.c_str());
    }
  }
  return {};
}

class Execution {
 public:
  /// `memory` holds `program.tensor_bytes` and then `step_scratch`.
  Execution(const Program& program, const InputList& inputs, const OutputList& outputs,
            const ContextRef& outer, std::byte* memory, Index step_scratch)
      : program_(program), inputs_(inputs), outputs_(outputs), memory_(memory) {
    const std::span scratch(memory + program.tensor_bytes, to_size(step_scratch));
    context_ = outer.executor() != nullptr ? Context(*outer.executor(), scratch) : Context(scratch);
  }

  /// Calls `finished(step number)` after each step.
  template <class F>
  Result<> run(const F& finished) {
    const ContextRef context(context_);
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
      const AnyConstView given = inputs_[static_cast<Index>(i)];
      if (is_replaced(program_.input_ports[i], given))
        copy_view(given, stand_in(program_.input_ports[i], given), context);
    }
    std::array<AnyConstView, most_inputs> x;
    for (std::size_t number = 0; number < program_.steps.size(); ++number) {
      const Step& step = program_.steps[number];
      for (std::size_t i = 0; i < step.x.size(); ++i) x[i] = resolve(step.x[i]);
      const AnyView y = resolve(step.y);
      const Call call{{x.data(), step.x.size()}, y, context};
      const Result<> result = step.followers.empty() ? step.layer.run(step.layer, call)
                                                     : run_fused(step.layer, step.followers, call);
      if (!result) return named_error(step.name, result.error());
      finished(number);
    }
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const AnyView given = outputs_[static_cast<Index>(i)];
      if (is_replaced(program_.output_ports[i], given))
        copy_view(stand_in(program_.output_ports[i], given), given, context);
    }
    return {};
  }

 private:
  static bool is_replaced(const Port& port, const AnyConstView& given) {
    return port.stand_in >= 0 && !given.contiguous();
  }

  AnyView stand_in(const Port& port, const AnyConstView& given) const {
    return {given.type(), memory_ + port.stand_in, given.shape(), given.quantization()};
  }

  /// Writable whatever its home: placement never makes an input or a constant a step's output.
  AnyView resolve(const Operand& operand) const {
    const TensorInfo& info = operand.info;
    const Place& place = operand.place;
    const auto view = [&](std::byte* buffer) -> AnyView {
      return {info.type, buffer + place.at.offset * element_size(info.type), info.shape, place.at.strides,
              info.quantization};
    };
    if (place.home == Home::Absent) return {};
    if (place.home == Home::Arena) return view(memory_ + program_.arena_offsets[place.buffer]);
    if (place.home == Home::Constant) return view(program_.constants[place.buffer]);
    const auto number = static_cast<Index>(place.buffer);
    const AnyConstView given = place.home == Home::Input ? inputs_[number] : outputs_[number];
    const Port& port =
        (place.home == Home::Input ? program_.input_ports : program_.output_ports)[place.buffer];
    auto* data = static_cast<std::byte*>(const_cast<void*>(given.data()));
    if (port.stand_in < 0) return {info.type, data, info.shape, given.strides(), info.quantization};
    return view(is_replaced(port, given) ? memory_ + port.stand_in : data);
  }

  const Program& program_;
  const InputList& inputs_;
  const OutputList& outputs_;
  std::byte* memory_;
  Context context_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

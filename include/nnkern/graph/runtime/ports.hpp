// The caller's views in one run of a program: checks them, and notes where they are.
#pragma once

#include "nnkern/graph/runtime/program.hpp"
#include "nnkern/spec/view_list.hpp"

namespace nnkern::detail::graph {

class Ports {
 public:
  /// A few ports are noted on the stack. Only more than that take scratch.
  static Index scratch_bytes(const Program& program) {
    const std::size_t count = program.inputs.size() + program.outputs.size();
    return count <= few
               ? 0
               : aligned_size(static_cast<Index>(count * sizeof(Range) +
                                                 (Address::first_port + count) * sizeof(std::uintptr_t)));
  }

  /// `memory` is where the arena starts, and `scratch` has `scratch_bytes`.
  Ports(const Program& program, const InputList& inputs, const OutputList& outputs, Byte* memory,
        Byte* scratch)
      : program_(program),
        inputs_(inputs),
        outputs_(outputs),
        count_(program.inputs.size() + program.outputs.size()),
        ranges_(count_ <= few ? own_ranges_ : reinterpret_cast<Range*>(scratch)),
        bases_(count_ <= few ? own_bases_ : reinterpret_cast<std::uintptr_t*>(ranges_ + count_)) {
    bases_[Address::absolute] = 0;
    bases_[Address::arena] = reinterpret_cast<std::uintptr_t>(memory);
  }
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;

  /// The part of `check` that needs no memory.
  static Result<> check_views(const Program& program, const InputList& inputs, const OutputList& outputs) {
    NNKERN_TRY(check_counts(program, inputs, outputs));
    for (std::size_t i = 0; i < program.inputs.size(); ++i)
      NNKERN_TRY(check_view(program.input_ports[i], inputs[static_cast<Index>(i)], program.inputs[i]));
    for (std::size_t i = 0; i < program.outputs.size(); ++i)
      NNKERN_TRY(check_view(program.output_ports[i], outputs[static_cast<Index>(i)], program.outputs[i]));
    return {};
  }

  /// After this a step can refuse only the values of its indices.
  Result<> check() {
    const std::size_t first_output = program_.inputs.size();
    NNKERN_TRY(check_counts(program_, inputs_, outputs_));
    for (std::size_t i = 0; i < first_output; ++i) {
      const auto check_input = [&](const AnyConstView& x) { return note(i, x, program_.inputs[i]); };
      NNKERN_TRY(inputs_.with(static_cast<Index>(i), check_input));
    }
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const auto check_output = [&](const AnyView& y) -> Result<> {
        NNKERN_TRY(note(first_output + i, y, program_.outputs[i]));
        const Port& own = program_.output_ports[i];
        if (y.data() != nullptr && y.strides() == own.dense) return {};
        return check_writable("plan", own.label.c_str(), y);
      };
      NNKERN_TRY(outputs_.with(static_cast<Index>(i), check_output));
    }
    for (const PinnedInput& pinned : program_.pinned) NNKERN_TRY(check_pinned(pinned));
    return count_ <= few && !any_output_meets() ? Result<>() : check_apart();
  }

  /// The halves of the `State` that the run reads and writes.
  void set_state(const Byte* current, Byte* next) {
    bases_[Address::state] = reinterpret_cast<std::uintptr_t>(current);
    bases_[Address::next_state] = reinterpret_cast<std::uintptr_t>(next);
  }

  /// For `Address`.
  const std::uintptr_t* bases() const { return bases_; }

  /// Whether some view is not contiguous.
  bool any_strided() const { return any_strided_; }

  /// Ports are numbered through the inputs and then the outputs.
  std::size_t count() const { return count_; }
  const Port& port(std::size_t number) const {
    return is_output(number) ? program_.output_ports[number - program_.inputs.size()]
                             : program_.input_ports[number];
  }
  bool is_output(std::size_t number) const { return number >= program_.inputs.size(); }

  /// Writable whatever it was: placement never makes an input a step's output.
  AnyView view(std::size_t number) const {
    if (is_output(number)) return outputs_[static_cast<Index>(number - program_.inputs.size())];
    const AnyConstView x = inputs_[static_cast<Index>(number)];
    return {x.type(), const_cast<void*>(x.data()), x.shape(), x.strides(), x.quantization()};
  }

 private:
  static constexpr std::size_t few = 16;

  struct Range {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::size_t port;
  };

  static Result<> check_counts(const Program& program, const InputList& inputs, const OutputList& outputs) {
    if (inputs.size() == std::ssize(program.inputs) && outputs.size() == std::ssize(program.outputs))
      return {};
    return invalid("plan: there are ", inputs.size(), " inputs and ", outputs.size(), " outputs, expected ",
                   program.inputs.size(), " and ", program.outputs.size());
  }

  static Result<> check_view(const Port& own, const AnyConstView& given, const TensorInfo& info) {
    NNKERN_TRY(check_typed("plan", own.label.c_str(), given, info.type));
    NNKERN_TRY(check_shaped("plan", own.label.c_str(), given, info.shape));
    return check_same_quantization("plan", own.label.c_str(), given.quantization(), info.quantization);
  }

  Result<> note(std::size_t number, const AnyConstView& given, const TensorInfo& info) {
    const Port& own = port(number);
    if (!given.valid() || given.type() != info.type || given.shape() != info.shape ||
        given.quantization() != info.quantization) [[unlikely]] {
      NNKERN_TRY(check_view(own, given, info));
    }
    const auto first = reinterpret_cast<std::uintptr_t>(given.data());
    bases_[Address::first_port + number] = first;
    if (given.strides() == own.dense && own.bytes > 0) [[likely]] {
      ranges_[number] = {first, first + static_cast<std::uintptr_t>(own.bytes), number};
      return {};
    }
    const AddressRange range = address_range(given);
    ranges_[number] = {range.begin, range.end, number};
    if (given.contiguous()) return {};
    any_strided_ = true;
    if (own.stand_in >= 0)
      bases_[Address::first_port + number] =
          bases_[Address::arena] + static_cast<std::uintptr_t>(own.stand_in);
    return {};
  }

  Result<> check_pinned(const PinnedInput& pinned) const {
    const AnyConstView x = inputs_[static_cast<Index>(pinned.input)];
    const Index size = element_size(x.type());
    const Index run = x.contiguous() ? x.shape().elements() : 1;  // elements that are compared at once
    for (Index element = 0; element < x.shape().elements(); element += run) {
      Index offset = 0;
      Index rest = element;
      for (int axis = x.rank() - 1; axis >= 0; rest /= x.shape()[axis--])
        offset += rest % x.shape()[axis] * x.strides()[axis];
      if (std::memcmp(static_cast<const Byte*>(x.data()) + offset * size,
                      pinned.elements.data() + element * size, to_size(run * size)) != 0) {
        return invalid("plan: ", port(pinned.input).label.c_str(),
                       " differs from the value that the plan was compiled for, on which its layers depend");
      }
    }
    return {};
  }

  /// For a few ports, trying all pairs is faster than sorting them.
  bool any_output_meets() const {
    bool meets = false;
    for (std::size_t y = program_.inputs.size(); y < count_; ++y) {
      for (std::size_t other = 0; other < y; ++other)
        meets = meets || (ranges_[y].begin < ranges_[other].end && ranges_[other].begin < ranges_[y].end);
    }
    return meets;
  }

  /// In the order of their starts, a range can meet an earlier one only if it meets the one that reaches
  /// furthest. Inputs may meet each other.
  Result<> check_apart() const {
    std::sort(ranges_, ranges_ + count_, [](const Range& a, const Range& b) { return a.begin < b.begin; });
    Range furthest{};
    Range furthest_output{};
    for (const Range& range : std::span(ranges_, count_)) {
      const bool written = is_output(range.port);
      if (const Range& other = written ? furthest : furthest_output; range.begin < other.end) {
        return invalid("plan: the addresses of ", port(std::max(range.port, other.port)).label.c_str(),
                       " meet those of ", port(std::min(range.port, other.port)).label.c_str());
      }
      if (range.end > furthest.end) furthest = range;
      if (written) furthest_output = range;
    }
    return {};
  }

  const Program& program_;
  const InputList& inputs_;
  const OutputList& outputs_;
  std::size_t count_;
  Range own_ranges_[few];
  std::uintptr_t own_bases_[Address::first_port + few];
  Range* ranges_;
  std::uintptr_t* bases_;
  bool any_strided_ = false;
};

}  // namespace nnkern::detail::graph

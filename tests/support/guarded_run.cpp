#include "guarded_run.hpp"

#include <deque>

#include "catch.hpp"

namespace nnkern::test {
namespace {

/// The inputs and the output of one call, in guarded memory.
class PlacedCall {
 public:
  PlacedCall(const Inputs& inputs, const Sample& y, const Conditions& conditions, Random& random)
      : samples_(inputs), output_index_(conditions.in_place.value_or(inputs.size())) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const AnyView& view = places_.emplace_back(inputs[i], conditions.arrangement, random).view();
      if (view.present()) copy(inputs[i].view(), view);
      inputs_.push_back(view);
    }
    if (!conditions.in_place) places_.emplace_back(y, conditions.arrangement, random);
    const AnyView& room = places_[output_index_].view();
    output_ = AnyView(y.type(), room.data(), y.shape(), room.strides(), y.quantization());
  }

  std::span<const AnyConstView> inputs() const { return inputs_; }
  const AnyView& output() const { return output_; }

  std::string description() const {
    std::string lines;
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      lines += text("\ninput ", i, ": ") + describe(inputs_[i]);
    return lines + (output_index_ < inputs_.size() ? "\noutput, in place: " : "\noutput: ") +
           describe(output_);
  }

  /// Wipes all inputs but the first. False if one of them had been written to.
  bool destroy_weights() {
    live_inputs_ = 1;
    bool intact = true;
    for (std::size_t i = 1; i < inputs_.size(); ++i) intact = wipe_input(i) && intact;
    return intact;
  }

  /// Wipes everything, and tells what was written that should not have been.
  std::string stray_write(bool refused) {
    if (refused && output_index_ == inputs_.size() && !places_.back().blank()) return "a refused call wrote";
    for (std::size_t i = 0; i < std::min(live_inputs_, inputs_.size()); ++i) {
      if ((refused || i != output_index_) && !wipe_input(i)) return text("input ", i, " was written to");
    }
    return places_[output_index_].gaps_untouched() ? "" : "a byte outside the output was written";
  }

 private:
  bool wipe_input(std::size_t i) {
    if (!inputs_[i].present()) return true;
    return Sample(inputs_[i]).bytes() == samples_[i].bytes() && places_[i].gaps_untouched();
  }

  const Inputs& samples_;
  std::size_t output_index_;
  std::size_t live_inputs_ = SIZE_MAX;
  std::deque<Placement> places_;
  std::vector<AnyConstView> inputs_;
  AnyView output_;
};

/// Runs with `bytes` of lent scratch.
void run_with_scratch(const Subject& subject, const Call& call, Index bytes, Executor* executor,
                      Random& random, Outcome& outcome) {
  // The operator aligns the start. From one byte past a boundary, that leaves no slack at the end.
  const Index skew = random.one_in(4) ? random.between(0, 63) : 63 - bytes % 64;
  const GuardedBuffer scratch(bytes, GuardedBuffer::Guard::After, skew,
                              random.pick<std::uint8_t>({0xFF, 0x7B}));
  Context context = executor != nullptr ? Context(*executor, scratch.bytes()) : Context(scratch.bytes());
  const std::size_t before = allocations();
  outcome.result = subject.run({call.layout, call.inputs, call.output, context});
  if (allocations() != before) outcome.fault = "the run allocated";
  scratch.wipe();
  if (!scratch.blank()) outcome.fault = "a byte outside the scratch was written";
}

}  // namespace

Outcome guarded_run(const Subject& subject, Layout layout, const Inputs& inputs, const Sample& y,
                    const Conditions& conditions, Random& random) {
  PlacedCall placed(inputs, y, conditions, random);
  Context context = conditions.executor != nullptr ? Context(*conditions.executor) : Context();
  const Call call{layout, placed.inputs(), placed.output(), context};
  Outcome outcome{.call = subject.name + text(", ", context.threads(), " threads") + placed.description()};
  INFO(outcome.call);  // shown if a guard page is hit

  if (subject.prepare) {
    {
      const AllocationLimit limit(conditions.allocations_granted);
      outcome.result = subject.prepare(call);
    }
    if (!placed.destroy_weights()) outcome.fault = "preparing wrote to the weights";
    if (outcome.result && subject.kernel) outcome.call += "\nkernel: " + subject.kernel();
  }
  if (outcome.result && (conditions.scratch == Scratch::Owned || !subject.allocation_free)) {
    const AllocationLimit limit(conditions.allocations_granted);
    outcome.result = subject.run(call);
  } else if (outcome.result) {
    const bool lends = subject.scratch && conditions.scratch == Scratch::Stated;
    const Result<Index> bytes = lends ? subject.scratch(call) : Index{0};
    run_with_scratch(subject, call, bytes ? *bytes : 0, conditions.executor, random, outcome);
    if (!bytes && outcome.result)
      outcome.fault = text("no scratch size for a valid call: ", bytes.error().message());
  }

  if (outcome.result) outcome.y = Sample(placed.output());
  if (outcome.fault.empty()) outcome.fault = placed.stray_write(!outcome.result);
  return outcome;
}

}  // namespace nnkern::test

// Runs work as soon as it is bound, which takes no memory but scratch.
#pragma once

#include "nnkern/core/bound.hpp"

namespace nnkern::detail {

/// As many as a batch norm has. Only `concat` takes more, and is run two inputs at a time.
inline constexpr std::size_t most_inputs = 5;

/// Fills the table, if there is one, and runs.
inline void run_with_table(const Bound& bound, Frame& frame) {
  if (bound.fill_table != nullptr) {
    bound.fill_table(bound.state, frame, frame.scratch);
    frame.table = frame.scratch;
  }
  bound.run(bound.state, frame);
}

/// Runs each `Bound` that `bind(emit)` gives, on the elements of x and y, with scratch from the context.
inline Result<> run_at_once(Views x, const AnyView& y, const ContextRef& context,
                            FunctionRef<Result<>(Emit)> bind) {
  std::array<const Byte*, most_inputs> inputs;
  for (std::size_t i = 0; i < x.size(); ++i) inputs[i] = static_cast<const Byte*>(x[i].data());
  Frame frame{.y = static_cast<Byte*>(y.data()), .x = inputs.data(), .threads = context};
  Result<> outcome;
  NNKERN_TRY(bind([&](const Bound& bound) {
    if (outcome && bound.check_indices != nullptr) outcome = bound.check_indices(bound.state, frame);
    if (outcome && bound.scratch_bytes > 0) {
      const Result<Byte*> scratch = context.scratch(bound.scratch_bytes);
      if (scratch) frame.scratch = *scratch;
      if (!scratch) outcome = scratch.error();
    }
    if (outcome) run_with_table(bound, frame);
  }));
  NNKERN_TRY(outcome);
  return {};
}

}  // namespace nnkern::detail

// Works out which rows each step of a chain makes for a band. Steps whose outputs leave the chain share their
// rows out evenly. Going backwards from those, every other step makes what its readers need.
#pragma once

#include "nnkern/graph/runtime/chain.hpp"

namespace nnkern::detail::graph {

inline void extend(RowRange& range, const RowRange& more) {
  range = {std::min(range.begin, more.begin), std::max(range.end, more.end)};
}

inline constexpr RowRange no_rows{INT64_MAX, 0};

/// Into how many bands a step's rows can be cut.
inline Index units_of(const StepRows& step) { return (step.y.height + step.unit - 1) / step.unit; }

/// Band `number`, for a thread that has no rows to carry.
inline Band starting_band(const Chain& chain, Index number) {
  Band band{.made = std::vector<RowRange>(chain.steps.size()),
            .held = std::vector<RowRange>(chain.buffers.size(), no_rows)};
  std::vector<RowRange> needed = band.held;
  for (std::size_t i = chain.steps.size(); i-- > 0;) {
    const StepRows& step = chain.steps[i];
    const bool leaves = step.y.buffer == RowAccess::outside;
    const RowRange units =
        leaves ? RowRange{units_of(step) * number / chain.bands, units_of(step) * (number + 1) / chain.bands}
               : RowRange{needed[step.y.buffer].begin / step.unit,
                          (needed[step.y.buffer].end + step.unit - 1) / step.unit};
    band.made[i] = {units.begin * step.unit, std::min(units.end * step.unit, step.y.height)};
    if (!leaves) extend(band.held[step.y.buffer], band.made[i]);
    for (const RowAccess& x : step.x) {
      if (x.buffer != RowAccess::outside) extend(needed[x.buffer], x.read_by(band.made[i]));
    }
  }
  return band;
}

/// The same band, for a thread that has done the one `before` it. Each step goes on where it has stopped, and
/// each buffer keeps the rows that are still to be read.
inline Band carrying_band(const Chain& chain, const Band& before, Band band) {
  for (RowRange& held : band.held) held.begin = held.end;
  for (std::size_t i = 0; i < chain.steps.size(); ++i) {
    const StepRows& step = chain.steps[i];
    const Index next = band.made[i].begin = before.made[i].end;
    if (next == step.y.height) continue;
    if (step.y.buffer != RowAccess::outside) extend(band.held[step.y.buffer], {next, 0});
    for (const RowAccess& x : step.x) {
      if (x.buffer != RowAccess::outside) extend(band.held[x.buffer], {x.read_by({next, next + 1}).begin, 0});
    }
  }
  return band;
}

/// The rows of a buffer that go on from one band to the next.
inline RowRange carried(const Band& before, const Band& band, std::size_t buffer) {
  return {band.held[buffer].begin, std::max(before.held[buffer].end, band.held[buffer].begin)};
}

}  // namespace nnkern::detail::graph

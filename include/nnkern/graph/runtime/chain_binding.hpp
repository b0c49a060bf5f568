// Makes a chosen chain ready to run: the rows of all its bands, its memory, and its operators.
#pragma once

#include <map>

#include "nnkern/graph/runtime/chain_rows.hpp"
#include "nnkern/graph/runtime/row_access.hpp"

namespace nnkern::detail::graph {

/// Fills in the bands, and places the line buffers. One that carries no row shares its memory with others.
inline void lay_out_bands(Chain& chain, std::span<const Lease> whole) {
  std::vector<Lease> leases;
  leases.reserve(chain.buffers.size());
  for (const LineBuffer& buffer : chain.buffers) {
    const Lease& lease = whole[buffer.whole];
    leases.push_back({.first = lease.first - chain.first, .last = lease.last - chain.first});
  }
  for (Index number = 0; number < chain.bands; ++number) {
    const Band start = starting_band(chain, number);
    const Band band = number == 0 ? start : carrying_band(chain, chain.starting.back(), start);
    for (std::size_t i = 0; i < leases.size(); ++i) {
      const Index rows = std::max(start.held[i].count(), band.held[i].count());
      leases[i].bytes = std::max(leases[i].bytes, rows * chain.buffers[i].row_bytes);
      if (number > 0 && carried(chain.starting.back(), band, i).count() > 0)
        leases[i].first = 0, leases[i].last = chain.steps.size() - 1;
    }
    chain.starting.push_back(start);
    chain.carrying.push_back(band);
  }
  chain.buffer_bytes = ArenaPlanner(chain.steps.size()).place(leases);
  for (std::size_t i = 0; i < leases.size(); ++i) chain.buffers[i].offset = leases[i].offset;
}

/// Takes the values within a chain out of the arena, which gets one thread's line buffers in their place.
/// Those values get offsets of their own, for when the steps run whole. All that the chain reads or writes
/// besides has to last from its first step to its last.
inline void lease_chain(Chain& chain, std::span<const Step> steps, std::vector<Lease>& leases) {
  lay_out_bands(chain, leases);
  const std::size_t last = chain.first + chain.steps.size() - 1;
  std::vector<Lease> within;
  within.reserve(chain.buffers.size());
  for (const LineBuffer& buffer : chain.buffers) {
    const Lease& lease = leases[buffer.whole];
    within.push_back(
        {.bytes = lease.bytes, .first = lease.first - chain.first, .last = lease.last - chain.first});
  }
  chain.whole_bytes = ArenaPlanner(chain.steps.size()).place(within);
  const auto prolong = [&](const Operand& operand) {
    if (operand.place.home != Home::Arena) return;
    Lease& lease = leases[operand.place.buffer];
    lease.first = std::min(lease.first, chain.first);
    lease.last = std::max(lease.last, last);
  };
  for (const Step& step : steps.subspan(chain.first, chain.steps.size())) {
    prolong(step.y);
    for (const Operand& x : step.x) prolong(x);
  }
  for (std::size_t i = 0; i < within.size(); ++i)
    leases[chain.buffers[i].whole] = {.offset = within[i].offset};
  chain.buffer = leases.size();
  leases.push_back({.bytes = chain.buffer_bytes, .first = chain.first, .last = last});
}

/// Binds one step for the rows that it makes in each band. Those of equal height that meet no edge of the
/// image share a binding.
inline Result<> bind_bands(Chain& chain, std::size_t number, const Step& step) {
  const StepRows& rows = chain.steps[number];
  const std::vector<AnyConstView> x = own_inputs(step);
  const AnyView y = phantom(step.y.info, step.y.place.at);
  std::map<std::pair<Index, Index>, std::size_t> bound;
  for (std::vector<Band>* bands : {&chain.starting, &chain.carrying}) {
    for (Band& band : *bands) {
      const RowRange made = band.made[number];
      const bool at_edge = std::ranges::any_of(rows.x, [&](const RowAccess& read) {
        return read.height > 0 &&
               read.read_by(made).count() != (made.count() - 1) * read.source.stride + read.source.span;
      });
      const auto [found, is_new] =
          bound.try_emplace({made.count(), at_edge ? made.begin : -1}, chain.regions.size());
      band.regions.push_back(found->second);
      if (!is_new || made.count() == 0) continue;
      Region region = Region::whole(y.shape());
      region.extents[0] = 1;
      region.begin[rows.axis] = made.begin;
      region.extents[rows.axis] = made.count();
      Result<BoundRegion> part =
          BoundRegion::bind(step.layer, {.x = x, .y = y, .prepared = step.layer.prepared.get()}, region);
      NNKERN_TRY(part);
      chain.scratch_bytes = std::max(chain.scratch_bytes, aligned_size(part->scratch_bytes()));
      chain.regions.push_back(std::move(*part));
    }
  }
  return {};
}

}  // namespace nnkern::detail::graph

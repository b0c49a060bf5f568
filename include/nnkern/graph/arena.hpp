// Offsets in one arena for buffers with lifetimes: largest first, each at the lowest offset that is free
// for all its life. A segment tree over the steps finds what is taken, so n buffers cost n log n.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "nnkern/core/memory.hpp"
#include "nnkern/simd/isa.hpp"

namespace nnkern::detail::inline NNKERN_ISA::graph {

/// A buffer that is in use from step `first` to step `last`, both included.
struct Lease {
  Index bytes = 0;
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;
  Index offset = 0;
};

class ArenaPlanner {
 public:
  explicit ArenaPlanner(std::size_t steps)
      : steps_(std::bit_ceil(steps)), throughout_(2 * steps_), ever_(2 * steps_) {}

  /// Sets the offset of every lease that is used, and returns the size of the arena.
  Index place(std::span<Lease> leases) {
    std::vector<Lease*> order;
    for (Lease& lease : leases) {
      if (lease.first <= lease.last && lease.bytes > 0) order.push_back(&lease);
    }
    std::sort(order.begin(), order.end(), [](const Lease* a, const Lease* b) {
      return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
    });
    Index size = 0;
    for (Lease* lease : order) {
      const Extent extent = lowest_gap(*lease);
      walk(
          *lease, [&](std::size_t node) { add(throughout_[node], extent), add(ever_[node], extent); },
          [&](std::size_t node) { add(ever_[node], extent); });
      lease->offset = extent.begin;
      size = std::max(size, extent.end);
    }
    return size;
  }

 private:
  struct Extent {
    Index begin = 0;
    Index end = 0;
  };
  /// In rising order, with gaps between them.
  using Extents = std::vector<Extent>;

  /// Beyond so many extents in a list its narrowest gap counts as taken, which bounds the work per buffer.
  static constexpr std::size_t most_extents = 32;

  /// Visits the nodes of the tree that make up the lifetime, and those above its two ends.
  template <class Inside, class Above>
  void walk(const Lease& lease, const Inside& inside, const Above& above) const {
    for (std::size_t low = steps_ + lease.first, high = steps_ + lease.last + 1; low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) inside(low++);
      if (high % 2 == 1) inside(--high);
    }
    for (std::size_t low = (steps_ + lease.first) / 2, high = (steps_ + lease.last) / 2; low > 0;
         low /= 2, high /= 2) {
      above(low);
      if (high != low) above(high);
    }
  }

  Extent lowest_gap(const Lease& lease) {
    taken_.clear();
    const auto collect = [&](const Extents& extents) {
      taken_.insert(taken_.end(), extents.begin(), extents.end());
    };
    walk(
        lease, [&](std::size_t node) { collect(ever_[node]); },
        [&](std::size_t node) { collect(throughout_[node]); });
    std::sort(taken_.begin(), taken_.end(),
              [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
    const Index bytes = aligned_size(lease.bytes);
    Index offset = 0;
    for (const Extent& extent : taken_) {
      if (extent.begin - offset >= bytes) break;
      offset = std::max(offset, extent.end);
    }
    return {offset, size_sum(offset, bytes)};
  }

  static void add(Extents& extents, Extent added) {
    const auto first =
        std::find_if(extents.begin(), extents.end(), [&](const Extent& e) { return e.end >= added.begin; });
    auto last = first;
    for (; last != extents.end() && last->begin <= added.end; ++last) {
      added = {std::min(added.begin, last->begin), std::max(added.end, last->end)};
    }
    extents.insert(extents.erase(first, last), added);
    if (extents.size() <= most_extents) return;
    auto narrowest = extents.begin() + 1;
    for (auto at = narrowest; at != extents.end(); ++at) {
      if (at->begin - at[-1].end < narrowest->begin - narrowest[-1].end) narrowest = at;
    }
    narrowest[-1].end = narrowest->end;
    extents.erase(narrowest);
  }

  std::size_t steps_;
  std::vector<Extents> throughout_;  ///< for each node, what is taken during all of its steps
  std::vector<Extents> ever_;        ///< and during any, by buffers that are listed there or below
  Extents taken_;
};

}  // namespace nnkern::detail::inline NNKERN_ISA::graph

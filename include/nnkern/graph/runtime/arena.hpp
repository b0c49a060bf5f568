// Offsets in one arena for buffers with lifetimes: largest first, each at the lowest offset that is free
// for all its life. A segment tree over the steps finds what is taken, so n buffers cost n log n.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "nnkern/core/memory.hpp"

namespace nnkern::detail::graph {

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
      : steps_(std::bit_ceil(steps)), throughout_(2 * steps_), ever_(2 * steps_), readers_(2 * steps_) {}

  /// Sets the offset of every lease that is used, and returns the size of the arena.
  Index place(std::span<Lease> leases) {
    std::vector<Lease*> order;
    for (Lease& lease : leases) {
      if (lease.first > lease.last || lease.bytes == 0) continue;
      order.push_back(&lease);
      for_each_inside(
          lease, [&](std::size_t node) { ++readers_[node], height_ = std::max(height_, height_of(node)); });
    }
    std::sort(order.begin(), order.end(), [](const Lease* a, const Lease* b) {
      return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
    });
    Index size = 0;
    for (Lease* lease : order) {
      const Extent extent = lowest_gap(*lease);
      const auto note = [&](std::size_t node) {
        if (readers_[node] > 0) add(ever_[node], extent);
      };
      for_each_inside(*lease, [&](std::size_t node) {
        --readers_[node];
        note(node);
        if (node < steps_) add(throughout_[node], extent);  // a leaf is above nothing
      });
      for_each_above(*lease, note);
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

  int height_of(std::size_t node) const { return std::countl_zero(node) - std::countl_zero(steps_); }

  /// Visits the nodes of the tree that make up the lifetime.
  template <class F>
  void for_each_inside(const Lease& lease, const F& f) const {
    for (std::size_t low = steps_ + lease.first, high = steps_ + lease.last + 1; low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) f(low++);
      if (high % 2 == 1) f(--high);
    }
  }

  /// Visits those above its two ends.
  template <class F>
  void for_each_above(const Lease& lease, const F& f) const {
    for (int height = 1; height <= height_; ++height) {
      const std::size_t low = (steps_ + lease.first) >> height;
      const std::size_t high = (steps_ + lease.last) >> height;
      f(low);
      if (high != low) f(high);
    }
  }

  /// Each list in turn pushes the offset past what it has in the way, until none has anything.
  Extent lowest_gap(const Lease& lease) {
    lists_.clear();
    const auto collect = [&](const Extents& extents) {
      if (!extents.empty()) lists_.emplace_back(extents);
    };
    for_each_inside(lease, [&](std::size_t node) { collect(ever_[node]); });
    for_each_above(lease, [&](std::size_t node) { collect(throughout_[node]); });
    const Index bytes = aligned_size(lease.bytes);
    Index offset = 0;
    for (Index before = -1; std::exchange(before, offset) != offset;) {
      for (std::span<const Extent>& rest : lists_) {
        for (; !rest.empty() && rest[0].begin - offset < bytes; rest = rest.subspan(1))
          offset = std::max(offset, rest[0].end);
      }
      std::erase_if(lists_, [](std::span<const Extent> rest) { return rest.empty(); });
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
    if (first != last) {
      *first = added;
      extents.erase(first + 1, last);
      return;
    }
    extents.insert(first, added);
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
  std::vector<int> readers_;         ///< buffers still to be placed that will ask for a node's `ever_`
  int height_ = 0;                   ///< of the highest node in any lifetime
  std::vector<std::span<const Extent>> lists_;
};

}  // namespace nnkern::detail::graph

// Finds the chains of a program.
//
// A chain saves the trip to the outer cache or to memory, for each large value within it. It costs a call of
// every step for every band, and the rows that two threads both compute, which grow with its length. Of all
// the ways to cut the steps into chains, dynamic programming finds the one that saves most. Each chain gets
// the fewest bands with which its buffers and weights fit the cache.
#pragma once

#include "nnkern/graph/runtime/chain_rows.hpp"
#include "nnkern/graph/runtime/row_access.hpp"

namespace nnkern::detail::graph {

/// The cache that bands should stay in.
struct Cache {
  Index bytes = 0;         ///< that one thread can count on
  double miss_cycles = 0;  ///< for each byte that is written or read beyond it
};

class ChainChoice {
 public:
  /// `leases` tell the steps at which each buffer of the arena is first and last used.
  ChainChoice(const std::vector<Step>& steps, std::span<const Lease> leases, const Cache& cache)
      : steps_(steps), leases_(leases), cache_(cache) {}

  std::vector<Chain> run() {
    if (std::ranges::none_of(leases_, [&](const Lease& l) { return is_large(l.bytes); })) return {};
    rows_.reserve(steps_.size());
    for (const Step& step : steps_) rows_.push_back(rows_of(step, leases_));
    // The most that the steps before each can save, and where the last chain or lone step of those starts.
    std::vector<double> saved(steps_.size() + 1);
    std::vector<std::size_t> start(steps_.size() + 1);
    for (std::size_t end = 1; end <= steps_.size(); ++end) {
      saved[end] = saved[start[end] = end - 1];
      for (std::size_t first = end; first-- > 0 && end - first <= most_steps && rows_[first];) {
        Chain chain;
        if (const double saving = saved[first] + judge(first, end, chain); saving > saved[end])
          saved[end] = saving, start[end] = first;
      }
    }
    std::vector<Chain> chains;
    for (std::size_t end = steps_.size(); end > 0; end = start[end]) {
      if (end - start[end] > 1) judge(start[end], end, chains.emplace_back());
    }
    std::ranges::reverse(chains);
    return chains;
  }

 private:
  static constexpr std::size_t most_steps = 16;

  /// Such a value, with the one that it is made from and a kernel's scratch, does not stay in the cache.
  bool is_large(Index bytes) const { return bytes > cache_.bytes / 2; }

  static double real(Index count) { return static_cast<double>(count); }

  /// Makes a chain of these steps, and returns the cycles that it saves; 0 if they cannot be one.
  double judge(std::size_t first, std::size_t end, Chain& chain) const {
    double saving = 0;
    for (std::size_t i = first; i < end; ++i) {
      const Operand& y = steps_[i].y;
      if (is_within(y, first, end) && is_large(leases_[y.place.buffer].bytes))
        saving += 2 * real(bytes_of(y.info)) * cache_.miss_cycles;
    }
    if (saving == 0 || !link(first, end, chain)) return 0;

    Index most_bands = INT64_MAX;
    for (const StepRows& step : chain.steps) {
      if (step.y.buffer == RowAccess::outside) most_bands = std::min(most_bands, units_of(step));
    }
    // Multiples of four, which two and four threads share evenly.
    const Index fewest = chain.images >= 4 ? 1 : chain.images > 1 ? 2 : 4;
    for (Index bands = fewest; bands <= most_bands;
         bands += bands < 4 ? bands : std::max<Index>(bands / 8 * 4, 4)) {
      chain.bands = bands;
      if (const std::optional<double> cost = cost_of(chain)) return saving - *cost;
    }
    return 0;
  }

  /// Whether no other step than those uses the operand's buffer.
  bool is_within(const Operand& operand, std::size_t first, std::size_t end) const {
    if (operand.place.home != Home::Arena) return false;
    const Lease& lease = leases_[operand.place.buffer];
    return lease.first >= first && lease.last < end;
  }

  /// Gives the chain its steps and buffers. False if a band could meet rows that are not ready, or that
  /// another band has written over.
  bool link(std::size_t first, std::size_t end, Chain& chain) const {
    chain.first = first;
    chain.images = steps_[first].y.info.shape[0];
    std::vector<bool> is_read;  // each line buffer, since it was last written
    const auto assign = [&](const Operand& operand, RowAccess& access) {
      if (!is_within(operand, first, end)) return true;
      const auto found = std::ranges::find(chain.buffers, operand.place.buffer, &LineBuffer::whole);
      access.buffer = static_cast<std::size_t>(found - chain.buffers.begin());
      if (found == chain.buffers.end()) {
        chain.buffers.push_back(
            {.whole = operand.place.buffer, .height = access.height, .row_bytes = access.row_bytes});
        is_read.push_back(false);
      }
      const LineBuffer& buffer = chain.buffers[access.buffer];
      return access.by_rows && buffer.height == access.height && buffer.row_bytes == access.row_bytes;
    };
    for (std::size_t i = first; i < end; ++i) {
      const Step& step = steps_[i];
      StepRows& rows = chain.steps.emplace_back(rows_[i].value_or(StepRows{}));
      if (step.y.info.shape[0] != chain.images || !assign(step.y, rows.y)) return false;
      const bool leaves = rows.y.buffer == RowAccess::outside;
      if (leaves ? is_read_by(step.y, first, end) : is_read[rows.y.buffer]) return false;
      for (std::size_t k = 0; k < step.x.size(); ++k) {
        if (!assign(step.x[k], rows.x[k])) return false;
        const std::size_t buffer = rows.x[k].buffer;
        if (buffer == RowAccess::outside) continue;
        // A step may write over its own input, row by row.
        if (buffer == rows.y.buffer && (rows.x[k].source.span != 1 || rows.unit != 1)) return false;
        if (buffer != rows.y.buffer) is_read[buffer] = true;
      }
    }
    return std::ranges::find(is_read, false) == is_read.end();
  }

  bool is_read_by(const Operand& operand, std::size_t first, std::size_t end) const {
    return std::ranges::any_of(std::span(steps_).subspan(first, end - first), [&](const Step& step) {
      return std::ranges::any_of(step.x,
                                 [&](const Operand& x) { return x.place.shares_buffer_with(operand.place); });
    });
  }

  /// The cycles that the chain's bands add, as one in the middle tells. Nothing if that overflows the cache.
  std::optional<double> cost_of(const Chain& chain) const {
    const Band start = starting_band(chain, chain.bands / 2);
    const Band before = chain.bands > 1 ? starting_band(chain, chain.bands / 2 - 1) : Band{};
    const Band band = chain.bands > 1 ? carrying_band(chain, before, start) : start;
    Index footprint = 0;
    Index passing = 0;  // the largest of the buffers that carry nothing, and so share their memory
    double each_band = 0;
    double repeated = 0;
    for (std::size_t i = 0; i < chain.buffers.size(); ++i) {
      const Index row_bytes = chain.buffers[i].row_bytes;
      const Index carry = chain.bands > 1 ? carried(before, band, i).count() * row_bytes : 0;
      const Index bytes = band.held[i].count() * row_bytes;
      carry > 0 ? footprint += bytes : passing = std::max(passing, bytes);
      each_band += real(carry) / 16;
    }
    for (std::size_t i = 0; i < chain.steps.size(); ++i) {
      const Step& step = steps_[chain.first + i];
      const Index weights = step.layer.weights.size() > 0 ? weights_bytes(step) : 0;
      footprint += weights;
      // A call takes about 250 cycles, where the cache has the usual 256 KiB.
      each_band += real(cache_.bytes) / 1024 + real(weights) / 16;
      const Index twice = std::max<Index>(band.made[i].begin - start.made[i].begin, 0);
      repeated += cycles_of(step) * real(twice) / real(chain.images * chain.steps[i].y.height);
    }
    if (footprint + 2 * passing > cache_.bytes) return {};
    return each_band * real(chain.images * chain.bands) + repeated / 2;  // one thread repeats nothing
  }

  static Index weights_bytes(const Step& step) {
    return size_product({step.layer.weights.elements(), element_size(step.y.info.type)});
  }

  /// Roughly: 16 multiplies to a cycle, and as long as 8 of them for storing an output.
  static double cycles_of(const Step& step) {
    const Shape& y = step.y.info.shape;
    const Index depth =
        step.layer.has_weights() ? step.layer.weights.elements() / y[channel_axis(step.layer.layout)] : 0;
    return real(y.elements()) * real(depth + 8) / 16;
  }

  const std::vector<Step>& steps_;
  std::span<const Lease> leases_;
  Cache cache_;
  std::vector<std::optional<StepRows>> rows_;
};

}  // namespace nnkern::detail::graph

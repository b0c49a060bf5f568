// A model of when Cortex-A53, A55, A72 and A76 issue an instruction, if every load hits the cache and every
// branch is predicted.
//
// Sources, none of them Arm's own tables. A tag says what a group of rules follows; not every number in the
// group was measured on every core.
//   [notes]     gemmlowp's and ncnn's notes on what the A53 and A55 issue together
//   [measured]  insn_bench_aarch64's latencies and rates, and cpufp's peaks
//   [estimate]  a round figure of the right order; do not tune against it
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "instruction.hpp"

namespace arm_cycles {

using Cycle = std::int64_t;

constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }

/// The cycles from an instruction's start until another can use its result.
struct Latency {
  int result;
  int to_accumulator = result;  // shorter where a chain of accumulations has a bypass
};

/// The cycle at which each register can be read.
class Scoreboard {
 public:
  Cycle inputs_ready(const Instruction& x, Cycle earliest) const {
    for (const int r : x.reads) earliest = std::max(earliest, result_[r]);
    return earliest;
  }
  /// A store may issue `store_lead` cycles before its data exist.
  Cycle late_input_ready(const Instruction& x, Cycle earliest, int store_lead) const {
    if (x.late == no_register) return earliest;
    return std::max(earliest, x.is_store() ? result_[x.late] - store_lead : accumulator_[x.late]);
  }
  void write_results(const Instruction& x, Cycle start, Latency latency) {
    for (const int r : x.writes) {
      result_[r] = start + latency.result;
      accumulator_[r] = start + latency.to_accumulator;
    }
  }
  void write_base(const Instruction& x, Cycle start) {
    if (x.writeback != no_register) result_[x.writeback] = start + 1;
  }

 private:
  std::array<Cycle, register_count> result_{}, accumulator_{};
};

/// A53 and A55: two instructions a cycle, in order, with one memory access and two 64-bit vector halves.
class InOrderCore {
 public:
  enum Model { a53, a55 };
  explicit InOrderCore(Model model) : is_a55_(model == a55) {}

  Cycle now() const { return now_; }

  void run(const Instruction& x) {
    advance(board_.late_input_ready(x, board_.inputs_ready(x, now_), store_lead));
    if (x.kind == Kind::float_divide) advance(divider_free_);

    const int busy = busy_cycles(x), halves = vector_halves(x);
    const bool whole_unit = halves == halves_per_cycle;
    // [notes] The A53 issues no vector load or store beside 128-bit arithmetic. The A55 does.
    const bool excludes_wide = !is_a55_ && (x.kind == Kind::vector_load || x.kind == Kind::vector_store);
    // [notes] A vector load of more than 64 bits issues alone. Hence the split loads of tuned kernels.
    const bool alone = x.kind == Kind::vector_load && busy > 1;
    if (issued_.count == issue_width || (x.is_memory() && issued_.memory) ||
        issued_.halves + halves > halves_per_cycle || (alone && issued_.count > 0) ||
        (excludes_wide && issued_.whole_unit) || (whole_unit && issued_.excludes_wide))
      advance(now_ + 1);

    ++issued_.count;
    issued_.halves += halves;
    issued_.memory |= x.is_memory();
    issued_.excludes_wide |= excludes_wide;
    issued_.whole_unit |= whole_unit;
    board_.write_results(x, now_ + busy - 1, latency(x));
    board_.write_base(x, now_);
    if (x.kind == Kind::float_divide) divider_free_ = now_ + divide_cycles;
    if (busy > 1) {  // only its last cycle can be shared
      advance(now_ + busy - 1);
      issued_ = {alone ? issue_width : 1, halves, x.is_memory(), false, whole_unit};
    }
  }

 private:
  static constexpr int issue_width = 2, halves_per_cycle = 2;
  static constexpr int load_bytes = 8, store_bytes = 16;  // a cycle [notes]
  static constexpr int store_lead = 2;                    // [estimate]
  static constexpr int divide_cycles = 10;                // fdiv and fsqrt are not pipelined [estimate]
  static constexpr int deinterleave_latency = 1;          // added for ld2 to ld4 [estimate]

  /// What the present cycle holds.
  struct Issued {
    int count = 0, halves = 0;
    bool memory = false, excludes_wide = false, whole_unit = false;
  };

  void advance(Cycle to) {
    if (to <= now_) return;
    now_ = to;
    issued_ = {};
  }

  int busy_cycles(const Instruction& x) const {
    switch (x.kind) {
      case Kind::load: return is_a55_ ? 1 : divide_up(x.bytes, load_bytes);
      case Kind::vector_load: return divide_up(x.bytes, load_bytes);
      case Kind::vector_store: return divide_up(x.bytes, store_bytes);
      case Kind::add_accumulate: return x.wide ? 2 : 1;  // [measured]
      default: return x.steps;
    }
  }

  int vector_halves(const Instruction& x) const {
    if (!x.uses_vector_pipe()) return 0;
    if (x.wide) return 2;
    return x.kind == Kind::insert && is_a55_ ? 0 : 1;  // [notes] the A55 inserts beside 128-bit arithmetic
  }

  /// An instruction's latency, counted from its last busy cycle. [measured]
  Latency latency(const Instruction& x) const {
    using enum Kind;
    switch (x.kind) {
      case integer_multiply: return {3};
      case load: return {2, 1};
      case vector_load: return {3 + (x.interleaved ? deinterleave_latency : 0), 1};
      case float_accumulate: return {is_a55_ ? 4 : 8, 4};
      case float_divide: return {divide_cycles + 3};
      case widening_multiply:
      case same_width_multiply:
      case dot: return {4, 1};
      case float_arithmetic:
      case convert:
      case narrow:
      case add_accumulate: return {4};
      default: return {x.uses_vector_pipe() ? 2 : 1};
    }
  }

  bool is_a55_;
  Scoreboard board_;
  Issued issued_;
  Cycle now_ = 0, divider_free_ = 0;
};

/// A72 and A76: instructions are dispatched in order into a window, and start when inputs and a pipe allow.
class OutOfOrderCore {
 public:
  enum Model { a72, a76 };
  explicit OutOfOrderCore(Model model) : is_a76_(model == a76), dispatch_width_(is_a76_ ? 4 : 3) {}

  Cycle now() const { return retired_; }

  void run(const Instruction& x) {
    const Cost c = cost(x);
    Cycle& slot = window_[count_++ % window_.size()];
    if (slot > dispatch_) {  // the window is full
      dispatch_ = slot;
      dispatched_ = 0;
    }
    for (dispatched_ += c.operations; dispatched_ > dispatch_width_; dispatched_ -= dispatch_width_)
      ++dispatch_;

    Cycle start = board_.inputs_ready(x, dispatch_);
    board_.write_base(x, start);
    start = board_.late_input_ready(x, start, 0);
    // The A76 passes stored vectors through a vector pipe [measured]; a shuffle costs a turn too [estimate].
    const int turns = x.interleaved + (is_a76_ && x.kind == Kind::vector_store ? vectors(x) : 0);
    for (int i = 0; i < turns; ++i) reserve(any_vector, start, 1);
    start = reserve(c.pipes, start, c.busy);
    board_.write_results(x, start, c.latency);
    slot = retired_ = std::max(retired_, start + c.latency.result);
  }

 private:
  // One bit for each pipe. Of those that are free, the highest is taken.
  static constexpr unsigned vector0 = 1, vector1 = 2, memory0 = 4, memory1 = 8, integer0 = 16, integer1 = 32,
                            multiplier = 64, brancher = 128, divider = 256;
  static constexpr unsigned any_vector = vector0 | vector1;
  static constexpr std::size_t window_size = 128;
  static constexpr std::size_t horizon = 4096;    // cycles of reservations kept; more than a window can span
  static constexpr int deinterleave_latency = 2;  // added for ld2 to ld4 [estimate]

  struct Cost {
    unsigned pipes;  // any one of these
    int busy;
    Latency latency;
    int operations = 1;  // dispatch slots
  };

  static int vectors(const Instruction& x) { return std::max(1, divide_up(x.bytes, 16)); }

  /// The pipes that an instruction can use, how long it holds one, and its latency. [measured], but for
  /// division.
  Cost cost(const Instruction& x) const {
    using enum Kind;
    const int by_halves = x.wide ? 2 : 1;            // in a unit 64 bits wide
    const int float_busy = is_a76_ ? 1 : by_halves;  // which the A72's float units are
    const unsigned loader = is_a76_ ? memory0 | memory1 : memory0,
                   storer = is_a76_ ? memory0 | memory1 : memory1;
    switch (x.kind) {
      case integer: return {integer0 | integer1 | (is_a76_ ? multiplier : 0), 1, {1}};
      case integer_multiply: return {multiplier, x.steps, {3}};
      case branch: return {brancher, 1, {1}};
      case load: return {loader, vectors(x), {4}, vectors(x)};
      case prefetch:
      case vector_load:
        return {loader, vectors(x), {5 + (x.interleaved ? deinterleave_latency : 0)}, vectors(x)};
      case store: return {storer, 1, {1}};
      case vector_store: return {storer, is_a76_ ? vectors(x) : divide_up(x.bytes, 8), {1}, vectors(x)};
      case insert: return {any_vector, 1, {is_a76_ ? 5 : 8, 2}, 2};
      case float_accumulate: return {any_vector, float_busy, is_a76_ ? Latency{4, 2} : Latency{7, 3}};
      case float_arithmetic: return {any_vector, float_busy, {is_a76_ ? 3 : 4}};
      case float_divide: {  // fdiv and fsqrt are not pipelined [estimate]
        const int busy = by_halves * (is_a76_ ? 4 : 8);
        return {divider, busy, {busy + 3}};
      }
      case convert: return {vector0, by_halves, {4}};
      case widening_multiply: return {vector0, 1, {4, 1}};
      case same_width_multiply: return {vector0, by_halves, {5, 2}};
      case dot: return {any_vector, 1, {3, 1}};
      case add_accumulate: return {vector1, 1, {4, 1}};
      case shift: return {vector1, 1, {3}};
      case narrow: return {vector1, 1, {4}};
      case table: {
        const int busy = is_a76_ ? std::max(1, x.steps - 1) : 3 * x.steps;
        return {any_vector, busy, {busy + 2}};
      }
      case simple_vector: break;
    }
    return {any_vector, 1, {is_a76_ ? 2 : 3}};
  }

  /// Takes one of `pipes` for `busy` cycles, as soon as possible from `start`, and returns when.
  Cycle reserve(unsigned pipes, Cycle start, int busy) {
    for (;; ++start) {
      unsigned free = pipes;
      for (Cycle t = start; t < start + busy; ++t) free &= ~taken(t);
      if (free == 0) continue;
      for (Cycle t = start; t < start + busy; ++t) taken(t) |= std::bit_floor(free);
      return start;
    }
  }

  unsigned& taken(Cycle cycle) {
    Reservation& entry = reservations_[cycle % horizon];
    if (entry.cycle != cycle) entry = {cycle, 0};
    return entry.pipes;
  }

  struct Reservation {
    Cycle cycle = 0;
    unsigned pipes = 0;
  };

  bool is_a76_;
  int dispatch_width_, dispatched_ = 0;
  Scoreboard board_;
  std::array<Cycle, window_size> window_{};  // when each entry retires
  std::array<Reservation, horizon> reservations_{};
  std::size_t count_ = 0;
  Cycle dispatch_ = 0, retired_ = 0;
};

}  // namespace arm_cycles

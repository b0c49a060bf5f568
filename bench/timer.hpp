// The best time of a call that is repeated.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>

namespace nnkern::bench {

using Seconds = std::chrono::duration<double>;

class Timer {
 public:
  explicit Timer(std::function<void()> call) : call_(std::move(call)) {}

  /// Repeats the call for about `turn`. Timers that take turns meet the same clock speed and neighbours.
  void take_turn(Seconds turn) {
    const auto start = Clock::now();
    // The first sample of a turn finds the caches cold, which only a long call does not notice.
    for (int sample = 0; Clock::now() - start < (sample < 2 ? std::max(turn, long_call) : turn); ++sample) {
      const int calls = 1 + static_cast<int>(shortest_sample.count() / std::max(best_, 1e-8));
      const auto before = Clock::now();
      for (int i = 0; i < calls; ++i) call_();
      best_ = std::min(best_, Seconds(Clock::now() - before).count() / calls);
    }
  }

  /// In seconds.
  double best() const { return best_; }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Seconds shortest_sample{10e-6};  // hides the cost of reading the clock
  static constexpr Seconds long_call{20e-3};

  std::function<void()> call_;
  double best_ = std::numeric_limits<double>::infinity();
};

}  // namespace nnkern::bench

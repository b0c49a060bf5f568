// An executor for programs that have no thread pool of their own.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "nnkern/core/context.hpp"

#if defined(__unix__) || defined(__APPLE__)
#include <unistd.h>
#endif

namespace nnkern {
namespace detail {

/// Tells whether `fork` has copied this object into another process. Only the forking thread lives on there,
/// and a lock that any other thread held or waited for stays that way for ever.
class ForkDetector {
 public:
  bool forked() const { return process() != process_; }

 private:
#if defined(__unix__) || defined(__APPLE__)
  static long process() { return getpid(); }
#else
  static long process() { return 0; }
#endif

  long process_ = process();
};

/// Where threads wait for a condition on atomics. The condition's loads, and the stores that make it
/// true, must be sequentially consistent: then either the sleeper sees the store or `wake` sees the sleeper.
class WaitingRoom {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    if (ready()) return;
    for (const auto end = Clock::now() + spin_time; Clock::now() < end;) {
      if (ready()) return;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    signal_.wait(lock, ready);
    --sleepers_;
  }

  /// Wakes up to `count` sleepers. Takes no lock while every waiter still spins.
  void wake(int count) {
    const int sleepers = sleepers_;
    if (sleepers == 0 || origin_.forked()) return;
    { const std::lock_guard lock(mutex_); }  // a thread that has tested its condition is now asleep
    if (count >= sleepers) return signal_.notify_all();
    for (int i = 0; i < count; ++i) signal_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Bridges the gap between two layers of a network, and is about what sleeping and waking would cost.
  static constexpr std::chrono::microseconds spin_time{60};

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable signal_;
  ForkDetector origin_;
};

/// The threads of a `ThreadPool`, and all that they share.
class Crew {
 public:
  explicit Crew(int threads) {
    const auto workers = to_size(std::clamp(threads, 1, 1024) - 1);
    workers_.reserve(workers);
    while (workers_.size() < workers && add_worker()) {
    }
  }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    unclaimed_ = closed;
    idle_.wake(threads());
    for (std::thread& worker : workers_) worker.join();
  }

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  void run(int count, Executor::Job job) noexcept {
    if (count < 2 || workers_.empty() || taken_.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i) job(i);
      return;
    }
    job_ = &job;
    unfinished_.store(count - 1, std::memory_order_relaxed);
    unclaimed_ = count - 1;
    idle_.wake(count - 1);
    job(0);
    run_unclaimed();
    finishing_.wait([this] { return unfinished_ == 0; });
    taken_.store(false, std::memory_order_release);
  }

 private:
  static constexpr int closed = -1;

  bool add_worker() {
#ifdef __cpp_exceptions
    try {
      workers_.emplace_back([this] { serve(); });
    } catch (const std::exception&) {
      return false;
    }
#else
    workers_.emplace_back([this] { serve(); });
#endif
    return true;
  }

  void serve() {
    while (unclaimed_ != closed) {
      idle_.wait([this] { return unclaimed_ != 0; });
      run_unclaimed();
    }
  }

  /// Lowering `unclaimed_` from i claims job i. `job_` is read only after that, so a claim is good even
  /// if the value that it started from was loaded during an earlier call.
  void run_unclaimed() {
    // NOLINTNEXTLINE(bugprone-infinite-loop): it misses the atomic load
    for (int index = unclaimed_; index > 0; index = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(index, index - 1)) continue;
      (*job_)(index);
      if (--unfinished_ == 0) finishing_.wake(1);
    }
  }

  std::vector<std::thread> workers_;
  std::atomic<bool> taken_ = false;
  const Executor::Job* job_ = nullptr;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  WaitingRoom idle_;
  WaitingRoom finishing_;
};

}  // namespace detail

/// Worker threads that spin briefly after a job and then sleep. The thread that calls `run` works too,
/// and takes every job that no worker has started, so it never waits for one to wake up.
/// In the child of a `fork` the pool has no workers, and its caller does all the jobs.
class ThreadPool final : public Executor {
 public:
  /// `threads` counts the caller, and is brought into the range 1 to 1024. If the system refuses a
  /// thread the pool makes do with fewer (without exceptions, `std::thread` aborts instead).
  explicit ThreadPool(int threads) : crew_(std::make_unique<detail::Crew>(threads)) {}

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() override {
    // In a forked child, joining the workers or destroying what they wait on would never return.
    if (origin_.forked()) static_cast<void>(crew_.release());
  }

  int threads() const override { return crew_->threads(); }

  /// Does not allocate. Any thread may call it, a job included: the workers serve one call at a time,
  /// and a call that finds them taken runs its jobs itself. A job must not throw.
  void run(int count, Job job) noexcept override { crew_->run(count, job); }

 private:
  std::unique_ptr<detail::Crew> crew_;
  detail::ForkDetector origin_;
};

}  // namespace nnkern

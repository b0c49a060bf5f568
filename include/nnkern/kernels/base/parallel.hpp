// The only threading code: numbered tasks, claimed one at a time so that fast cores take more of them.
#pragma once

#include <atomic>

#include "nnkern/core/context.hpp"
#include "nnkern/simd/float_mode.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Work is counted in rough cycles. A thread that is awake pays for about two microseconds of it.
inline constexpr Index work_per_thread = 6'000;

inline int workers_for(int threads, Index work) {
  return static_cast<int>(std::clamp<Index>(work / work_per_thread, 1, threads));
}

/// Neighbouring tasks, on a cache line of their own.
struct alignas(alignment) TaskRange {
  std::atomic<Index> next;
  Index end;
};

/// One worker's way through the tasks. It starts in a range of its own, so that from layer to layer it meets
/// the same part of the image, which is in its cache. Then it helps with the others.
class TaskQueue {
 public:
  TaskQueue(TaskRange* ranges, int count, int home)
      : ranges_(ranges), count_(count), left_(count), at_(home) {}

  /// False once every task has been claimed.
  bool claim(Index& task) {
    for (; left_ > 0; --left_, at_ = at_ + 1 < count_ ? at_ + 1 : 0) {
      TaskRange& range = ranges_[at_];
      task = range.next.load(std::memory_order_relaxed);
      if (task >= range.end) continue;
      if (count_ == 1) return range.next.store(task + 1, std::memory_order_relaxed), true;
      task = range.next.fetch_add(1, std::memory_order_relaxed);
      if (task < range.end) return true;
    }
    return false;
  }

 private:
  TaskRange* ranges_;
  int count_;
  int left_;
  int at_;
};

/// Calls `work(queue, worker)` once for each worker, which claims tasks until none is left.
[[gnu::noinline]] inline void run_workers(const Threads& threads, int workers, Index tasks,
                                          FunctionRef<void(TaskQueue&, int)> work) {
  workers = static_cast<int>(std::min<Index>(workers, tasks));
  constexpr int most_ranges = 8;
  const int count = std::clamp(workers, 1, most_ranges);
  TaskRange ranges[most_ranges];
  for (int i = 0; i < count; ++i) {
    ranges[i].next.store(i > 0 ? ranges[i - 1].end : 0, std::memory_order_relaxed);
    ranges[i].end = i + 1 < count ? (i + 1) * tasks / count : tasks;
  }
  const auto serve = [&](int worker) {
    TaskQueue queue(ranges, count, worker % most_ranges);
    work(queue, worker);
  };
  if (workers <= 1) return serve(0);
  // Which thread takes a task varies from run to run, so all must round and flush as the caller does.
  const FloatMode callers = float_mode();
  threads.executor->run(workers, [&](int worker) {
    const ScopedFloatMode mode(callers);
    serve(worker);
  });
}

/// A `ShareTasks`, for code that knows no instruction set.
inline void share_tasks(const Threads& threads, Index tasks,
                        FunctionRef<void(int, FunctionRef<bool(Index&)>)> work) {
  run_workers(threads, threads.count, tasks, [&](TaskQueue& queue, int worker) {
    work(worker, [&](Index& task) { return queue.claim(task); });
  });
}

/// How many tasks to aim at: enough to even out the workers, and none too short to pay for setting it up.
inline Index tasks_for(int workers, Index work) {
  return workers * std::clamp<Index>(work / workers / work_per_thread, 1, 6);
}

/// Covers 0 to `count` with calls of `range(begin, end, worker)`.
inline void run_ranges(const Threads& threads, int workers, Index count,
                       FunctionRef<void(Index, Index, int)> range) {
  if (count <= 0) return;
  if (workers <= 1) return range(0, count, 0);
  const Index size = ceil_div(count, Index{8} * workers);
  run_workers(threads, workers, ceil_div(count, size), [&](TaskQueue& queue, int worker) {
    for (Index task = 0; queue.claim(task);) range(task * size, std::min(count, (task + 1) * size), worker);
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

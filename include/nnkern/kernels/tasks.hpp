// The only threading code: numbered tasks, claimed one at a time so that fast cores take more of them.
#pragma once

#include <atomic>

#include "nnkern/core/context.hpp"
#include "nnkern/simd/isa.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Work is counted in rough cycles. A thread is worth using for about three microseconds of it.
inline constexpr Index work_per_thread = 12'000;

inline int workers_for(int threads, Index work) {
  return static_cast<int>(std::clamp<Index>(work / work_per_thread, 1, threads));
}

class TaskQueue {
 public:
  TaskQueue(Index count, bool shared) : count_(count), shared_(shared) {}

  /// False once every task has been claimed.
  bool claim(Index& task) {
    if (shared_) {
      task = next_.fetch_add(1, std::memory_order_relaxed);
    } else {
      task = next_.load(std::memory_order_relaxed);
      next_.store(task + 1, std::memory_order_relaxed);
    }
    return task < count_;
  }

 private:
  std::atomic<Index> next_ = 0;
  Index count_;
  bool shared_;
};

/// Calls `work(queue, worker)` once for each worker, which claims tasks until none is left.
inline void run_workers(const ContextRef& context, int workers, Index tasks,
                        FunctionRef<void(TaskQueue&, int)> work) {
  workers = static_cast<int>(std::min<Index>(workers, tasks));
  TaskQueue queue(tasks, workers > 1);
  if (workers <= 1) return work(queue, 0);
  context.executor()->run(workers, [&](int worker) { work(queue, worker); });
}

/// Covers 0 to `count` with calls of `range(begin, end, worker)`.
inline void run_ranges(const ContextRef& context, int workers, Index count,
                       FunctionRef<void(Index, Index, int)> range) {
  if (count <= 0) return;
  if (workers <= 1) return range(0, count, 0);
  const Index size = ceil_div(count, Index{8} * workers);
  run_workers(context, workers, ceil_div(count, size), [&](TaskQueue& queue, int worker) {
    for (Index task = 0; queue.claim(task);) range(task * size, std::min(count, (task + 1) * size), worker);
  });
}

}  // namespace nnkern::detail::inline NNKERN_ISA

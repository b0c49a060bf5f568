// What the plans of all the algorithms share: numbered tasks, and one stretch of scratch for each worker.
#pragma once

#include <climits>

#include "nnkern/core/bound.hpp"
#include "nnkern/kernels/base/parallel.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

/// Where an array lies in a worker's scratch. Plans hold these, so that they hold no address.
template <class T = Byte>
struct ScratchPart {
  T* in(Byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }

  Index offset = 0;
};

class TaskCut {
 public:
  TaskCut() = default;

  /// `work` is in rough cycles. There are as many workers as it is worth, until the tasks are counted.
  TaskCut(int threads, Index work) : work_(work), worth_(workers_for(threads, work)), workers_(worth_) {}

  void set_tasks(Index tasks, int most_workers = INT_MAX) {
    tasks_ = tasks;
    workers_ = static_cast<int>(std::min<Index>(std::min(workers_, most_workers), tasks));
  }

  /// Adds an aligned array to each worker's scratch.
  template <class T = Byte>
  ScratchPart<T> reserve(Index count) {
    const Index bytes = aligned_size(size_product({count, Index{sizeof(T)}}));
    return {std::exchange(worker_bytes_, size_sum(worker_bytes_, bytes))};
  }

  Index work() const { return work_; }
  int workers() const { return workers_; }
  Index tasks() const { return tasks_; }
  Index worker_bytes() const { return worker_bytes_; }
  Index scratch_bytes() const { return size_product({workers_, worker_bytes_}); }

  /// Whether the work would be cut in the same way for these threads.
  bool suits(const Threads& threads) const { return workers_for(threads.count, work_) == worth_; }

  /// Calls `work(queue, scratch)` once for each worker, with that worker's own scratch.
  template <class Work>
  void run(Byte* scratch, const Threads& threads, const Work& work) const {
    run_workers(threads, workers_, tasks_,
                [&](TaskQueue& queue, int worker) { work(queue, scratch + worker * worker_bytes_); });
  }

 private:
  Index work_ = 0;
  int worth_ = 1;
  int workers_ = 1;
  Index tasks_ = 0;
  Index worker_bytes_ = 0;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

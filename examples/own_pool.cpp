// Running nnkern on a thread pool that the program already has. `Adapter` is the part to copy.
#include <condition_variable>
#include <cstdio>
#include <functional>
#include <latch>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

#include "nnkern/ops/softmax.hpp"

using namespace nnkern;

namespace {

/// Stands for your pool: anything that takes tasks.
class TaskQueue {
 public:
  explicit TaskQueue(int workers) {
    for (int i = 0; i < workers; ++i)
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  int workers() const { return static_cast<int>(workers_.size()); }

  void submit(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push(std::move(task));
    ready_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (ready_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any ready_;
  std::queue<std::function<void()>> tasks_;
  std::vector<std::jthread> workers_;
};

/// The jobs share out the work among themselves and never wait for each other, so they may run in any order.
/// `run` blocks until all have finished: do not call operators from the pool's own workers.
class Adapter final : public Executor {
 public:
  explicit Adapter(TaskQueue& queue) : queue_(queue) {}

  int threads() const override { return queue_.workers() + 1; }

  void run(int count, Job job) override {
    std::latch finished(count - 1);
    for (int i = 1; i < count; ++i, ++submitted) {
      queue_.submit([&finished, job, i] {
        job(i);
        finished.count_down();
      });
    }
    job(0);
    finished.wait();
  }

  int submitted = 0;

 private:
  TaskQueue& queue_;
};

}  // namespace

int main() {
  const Shape shape{1024, 1000};
  std::vector<float> scores(static_cast<std::size_t>(shape.elements()));
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = static_cast<float>(i % 37) / 4;
  std::vector<float> alone(scores.size());
  std::vector<float> together(scores.size());
  const ConstView<Float32> x(scores, shape);

  TaskQueue queue(3);
  Adapter adapter(queue);
  Context context(adapter);
  Result<> done = softmax(x, View<Float32>(together, shape), {}, context);
  if (done) done = softmax(x, View<Float32>(alone, shape));
  if (!done) {
    std::puts(done.error().message());
    return 1;
  }

  const bool same = together == alone;
  std::printf("%d jobs went to the pool; the result %s one thread's\n", adapter.submitted,
              same ? "equals" : "differs from");
  return same && adapter.submitted > 0 ? 0 : 1;
}

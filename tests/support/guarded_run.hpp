// One call of an operator, with its promises about memory watched.
#pragma once

#include "allocations.hpp"
#include "placement.hpp"
#include "subject.hpp"

namespace nnkern::test {

enum class Scratch : std::uint8_t {
  Stated,    ///< dirty, at any alignment, and of exactly the size that the operator asks for
  Withheld,  ///< none is lent, and none may be allocated
  Owned      ///< the context allocates it
};

struct Conditions {
  Arrangement arrangement = Arrangement::DenseToGuard;
  Executor* executor = nullptr;
  std::optional<std::size_t> in_place = {};  ///< the input that is also the output
  Scratch scratch = Scratch::Stated;
  int allocations_granted = AllocationLimit::none;
};

struct Outcome {
  Result<> result = {};
  Sample y = {};           ///< a dense copy of the output
  std::string fault = {};  ///< the promise that was broken, if any
  std::string call = {};   ///< the operator and its views, for a failure message
};

/// Runs the subject into an output like `y`. Every buffer touches a guard page. It is a fault if a byte
/// outside the output and the scratch changes, if a run with lent scratch allocates, or if a refused call
/// writes.
Outcome guarded_run(const Subject& subject, Layout layout, const Inputs& inputs, const Sample& y,
                    const Conditions& conditions, Random& random);

/// Runs the jobs on the calling thread, last first, so that the last worker's scratch is the one in use.
class BackwardExecutor final : public Executor {
 public:
  explicit BackwardExecutor(int threads) : threads_(threads) {}

  int threads() const override { return threads_; }
  void run(int count, Job job) override {
    most_jobs_ = std::max(most_jobs_, count);
    for (int i = count - 1; i >= 0; --i) job(i);
  }

  int most_jobs() const { return most_jobs_; }

 private:
  int threads_;
  int most_jobs_ = 0;
};

}  // namespace nnkern::test

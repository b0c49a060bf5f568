// What the ways to compute a convolution have in common.
//
// Every convolution packs its weights for the direct algorithm, which suits any size. At most one other
// algorithm is a candidate for it. That packs weights of its own, and takes the sizes at which it pays. In a
// plan, which has one size, it replaces the direct algorithm's panels, unless it reads them too.
#pragma once

#include <memory>

#include "nnkern/kernels/conv/job.hpp"
#include "nnkern/kernels/conv/task_cut.hpp"
#include "nnkern/spec/weighted.hpp"

namespace nnkern::detail::inline NNKERN_ISA {

class Algorithm {
 public:
  explicit Algorithm(const char* kernel) : name(kernel) {}
  Algorithm(const Algorithm&) = delete;
  Algorithm& operator=(const Algorithm&) = delete;
  virtual ~Algorithm() = default;

  /// Fills `memory`. Here and below, `job` has the direct algorithm's weights, the windows and y's extents.
  virtual Result<> pack(const ConvJob& job, const WeightsSource& source) = 0;

  /// Whether it can compute an output of this size at all, and whether it then beats the direct algorithm.
  virtual bool fits(const ConvJob& /*job*/) const { return true; }
  virtual bool pays(const ConvJob& /*job*/) const { return true; }

  /// As `Prepared::row_unit`, for a window that is not dilated.
  virtual Index row_unit() const { return 1; }

  /// Whether its runs read the direct algorithm's panels, and not only the bias and the scales. Those may
  /// move once it is packed.
  virtual bool reads_panels(const PackedWeights& /*filter*/) const { return true; }

  /// Enough for any strides.
  virtual Index scratch_bytes(const ConvJob& job, int threads) const = 0;

  /// `job` has the extents and strides of both images.
  virtual void bind(const ConvJob& job, int threads, Emit emit) const = 0;

  const char* name;  ///< static text, which `pack` may set
  Memory memory;     ///< of the packed weights
};

/// The algorithm other than the direct one that can run a convolution, not yet packed, or null.
using AlgorithmChoice = std::unique_ptr<Algorithm> (*)(const ConvJob&, const WeightsSource&, const Padding&,
                                                       const KernelRequest&);

/// Whether a convolution that was asked for `wanted` may take `algorithm`.
constexpr bool allows(ConvAlgorithm wanted, ConvAlgorithm algorithm) {
  return wanted == ConvAlgorithm::Fastest || wanted == algorithm;
}

template <class State>
void emit_state(const State& state, Index scratch_bytes, const char* kernel, Emit emit) {
  Bound bound(state, scratch_bytes);
  bound.kernel = kernel;
  emit(bound);
}

/// The state of a bound algorithm. `Method` cuts a job with `plan(job, threads)`, and computes it with
/// `run(job, plan, frame)`.
template <class Method>
struct BoundAlgorithm {
  static void bind(const Method& method, const ConvJob& job, int threads, Emit emit) {
    const BoundAlgorithm state{&method, job, method.plan(job, threads)};
    emit_state(state, state.plan.scratch_bytes(), method.name, emit);
  }

  void run(const Frame& frame) const {
    const ConvJob here = job.at(frame.x[0], frame.y);
    if (plan.suits(frame.threads)) return method->run(here, plan, frame);
    method->run(here, method->plan(job, frame.threads.count), frame);
  }

  const Method* method;
  ConvJob job;
  typename Method::Plan plan;
};

/// A state that shows the epilogue all of y. It follows work that finishes no rectangle before its end.
struct ReportAll {
  explicit ReportAll(const Image& y)
      : batch(y.batch), height(y.height), width(y.width), channels(y.channels) {}

  void run(const Frame& frame) const {
    if (frame.epilogue == nullptr) return;
    const int workers = workers_for(frame.threads.count, height * width * channels / 2);
    for (Index n = 0; n < batch; ++n) {
      run_ranges(frame.threads, workers, height, [&](Index begin, Index end, int /*worker*/) {
        (*frame.epilogue)(region_of(n, {begin, end}, {0, width}, {0, channels}));
      });
    }
  }

  Index batch;
  Index height;
  Index width;
  Index channels;
};

}  // namespace nnkern::detail::inline NNKERN_ISA

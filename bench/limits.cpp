#include "limits.hpp"

#include <cstring>

#include "nnkern/ops/isa_facts.hpp"
#include "workload.hpp"

namespace nnkern::bench {
namespace {

constexpr Index page = 4096;

/// Half a page out of step with the source, so that loads do not wait for unrelated stores.
Index target_offset(Index bytes) { return detail::round_up(bytes / 2, page) + page / 2; }

}  // namespace

MultiplyLimit::MultiplyLimit(Executor& executor, bool quantized) {
  const detail::IsaFacts facts = require(detail::isa_facts());
  const auto burst = [multiply = quantized ? facts.byte_burst : facts.float_burst](Index rounds) {
    const volatile double macs = multiply(rounds);
    return macs;
  };
  constexpr Index trial_rounds = 1000;
  Timer trial([&] { burst(trial_rounds); });
  trial.take_turn(Seconds(200e-6));
  const Index rounds = 1 + static_cast<Index>(trial_rounds * 200e-6 / trial.best());
  macs_ = burst(rounds) * executor.threads();
  timer_ = Timer([=, &executor] { executor.run(executor.threads(), [&](int /*job*/) { burst(rounds); }); });
}

detail::Memory copy_buffer(Index bytes) {
  detail::Memory buffer = require(detail::Memory::allocate(target_offset(bytes) + bytes / 2, "copying"));
  std::memset(buffer.data(), 1, detail::to_size(buffer.size()));
  return buffer;
}

Timer copy_timer(Executor& executor, const detail::Memory& buffer, Index bytes) {
  // A second thread does not pay for less than this.
  const auto jobs = static_cast<int>(std::clamp<Index>(bytes / (Index{64} << 10), 1, executor.threads()));
  const Index share = bytes / 2 / jobs;
  const auto copy = [share, source = buffer.data(), target = buffer.data() + target_offset(bytes)](int job) {
    std::memcpy(target + job * share, source + job * share, detail::to_size(share));
  };
  return Timer([=, &executor] { executor.run(jobs, copy); });
}

std::string build_name() {
#ifdef __clang__
  return std::string(isa()) + ", clang " + std::to_string(__clang_major__);
#else
  return std::string(isa()) + ", g++ " + std::to_string(__GNUC__);
#endif
}

}  // namespace nnkern::bench

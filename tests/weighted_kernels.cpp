// Which kernels a build chooses. Whoever knows the CPU says what to expect:
//
//   NNKERN_EXPECT_ISA    a name that `isa()` gives
//   NNKERN_EXPECT_DOT    AArch64's best multiply for bytes: smull, sdot or i8mm
//   NNKERN_EXPECT_CORES  the pipeline of each CPU in Linux's order, such as "A55 A55 big big"; the last goes
//   on
#include <cstdlib>
#include <sstream>

#include "support/subjects.hpp"
#include "support/trial.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace weighted_kernels_tests {
using namespace nnkern;
using namespace nnkern::test;

bool has(std::string_view name, std::string_view part) { return name.find(part) != std::string_view::npos; }

NNKERN_IMAGE_TEST(ValueTypes, "the expected kernels are chosen", "[kernels]") {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment
  const char* expected_isa = std::getenv("NNKERN_EXPECT_ISA");
  const char* expected_dot = std::getenv("NNKERN_EXPECT_DOT");
  // NOLINTEND(concurrency-mt-unsafe)
  const std::string isa = subject::isa();
  if (expected_isa != nullptr) CHECK(isa == expected_isa);

  const Sample x = trial.image({1, 64, 8, 8});
  const auto kernel = [&](const Subject& subject, const Weights& weights) {
    trial.check(subject, {x, weights}, {.dense_only = true});
    return subject.kernel();
  };
  const std::string depthwise =
      kernel(subject::depthwise_conv2d({}, Form::Hinted), trial.depthwise_filters(x, 64, 3));
  const std::string dot = kernel(subject::conv2d({}, Form::Hinted), trial.filters(x, {32, 64, 1, 1}));
  CAPTURE(isa, depthwise, dot);
  CHECK(has(depthwise, "depthwise"));
  CHECK(has(dot, "f32") == is_float(trial.type()));
  if (element_size(trial.type()) != 1) return;
  CHECK(has(dot, "vnni") == has(isa, "vnni"));
  if (expected_dot == nullptr) return;
  for (const std::string_view instruction : {"smull", "sdot", "i8mm"})
    CHECK(has(dot, instruction) == (instruction == expected_dot));
}

#ifdef __linux__
NNKERN_TYPED_TEST(ValueTypes, "each thread gets the tiles of the core that it is on", "[kernels]") {
  const char* expected = std::getenv("NNKERN_EXPECT_CORES");  // NOLINT(concurrency-mt-unsafe): as above
  std::istringstream cores(expected != nullptr ? expected : "");
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const Sample x = trial.image({1, 40, 3, 7});
  const Weights weights = trial.filters(x, {32, 40, 1, 1});
  const Subject kept = subject::conv2d({}, Form::Kept);
  const Sample first = trial.check(kept, {x, weights}, {.dense_only = true});
  std::string core;
  for (std::size_t cpu = 0; cpu < 8; ++cpu) {
    cores >> core;
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    const Outcome again = trial.run(kept, {x, weights}, first.quantization());
    const Subject fresh = subject::conv2d({}, Form::Prepared);
    const Outcome own = trial.run(fresh, {x, weights}, first.quantization());
    REQUIRE(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
    CAPTURE(cpu, core, fresh.kernel());
    CHECK(again.y.bytes() == first.bytes());
    CHECK(own.y.bytes() == first.bytes());
    for (const std::string_view pipeline : {"A53", "A55"})
      CHECK((core.empty() || has(fresh.kernel(), pipeline) == (core == pipeline)));
  }
}
#endif

}  // namespace weighted_kernels_tests

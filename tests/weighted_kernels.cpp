// Which kernels a build chooses. Whoever knows the CPU says what to expect: NNKERN_EXPECT_ISA is a name that
// `isa()` gives, and NNKERN_EXPECT_DOT is AArch64's best dot instruction: none, sdot or i8mm.
#include <cstdlib>

#include "support/subjects.hpp"
#include "support/trial.hpp"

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
  for (const std::string_view instruction : {"sdot", "i8mm"})
    CHECK(has(dot, instruction) == (instruction == expected_dot));
}

}  // namespace weighted_kernels_tests

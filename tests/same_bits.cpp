// Every 8-bit result but lrn's, and every QSymm16 weighted sum, has the same bits on every instruction set
// and compiler, in either layout. same_bits.inc holds digests of seeded results. After a deliberate change to
// the arithmetic or to the catalogue, record them again on one machine:
//
//   NNKERN_RECORD=tests/same_bits.inc nnkern-tests '[record]'
#include <fstream>

#include "support/catalog.hpp"
#include "support/trial.hpp"

namespace same_bits_tests {
using namespace nnkern;
using namespace nnkern::test;

constexpr std::array types = {QAsymm8, QAsymmS8, QSymm16};

struct Record {
  std::string_view name = {};
  std::array<std::uint32_t, types.size()> digests = {};  ///< 0 where nothing is promised
};

const std::vector<Record> records = {
#include "same_bits.inc"
};

/// The scale raised to the next number that is one of `digits` times a power of ten.
Quantization decimal(Quantization q, std::initializer_list<int> digits) {
  for (double power = 1e-12;; power *= 10) {
    for (const int digit : digits) {
      if (digit * power < q.scale) continue;
      q.scale = static_cast<float>(digit * power);
      return q;
    }
  }
}

/// The digest of results that have passed the comparison with the reference.
std::uint32_t digest(const Recipe& recipe, DataType type, Layout layout) {
  Trial trial(type, layout, hashed(name_of(type), hashed(recipe.name)));
  std::uint64_t state = hashed("");
  for (const bool near_ties : {false, true}) {
    Example example = recipe.make(trial, near_ties ? Image{2, 18, 10, 22} : Image{2, 34, 4, 6});
    if (!promises_same_bits(example.subject, type) || example.subject.accuracy == Accuracy::Exact) return 0;
    Quantization output = example.output(trial);
    if (near_ties) {  // Decimal scales put many results so near a tie that one fused multiply-add shows.
      for (Sample& x : example.inputs) {
        if (x.present()) x = x.with_quantization(decimal(x.quantization(), {1, 3, 5}));
      }
      output = decimal(output, {2, 4, 8});
    }
    const Sample y = trial.check(example.subject, example.inputs, {.output = output, .dense_only = true});
    state = hashed((example.arranged && layout == NHWC ? y.permuted({0, 3, 1, 2}) : y).bytes(), state);
  }
  return static_cast<std::uint32_t>(state >> 32) | 1U;
}

NNKERN_IMAGE_TEST(QuantizedTypes, "quantised results have the recorded bits", "[same_bits]") {
  const auto column = detail::to_size(std::find(types.begin(), types.end(), trial.type()) - types.begin());
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    const auto record =
        std::find_if(records.begin(), records.end(), [&](const Record& r) { return r.name == recipe.name; });
    const std::uint32_t recorded = record != records.end() ? record->digests[column] : 0;
    CHECK(digest(recipe, trial.type(), trial.layout()) == recorded);
  }
}

TEST_CASE("record the bits of quantised results", "[.][slow][record]") {
  const char* path = std::getenv("NNKERN_RECORD");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  if (path == nullptr) FAIL("set NNKERN_RECORD to the path of same_bits.inc");
  std::string lines = "// Recorded by same_bits.cpp: the digests in QAsymm8, QAsymmS8 and QSymm16.\n";
  for (const Recipe& recipe : catalog()) {
    INFO(recipe.name);
    Record record;
    for (std::size_t i = 0; i < types.size(); ++i) {
      record.digests[i] = digest(recipe, types[i], NCHW);
      REQUIRE(digest(recipe, types[i], NHWC) == record.digests[i]);
    }
    const auto [u8, s8, s16] = record.digests;
    if (u8 != 0) lines += text("{\"", recipe.name, "\", {", u8, "U, ", s8, "U, ", s16, "U}},\n");
  }
  REQUIRE((std::ofstream(path) << lines).flush().good());
}

}  // namespace same_bits_tests

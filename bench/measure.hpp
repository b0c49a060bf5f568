// Checks and times layers.
#pragma once

#include "workload.hpp"

namespace nnkern::bench {

struct Plan {
  std::vector<Layer> layers;
  std::vector<Precision> precisions;
  std::vector<Layout> layouts;
  std::vector<int> threads;
  int rounds = 1;
  bool every_kernel = false;
};

/// One layer in one type and layout, on one number of threads. Times are in seconds.
struct Row {
  std::string layer = {};
  std::string family = {};
  Precision precision = {};
  Layout layout = NHWC;
  int threads = 1;
  std::string kernel = {};
  bool chosen = true;  ///< whether that kernel is the library's own choice
  double macs = 0;
  Index bytes = 0;
  double time = 0;
  double multiply_time = 0;  ///< of `macs` at the multiply limit
  double copy_time = 0;      ///< of `bytes` at the copy limit

  double share_of_limit() const { return std::max(multiply_time, copy_time) / time; }
  const char* limit_name() const { return multiply_time > copy_time ? "multiply" : "copy"; }
};

struct MultiplyRates {
  int threads = 1;
  double float32 = 0;  ///< MACs per second
  double int8 = 0;
};

struct Report {
  std::vector<Row> rows;
  std::vector<MultiplyRates> rates;
  std::vector<std::string> failures;  ///< results that were wrong, and so were not timed
};

/// Shows its progress on stderr. Throws `BadInput`.
Report measure(const Plan& plan);

}  // namespace nnkern::bench

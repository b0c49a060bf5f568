// A workload on oneDNN, in each form that might be its fastest.
#pragma once

#include "../workload.hpp"

namespace nnkern::bench {

struct OneDnnForm {
  std::string name = {};
  std::function<void()> run = {};
  std::function<void()> fetch = {};  ///< copies the result into the workload's output
};

/// For a workload in NHWC. None if oneDNN lacks the operator or the type.
std::vector<OneDnnForm> onednn_forms(const Workload& w);

std::string onednn_version();

}  // namespace nnkern::bench

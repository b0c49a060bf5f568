// The CPU that the benchmark runs on, as Linux describes it.
#pragma once

#include <string>
#include <vector>

namespace nnkern::bench {

/// Keeps this thread, and those that it starts later, on the given CPUs. Throws `BadInput`.
void pin_to(const std::vector<int>& cpus);

/// Keeps this thread, and those that it starts later, on the big cores, and returns how many they are.
/// Returns 0 and changes nothing if all cores are alike, or if the system refuses.
int pin_to_big_cores();

/// The kinds of core that this thread may run on, such as "4 x Cortex-A55, 4 x Cortex-A76".
std::string cpu_name();

}  // namespace nnkern::bench

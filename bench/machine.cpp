#include "machine.hpp"

#include <fstream>
#include <map>

#include "layer.hpp"
#include "nnkern/cores.hpp"

namespace nnkern::bench {

namespace affinity = detail::affinity;

int pin_to_big_cores() {
  const affinity::CpuList allowed = affinity::allowed_cpus();
  const affinity::CpuList big = affinity::big_cpus(allowed);
  const bool pinned = big != allowed && affinity::set_allowed_cpus(affinity::this_thread_id(), big);
  return pinned ? static_cast<int>(big.size()) : 0;
}

#ifdef __linux__
namespace {

bool contains(const affinity::CpuList& cpus, int cpu) {
  return std::binary_search(cpus.begin(), cpus.end(), cpu);
}

/// Linux gives only numbers for an Arm core.
std::string arm_core(const std::string& implementer, const std::string& part) {
  static const std::map<std::string, std::string> cores{
      {"0xc07", "Cortex-A7"},   {"0xc09", "Cortex-A9"},   {"0xc0f", "Cortex-A15"}, {"0xd03", "Cortex-A53"},
      {"0xd04", "Cortex-A35"},  {"0xd05", "Cortex-A55"},  {"0xd07", "Cortex-A57"}, {"0xd08", "Cortex-A72"},
      {"0xd09", "Cortex-A73"},  {"0xd0a", "Cortex-A75"},  {"0xd0b", "Cortex-A76"}, {"0xd0c", "Neoverse N1"},
      {"0xd0d", "Cortex-A77"},  {"0xd40", "Neoverse V1"}, {"0xd41", "Cortex-A78"}, {"0xd42", "Cortex-A78AE"},
      {"0xd49", "Neoverse N2"}, {"0xd4f", "Neoverse V2"}};
  const auto found = cores.find(part);
  return implementer == "0x41" && found != cores.end() ? found->second : "core " + implementer + ":" + part;
}

}  // namespace

void pin_to(const std::vector<int>& cpus) {
  const affinity::CpuList allowed = affinity::allowed_cpus();
  for (const int cpu : cpus) {
    if (!contains(allowed, cpu)) throw BadInput("--cpus: CPU " + std::to_string(cpu) + " is not available");
  }
  if (!affinity::set_allowed_cpus(affinity::this_thread_id(), cpus)) {
    throw BadInput("--cpus: the system refuses to pin");
  }
}

std::string cpu_name() {
  const affinity::CpuList allowed = affinity::allowed_cpus();
  std::map<std::string, int> counts;
  std::map<std::string, std::string> fields;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (const std::size_t colon = line.find(": "); colon != std::string::npos) {
      fields[line.substr(0, line.find_first_of("\t:"))] = line.substr(colon + 2);
    } else if (line.empty()) {  // ends the block of one CPU
      if (fields.contains("processor") && contains(allowed, std::stoi(fields["processor"]))) {
        const bool arm = fields.contains("CPU part");
        ++counts[arm ? arm_core(fields["CPU implementer"], fields["CPU part"]) : fields["model name"]];
      }
      fields.clear();
    }
  }
  std::string text;
  for (const auto& [name, count] : counts) {
    text += (text.empty() ? "" : ", ") + std::to_string(count) + " x " + name;
  }
  return text.empty() ? "unknown" : text;
}

#else
void pin_to(const std::vector<int>& /*cpus*/) { throw BadInput("--cpus needs Linux"); }
std::string cpu_name() { return "unknown"; }
#endif

}  // namespace nnkern::bench

// A row of tuning for each Arm core, and how Linux tells which of them a system has.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>

#include "nnkern/simd/tuning.hpp"

#if NNKERN_NEON == 64 && defined(__linux__)
#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

namespace nnkern::detail::inline NNKERN_ISA {

struct ArmCore {
  std::uint32_t design;  ///< the implementer and the part number of its MIDR_EL1 register
  Pipeline pipeline;
  Index l1_kib;
  /// One core's share. Chip makers choose the size, so this is the least that common boards have.
  Index l2_kib;
};

inline constexpr ArmCore arm_cores[] = {{0x41'd02, Pipeline::A53, 32, 128},         // Cortex-A34
                                        {0x41'd03, Pipeline::A53, 32, 128},         // Cortex-A53
                                        {0x41'd04, Pipeline::A53, 32, 128},         // Cortex-A35
                                        {0x41'd05, Pipeline::A55, 32, 128},         // Cortex-A55
                                        {0x41'd07, Pipeline::OutOfOrder, 32, 512},  // Cortex-A57
                                        {0x41'd08, Pipeline::OutOfOrder, 32, 256},  // Cortex-A72
                                        {0x41'd0a, Pipeline::OutOfOrder, 64, 256},  // Cortex-A75
                                        {0x41'd0b, Pipeline::OutOfOrder, 64, 512},  // Cortex-A76
                                        {0x41'd0c, Pipeline::OutOfOrder, 64, 512},  // Neoverse N1
                                        {0x41'd0d, Pipeline::OutOfOrder, 64, 256},  // Cortex-A77
                                        {0x41'd40, Pipeline::OutOfOrder, 64, 512},  // Neoverse V1
                                        {0x41'd49, Pipeline::OutOfOrder, 64, 512},  // Neoverse N2
                                        {0x41'd4f, Pipeline::OutOfOrder, 64, 512},  // Neoverse V2
                                        {0x51'801, Pipeline::A53, 32, 128},         // Kryo 2xx Silver
                                        {0x51'803, Pipeline::A55, 32, 128},         // Kryo 3xx Silver
                                        {0x51'805, Pipeline::A55, 32, 128}};        // Kryo 4xx Silver

/// A core that is not in the table gets the defaults of `Cpu`.
constexpr ArmCore arm_core_of(std::uint64_t midr) {
  const auto design = static_cast<std::uint32_t>((midr >> 24 & 0xFF) << 12 | (midr >> 4 & 0xFFF));
  for (const ArmCore& core : arm_cores) {
    if (core.design == design) return core;
  }
  return {design, Pipeline::OutOfOrder, Cpu{}.l1_bytes / 1024, Cpu{}.l2_bytes / 1024};
}

class ArmCpu : public Cpu {
 public:
  /// Does not allocate, since it may happen in the first run of an operator that is not prepared.
  static ArmCpu detect() {
    // The kernel's bits, which older C libraries do not name. It sets only those that every core has.
    constexpr unsigned long has_halves = 1UL << 10;
    constexpr unsigned long emulates_midr = 1UL << 11;
    constexpr unsigned long has_sdot = 1UL << 20;
    constexpr unsigned long has_i8mm = 1UL << 13;
    const unsigned long features = getauxval(AT_HWCAP);
    ArmCpu cpu;
    cpu.has_half_arithmetic = (features & has_halves) != 0;
    cpu.multiply = (features & has_sdot) == 0               ? ByteMultiply::Pairs
                   : (getauxval(AT_HWCAP2) & has_i8mm) == 0 ? ByteMultiply::Dot
                                                            : ByteMultiply::Matrix;
    // A core that is offline has no file. A longer gap than any cluster is the end.
    for (std::size_t number = 0, last = 0; number < cpu.pipelines_.size() && number <= last + 8; ++number) {
      if (const std::uint64_t midr = read_midr(number); midr != 0) cpu.add(last = number, arm_core_of(midr));
    }
    if (cpu.known_ == 0 && (features & emulates_midr) != 0) {  // without /sys, this core speaks for all
      std::uint64_t midr = 0;
      asm volatile("mrs %0, midr_el1" : "=r"(midr));
      cpu.add(0, arm_core_of(midr));
    }
    return cpu;
  }

  /// The thread may move to another core at any time. That costs speed, and changes no result.
  Pipeline own_pipeline() const {
    if (pipeline != Pipeline::Own) return pipeline;
    const auto number = static_cast<std::size_t>(sched_getcpu());
    return number < pipelines_.size() ? pipelines_[number] : Pipeline::OutOfOrder;
  }

 private:
  /// Zero if there is no such file.
  static std::uint64_t read_midr(std::size_t number) {
    constexpr std::string_view before = "/sys/devices/system/cpu/cpu";
    constexpr std::string_view after = "/regs/identification/midr_el1";
    char text[64] = {};
    char* const digits = std::copy(before.begin(), before.end(), text);
    std::copy(after.begin(), after.end(), std::to_chars(digits, digits + 3, number).ptr);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const auto length = read(file, text, sizeof text);
    close(file);
    std::uint64_t midr = 0;
    if (length > 2) std::from_chars(text + 2, text + length, midr, 16);  // after "0x"
    return midr;
  }

  /// Work is cut before it is known which core takes it, so the smallest caches count.
  void add(std::size_t number, const ArmCore& core) {
    const bool first = known_++ == 0;
    pipelines_[number] = core.pipeline;
    pipeline = first || pipeline == core.pipeline ? core.pipeline : Pipeline::Own;
    l1_bytes = std::min(first ? INT64_MAX : l1_bytes, core.l1_kib * 1024);
    l2_bytes = std::min(first ? INT64_MAX : l2_bytes, core.l2_kib * 1024);
  }

  int known_ = 0;
  std::array<Pipeline, 64> pipelines_ = {};  ///< by Linux's numbers; systems with more have one kind of core
};

}  // namespace nnkern::detail::inline NNKERN_ISA
#endif

// Which of the library's instruction sets may run: the CPU and the variable NNKERN_MAX_ISA decide.
#pragma once

#include <cstdlib>

#include "sealed.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace nnkern::detail::sealed {

#ifdef __x86_64__

/// Whether the CPU has all that cmake/compiled.cmake enables for a set, and the system saves its registers.
inline bool cpu_runs(Set set) {
  if (set <= Set::Sse2) return true;
  struct Leaf {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  };
  const auto leaf = [](unsigned number, unsigned part) {
    Leaf found;
    __get_cpuid_count(number, part, &found.eax, &found.ebx, &found.ecx, &found.edx);
    return found;
  };
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  if (!has(leaf(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_SSE4_2 | bit_POPCNT))
    return false;
  unsigned saved = 0;  // the low half of XCR0
  asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_state = 0xE0;
  const Leaf extended = leaf(7, 0);
  if (!has(saved, ymm_state) || !has(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2)) return false;
  if (set == Set::Avx2) return true;
  if (set == Set::Avx2Vnni) return extended.eax >= 1 && has(leaf(7, 1).eax, bit_AVXVNNI);
  return has(saved, zmm_state) &&
         has(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_AVX512CD) &&
         (set == Set::Avx512 || has(extended.ecx, bit_AVX512VNNI));
}

#else

inline bool cpu_runs(Set set) { return set == Set::Default; }

#endif

/// The best set that NNKERN_MAX_ISA allows.
inline Result<Set> highest_allowed() {
  const char* const limit = std::getenv("NNKERN_MAX_ISA");
  if (limit == nullptr || *limit == '\0') return Set::Avx512Vnni;
  constexpr std::pair<std::string_view, Set> names[] = {{"sse2", Set::Sse2},
                                                        {"sse4.1", Set::Sse2},
                                                        {"avx2", Set::Avx2},
                                                        {"avx2-vnni", Set::Avx2Vnni},
                                                        {"avx-vnni", Set::Avx2Vnni},
                                                        {"avx512", Set::Avx512},
                                                        {"avx512-vnni", Set::Avx512Vnni}};
  for (const auto& [name, set] : names) {
    if (name == limit) return set;
  }
  return invalid("NNKERN_MAX_ISA is \"", std::string_view(limit).substr(0, 40),
                 "\", expected sse2, avx2, avx2-vnni, avx512 or avx512-vnni");
}

/// The best of `held`, which is in rising order.
inline Result<Set> choose_set(std::span<const Set> held) {
  if (held.front() == Set::Default) return Set::Default;
  const Result<Set> highest = highest_allowed();
  NNKERN_TRY(highest);
  const auto best =
      std::find_if(held.rbegin(), held.rend(), [&](Set set) { return set <= *highest && cpu_runs(set); });
  if (best != held.rend()) return *best;
  return invalid("nnkern::compiled has no instruction set that ",
                 std::any_of(held.begin(), held.end(), cpu_runs) ? "NNKERN_MAX_ISA allows" : "this CPU runs",
                 ": it was built with NNKERN_ISAS=", NNKERN_SET_NAMES);
}

}  // namespace nnkern::detail::sealed

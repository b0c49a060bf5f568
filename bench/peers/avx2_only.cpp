// Preloaded, this makes the CPU look to one process as if it ended at AVX2, so that libraries without such
// a setting choose their AVX2 kernels. Linux lets a process trap its own CPUID instructions, on CPUs with
// the flag cpuid_fault: see ARCH_SET_CPUID in arch_prctl(2).
#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

namespace {

std::atomic<int> answers = -1;

constexpr unsigned bits(auto... positions) { return ((1U << positions) | ...); }

bool allow_cpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1 : 0) == 0; }

void answer(int /*signal*/, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address of the instruction
  const auto* instruction = reinterpret_cast<const char*>(registers[REG_RIP]);
  if (info->si_code != SI_KERNEL || std::memcmp(instruction, "\x0F\xA2", 2) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // a real fault, which now happens again
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(false);
  if (leaf == 7 && subleaf == 0) {  // AVX-512 and AMX
    b &= ~bits(16, 17, 21, 26, 27, 28, 30, 31);
    c &= ~bits(1, 6, 11, 12, 14);
    d &= ~bits(2, 3, 8, 22, 23, 24, 25);
  } else if (leaf == 7 && subleaf == 1) {  // AVX-VNNI and its kin, bfloat16 and AVX10
    a &= ~bits(4, 5, 21, 23);
    d &= ~bits(4, 5, 8, 10, 19);
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
  ++answers;
}

[[gnu::constructor]] void start() {
  struct sigaction action {};
  action.sa_sigaction = answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && allow_cpuid(false)) answers = 0;
}

}  // namespace

/// How many CPUID instructions have been answered, or -1 if they cannot be trapped.
extern "C" int nnkern_cpuid_answers() { return answers; }
#endif

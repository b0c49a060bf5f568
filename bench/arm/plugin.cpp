// A qemu-user plugin that applies rules.hpp, and optionally two caches, between pairs of one system call.
//
// Arguments: core=a53|a55|a72|a76, mark=SYSCALL_NUMBER, caches=on|off. Lines written to qemu's log:
//   span CYCLES INSTRUCTIONS L1_BYTES L2_BYTES       when a pair closes
//   block ADDRESS CYCLES RUNS INSTRUCTIONS SYMBOL    at exit, summed over all spans
//   error MESSAGE
#include <atomic>
#include <cstring>
#include <deque>
#include <optional>
#include <sstream>
#include <variant>

#include "rules.hpp"

// Version 1 of qemu's plugin interface, for which Debian ships no header.
extern "C" {
using PluginId = std::uint64_t;
using Word = std::uint64_t;
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(PluginId, void (*)(PluginId, void* block));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*)(unsigned thread, void* data), int flags,
                                          void* data);
void qemu_plugin_register_vcpu_mem_cb(void* instruction,
                                      void (*)(unsigned thread, std::uint32_t, Word, void*), int flags,
                                      int accesses, void* data);
void qemu_plugin_register_vcpu_syscall_cb(PluginId, void (*)(PluginId, unsigned thread, std::int64_t number,
                                                             Word, Word, Word, Word, Word, Word, Word, Word));
void qemu_plugin_register_atexit_cb(PluginId, void (*)(PluginId, void*), void* data);
std::size_t qemu_plugin_tb_n_insns(void* block);
Word qemu_plugin_tb_vaddr(void* block);
void* qemu_plugin_tb_get_insn(void* block, std::size_t index);
const void* qemu_plugin_insn_data(void* instruction);
const char* qemu_plugin_insn_symbol(void* instruction);
void qemu_plugin_outs(const char* text);
}

namespace arm_cycles {
namespace {

constexpr int no_registers_read = 0, loads_and_stores = 3;  // qemu's enumerators
constexpr int line_bytes = 64, l2_ways = 16;

/// A set-associative cache that drops the least recently used line. Stores allocate; prefetches fetch
/// nothing.
class Cache {
 public:
  Cache(int kib, int ways) : ways_(ways), sets_(kib * 1024 / line_bytes / ways), lines_(sets_ * ways) {}

  bool hits(Word line) {
    Word* const set = &lines_[(line & (sets_ - 1)) * ways_];
    Word* const found = std::find(set, set + ways_ - 1, line);  // else the oldest
    const bool hit = *found == line;
    std::copy_backward(set, found, found + 1);
    *set = line;
    return hit;
  }

 private:
  std::size_t ways_, sets_;
  std::vector<Word> lines_;
};

struct Machine {
  std::variant<InOrderCore, OutOfOrderCore> core;
  Cache l1, l2;
};

/// Cache sizes are the chip maker's choice. These are common ones, with all of L2 for one core and no L3.
std::optional<Machine> machine_named(std::string_view name) {
  if (name == "a53") return Machine{InOrderCore(InOrderCore::a53), {32, 4}, {512, l2_ways}};
  if (name == "a55") return Machine{InOrderCore(InOrderCore::a55), {32, 4}, {512, l2_ways}};
  if (name == "a72") return Machine{OutOfOrderCore(OutOfOrderCore::a72), {32, 2}, {1024, l2_ways}};
  if (name == "a76") return Machine{OutOfOrderCore(OutOfOrderCore::a76), {64, 4}, {512, l2_ways}};
  return std::nullopt;
}

/// Straight-line code, as qemu translates it.
struct Block {
  Word address = 0;
  const char* symbol = nullptr;
  std::vector<std::uint32_t> words;
  std::vector<Instruction> instructions;  // decoded when first run in a span
  std::int64_t cycles = 0, runs = 0;
};

/// The totals between one pair of marks.
struct Span {
  std::int64_t cycles = 0, instructions = 0, l1_misses = 0, l2_misses = 0;
};

constexpr unsigned no_thread = ~0u;

struct State {
  std::optional<Machine> machine;
  std::int64_t mark = -1;
  bool caches = false;
  std::deque<Block> blocks;
  Span span;
  Word last_line = 0;
  std::atomic<unsigned> measured = no_thread;  // the thread that opened the present span
  std::atomic<bool> others_ran = false;
};
State& state = *new State;  // never destroyed, so that it outlives qemu's exit callback

template <class... Fields>
void report(const Fields&... fields) {
  std::ostringstream line;
  ((line << fields << ' '), ...) << '\n';
  qemu_plugin_outs(line.str().c_str());
}

void on_block(unsigned thread, void* data) {
  if (const unsigned measured = state.measured; thread != measured) {
    if (measured != no_thread) state.others_ran = true;
    return;
  }
  Block& block = *static_cast<Block*>(data);
  if (block.instructions.empty())
    for (const std::uint32_t word : block.words) block.instructions.push_back(decode(word));
  const Cycle cycles = std::visit(
      [&](auto& core) {
        const Cycle start = core.now();
        for (const Instruction& x : block.instructions) core.run(x);
        return core.now() - start;
      },
      state.machine->core);
  block.cycles += cycles;
  ++block.runs;
  state.span.cycles += cycles;
  state.span.instructions += std::ssize(block.instructions);
}

void on_access(unsigned thread, std::uint32_t, Word address, void*) {
  const Word line = address / line_bytes;
  if (thread != state.measured || line == state.last_line) return;
  state.last_line = line;
  if (state.machine->l1.hits(line)) return;
  ++state.span.l1_misses;
  if (!state.machine->l2.hits(line)) ++state.span.l2_misses;
}

void on_translation(PluginId, void* translated) {
  Block& block = state.blocks.emplace_back();
  block.address = qemu_plugin_tb_vaddr(translated);
  for (std::size_t i = 0; i < qemu_plugin_tb_n_insns(translated); ++i) {
    void* const instruction = qemu_plugin_tb_get_insn(translated, i);
    if (i == 0) block.symbol = qemu_plugin_insn_symbol(instruction);
    std::memcpy(&block.words.emplace_back(), qemu_plugin_insn_data(instruction), sizeof(std::uint32_t));
    if (state.caches)
      qemu_plugin_register_vcpu_mem_cb(instruction, on_access, no_registers_read, loads_and_stores, nullptr);
  }
  qemu_plugin_register_vcpu_tb_exec_cb(translated, on_block, no_registers_read, &block);
}

void on_system_call(PluginId, unsigned thread, std::int64_t number, Word, Word, Word, Word, Word, Word, Word,
                    Word) {
  if (number != state.mark) return;
  if (unsigned expected = no_thread; state.measured.compare_exchange_strong(expected, thread)) {
    state.span = {};
  } else if (expected == thread) {
    const Span& span = state.span;
    report("span", span.cycles, span.instructions, span.l1_misses * line_bytes, span.l2_misses * line_bytes);
    state.measured = no_thread;
  }
}

void on_exit(PluginId, void*) {
  if (state.others_ran) report("error", "a second thread ran between the marks; the model is of one core");
  if (state.measured != no_thread) report("error", "the last mark has no partner");
  for (const Block& block : state.blocks) {
    if (block.runs > 0)
      report("block", block.address, block.cycles, block.runs, block.words.size(),
             block.symbol ? block.symbol : "?");
  }
}

}  // namespace
}  // namespace arm_cycles

extern "C" int qemu_plugin_install(PluginId id, const void*, int count, char** arguments) {
  using namespace arm_cycles;
  for (int i = 0; i < count; ++i) {
    const std::string_view argument = arguments[i], value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("core=")) state.machine = machine_named(value);
    if (argument.starts_with("mark=")) state.mark = std::atoi(value.data());
    if (argument.starts_with("caches=")) state.caches = value == "on";
  }
  if (!state.machine || state.mark < 0) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
  qemu_plugin_register_atexit_cb(id, arm_cycles::on_exit, nullptr);
  return 0;
}

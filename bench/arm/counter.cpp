// A plugin for qemu-aarch64 that counts instructions. The guest calls getppid before and after the code
// to be counted; the second call prints "blocks ADDRESS:INSTRUCTIONS ...", for each block that ran.
#include <cinttypes>
#include <cstdio>
#include <deque>

// Debian ships no header for qemu's plugins. This is the part of version 1 of their interface in use here.
extern "C" {
using Word = std::uint64_t;
struct Translation;
using OnTranslation = void (*)(Word, Translation*);
using OnExecution = void (*)(unsigned, void*);
using OnCall = void (*)(Word, unsigned, std::int64_t, Word, Word, Word, Word, Word, Word, Word, Word);

void qemu_plugin_register_vcpu_tb_trans_cb(Word id, OnTranslation callback);
void qemu_plugin_register_vcpu_tb_exec_cb(Translation* block, OnExecution callback, int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(Word id, OnCall callback);
std::size_t qemu_plugin_tb_n_insns(const Translation* block);
Word qemu_plugin_tb_vaddr(const Translation* block);

int qemu_plugin_version = 1;
}

namespace {

constexpr std::int64_t getppid_number = 173;

struct Block {
  Word address;
  Word length;
  Word runs;
};

std::deque<Block> blocks;
bool counting = false;

void on_translation(Word /*id*/, Translation* translation) {
  blocks.push_back({qemu_plugin_tb_vaddr(translation), qemu_plugin_tb_n_insns(translation), 0});
  const OnExecution count = [](unsigned /*cpu*/, void* block) { ++static_cast<Block*>(block)->runs; };
  qemu_plugin_register_vcpu_tb_exec_cb(translation, count, 0, &blocks.back());
}

void on_call(Word /*id*/, unsigned /*cpu*/, std::int64_t number, auto... /*arguments*/) {
  if (number != getppid_number) return;
  if (counting) {
    std::printf("blocks");
    for (const Block& block : blocks) {
      if (block.runs > 0) std::printf(" %" PRIx64 ":%" PRIu64, block.address, block.runs * block.length);
    }
    std::printf("\n");
    std::fflush(stdout);
  }
  for (Block& block : blocks) block.runs = 0;
  counting = !counting;
}

}  // namespace

extern "C" int qemu_plugin_install(Word id, const void* /*info*/, int /*argc*/, char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_call);
  return 0;
}

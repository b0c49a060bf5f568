// Reduces an AArch64 instruction to what the issue rules need: its kind, its width and its registers.
// It reads LLVM's disassembly, so teaching it an instruction means adding a mnemonic to a list.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// LLVM's C interface, declared here so that the shared library alone is enough to build.
extern "C" {
void LLVMInitializeAArch64TargetInfo();
void LLVMInitializeAArch64TargetMC();
void LLVMInitializeAArch64Disassembler();
void* LLVMCreateDisasmCPUFeatures(const char* triple, const char* cpu, const char* features, void*, int,
                                  void*, void*);
std::size_t LLVMDisasmInstruction(void* context, const void* code, std::uint64_t bytes, std::uint64_t pc,
                                  char* text, std::size_t capacity);
}

namespace arm_cycles {

/// "Vector" means the vector register file, so it includes scalar floating point.
enum class Kind : std::uint8_t {
  integer,
  integer_multiply,
  branch,
  load,
  vector_load,
  store,
  vector_store,
  prefetch,
  insert,  // from a general register; this kind and all below use a vector pipe
  float_accumulate,
  float_arithmetic,
  float_divide,
  convert,
  widening_multiply,
  same_width_multiply,
  dot,
  add_accumulate,
  shift,
  narrow,
  table,
  simple_vector,
};

// Registers: x0 to x30 are 0 to 30, and v0 to v31 are 32 to 63.
constexpr int stack_pointer = 31, first_vector = 32, flags = 64, register_count = 65;
constexpr int no_register = -1;  // also xzr and wzr, on which nothing waits

/// The numbers of the registers that an instruction reads, or writes.
struct Registers {
  void add(int number) {
    if (number != no_register && count < std::size(numbers))
      numbers[count++] = static_cast<std::int8_t>(number);
  }
  const std::int8_t* begin() const { return numbers; }
  const std::int8_t* end() const { return numbers + count; }

  std::int8_t numbers[7] = {};
  std::uint8_t count = 0;
};

struct Instruction {
  bool is_load() const { return kind == Kind::load || kind == Kind::vector_load; }
  bool is_store() const { return kind == Kind::store || kind == Kind::vector_store; }
  bool is_memory() const { return is_load() || is_store() || kind == Kind::prefetch; }
  bool uses_vector_pipe() const { return kind >= Kind::insert; }

  Kind kind = Kind::integer;
  bool wide = false;             // works on 128 bits
  std::uint8_t bytes = 0;        // loaded or stored
  std::uint8_t interleaved = 0;  // registers that ld2 to ld4 or st2 to st4 shuffle
  std::uint8_t steps = 1;        // more for integer division, and one for each register of a table
  Registers reads, writes;
  std::int8_t late = no_register;       // needed after the start: an accumulator, or the last register stored
  std::int8_t writeback = no_register;  // the base of a pre- or post-indexed address
};

namespace detail {

constexpr int integer_divide_steps = 8;  // an estimate: it depends on the operands
constexpr int replicated_bytes = 4;      // ld1r to ld4r load one element a register, taken as a word

struct Operand {
  bool is_vector() const { return number >= first_vector; }
  bool is_general() const { return number != no_register && !is_vector(); }

  int number;
  int bytes;
  bool is_lane;
  bool in_address;
};

inline std::string disassemble(std::uint32_t word) {
  static void* const context = [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64Disassembler();
    // A superset of the modelled cores' instructions.
    return LLVMCreateDisasmCPUFeatures("aarch64", "neoverse-n2", "+fp16fml", nullptr, 0, nullptr, nullptr);
  }();
  char text[200];
  if (LLVMDisasmInstruction(context, &word, sizeof word, 0, text, sizeof text) == 0) return "nop";
  return text + 1;  // after a tab
}

constexpr int bytes_of(char letter) {
  switch (letter) {
    case 'q': return 16;
    case 'x':
    case 'd': return 8;
    case 'w':
    case 's': return 4;
    case 'h': return 2;
    default: return 1;
  }
}

/// The registers that `text` names, in order.
inline std::vector<Operand> parse_operands(const std::string& text) {
  std::vector<Operand> operands;
  const std::size_t address = text.find(" [");
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (std::isalnum(text[i - 1]) || text[i - 1] == '.' || text[i - 1] == '#') continue;
    const std::string_view word = std::string_view(text).substr(i);
    const char letter = word[0];
    Operand operand{no_register, bytes_of(letter), false, i > address};
    if (word.starts_with("sp")) {
      operand.number = stack_pointer;
    } else if (std::string_view("xwvqdshb").find(letter) != word.npos && std::isdigit(text[i + 1])) {
      char* end;
      operand.number = static_cast<int>(std::strtol(&text[i + 1], &end, 10));
      if (letter != 'x' && letter != 'w') operand.number += first_vector;
      if (letter == 'v') {  // "v0.4s" is a whole register, and "v0.s[1]" a lane
        const int lanes = static_cast<int>(std::strtol(end + 1, &end, 10));
        operand.is_lane = lanes == 0;
        operand.bytes = bytes_of(*end) * std::max(lanes, 1);
      }
    } else if (!word.substr(1).starts_with("zr")) {
      continue;
    }
    operands.push_back(operand);
  }
  return operands;
}

struct Mnemonic {
  using List = std::initializer_list<std::string_view>;
  bool is(List names) const { return std::ranges::find(names, text) != names.end(); }
  bool begins(List prefixes) const {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
  }

  std::string_view text;
};

struct VectorClass {
  Kind kind;
  bool accumulates = false;
};

/// By prefix: "smlal" covers smlal2, "fmla" covers fmlal and fmlal2, and "fcvt" covers fcvtl and fcvtn.
/// The element type plays no part, so Float16 issues like Float32 with twice the lanes.
inline VectorClass classify_vector(Mnemonic m) {
  using enum Kind;
  if (m.begins({"fmla", "fmls"})) return {float_accumulate, true};
  if (m.begins({"fmul", "fadd", "fsub", "fabd", "fmadd", "fmsub", "fnm", "frecps", "frsqrts"}))
    return {float_arithmetic};
  if (m.begins({"fdiv", "fsqrt"})) return {float_divide};
  if (m.begins({"scvtf", "ucvtf", "fcvt", "frint", "frecpe", "frsqrte"})) return {convert};
  if (m.begins({"sdot", "udot", "usdot", "sudot", "smmla", "ummla", "usmmla"})) return {dot, true};
  if (m.begins({"smlal", "umlal", "smlsl", "umlsl", "sqdmlal", "sqdmlsl"})) return {widening_multiply, true};
  if (m.begins({"smull", "umull", "sqdmull"})) return {widening_multiply};
  if (m.begins({"mla", "mls", "sqrdmlah", "sqrdmlsh"})) return {same_width_multiply, true};
  if (m.begins({"mul", "sqdmulh", "sqrdmulh"})) return {same_width_multiply};
  if (m.begins({"sadalp", "uadalp", "ssra", "usra", "srsra", "ursra"})) return {add_accumulate, true};
  if (m.begins({"sqxt", "uqxt", "sqshr", "uqshr", "sqrshr", "uqrshr"})) return {narrow};
  if (m.begins({"shl", "sshl", "ushl", "srshl", "urshl", "sqshl", "uqshl", "sqrshl", "uqrshl", "sshr", "ushr",
                "srshr", "urshr", "shrn", "rshrn", "sli", "sri", "sxtl", "uxtl"}))
    return {shift};
  if (m.begins({"tbl", "tbx"})) return {table};
  return {simple_vector};
}

inline void decode_memory(Mnemonic m, const std::string& text, const std::vector<Operand>& operands,
                          bool vector, Instruction& x) {
  if (m.begins({"prf"})) x.kind = Kind::prefetch;
  if (m.begins({"ld"})) x.kind = vector ? Kind::vector_load : Kind::load;
  if (m.begins({"st"})) x.kind = vector ? Kind::vector_store : Kind::store;
  for (const Operand& operand : operands) {
    if (operand.in_address) {
      x.reads.add(operand.number);
      continue;
    }
    const int bytes = m.is({"ld1r", "ld2r", "ld3r", "ld4r"}) ? replicated_bytes : operand.bytes;
    x.bytes = static_cast<std::uint8_t>(x.bytes + bytes);
    if (m.is({"ld2", "ld3", "ld4", "st2", "st3", "st4"})) ++x.interleaved;
    if (x.is_load()) x.writes.add(operand.number);
    if (x.is_store() || operand.is_lane) x.late = static_cast<std::int8_t>(operand.number);
  }
  // "[x0, #16]!" and "[x0], #16" both go on after the address.
  if (x.reads.count > 0 && !text.ends_with(']')) x.writeback = x.reads.numbers[0];
}

inline void decode_vector(Mnemonic m, const std::vector<Operand>& operands, Instruction& x) {
  auto [kind, accumulates] = classify_vector(m);
  if (m.is({"mov", "fmov", "dup"}) && operands.size() == 2 && operands[1].is_general()) {
    kind = Kind::insert;
    accumulates = operands[0].is_lane;
  }
  x.kind = kind;
  if (kind == Kind::table) x.steps = static_cast<std::uint8_t>(operands.size() - 2 + m.is({"tbx"}));
  if (kind == Kind::narrow) x.wide = false;  // it writes 64 bits
  // Other instructions that keep part of their destination (sqxtn2, bsl) are taken not to wait for it.
  if (accumulates) x.late = static_cast<std::int8_t>(operands[0].number);
}

}  // namespace detail

inline Instruction decode(std::uint32_t word) {
  const std::string line = detail::disassemble(word);
  const std::size_t split = std::min(line.find_first_of(" \t"), line.size());
  const detail::Mnemonic m{std::string_view(line).substr(0, split)};
  const std::string text = line.substr(split);
  const std::vector<detail::Operand> operands = detail::parse_operands(text);
  const bool vector = std::ranges::any_of(operands, &detail::Operand::is_vector);

  Instruction x;
  x.wide = std::ranges::any_of(operands, [](const detail::Operand& operand) { return operand.bytes == 16; });
  if (m.begins({"ld", "st", "prf"})) {
    detail::decode_memory(m, text, operands, vector, x);
    return x;
  }

  const bool branches =
      m.is({"b", "bl", "br", "blr", "cbz", "cbnz", "tbz", "tbnz"}) || m.begins({"b.", "ret"});
  const bool compares = m.is({"cmp", "cmn", "tst"}) || m.begins({"ccm", "fcmp", "fccmp"});
  if (compares || m.is({"adds", "subs", "ands"})) x.writes.add(flags);
  // A conditional branch reads the flags too, but it is predicted and does not wait for them.
  if (m.begins({"cs", "cin", "cneg", "ccm", "fcsel"})) x.reads.add(flags);
  for (std::size_t i = 0; i < operands.size(); ++i)
    (i == 0 && !branches && !compares ? x.writes : x.reads).add(operands[i].number);

  if (branches) {
    x.kind = Kind::branch;
  } else if (vector) {
    detail::decode_vector(m, operands, x);
  } else if (m.begins({"mul", "madd", "msub", "smul", "umul", "smadd", "umadd", "sdiv", "udiv"})) {
    x.kind = Kind::integer_multiply;
    if (m.is({"sdiv", "udiv"})) x.steps = detail::integer_divide_steps;
  }
  return x;
}

}  // namespace arm_cycles

// One part of the kernels for one instruction set: NNKERN_PART and NNKERN_SET say which.
#include "sealed.hpp"

namespace nnkern::detail::sealed {

constexpr std::array<std::string_view, 6> set_names = {NNKERN_ISA_NAME, "sse2",   "avx2",
                                                       "avx2-vnni",     "avx512", "avx512-vnni"};
static_assert(set_names[static_cast<std::size_t>(Set::NNKERN_SET)] == NNKERN_ISA_NAME,
              "some compiler flag overrules those of this instruction set");

template <Set S, std::size_t Number, DataType D>
Kernels kernels() {
  return kernels_of<OperatorAt<Number>, D>();
}

template <Set S, std::size_t Number, Part P>
ScratchBytes scratch_bytes() {
  return scratch_bytes_of<OperatorAt<Number>>();
}

template <Set S>
IsaFacts facts() {
  return *isa_facts();
}

template <Set S, Part P>
void emit_part() {
  for_each_kernel([]<std::size_t Number, DataType D>() {
    using Op = OperatorAt<Number>;
    if constexpr (part_of<Op>(D) == P) static_cast<void>(&emitted<kernels<S, Number, D>>);
    if constexpr (part_of<Op>(D) == P && HasScratch<Op>)
      static_cast<void>(&emitted<scratch_bytes<S, Number, P>>);
  });
  if constexpr (P == Part::IntegerSums) static_cast<void>(&emitted<facts<S>>);
}

template void emit_part<Set::NNKERN_SET, Part::NNKERN_PART>();

}  // namespace nnkern::detail::sealed

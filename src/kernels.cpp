// One part of the kernels for one instruction set: NNKERN_PART and NNKERN_SET say which.
#include "sealed.hpp"

namespace nnkern::detail::sealed {

template <Set S, std::size_t Number, DataType D>
Kernels kernels() {
  return kernels_of<OperatorAt<Number>, D>();
}

template <Set S, std::size_t Number>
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
    if constexpr (HasScratch<Op> && part_of_scratch<Op> == P)
      static_cast<void>(&emitted<scratch_bytes<S, Number>>);
  });
  if constexpr (P == Part::IntegerSums) static_cast<void>(&emitted<facts<S>>);
}

template void emit_part<Set::NNKERN_SET, Part::NNKERN_PART>();

}  // namespace nnkern::detail::sealed

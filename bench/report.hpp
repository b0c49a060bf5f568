// The forms in which measurements are printed.
#pragma once

#include "measure.hpp"

namespace nnkern::bench {

/// The CPU, the instruction set and the multiply limits.
void print_machine(const Report& report);
void print_table(const Report& report);
/// In place of the table, for a plan with `every_kernel`.
void print_kernels(const Report& report);
void print_csv(const Report& report);

/// For each family of operators: types against Float32, layout against layout, and threads.
void print_summary(const Report& report);

}  // namespace nnkern::bench

// Lets one `asm` statement use an instruction that the compiler's flags do not enable, so that a build for
// any Armv8 core holds the kernels of newer ones. Only a CPU that has the instruction may reach the
// statement.
//
// A target attribute would do that too, but g++ inlines no lambda into a function that has one. Its intrinsic
// for multiplying halves by a lane also adds a `dup` to most multiplies.
#pragma once

// Clang forgets a directive at the end of the statement. The GNU assembler remembers, so it must lose nothing
// that the flags have enabled. It adds extensions only to Armv8.2 and later, of which compilers first tell at
// Armv8.3.
#if defined(__clang__)
#define NNKERN_EXTENDED ".arch armv8.6-a+fp16\n\t"
#elif defined(__ARM_FEATURE_JCVT)
#define NNKERN_EXTENDED ".arch_extension dotprod; .arch_extension i8mm; .arch_extension fp16\n\t"
#else
#define NNKERN_EXTENDED ".arch armv8.6-a+fp16+crypto+sha3+sm4+sve2+rng+memtag+profile\n\t"
#endif

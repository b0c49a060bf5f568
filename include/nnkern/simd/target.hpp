// Picks the back end from the compiler's flags.
#pragma once

#if defined(NNKERN_SCALAR)
#define NNKERN_ISA isa_scalar
#define NNKERN_ISA_NAME "scalar"
#elif defined(__AVX2__)
#define NNKERN_X86 3
#if defined(__AVX512VNNI__) && defined(__AVX512VL__) && defined(__AVX512BW__)
#define NNKERN_AVX512 1
#define NNKERN_VNNI 1
#define NNKERN_ISA isa_avx512_vnni
#define NNKERN_ISA_NAME "avx512-vnni"
#elif defined(__AVXVNNI__)
#define NNKERN_VNNI 1
#define NNKERN_ISA isa_avx2_vnni
#define NNKERN_ISA_NAME "avx2-vnni"
#elif defined(__FMA__) && defined(__F16C__)
#define NNKERN_ISA isa_avx2
#define NNKERN_ISA_NAME "avx2"
#else
#define NNKERN_ISA isa_avx2_bare
#define NNKERN_ISA_NAME "avx2"
#endif
#elif defined(__SSE4_1__)
#define NNKERN_X86 2
#define NNKERN_ISA_NAME "sse4.1"
#if defined(__AVX__)
#define NNKERN_ISA isa_avx
#else
#define NNKERN_ISA isa_sse41
#endif
#elif defined(__SSE2__)
#define NNKERN_X86 1
#define NNKERN_ISA isa_sse2
#define NNKERN_ISA_NAME "sse2"
#elif defined(__ARM_NEON) && defined(__aarch64__)
#define NNKERN_NEON 64
#define NNKERN_ISA isa_neon
#define NNKERN_ISA_NAME "neon"
#elif defined(__ARM_NEON)
#define NNKERN_NEON 32
#define NNKERN_ISA isa_neon32
#define NNKERN_ISA_NAME "neon-armv7"
#else
#define NNKERN_ISA isa_scalar
#define NNKERN_ISA_NAME "scalar"
#endif

#ifndef NNKERN_X86
#define NNKERN_X86 0
#endif
#ifndef NNKERN_AVX512
#define NNKERN_AVX512 0
#endif
#ifndef NNKERN_VNNI
#define NNKERN_VNNI 0
#endif
#ifndef NNKERN_NEON
#define NNKERN_NEON 0
#endif

// A kernel is one function with everything inlined and its tile loops unrolled, also at -O2.
// Debug and sanitizer builds keep the calls: forcing them in takes minutes to compile.
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define NNKERN_INLINE [[gnu::always_inline]] inline
#define NNKERN_LAMBDA __attribute__((always_inline))
#define NNKERN_KERNEL [[gnu::flatten, gnu::noinline]]
#define NNKERN_UNROLL _Pragma("GCC unroll 16")
#else
#define NNKERN_INLINE inline
#define NNKERN_LAMBDA
#define NNKERN_KERNEL
#define NNKERN_UNROLL
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "nnkern needs a little-endian CPU");

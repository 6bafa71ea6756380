#pragma once

// Compiles a hot loop once for each vector width.
#if defined(__x86_64__) && !defined(__clang__)
#define DIFFTEST_WIDE_VECTORS [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define DIFFTEST_WIDE_VECTORS
#endif

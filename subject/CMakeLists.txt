find_package(hwy 1.4 REQUIRED)
find_package(Threads REQUIRED)

difftest_library(subject
  PUBLIC difftest::ir
  PRIVATE hwy::hwy Threads::Threads
  COLD "ops/mil|ops/onnx")
difftest_tests(subject LINK difftest::subject rapidcheck)

# Each target multiplies build time, so x86 gets AVX3, AVX2 and the SSE2 baseline, and only the files
# that include dot_targets.h get more. Intel's bf16 dot product is no faster than f32, which rules out
# AVX3_SPR. The register tile is an array of vectors, which rules out Arm's scalable ones.
target_compile_definitions(difftest_subject PRIVATE
  "HWY_DISABLED_TARGETS=(DIFFTEST_UNUSED_TARGETS|HWY_AVX3_DL|HWY_AVX3_ZEN4)"
  "DIFFTEST_UNUSED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")

# LibTorch's own CMake package probes for CUDA and MKL and sets global flags. Two libraries and
# one folder of headers are all that is needed.
find_library(TORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(TORCH_C10_LIBRARY c10 REQUIRED)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
find_package(OpenMP REQUIRED)  # at::parallel_for is inline.

difftest_library(reference
  PUBLIC difftest::ir
  PRIVATE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY} OpenMP::OpenMP_CXX
  PRECOMPILE <format> <ranges> <ATen/core/Tensor.h> <ATen/core/function_schema.h> <ATen/core/ivalue.h>
    <ATen/TensorOperators.h>)
target_include_directories(difftest_reference SYSTEM PRIVATE ${TORCH_INCLUDE_DIR})
# No one reads the floating-point flags, and without masks GCC vectorizes no choice that may set them.
target_compile_options(difftest_reference PRIVATE -fno-trapping-math)

difftest_tests(reference LINK difftest::reference)

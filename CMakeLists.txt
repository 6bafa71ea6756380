cmake_minimum_required(VERSION 3.25)
project(difftest VERSION 0.1.0 LANGUAGES CXX)

option(DIFFTEST_TESTS "Build the tests" ON)
option(DIFFTEST_WERROR "Treat warnings as errors" ON)
option(DIFFTEST_HARNESS "Build the program and the harness; without them, the engine alone" ON)
option(DIFFTEST_LIBFUZZER "Build the program of ci/fuzz-parsers, with clang" OFF)
include(CMakeDependentOption)
cmake_dependent_option(DIFFTEST_ONNX "Read ONNX models in the engine alone" ON "NOT DIFFTEST_HARNESS" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${DIFFTEST_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The same objects make the program and the shared libraries, and may be inlined in both.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
# Contraction would make made-up data and bounds depend on the compiler's choice of FMAs.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)

include(cmake/targets.cmake)

add_subdirectory(ir)
add_subdirectory(subject)
if(DIFFTEST_HARNESS)
  add_subdirectory(reference)
  add_subdirectory(fuzz)
  add_subdirectory(reports)
  add_subdirectory(harness)
  add_subdirectory(adapters)
  include(cmake/llama.cmake)
  include(cmake/instrumented.cmake)
endif()
include(cmake/install.cmake)

if(DIFFTEST_LIBFUZZER)
  add_executable(parsers_fuzzer harness/tests/parsers_fuzzer.cc harness/inputs/names.cc
    harness/base/text.cc)
  target_include_directories(parsers_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(parsers_fuzzer PRIVATE difftest::ir nlohmann_json::nlohmann_json -fsanitize=fuzzer)
endif()

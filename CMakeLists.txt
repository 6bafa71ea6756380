cmake_minimum_required(VERSION 3.25)
project(difftest VERSION 0.1.0 LANGUAGES CXX)

option(DIFFTEST_TESTS "Build the tests" ON)
option(DIFFTEST_WERROR "Treat warnings as errors" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${DIFFTEST_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Contraction would make made-up data and bounds depend on the compiler's choice of FMAs.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)

include(cmake/targets.cmake)

add_subdirectory(ir)
add_subdirectory(subject)
add_subdirectory(reference)
add_subdirectory(fuzz)
add_subdirectory(reports)
add_subdirectory(harness)
add_subdirectory(adapters)
include(cmake/instrumented.cmake)

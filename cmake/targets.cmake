# The shared libraries link what the folders have found.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

if(DIFFTEST_TESTS)
  enable_testing()
  find_package(benchmark QUIET)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()

# Parsing these again for every file would take half of the build's time.
set(standard_headers <algorithm> <cmath> <filesystem> <format> <functional> <map> <memory>
  <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>)

# Shards run side by side, so OpenMP's threads sleep where they would spin.
function(difftest_add_test name shards)
  if(NOT shards)
    set(shards 1)
  endif()
  foreach(number RANGE 1 ${shards})
    math(EXPR index "${number} - 1")
    add_test(NAME ${name}-${number} COMMAND ${name}_test --gtest_brief=1)
    set_tests_properties(${name}-${number} PROPERTIES TIMEOUT 1800 ENVIRONMENT
      "RC_PARAMS=seed=1;OMP_WAIT_POLICY=passive;GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
  endforeach()
endfunction()

# Makes the current folder the library difftest::<name>, and its *_test.cc files the program
# <name>_test. Files named testing*.cc are helpers, and go into the tests too. Each *_benchmark.cc
# is a program of its own, and each *_fuzzer.cc is left to libFuzzer's build.
#
# A folder's headers are reached through a link that only its users have on their include path,
# so an include against the layering does not compile.
#
# Sources that match a COLD pattern take no time to speak of when they run, and are compiled with
# little optimisation, which takes half as long. They and the tests precompile PRECOMPILE_COLD.
# Sources that match the pattern WITHOUT are left out. The tests run in so many SHARDS.
function(difftest_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "WITHOUT;SHARDS" "PUBLIC;PRIVATE;TEST;PRECOMPILE;COLD;PRECOMPILE_COLD")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  if(arg_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "/${name}/(${arg_WITHOUT})")
  endif()
  if(benchmark_FOUND)
    file(GLOB benchmarks CONFIGURE_DEPENDS *_benchmark.cc)
  endif()
  set(tests ${sources})
  set(test_pattern "(_test|/testing[^/]*)\\.cc$")
  list(FILTER tests INCLUDE REGEX ${test_pattern})
  list(FILTER sources EXCLUDE REGEX "${test_pattern}|(/main|_benchmark|_fuzzer)\\.cc$")

  if(arg_COLD)
    list(JOIN arg_COLD "|" cold_pattern)
    set(cold ${sources})
    list(FILTER cold INCLUDE REGEX "/${name}/(${cold_pattern})[^/]*$")
    list(REMOVE_ITEM sources ${cold})
  endif()

  set(headers ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${name} SYMBOLIC)

  add_library(difftest_${name} STATIC ${sources})
  add_library(difftest::${name} ALIAS difftest_${name})
  target_include_directories(difftest_${name} PUBLIC ${headers})
  target_link_libraries(difftest_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_precompile_headers(difftest_${name} PRIVATE ${standard_headers} ${arg_PRECOMPILE})

  if(cold)
    add_library(${name}_cold OBJECT ${cold})
    target_include_directories(${name}_cold PRIVATE ${headers})
    target_link_libraries(${name}_cold PRIVATE ${arg_PUBLIC} ${arg_PRIVATE})
    target_compile_options(${name}_cold PRIVATE -Og)
    target_precompile_headers(${name}_cold PRIVATE ${standard_headers} ${arg_PRECOMPILE_COLD})
    target_sources(difftest_${name} PRIVATE $<TARGET_OBJECTS:${name}_cold>)
  endif()

  if(DIFFTEST_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE difftest::${name} GTest::gmock_main ${arg_TEST})
    target_compile_definitions(${name}_test PRIVATE DIFFTEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    # Tests spend their time in the libraries, and their own code compiles twice as fast so.
    target_compile_options(${name}_test PRIVATE -O0)
    target_precompile_headers(${name}_test PRIVATE ${standard_headers} <gmock/gmock.h>
      ${arg_PRECOMPILE_COLD})
    difftest_add_test(${name} "${arg_SHARDS}")

    foreach(source ${benchmarks})
      get_filename_component(program ${source} NAME_WE)
      add_executable(${program} ${source})
      target_link_libraries(${program} PRIVATE difftest::${name} benchmark::benchmark_main GTest::gmock)
      target_compile_definitions(${program} PRIVATE DIFFTEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    endforeach()
  endif()
endfunction()

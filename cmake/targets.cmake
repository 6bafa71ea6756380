# The shared libraries link what the folders have found.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

if(DIFFTEST_TESTS)
  enable_testing()
  find_package(benchmark QUIET)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()

# Adds sources to a target. Those of one folder are compiled as one file, which takes half the time,
# since they instantiate the same templates. So no two of them may give a private thing the same name.
# A Highway kernel includes itself once for each instruction set, and has to stay alone.
#
# Folders that match the pattern COLD take no time to speak of when they run, and get little optimisation.
function(difftest_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COLD" "")
  foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET name PARENT_PATH folder)
    file(STRINGS ${source} is_kernel REGEX "define HWY_TARGET_INCLUDE")
    if(is_kernel)
      target_sources(${target} PRIVATE ${source})
    else()
      list(APPEND folders ${folder})
      string(APPEND includes_${folder} "#include \"${name}\"  // NOLINT(bugprone-suspicious-include)\n")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    set(batch ${PROJECT_BINARY_DIR}/batches/${target}/${folder}.cc)
    file(CONFIGURE OUTPUT ${batch} CONTENT "${includes_${folder}}" @ONLY)
    target_sources(${target} PRIVATE ${batch})
    if(arg_COLD AND folder MATCHES "${arg_COLD}")
      set_source_files_properties(${batch} PROPERTIES COMPILE_OPTIONS -Og)
    endif()
  endforeach()
endfunction()

# The sources under a folder of the project, but for those that match `without`. Tests go in
# `<out>_tests`. Each main.cc, *_benchmark.cc and *_fuzzer.cc is a program of its own.
function(difftest_glob out folder without)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  if(without)
    list(FILTER sources EXCLUDE REGEX "/(${without})")
  endif()
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  list(FILTER sources EXCLUDE REGEX "(_test|/main|_benchmark|_fuzzer)\\.cc$")
  set(${out} ${sources} PARENT_SCOPE)
  set(${out}_tests ${tests} PARENT_SCOPE)
endfunction()

# Makes a folder of the project the library difftest::<name>, with the folder's last name.
#
# Its headers are reached through a link that only its users have on their include path, so an
# include against the layering does not compile. It precompiles the headers PRECOMPILE.
# Sources that match the pattern WITHOUT are left out.
function(difftest_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "WITHOUT;COLD" "PUBLIC;PRIVATE;PRECOMPILE")
  cmake_path(GET folder FILENAME name)
  set(headers ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${headers}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)

  set(target difftest_${name})
  add_library(${target} STATIC)
  add_library(difftest::${name} ALIAS ${target})
  difftest_glob(sources ${folder} "${arg_WITHOUT}")
  difftest_sources(${target} ${sources} COLD ${arg_COLD})
  target_include_directories(${target} PUBLIC ${headers})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(arg_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${arg_PRECOMPILE})
  endif()
endfunction()

# Makes the *_test.cc files under a folder the program <folder>_test, which runs in so many SHARDS.
function(difftest_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "WITHOUT;SHARDS" "LINK;PRECOMPILE")
  if(NOT DIFFTEST_TESTS)
    return()
  endif()
  set(target ${folder}_test)
  add_executable(${target})
  difftest_glob(sources ${folder} "${arg_WITHOUT}")
  difftest_sources(${target} ${sources_tests})
  target_link_libraries(${target} PRIVATE ${arg_LINK} GTest::gmock_main)
  target_compile_definitions(${target} PRIVATE DIFFTEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the libraries, and their own code compiles twice as fast so.
  target_compile_options(${target} PRIVATE -O0)
  if(arg_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${arg_PRECOMPILE})
  endif()

  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  foreach(number RANGE 1 ${arg_SHARDS})
    math(EXPR index "${number} - 1")
    add_test(NAME ${folder}-${number} COMMAND ${target} --gtest_brief=1)
    # Shards run side by side, so OpenMP's threads sleep where they would spin.
    set_tests_properties(${folder}-${number} PROPERTIES TIMEOUT 1800 ENVIRONMENT
      "RC_PARAMS=seed=1;OMP_WAIT_POLICY=passive;GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${index}")
  endforeach()

  file(GLOB benchmarks CONFIGURE_DEPENDS *_benchmark.cc)
  foreach(source IN LISTS benchmarks)
    cmake_path(GET source STEM program)
    if(benchmark_FOUND)
      add_executable(${program} ${source})
      target_link_libraries(${program} PRIVATE ${arg_LINK} benchmark::benchmark_main GTest::gmock)
      target_compile_definitions(${program} PRIVATE DIFFTEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    endif()
  endforeach()
endfunction()

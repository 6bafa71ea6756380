find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(tomlplusplus REQUIRED)

option(DIFFTEST_ONNXRUNTIME "Build --subject onnxruntime, if its libraries are found" ON)
if(DIFFTEST_ONNXRUNTIME)
  find_package(Protobuf REQUIRED CONFIG)
  find_package(ONNX REQUIRED CONFIG)
  find_package(onnxruntime QUIET CONFIG)
endif()
if(DIFFTEST_ONNXRUNTIME AND onnxruntime_FOUND)
  set(onnx_libraries ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf onnxruntime::onnxruntime)
else()
  message(NOTICE "difftest: building without --subject onnxruntime")
  set(left_out harness/engines/onnx/)
endif()

# Each layer may use only those before it. docs/design/architecture.md says what each is for.
difftest_library(harness/base
  PUBLIC difftest::ir nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus Boost::headers
  COLD base)
difftest_library(harness/judge PUBLIC difftest::base difftest::reference)
difftest_library(harness/inputs PUBLIC difftest::judge difftest::subject difftest::fuzz)
difftest_library(harness/engines PUBLIC difftest::inputs PRIVATE ${onnx_libraries}
  WITHOUT ${left_out}
  COLD "engines$|exec|onnx")
difftest_library(harness/explain PUBLIC difftest::engines COLD "explain$|scripts")
difftest_library(harness/runs PUBLIC difftest::explain COLD runs)
difftest_library(harness/results PUBLIC difftest::runs PRIVATE SQLiteCpp COLD results)
difftest_library(harness/cli PUBLIC difftest::results
  PRIVATE difftest::reports Boost::program_options
  COLD cli)

target_compile_definitions(difftest_base PRIVATE DIFFTEST_VERSION="${PROJECT_VERSION}"
  BOOST_PROCESS_USE_STD_FS BOOST_POSIX_HAS_VFORK=1)
if(NOT left_out)
  target_compile_definitions(difftest_engines PUBLIC DIFFTEST_ONNXRUNTIME)
endif()
target_include_directories(difftest_cli PUBLIC cli/public)

set(adapter ${PROJECT_SOURCE_DIR}/adapters/iree_adapter.py)
file(READ ${adapter} script)
file(CONFIGURE OUTPUT embedded/iree_adapter.inc CONTENT "R\"script(@script@)script\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${adapter})
target_include_directories(difftest_engines PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(difftest cli/main.cc)
target_link_libraries(difftest PRIVATE difftest::cli)

# A layer's tests lie beside it, and may use any layer.
difftest_tests(harness LINK difftest::cli SQLiteCpp WITHOUT ${left_out} SHARDS 8
  PRECOMPILE <filesystem> <format> <gmock/gmock.h> <nlohmann/json.hpp>)
if(DIFFTEST_TESTS)
  target_include_directories(harness_test PRIVATE ${PROJECT_SOURCE_DIR})
  # A campaign's workers are the real program.
  add_dependencies(harness_test difftest)
  target_compile_definitions(harness_test PRIVATE DIFFTEST_EXECUTABLE="$<TARGET_FILE:difftest>")

  # Only ci/fuzz-parsers builds it. This has it linted.
  add_library(parsers_fuzzer OBJECT EXCLUDE_FROM_ALL tests/parsers_fuzzer.cc)
  target_link_libraries(parsers_fuzzer PRIVATE difftest::inputs)
endif()

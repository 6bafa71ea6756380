find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(tomlplusplus REQUIRED)

find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)

# No library of ONNX Runtime's is linked. The user's is loaded when it is asked for.
option(DIFFTEST_ONNXRUNTIME "Build --subject onnxruntime, if the header of its C API is found" ON)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime/core/session/onnxruntime_c_api.h)
if(NOT DIFFTEST_ONNXRUNTIME OR NOT ONNXRUNTIME_INCLUDE_DIR)
  message(NOTICE "difftest: building without --subject onnxruntime")
  set(left_out harness/engines/onnxruntime/)
endif()

# Each layer may use only those before it. docs/design/architecture.md says what each is for.
difftest_library(harness/base
  PUBLIC difftest::ir nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus Boost::headers
  COLD base)
difftest_library(harness/judge PUBLIC difftest::base difftest::reference)
difftest_library(harness/inputs PUBLIC difftest::judge difftest::subject difftest::fuzz)
difftest_library(harness/engines PUBLIC difftest::inputs
  PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ${CMAKE_DL_LIBS}
  WITHOUT ${left_out}
  COLD "engines$|exec|llama|onnx")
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
  target_include_directories(difftest_engines SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
endif()
target_include_directories(difftest_cli PUBLIC cli/public)

file(GLOB adapters CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/adapters/*.py)
foreach(adapter IN LISTS adapters)
  cmake_path(GET adapter STEM name)
  file(READ ${adapter} script)
  string(APPEND scripts "{\"${name}\", R\"script(${script})script\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${adapter})
endforeach()
file(CONFIGURE OUTPUT embedded/adapters.inc CONTENT "@scripts@" @ONLY)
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

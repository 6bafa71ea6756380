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
  set_source_files_properties(bench.cc subjects/live.cc PROPERTIES
    COMPILE_DEFINITIONS DIFFTEST_ONNXRUNTIME)
else()
  message(NOTICE "difftest: building without --subject onnxruntime")
  set(left_out onnx/)
endif()

difftest_library(harness
  PUBLIC difftest::ir difftest::subject difftest::reference difftest::fuzz
    nlohmann_json::nlohmann_json
  PRIVATE difftest::reports Boost::program_options SQLiteCpp tomlplusplus::tomlplusplus
    ${onnx_libraries}
  WITHOUT ${left_out}
  TEST SQLiteCpp
  SHARDS 8
  COLD cli/ compare/ exec/ files/ onnx/ onnx/ops/ gate/ reduce/ store/ triage/ campaign/campaign campaign/message
    campaign/identity campaign/investigator campaign/worker_process campaign/record record
  PRECOMPILE_COLD <nlohmann/json.hpp>)
set_source_files_properties(environment.cc PROPERTIES
  COMPILE_DEFINITIONS DIFFTEST_VERSION="${PROJECT_VERSION}")

set(adapter ${PROJECT_SOURCE_DIR}/adapters/iree_adapter.py)
file(READ ${adapter} script)
file(CONFIGURE OUTPUT embedded/iree_adapter.inc CONTENT "R\"script(@script@)script\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${adapter})
set_source_files_properties(exec/iree.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

add_executable(difftest cli/main.cc)
target_link_libraries(difftest PRIVATE difftest::harness)

if(DIFFTEST_TESTS)
  # Only ci/fuzz-parsers builds it. This has it linted.
  add_library(parsers_fuzzer OBJECT EXCLUDE_FROM_ALL parsers_fuzzer.cc)
  target_link_libraries(parsers_fuzzer PRIVATE difftest::harness)

  # A campaign's workers are the real program.
  add_dependencies(harness_test difftest)
  target_compile_definitions(harness_test PRIVATE DIFFTEST_EXECUTABLE="$<TARGET_FILE:difftest>")
endif()

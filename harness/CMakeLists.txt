find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(tomlplusplus REQUIRED)

difftest_library(harness
  PUBLIC difftest::ir difftest::subject difftest::reference difftest::fuzz
    nlohmann_json::nlohmann_json
  PRIVATE difftest::reports Boost::program_options SQLiteCpp tomlplusplus::tomlplusplus
  TEST SQLiteCpp
  COLD cli/ files/ gate/ reduce/ store/ triage/ campaign/campaign campaign/finding
    campaign/investigator campaign/record record
  PRECOMPILE_COLD <nlohmann/json.hpp>)
set_source_files_properties(environment.cc PROPERTIES
  COMPILE_DEFINITIONS DIFFTEST_VERSION="${PROJECT_VERSION}")

add_executable(difftest cli/main.cc)
target_link_libraries(difftest PRIVATE difftest::harness)

if(DIFFTEST_TESTS)
  # A campaign's workers are the real program.
  add_dependencies(harness_test difftest)
  target_compile_definitions(harness_test PRIVATE DIFFTEST_EXECUTABLE="$<TARGET_FILE:difftest>")
endif()

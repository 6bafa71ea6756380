# Programs in which only the engine is instrumented, or only those of its folders that match the
# pattern ONLY. Those objects come first on the link line, and so take the place of the ordinary
# library's: that costs a fraction of a second build of everything. None is built by default.
function(difftest_instrumented name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM;ONLY" "FLAGS;DEFINITIONS")
  get_target_property(sources difftest_subject SOURCES)
  list(FILTER sources INCLUDE REGEX "/subject/?(${arg_ONLY}.)")
  add_executable(${name} EXCLUDE_FROM_ALL)
  add_library(${name}_engine OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${name}_engine PRIVATE
    $<TARGET_PROPERTY:difftest_subject,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name}_engine PRIVATE difftest::ir hwy::hwy)
  target_compile_definitions(${name}_engine PRIVATE
    $<TARGET_PROPERTY:difftest_subject,COMPILE_DEFINITIONS> ${arg_DEFINITIONS})
  target_compile_options(${name}_engine PRIVATE ${arg_FLAGS} -w)
  set_target_properties(${name}_engine PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  get_target_property(libraries ${arg_PROGRAM} LINK_LIBRARIES)
  target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_engine> $<TARGET_OBJECTS:${arg_PROGRAM}>)
  target_link_libraries(${name} PRIVATE ${libraries})
  target_link_options(${name} PRIVATE ${arg_FLAGS})
  add_dependencies(${name} ${arg_PROGRAM})
endfunction()

find_package(hwy REQUIRED)
difftest_instrumented(difftest-asan PROGRAM difftest
  FLAGS -Og -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
difftest_instrumented(difftest-coverage PROGRAM difftest FLAGS -Og --coverage)
if(DIFFTEST_TESTS)
  # Nothing else runs on the engine's threads. Every SIMD target splits its work in the same way, so
  # one is enough.
  difftest_instrumented(subject_test-tsan PROGRAM subject_test ONLY "(kernels|runtime)"
    FLAGS -Og -g1 -fsanitize=thread DEFINITIONS HWY_COMPILE_ONLY_STATIC)
endif()

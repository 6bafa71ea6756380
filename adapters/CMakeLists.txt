# What `cmake --install` gives: the program, the headers for C++ engines, and their CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
find_package(nlohmann_json REQUIRED)

set(package ${CMAKE_INSTALL_DATADIR}/cmake/difftest)
configure_package_config_file(cpp/difftest-config.cmake.in difftest-config.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(difftest-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/difftest-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/difftest-config-version.cmake DESTINATION ${package})
install(DIRECTORY cpp/difftest TYPE INCLUDE)
install(PROGRAMS difftest_export.py DESTINATION ${CMAKE_INSTALL_DATADIR}/difftest)
install(DIRECTORY templates DESTINATION ${CMAKE_INSTALL_DATADIR}/difftest)
set_target_properties(difftest PROPERTIES INSTALL_RPATH "${CMAKE_BUILD_RPATH}")
install(TARGETS difftest)

# For an engine whose machine lacks nlohmann/json. It is kept apart, so that the engine's own wins.
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
install(DIRECTORY ${JSON_INCLUDE_DIR}/nlohmann DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/difftest/fallback)

if(DIFFTEST_TESTS)
  # The end-to-end tests build the template as a user would. This has it compiled strictly and linted.
  add_library(kernel_template OBJECT EXCLUDE_FROM_ALL templates/kernel/main.cc templates/kernel/softmax_test.cc)
  target_include_directories(kernel_template PRIVATE cpp)
  target_link_libraries(kernel_template PRIVATE nlohmann_json::nlohmann_json GTest::gtest)
endif()

# What `cmake --install` gives: the program, the engine and the harness as shared libraries, the
# headers for C++ engines, and a CMake package for all three.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(DIFFTEST_BUNDLE "" CACHE PATH "Install the libraries that are needed from this folder too")
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/difftest)
set(data ${CMAKE_INSTALL_DATADIR}/difftest)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/difftest)
# Bundled libraries lie apart, where they cannot be taken for the system's.
set(bundle ${CMAKE_INSTALL_LIBDIR}/difftest)

# The build gets the installation's search path too. CMake would otherwise make room for it with empty
# entries, which have the loader look for libraries in the user's folder.
function(difftest_search_path target path)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${path}/difftest;${path}" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# The shared library difftest::<name> of those folders' objects, with its public headers.
function(difftest_shared name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BASE" "FOLDERS;HEADERS")
  set(target shared_${name})
  add_library(${target} SHARED)
  foreach(folder IN LISTS arg_FOLDERS)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:difftest_${folder}>)
    get_target_property(libraries difftest_${folder} LINK_LIBRARIES)
    list(FILTER libraries EXCLUDE REGEX "^difftest::")
    target_link_libraries(${target} PRIVATE ${libraries})
  endforeach()
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} OUTPUT_NAME difftest_${name} VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINKER_LANGUAGE CXX)
  difftest_search_path(${target} $ORIGIN)
  target_sources(${target} INTERFACE FILE_SET HEADERS BASE_DIRS ${arg_BASE} FILES ${arg_HEADERS})
  install(TARGETS ${target} EXPORT libraries FILE_SET HEADERS DESTINATION ${headers}/library
    INCLUDES DESTINATION ${headers}/library)
endfunction()

difftest_shared(engine FOLDERS ir subject BASE ${PROJECT_SOURCE_DIR}
  HEADERS subject/engine.h ir/dtype.h ir/error.h ir/files/tensor_file.h ir/float_format.h
          ir/format.h ir/limits.h
    ir/program.h ir/read.h ir/tensor.h ir/type.h)
set(linked $<TARGET_FILE:shared_engine>)

if(DIFFTEST_HARNESS)
  difftest_shared(harness FOLDERS reference fuzz reports base judge inputs engines explain runs results cli
    BASE harness/cli/public HEADERS harness/cli/public/harness/library.h)
  target_link_libraries(shared_harness PUBLIC shared_engine)
  set(linked $<TARGET_FILE:shared_harness>)

  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  difftest_search_path(difftest $ORIGIN/${libraries})
  install(TARGETS difftest)
  install(PROGRAMS python/difftest/export.py DESTINATION ${data} RENAME difftest_export.py)
  install(DIRECTORY adapters/templates adapters/llama.cpp corpus/models ci/slurm DESTINATION ${data} USE_SOURCE_PERMISSIONS)
  install(DIRECTORY docs/ TYPE DOC)
  install(DIRECTORY adapters/cpp/difftest TYPE INCLUDE)
  # For an engine whose machine lacks nlohmann/json. It is kept apart, so that the engine's own wins.
  find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
  install(DIRECTORY ${JSON_INCLUDE_DIR}/nlohmann DESTINATION ${headers}/fallback)

  foreach(place bash-completion/completions/difftest zsh/site-functions/_difftest
      fish/vendor_completions.d/difftest.fish)
    string(REGEX MATCH "^[a-z]+" shell ${place})
    cmake_path(GET place PARENT_PATH folder)
    cmake_path(GET place FILENAME name)
    install(CODE "execute_process(COMMAND [[$<TARGET_FILE:difftest>]] completion ${shell}
      OUTPUT_FILE [[${PROJECT_BINARY_DIR}/completion.${shell}]] COMMAND_ERROR_IS_FATAL ANY)")
    install(FILES ${PROJECT_BINARY_DIR}/completion.${shell}
      DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} RENAME ${name})
  endforeach()
endif()

if(DIFFTEST_BUNDLE)
  install(CODE "
    set(linked [[${linked}]])
    set(source [[${DIFFTEST_BUNDLE}]])
    set(bundle [[${bundle}]])")
  install(SCRIPT cmake/bundle.cmake)
endif()

install(FILES LICENSE TYPE DOC)
install(EXPORT libraries NAMESPACE difftest:: DESTINATION ${package} FILE difftest-libraries.cmake)
configure_package_config_file(cmake/difftest-config.cmake.in difftest-config.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR bundle)
write_basic_package_version_file(difftest-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/difftest-config.cmake
  ${PROJECT_BINARY_DIR}/difftest-config-version.cmake DESTINATION ${package})

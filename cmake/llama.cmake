# The default adapter of llama.cpp, beside the program. It is a project of its own, so that ggml is
# compiled with its own flags.
set(DIFFTEST_LLAMA_CPP ${PROJECT_SOURCE_DIR}/.cache/llama.cpp CACHE PATH "A source tree of llama.cpp")
if(NOT EXISTS ${DIFFTEST_LLAMA_CPP}/CMakeLists.txt)
  message(NOTICE "difftest: building without the adapter of llama.cpp")
  return()
endif()

include(ExternalProject)
string(REGEX REPLACE "g\\+\\+$" "gcc" c_compiler ${CMAKE_CXX_COMPILER})
if(NOT c_compiler STREQUAL CMAKE_CXX_COMPILER)
  set(c_compiler_argument -DCMAKE_C_COMPILER=${c_compiler})
endif()
set(source ${PROJECT_SOURCE_DIR}/adapters/llama.cpp)
set(build ${PROJECT_BINARY_DIR}/llama)
# Without GGML_NATIVE it is for AVX2 on x86, so that the wheel can carry it. Without git, llama.cpp
# does not take this checkout's commit for its own, and is not compiled again after each.
ExternalProject_Add(llama_adapter SOURCE_DIR ${source} BINARY_DIR ${build} BUILD_ALWAYS ON
  CMAKE_ARGS --log-level=WARNING -DLLAMA_CPP=${DIFFTEST_LLAMA_CPP} -DDIFFTEST_TESTS=${DIFFTEST_TESTS}
    -DGGML_NATIVE=OFF -DGGML_OPENMP=OFF -DGGML_CCACHE=OFF -DGIT_EXE=false -DGIT_EXECUTABLE=false
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} ${c_compiler_argument}
    -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} "-DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++ -static-libgcc"
  CMAKE_CACHE_ARGS "-DCMAKE_C_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}"
    "-DCMAKE_CXX_COMPILER_LAUNCHER:STRING=${CMAKE_CXX_COMPILER_LAUNCHER}"
  LOG_CONFIGURE ON LOG_OUTPUT_ON_FAILURE ON
  INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_if_different ${build}/difftest-llama
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/difftest-llama)
add_dependencies(difftest llama_adapter)
install(PROGRAMS ${build}/difftest-llama TYPE BIN)

if(DIFFTEST_TESTS)
  # This has the adapter compiled strictly and linted.
  add_library(llama_sources OBJECT EXCLUDE_FROM_ALL
    ${source}/main.cc ${source}/tests/faults.cc ${source}/tests/quantize.cc)
  target_include_directories(llama_sources SYSTEM PRIVATE
    ${DIFFTEST_LLAMA_CPP}/include ${DIFFTEST_LLAMA_CPP}/ggml/include)
  target_link_libraries(llama_sources PRIVATE nlohmann_json::nlohmann_json)
endif()

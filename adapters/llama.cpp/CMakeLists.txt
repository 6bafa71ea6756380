# Builds difftest-llama, through which `--subject llama.cpp` sees each node of llama.cpp's graphs.
#
#   cmake -S . -B build -DLLAMA_CPP=path/to/llama.cpp -DGGML_VULKAN=ON && cmake --build build -j
#
# Without LLAMA_CPP it uses an installed llama.cpp, which CMAKE_PREFIX_PATH may point to.
cmake_minimum_required(VERSION 3.25)
project(difftest-llama LANGUAGES C CXX)

set(LLAMA_CPP "" CACHE PATH "A source tree of llama.cpp")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

if(LLAMA_CPP)
  option(BUILD_SHARED_LIBS "" OFF)
  add_subdirectory(${LLAMA_CPP} llama.cpp EXCLUDE_FROM_ALL SYSTEM)
  # It only builds the graphs that ggml runs, and compiles three times as fast so. A native build
  # may be timed.
  if(NOT GGML_NATIVE)
    target_compile_options(llama PRIVATE -Og)
  endif()
else()
  find_package(llama REQUIRED)
endif()
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${LLAMA_CPP}/vendor REQUIRED)

add_library(adapter OBJECT main.cc)
target_compile_features(adapter PUBLIC cxx_std_20)
target_compile_options(adapter PRIVATE -O1)
target_include_directories(adapter SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_link_libraries(adapter PUBLIC llama)

add_executable(difftest-llama)
target_link_libraries(difftest-llama PRIVATE adapter)

option(DIFFTEST_TESTS "Build what difftest's own tests need" OFF)
if(DIFFTEST_TESTS)
  add_executable(quantize tests/quantize.cc)
  target_link_libraries(quantize PRIVATE llama)

  add_executable(faulty-llama tests/faults.cc)
  target_link_libraries(faulty-llama PRIVATE adapter)
  file(READ tests/faults.cc faults)
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wrapped "${faults}")
  list(TRANSFORM wrapped REPLACE "__wrap_" "LINKER:--wrap=")
  target_link_options(faulty-llama PRIVATE ${wrapped})
endif()

cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "The engine's headers need <format>: give GCC 13 or later as CMAKE_CXX_COMPILER")
endif()

find_package(difftest REQUIRED COMPONENTS engine harness)

add_executable(infer infer.cc)
target_link_libraries(infer PRIVATE difftest::engine)

add_executable(judge judge.cc)
target_link_libraries(judge PRIVATE difftest::harness)

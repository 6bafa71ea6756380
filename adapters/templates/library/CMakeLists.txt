cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX)

find_package(difftest REQUIRED COMPONENTS engine harness)

add_executable(infer infer.cc)
target_link_libraries(infer PRIVATE difftest::engine)

add_executable(judge judge.cc)
target_link_libraries(judge PRIVATE difftest::harness)

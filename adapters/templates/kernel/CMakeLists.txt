cmake_minimum_required(VERSION 3.20)
project(softmax LANGUAGES CXX)

find_package(difftest REQUIRED)
add_executable(softmax main.cc)
target_link_libraries(softmax PRIVATE difftest::plugin)

find_package(GTest)
if(GTest_FOUND)
  add_executable(softmax_test softmax_test.cc)
  target_link_libraries(softmax_test PRIVATE difftest::plugin GTest::gtest_main)
endif()

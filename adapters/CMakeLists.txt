if(DIFFTEST_TESTS)
  # The end-to-end tests build the templates as a user would. This has them compiled strictly and linted.
  add_library(templates OBJECT EXCLUDE_FROM_ALL templates/kernel/main.cc templates/kernel/softmax_test.cc
    templates/library/infer.cc templates/library/judge.cc)
  target_include_directories(templates PRIVATE cpp)
  target_link_libraries(templates PRIVATE difftest::cli GTest::gtest)
endif()

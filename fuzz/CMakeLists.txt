find_package(rapidcheck REQUIRED)

difftest_library(fuzz
  PUBLIC difftest::ir rapidcheck
  COLD ops/)
difftest_tests(fuzz LINK difftest::fuzz)

# Where an Operand is moved, GCC 15 warns of the alternatives that it does not hold.
target_compile_options(difftest_fuzz PRIVATE -Wno-maybe-uninitialized -Wno-free-nonheap-object)

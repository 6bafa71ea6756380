// Judges a model, and prints the ops that are wrong: judge MODEL [OPTIONS OF `difftest run`]

#include <iostream>

#include "harness/library.h"

int main(int argc, char** argv) try {
  const difftest::harness::ModelVerdict result =
      difftest::harness::JudgeModel({argv + 1, argv + argc});
  std::cout << result.verdict << "\n";
  for (const auto& op : result.ops) {
    if (op.verdict == "diverge")
      std::cout << op.op << " on line " << op.line << ": " << op.cause << "\n";
  }
  return result.verdict == "agree" ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 2;
}

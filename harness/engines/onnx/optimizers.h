#pragma once

#include <set>
#include <string>
#include <vector>

// ONNX Runtime's optimizers. It ignores a name that it does not know, so a slip is caught here.
namespace difftest::harness {

// In the order in which they first apply.
std::vector<std::string> OptimizersOfOnnxRuntime();

// Some run twice, under two names. This takes either, and gives that of both. Throws InputError.
std::string OptimizerCalled(const std::string& name);

// For the session's entry "optimization.disable_specified_optimizers".
std::string NamesOfAllCopies(const std::set<std::string>& optimizers);

}  // namespace difftest::harness

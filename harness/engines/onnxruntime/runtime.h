#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "harness/judge/subject.h"
#include "ir/case/case.h"

namespace difftest::harness {

// The user's ONNX Runtime. Commas separate the `options`, which docs/reference/subjects.md lists.
// Throws InputError.
std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& options,
                                                const SubjectSettings& settings);

// What runs the job on it, at its fastest: all is optimised, and its threads spin. Throws
// UnsupportedError.
std::function<void()> LoadOnnxRuntime(const reference::Job& job, const std::string& options,
                                      int threads);

// ONNX Runtime's optimizers. It ignores a name that it does not know, so a slip is caught here.

// In the order in which they first apply.
std::vector<std::string> OptimizersOfOnnxRuntime();

// Some run twice, under two names. This takes either, and gives that of both. Throws InputError.
std::string OptimizerCalled(const std::string& name);

// For the session's entry "optimization.disable_specified_optimizers".
std::string NamesOfAllCopies(const std::set<std::string>& optimizers);

}  // namespace difftest::harness

#pragma once

#include <memory>

#include "harness/judge/subject.h"
#include "ir/case/case.h"

namespace difftest::harness {

// ONNX Runtime's CPU provider, on a translation of the program. Commas separate the `options`: a
// level of optimisation, and KEY=VALUE entries for the session. Throws InputError.
std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& options,
                                                const SubjectSettings& settings);

// What runs the job on it, at its fastest: all is optimised, and its threads spin. Throws
// UnsupportedError.
std::function<void()> LoadOnnxRuntime(const reference::Job& job, int threads);

}  // namespace difftest::harness

#pragma once

#include <memory>

#include "fuzz/case.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

// ONNX Runtime's CPU provider, on a translation of the program. Commas separate the `options`: a
// level of optimisation, and KEY=VALUE entries for the session. Throws InputError.
std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& options,
                                                const fuzz::Settings& settings);

}  // namespace difftest::harness

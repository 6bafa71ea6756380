#pragma once

#include <memory>

#include "fuzz/case.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

// ONNX Runtime's CPU provider, on a translation of the program. `level` is that of its
// optimisations: none, basic, extended, or all, which is what an empty one means.
// Throws InputError.
std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& level,
                                                const fuzz::Settings& settings);

}  // namespace difftest::harness

#pragma once

#include <memory>
#include <string>

#include "harness/judge/subject.h"
#include "ir/case/case.h"

namespace difftest::harness {

// A backend of ggml's, for cases of ggml's ops. A GGUF file is run by a LlamaModel instead.
// Throws InputError.
std::unique_ptr<Subject> MakeLlamaSubject(const std::string& name, const SubjectSettings& settings);

}  // namespace difftest::harness

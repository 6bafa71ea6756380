#pragma once

#include "harness/judge/judge.h"

namespace difftest::harness {

// Judges a model's values as a subject's of its source, where they can be paired. Both run on
// LibTorch, so no engine has a part in it. It has to agree with one of the source's jobs. Adds one
// row to the model's own judgement. If a model in f32 parts, `mismatch` gets the value that is
// blamed.
Conversion CheckConversion(const std::vector<reference::Job>& sources, const reference::Job& model,
                           Judgement& judgement, std::vector<std::string>& warnings,
                           std::optional<Mismatch>* mismatch = nullptr);

}  // namespace difftest::harness

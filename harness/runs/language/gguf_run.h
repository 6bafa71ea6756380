#pragma once

#include <functional>
#include <optional>
#include <string>

#include "harness/runs/run.h"
#include "ir/case/case.h"

namespace difftest::harness {

bool IsGguf(const std::string& path);

struct GgufOptions {
  std::string path;
  std::string subject;  // As --subject spells it.
  int threads = 1;
  std::string prompt = {};
  int64_t steps = 0;  // Of decoding.
};

// Runs a GGUF file on llama.cpp, and judges each node of each graph. Throws InputError.
RunResult RunGguf(const GgufOptions& gguf, const RunOptions& options);

// The nodes around the first failure of that op, or of any if it is empty, with what they read.
std::optional<Case> FindFailingCase(const GgufOptions& gguf, const RunOptions& options,
                                    const std::string& op);

}  // namespace difftest::harness

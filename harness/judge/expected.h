#pragma once

#include <filesystem>
#include <vector>

#include "harness/judge/drift.h"
#include "harness/judge/judge.h"

namespace difftest::harness {

// Compares known-good outputs with the subject's and with LibTorch's, each run from the model's
// inputs, and adds a row for each that is missed. Throws InputError if the file does not fit.
std::vector<ExpectedOutput> CheckExpected(const std::filesystem::path& path,
                                          const Function& function,
                                          const Observations& observations, const FreeRun& free_run,
                                          Judgement& judgement);

}  // namespace difftest::harness

#pragma once

#include <filesystem>
#include <vector>

#include "harness/judge/judge_job.h"

namespace difftest::harness {

// The sets of known-good outputs in `path`: one for each sample of the inputs, or one for the
// first. Throws InputError for any other number.
std::vector<std::filesystem::path> ExpectedSets(const std::filesystem::path& path,
                                                const Function& function, size_t samples);

// Judges one such set and the subject's outputs, each as the result of one region from the model's
// inputs, and adds a row for each output that is missed. Throws InputError if the set does not fit.
std::vector<ExpectedOutput> CheckExpected(const std::filesystem::path& path,
                                          const reference::Job& job,
                                          const Observations& observations, Judgement& judgement);

// Over several samples each output keeps its worst result.
void KeepWorst(const std::vector<ExpectedOutput>& next, std::vector<ExpectedOutput>& outputs);

}  // namespace difftest::harness

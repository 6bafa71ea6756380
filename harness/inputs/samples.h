#pragma once

#include <filesystem>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

// What `path` holds if it is a folder of samples, each with all of a run's inputs, in order; and
// else nothing. docs/reference/model-data.md says how one is told from a folder of arguments.
std::vector<std::filesystem::path> SamplesIn(const std::filesystem::path& path,
                                             const Function& function);

}  // namespace difftest::harness

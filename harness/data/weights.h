#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

// The tensor of a checkpoint for each of the program's weights; undefined where it has none.
// Whatever is not bound by its own name is noted in `assumed`, and what is left over in `warnings`.
// `names` is a map from the checkpoint's names, and may be empty. Throws InputError.
std::vector<Tensor> BindWeights(const Program& program, const std::filesystem::path& checkpoint,
                                const std::filesystem::path& names,
                                std::vector<std::string>& assumed,
                                std::vector<std::string>& warnings);

}  // namespace difftest::harness

#pragma once

#include <filesystem>

#include "ir/program.h"

namespace difftest::mil {

// Whether `path` is a folder or a weight.bin, and so no file of named tensors.
bool HoldsBlobs(const std::filesystem::path& path);

// Gives the weights that refer to a blob their data. `given` is the blob, or a folder that holds
// it. If `given` is empty the blob lies beside the model, and may be missing. Throws InputError,
// with the constant and its offset, for one that is short, corrupt or another model's.
void LoadBlobs(Program& program, const std::filesystem::path& given);

}  // namespace difftest::mil

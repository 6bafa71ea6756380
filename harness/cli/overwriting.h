#pragma once

#include "harness/cli/arguments.h"

namespace difftest::harness {

// A slip such as `--report model.mlir` must not cost the user a file. Throws InputError if one that
// the options would write is one that is read, or is written twice. `model` is the file that the
// operand stands for, once that is known.
void RefuseToOverwrite(const Arguments& arguments, const std::filesystem::path& model = {});

}  // namespace difftest::harness

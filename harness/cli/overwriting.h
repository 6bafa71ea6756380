#pragma once

#include "harness/cli/option_parser.h"

#include <filesystem>

namespace difftest::harness {

// A slip such as `--report model.mlir` must not cost the user a file. Throws InputError if one that
// the options would write is one that is read, or is written twice. `files` are those that the
// operand stands for, once they are known.
void RefuseToOverwrite(const GivenWords& given,
                       const std::vector<std::filesystem::path>& files = {});

}  // namespace difftest::harness

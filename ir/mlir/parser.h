#pragma once

#include "ir/mlir/syntax.h"
#include "ir/scanner.h"

namespace difftest::mlir {

bool OpensModule(Scanner line);

// The name of the function that a line opens; empty if it opens none.
std::string OpenedFunction(Scanner line);

// Finds the IR among the titles, fences and log lines of a file, from `begin` on, and parses it.
syntax::File Parse(Source& source, size_t begin);

}  // namespace difftest::mlir

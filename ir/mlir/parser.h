#pragma once

#include "ir/mlir/syntax.h"
#include "ir/scanner.h"

namespace difftest::mlir {

// Finds the IR among the titles, fences and log lines of a file, and parses it.
syntax::File Parse(Source& source);

}  // namespace difftest::mlir

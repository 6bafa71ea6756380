#pragma once

#include "ir/program.h"

namespace difftest::mlir {

// A builtin `tensor<4xi8>` has no sign, and is read as signed. This makes it unsigned wherever it
// is converted to or from an unsigned tensor of torch's, and the weight behind it too.
void ResolveSigns(Program& program);

}  // namespace difftest::mlir

#pragma once

#include "ir/mlir/syntax.h"
#include "ir/scanner.h"

namespace difftest::mlir {

// Parses one op with its regions, in the generic form or its custom one. A custom form gets the
// attributes of the generic one: "value", "sym_name", and "name" for whatever it refers to.
syntax::Op ParseOp(Scanner& scanner);

}  // namespace difftest::mlir

#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace difftest::mlir {

// PyTorch has several names for some ops, with the same operands. This gives the usual one, as
// "aten.div_.Tensor" for "aten.divide_.Tensor".
std::string WithoutAlias(std::string_view op_name);

// An op such as "aten.permute_copy" becomes its view, where no write could tell them apart.
void ReadCopiesAsViews(Program& program);

}  // namespace difftest::mlir

#pragma once

#include <string>
#include <string_view>

namespace difftest::mlir {

// PyTorch has several names for some ops, with the same operands. This gives the usual one, as
// "aten.div_.Tensor" for "aten.divide_.Tensor". `reads_a_value` says that its first operand is a
// tensor that is never written, of which a view is as good as a copy.
std::string WithoutAlias(std::string_view op_name, bool reads_a_value);

}  // namespace difftest::mlir

#pragma once

#include <string>

#include "ir/scanner.h"
#include "ir/type.h"

namespace difftest::mlir {

// Reads a type of any era. Types that mean nothing to us keep their text and are Kind::kOther.
// The scanner's Source keeps the result.
const Type& ParseType(Scanner& scanner);

// "f32", "si8" and so on.
std::string_view ElementName(DType dtype);

// "tensor<2x3xf32>", as it follows a literal.
std::string BuiltinTensorText(DType dtype, const Shape& shape);

}  // namespace difftest::mlir

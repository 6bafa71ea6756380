#pragma once

#include "ir/scanner.h"
#include "ir/type.h"

namespace difftest::mil {

// A scalar is a tensor of rank 0, a state is a mutable tensor, and a pixel buffer is H,W,4 bytes.
// Strings, containers and element types that have no DType are of no particular kind.
struct ParsedType {
  Type type;
  int bits = 0;  // Of an integer type narrower than a byte.
  bool is_string = false;
};

ParsedType ParseType(Scanner& scanner);

// For "fp16", "uint8" and so on. Throws InputError for any other name.
DType DTypeNamed(std::string_view name);

// Whether a type starts here, as in a declaration or a value, and not a variable or an op.
bool AtType(Scanner scanner);

}  // namespace difftest::mil

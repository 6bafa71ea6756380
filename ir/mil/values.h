#pragma once

#include <map>
#include <string>

#include "ir/mil/types.h"
#include "ir/program.h"

namespace difftest::mil {

// `type(literal)`, or `type(BLOBFILE(...))`.
struct Literal {
  Type type;
  std::optional<Weight> tensor = {};  // It has no name yet.
  std::optional<std::string> string = {};
  std::string_view text = {};  // As written. It is all that is kept of any other value.
};

Literal ParseLiteral(Scanner& scanner);

// Reads the value of a function's FlexibleShapeInformation. The result goes by argument.
std::map<std::string, SuggestedShapes> ParseFlexibleShapes(Scanner& scanner);

}  // namespace difftest::mil

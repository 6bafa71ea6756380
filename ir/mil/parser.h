#pragma once

#include <optional>
#include <string_view>

#include "ir/program.h"
#include "ir/scanner.h"

// Core ML's MIL, as the text in a compiled model's model.mil.
namespace difftest::mil {

// An op is called "mil." and its name. A value that is written in place, as an argument or as an
// attribute of a constexpr op, becomes an op of its own, called `result.parameter`.
inline constexpr std::string_view kConst = "mil.const";
inline constexpr std::string_view kArgument = "mil.argument";
inline constexpr std::string_view kAttribute = "mil.attribute";

// Whether a line opens with `program(1.0)` or the like.
bool OpensProgram(Scanner line);

// Where the first such line from `begin` on starts. Empty if it is no MIL.
std::optional<size_t> FindStart(const Source& source, size_t begin);

// Constants that lie in a blob have no data yet.
Program Parse(const Source& source, size_t start);

}  // namespace difftest::mil

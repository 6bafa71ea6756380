#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/judge/result.h"

namespace difftest::harness {

// An origin is "module at file:line", just the place, or the path of an ONNX node.
std::string ModuleOf(std::string_view op_name, const std::string& origin);

// Ops that a user would keep in float together.
struct Part {
  std::string module;  // Empty for an op on its own. A `*` stands for the number of any layer.
  std::vector<size_t> ops;
};

// By the module that each op's origin names, in the order of their first ops. With
// `joins_layers`, the modules that differ only in their numbers are one part.
std::vector<Part> PartsOf(const std::map<size_t, OpToKeep>& ops, bool joins_layers);

}  // namespace difftest::harness

#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/program.h"

// What people call a model's values, other than by their keys.
namespace difftest::harness {

// The path of the module that an op is in, or the name of its ONNX node. Empty if it has none.
std::string ModuleOf(const Program& program, const Op& op);

// The values that the name of a module, or of a node, may stand for.
struct ModuleOutputs {
  std::vector<const Value*> values;
  bool is_shared = false;  // The module has other paths too, so its hook sees their calls as well.
};
using Candidates = std::map<std::string, ModuleOutputs>;

// A module's output is what is computed in it and read outside it.
Candidates OutputsOfModules(const Program& program, const Function& function);

// The tensors and numbers that it returns, in order. Empty if an op gives a list of them.
std::vector<const Value*> OutputsInOrder(const Function& function);

}  // namespace difftest::harness

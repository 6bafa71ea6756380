#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/program.h"

// What people call a model's values, other than by their keys.
namespace difftest::harness {

// The path of the module that an op is in, or the name of its ONNX node. Empty if it has none.
std::string ModuleOf(const Program& program, const Op& op);

// The values that a name may stand for: the output of a module, or of a node.
using Candidates = std::map<std::string, std::vector<const Value*>>;

// A module's output is what is computed in it and read outside it.
Candidates OutputsOfModules(const Program& program, const Function& function);

// The tensors and numbers that it returns, in order. Empty if an op gives a list of them.
std::vector<const Value*> OutputsInOrder(const Function& function);

}  // namespace difftest::harness

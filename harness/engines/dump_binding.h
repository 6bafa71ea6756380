#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/program.h"
#include "reference/reference.h"

namespace difftest::harness {

// What people call a model's values, other than by their keys.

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

struct BoundDump {
  NamedTensors tensors;  // By key, and in the model's dtypes. What fits no value keeps its name.
  std::vector<std::string> assumed = {};
  std::vector<std::string> warnings = {};
};

// By the rules that docs/reference/files.md gives. A name is bound by what the model says, and
// never by which value its tensor is nearest to. Throws InputError if two tensors differ that stand
// for one value.
BoundDump BindDump(const NamedTensors& dump, const std::vector<reference::Job>& jobs,
                   bool is_partial);

}  // namespace difftest::harness

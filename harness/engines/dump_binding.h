#pragma once

#include <string>
#include <vector>

#include "reference/reference.h"

namespace difftest::harness {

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

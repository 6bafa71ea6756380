#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "reference/reference.h"

namespace difftest::harness {

// Where a run's tensors come from.
struct DataOptions {
  std::filesystem::path inputs = {};
  std::filesystem::path weights = {};
  std::map<std::string, Shape> shapes = {};  // By argument. An empty name means the only open one.
  uint64_t seed = 0;
  bool may_make_up_inputs = true;
  bool may_make_up_weights = true;
};

struct Data {
  std::vector<reference::Job> jobs;  // One for each function.
  bool made_up_inputs = false;
  bool made_up_weights = false;
  std::vector<std::string> assumed = {};
  std::vector<std::string> warnings = {};
};

// Binds the user's tensors by name, and makes up the rest. Throws InputError.
Data Prepare(const Program& program, const std::vector<const Function*>& functions,
             const DataOptions& options);

// The entry function of that name, or all of them if `name` is empty.
std::vector<const Function*> ChooseFunctions(const Program& program, const std::string& name);

// "2x3x97x131". Throws InputError.
Shape ParseShape(std::string_view text);

}  // namespace difftest::harness

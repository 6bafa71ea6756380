#pragma once

#include "harness/results/gate/record.h"
#include "harness/runs/host.h"
#include "harness/runs/recipe.h"

namespace difftest::harness {

// What is given beside the settings, and wins over them.
struct GateRecipe {
  std::string config, subject, only;
  std::optional<int64_t> seed, cases, threads, repeat;
  std::optional<double> timeout;
  Words limits;

  void ListOptions(OptionList& list);
};

// Runs what the settings list, each as the command that repeats it would, and records those runs.
// The gate itself is for the caller to record. Throws InputError if it cannot begin.
GateRecord RunGate(const GateRecipe& recipe, const std::string& database, const Host& host);

}  // namespace difftest::harness

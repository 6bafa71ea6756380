#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/inputs/recording.h"
#include "harness/results/store/store.h"

namespace difftest::harness {

// A check that was made from Python.
struct PythonCheck {
  std::string name;  // Of the test that made it.
  RunRecord run;     // One that has an id is in the store already.
  std::optional<RecordedFiles> files = {};
};

// Records the run. If it fails, its first finding gets the files as its case, unless they are huge.
void AddPythonCheck(PythonCheck& check, Store& store);

// Records the checks of a run of pytest as one gate. `command` is what repeats them.
GateRecord AddTests(const std::vector<PythonCheck>& checks, const std::vector<std::string>& command,
                    Store& store);

}  // namespace difftest::harness

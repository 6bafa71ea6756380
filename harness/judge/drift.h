#pragma once

#include <map>
#include <string>

#include "harness/judge/result.h"
#include "harness/judge/subject.h"

namespace difftest::harness {

struct FreeRun {
  std::map<std::string, Drift> drifts;  // Of the observed values and the outputs, by key.
  Outputs native;
  Outputs exact;  // In fp64, where the program has floats.
};

// Measures drift in a run that adopts nothing.
FreeRun MeasureDrift(const reference::Job& job, const Observations& observations);

}  // namespace difftest::harness

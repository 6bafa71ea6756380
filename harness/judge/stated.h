#pragma once

#include <vector>

#include "harness/judge/judge_job.h"

namespace difftest::harness {

// What a case says that its results are.
struct StatedValues {
  std::vector<std::vector<double>> results = {};  // Of each: its elements, or one for all.
  double tolerance = 0;                           // Relative to each.
};

// Adds a row for each result that is not as stated. Values that are as stated settle an output
// that its bound could not.
void CheckStatedValues(const StatedValues& stated, const Function& function,
                       const Observations& observations, Judgement& judgement);

}  // namespace difftest::harness

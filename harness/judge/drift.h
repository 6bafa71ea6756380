#pragma once

#include <vector>

#include "harness/judge/result.h"
#include "harness/subjects/subject.h"

namespace difftest::harness {

// Sets the `drift` of each observed row, from a run in which nothing is adopted.
void MeasureDrift(const reference::Job& job, const Observations& observations,
                  std::vector<OpResult>& ops);

}  // namespace difftest::harness
